"""A building's double-conversion UPS: a rectifier, a battery, an inverter and a bypass."""

from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.core.arrays import Floats, Record, Records, record_type
from powerctl.models.core.compiled import clip, inlined, kernel
from powerctl.models.core.device import J_PER_MWH, Device, Fields, Opening
from powerctl.models.core.ledger import LOAD, USE, Channel, book
from powerctl.models.core.parameters import REQUIRED, Parameters, assumed, key
from powerctl.models.core.racks import METERED
from powerctl.models.core.spec import Spec, supply_may_fail
from powerctl.models.core.storage import taper_fall_w, tapered_w
from powerctl.models.core.topology import ROW

CUT_OFF_FRAMES = 1.5
"""It stops with this many frames of its last draw in hand, or one of its highest if that is more,
since the load may rise before the next frame."""
SEVERE_OVERLOAD_S = 0.2
"""How long the inverter carries more than `overload_share`. A GPU's overshoot is shorter."""
DEFAULT_BATTERY_S = 300.0

UNIT = record_type(
    floats="""rating_w capacity_j loss_share one_way charge_w fall_w low_pu high_pu delay_s
        walk_in_s overload_w overload_s energy_j need_w input_pu back_s over_s
        lowest_j discharge_peak_w charge_peak_w load_peak_w on_battery_s""",
    flags="""present carries_cooling charges_on_standby
        input_good may_charge inverting on_battery overloaded empty cut_short""",
)
"""`need_w` is what the inverter last took. `back_s` is the time since the rectifier's walk-in
began, and `cut_short` says that the battery ran out before the latest one was over. A UPS that is
not `inverting` is on its bypass."""


class Ups(Parameters):
    """A UPS that carries the building's racks and network. Each copy of the building has one."""

    power_mw: float = key(REQUIRED, gt=0, le=1e5)
    """Rating of its output."""
    energy_mwh: float | None = key(None, gt=0, le=1e6)
    """Usable energy of its battery; default: 5 min at its rating."""
    carries_cooling: bool = assumed(False, (False, True))
    """Whether the cooling is on it too. If not, the cooling stops until a supply is back."""
    efficiency: float = assumed(0.97, (0.94, 0.99), ge=0.5, le=1)
    """From its input or its battery to its output."""
    round_trip_efficiency: float = assumed(0.92, (0.8, 0.96), ge=0.5, le=1)
    """Of its battery."""
    charge_share: float = assumed(0.1, (0.05, 0.25), gt=0, le=1)
    """Recharge power ÷ rating."""
    taper_s: float = assumed(5, (1, 60), ge=0, le=3600)
    """Time over which the recharge tapers off."""
    charges_on_standby: bool = key(False)
    """Whether it recharges from the standby generators."""
    low_pu: float = assumed(0.8, (0.7, 0.9), gt=0, lt=1)
    """Under this voltage it goes to its battery."""
    high_pu: float = assumed(1.15, (1.1, 1.2), gt=1, le=2)
    """Over this voltage too."""
    restart_delay_s: float = assumed(1, (0, 3), ge=0, le=3600)
    """Its rectifier's wait, once a supply is back."""
    walk_in_s: float = assumed(5, (1, 30), ge=0, le=3600)
    """The time over which the rectifier then takes the load from the battery."""
    overload_share: float = assumed(1.25, (1.1, 1.5), ge=1, le=3)
    """Load ÷ rating that it carries for overload_s. Past either, it goes to its bypass."""
    overload_s: float = assumed(30, (10, 120), gt=0, le=3600)
    """See overload_share."""
    initial_soc: float = key(1.0, ge=0, le=1)
    """Charge at the start."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.capacity_j < self.power_mw * 1e3:
            raise ValueError("its battery would not last a millisecond. Raise energy_mwh.")
        return self

    def uses(self, name: str, scenario: Any) -> bool:
        always = ("efficiency", "carries_cooling", "overload_share", "overload_s")
        return name in always or self.initial_soc < 1 or supply_may_fail(scenario)

    @property
    def capacity_j(self) -> float:
        return (self.energy_mwh or self.power_mw * DEFAULT_BATTERY_S / 3600) * J_PER_MWH

    def most_input_w(self, load_w: float) -> float:
        """Return what it draws while it carries a load and recharges."""
        return load_w / self.efficiency + self.charge_share * self.power_mw * 1e6


class UpsState(NamedTuple):
    places: tuple[int, ...]
    units: Records  # by building
    capacity_j: float  # of them all


class UpsUnits(Device):
    name = "ups"
    channels = (
        *(Channel("ups_mw"), Channel("loss_mw", USE)),
        *(Channel("ups_battery_loss_mw", USE, shown=False), Channel("ups_soc")),
    )

    class BuildingTables(Parameters):
        ups: Ups | None = None

    def build(self, spec: Spec) -> UpsState:
        units = np.zeros(len(spec.topology.tables), UNIT)
        measured = self.racks.is_out(METERED).any()  # a meter's trace has the losses in it
        for unit, table in zip(units, spec.topology.tables, strict=True):
            if keys := spec.buildings[table].ups:
                for name, value in _opening_fields(keys, spec.run.step_s).items():
                    unit[name] = value
                unit["loss_share"] *= not measured
        self._logged = units.copy()
        return UpsState(self.places, units, float(units["capacity_j"].sum()))

    def settle(self, opening: Opening) -> None:
        """One whose mean load is over its rating opens on its bypass."""
        units, nodes, ledger = self.state.units, self.spec.topology, self.shared.ledger
        if not self.state.capacity_j:
            return
        in_air = np.array([self.spec.buildings[table].cooling == "air" for table in nodes.tables])
        fans = (nodes.kind == ROW) & in_air[nodes.building]  # servers' own, which it carries
        cooling_w = nodes.sum_devices(opening.cooling_w * ~fans)[1 : 1 + len(units)]
        load_w = (opening.building_w - cooling_w * ~units["carries_cooling"]) * units["present"]
        units["overloaded"] = load_w > units["rating_w"]
        units["over_s"] = units["overload_s"] * units["overloaded"]
        loss_w = load_w * units["loss_share"] * ~units["overloaded"]
        units["need_w"] = load_w + loss_w
        added_w = loss_w + units["charge_w"] * (units["energy_j"] < units["capacity_j"])
        self.shared.devices["tree"].settle_breakers(opening, added_w)
        opening.building_w = opening.building_w + added_w
        opening.load_w += added_w.sum()
        opening.peak_w += added_w.sum()
        ledger.last[self.shared.places[LOAD]] += added_w.sum()
        ledger.last[self.places[3]] = self.stored_j() / self.state.capacity_j

    def observe(self) -> None:
        if not self.state.capacity_j:
            return
        units, before, note = self.state.units, self._logged, self.shared.note
        self._logged = units.copy()
        for name, now, was in zip(self.spec.topology.building_ids, units, before, strict=True):
            if now["on_battery"] and not was["on_battery"]:
                window = f"outside its window of {now['low_pu']:g} to {now['high_pu']:g} pu"
                why = f"{now['input_pu']:.2f} pu is {window}" if now["input_pu"] else "no supply"
                note("ups_on_battery", name, why)
            elif was["on_battery"] and not now["on_battery"] and now["inverting"]:
                charge = f"{now['energy_j'] / now['capacity_j']:.0%}"
                note("ups_back", name, f"its rectifier has the load, and its charge is {charge}")
            if now["cut_short"] and not was["cut_short"]:
                detail = "its battery ran out during the walk-in, so its supply takes a step"
                note("ups_cut_short", name, detail)
            if now["empty"] and not was["empty"]:
                note("ups_empty", name, "its battery is spent")
            if now["overloaded"] and not was["overloaded"]:
                rating = f"its rating of {now['rating_w'] / 1e6:.4g} MW"
                note("ups_overload", name, f"the load is over {rating}, so it protects nothing")
            elif was["overloaded"] and not now["overloaded"]:
                note("ups_overload_end", name, "it has left its bypass")

    def read(self, polled: Fields) -> Fields:
        if not self.state.capacity_j:
            return {}
        last = self.shared.ledger.last
        return {"ups_mw": last.item(self.places[0]) * 1e-6, "ups_soc": last.item(self.places[3])}

    def stored_j(self) -> float:
        return float(self.state.units["energy_j"].sum())

    def figures(self) -> Fields:
        units = zip(self.spec.topology.building_ids, self.state.units, strict=True)
        return {"ups": {name: _figures(unit) for name, unit in units if unit["present"]}}


def _opening_fields(keys: Ups, step_s: float) -> dict[str, float]:
    rating_w, energy_j = keys.power_mw * 1e6, keys.initial_soc * keys.capacity_j
    same = "carries_cooling", "charges_on_standby", "low_pu", "high_pu", "overload_s", "capacity_j"
    return {
        **{name: getattr(keys, name) for name in same},
        **dict.fromkeys(("present", "input_good", "may_charge", "inverting", "input_pu"), 1),
        **dict.fromkeys(("walk_in_s", "back_s"), max(keys.walk_in_s, 1e-9)),
        **dict.fromkeys(("energy_j", "lowest_j"), energy_j),
        "rating_w": rating_w,
        "loss_share": 1 / keys.efficiency - 1,
        "one_way": keys.round_trip_efficiency**0.5,
        "charge_w": keys.charge_share * rating_w,
        "fall_w": taper_fall_w(keys.charge_share * rating_w, keys.taper_s, step_s),
        "delay_s": keys.restart_delay_s,
        "overload_w": keys.overload_share * rating_w,
    }


def _figures(unit: Record) -> Fields:
    return {
        "load_peak_share": float(unit["load_peak_w"] / unit["rating_w"]),
        "on_battery_s": round(float(unit["on_battery_s"]), 6),
        "discharge_peak_mw": float(unit["discharge_peak_w"] / 1e6),
        "charge_peak_mw": float(unit["charge_peak_w"] / 1e6),
        "soc_min": max(float(unit["lowest_j"] / unit["capacity_j"]), 0.0),
        "soc_end": max(float(unit["energy_j"] / unit["capacity_j"]), 0.0),
    }


@inlined
def _mode(unit: Record) -> int:
    return unit.inverting + 2 * unit.on_battery + 4 * unit.overloaded + 8 * unit.empty


@kernel
def switch_ups(unit: Record, input_pu: float, on_standby: bool, frame_s: float) -> bool:
    """As a frame opens, choose the rectifier, the battery or the bypass. Returns whether it moved.

    Once it has stopped for an overload or an empty battery, it starts again only on a good input.
    """
    before, good = _mode(unit), unit.low_pu <= input_pu <= unit.high_pu
    most_w = max(CUT_OFF_FRAMES * unit.need_w, unit.load_peak_w * (1.0 + unit.loss_share))
    spent = unit.energy_j * unit.one_way <= most_w * frame_s
    unit.input_pu, unit.input_good = input_pu, good
    unit.may_charge = good and (unit.charges_on_standby or not on_standby)
    if unit.over_s >= unit.overload_s or (good and unit.over_s <= 0.0):
        unit.overloaded = unit.over_s > 0.0
    unit.empty = not good and (unit.empty or (spent and unit.inverting))
    unit.inverting = not (unit.overloaded or unit.empty)
    walking_in = unit.inverting and unit.back_s < unit.walk_in_s
    unit.cut_short = good and (unit.cut_short or (spent and walking_in))
    if spent or not unit.inverting:  # there is nothing to walk in from
        unit.back_s = unit.walk_in_s
    elif not good:
        unit.back_s = -unit.delay_s
    unit.on_battery = unit.inverting and unit.back_s < unit.walk_in_s
    return _mode(unit) != before


@kernel
def step_ups(ups: UpsState, building: int, load_w: float, step_s: float, booked: Floats) -> float:
    """Carry a load for one step. Returns what the UPS draws from its supply, in watts.

    The battery gives the share of the load that the rectifier has yet to walk in. The rectifier's
    current is limited to its full load at `low_pu`, and the recharge gets what is left of that.
    """
    unit = ups.units[building]
    loss_w = load_w * unit.loss_share if unit.inverting else 0.0
    unit.need_w = need_w = load_w + loss_w
    if unit.input_good:
        unit.back_s = min(unit.back_s + step_s, unit.walk_in_s)
    given_w = need_w * (1.0 - clip(unit.back_s / unit.walk_in_s, 0.0, 1.0))
    if unit.may_charge and unit.back_s >= unit.walk_in_s:
        most_w = unit.rating_w * (1.0 + unit.loss_share) * unit.input_pu / unit.low_pu
        room_w = (unit.capacity_j - unit.energy_j) / (unit.one_way * step_s)
        spare_w = max(most_w - need_w, 0.0) if unit.inverting else unit.charge_w
        given_w = -min(min(unit.charge_w, spare_w), tapered_w(room_w, unit.fall_w))
    cells_w = given_w / unit.one_way if given_w > 0.0 else given_w * unit.one_way
    unit.energy_j -= cells_w * step_s

    severity = unit.overload_s / SEVERE_OVERLOAD_S if load_w > unit.overload_w else 1.0
    # Once it has run out, the timer stays there until the frame ends and the bypass acts.
    if unit.overloaded or unit.over_s < unit.overload_s:
        rise_s = step_s * max(severity, 1.0) if load_w > unit.rating_w else -step_s
        unit.over_s = clip(unit.over_s + rise_s, 0.0, unit.overload_s)

    unit.lowest_j = min(unit.lowest_j, unit.energy_j)
    unit.load_peak_w = max(unit.load_peak_w, load_w)
    unit.discharge_peak_w = max(unit.discharge_peak_w, given_w)
    unit.charge_peak_w = max(unit.charge_peak_w, -given_w)
    unit.on_battery_s += step_s if given_w > 0.0 else 0.0
    book(booked, ups.places, (given_w, loss_w, cells_w - given_w, unit.energy_j / ups.capacity_j))
    return need_w - given_w


@kernel
def draw_on_ups(
    ups: UpsState, building: int, wanted_w: float, step_s: float, values: Floats
) -> float:
    """Take power from its battery within a step that it has taken on line. Returns what it gave."""
    unit = ups.units[building]
    given_w = clip(wanted_w, 0.0, unit.energy_j * unit.one_way / step_s) if unit.inverting else 0.0
    cells_w = given_w / unit.one_way if given_w > 0.0 else 0.0
    unit.energy_j -= cells_w * step_s
    book(values, ups.places, (given_w, 0.0, cells_w - given_w))
    return given_w
