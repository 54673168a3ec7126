"""A rack's capacitor tray: cells behind a converter that takes the fast part of the load."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.core.arrays import Floats, aligned
from powerctl.models.core.compiled import clip, equation, inlined, lag_share, span
from powerctl.models.core.device import Fields, Opening, Poll
from powerctl.models.core.ledger import book
from powerctl.models.core.parameters import Parameters, Source, assumed, key, published
from powerctl.models.core.spec import Spec
from powerctl.models.core.storage import NO_TAPER_W, taper_fall_w, tapered_w
from powerctl.models.rack.store import Fitting, RackBus, RackStore

MAX_DROP_SHARE = 0.15
"""The converter derates at this share of V² ÷ R, up to which the series in `loss_share` holds. The
cells' own limit is 0.25, at half efficiency."""


class Capacitor(Parameters):
    """A capacitor tray in every rack of the site, or of one building. It needs this table."""

    enabled: bool = key(True, live=True)
    """Switch."""
    energy_kj: float = assumed(40, (5, 300), ge=1e-3, le=1e6)
    """Usable energy between the two voltages."""
    power_kw: float = assumed(20, (15, 160), ge=1e-3, le=1e4, live=True)
    """Converter limit, each way."""
    max_v: float = published(48, Source.MAXWELL, gt=0, le=2000)
    """Cell voltage when full."""
    min_v: float = assumed(24, (16, 36), gt=0)
    """Cell voltage when empty."""
    resistance_mohm: float | None = assumed(None, (0.5, 6), gt=0)
    """Series resistance; default: what loses 1 % at full power and voltage."""
    efficiency: float = assumed(0.985, (0.96, 0.99), ge=0.7, le=1)
    """Of the converter, one way."""
    smoothing_s: float = assumed(5, (2, 20), gt=0, live=True)
    """Time constant of the mean that it holds the load to."""
    restore_s: float = assumed(10, (5, 60), ge=1)
    """Time constant of its return to its target charge."""
    taper_s: float = assumed(0.5, (0.2, 2), ge=0, le=3600)
    """Time over which full power tapers off when it nears full or empty; not in a utility loss."""
    target_soc: float = assumed(0.5, (0.4, 0.7), gt=0, le=1)
    """The charge that it returns to. Half leaves as much room for a drop as for a rise."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_v >= self.max_v:
            raise ValueError("the voltage window is empty. Set min_v below max_v.")
        return self

    @property
    def series_mohm(self) -> float:
        return self.resistance_mohm or 10 * self.max_v**2 / (self.power_kw * 1e3)

    def worked_out(self, name: str) -> float | None:
        return float(f"{self.series_mohm:.4g}") if name == "resistance_mohm" else None


class Tray(NamedTuple):
    capacity_j: float
    target_j: float
    power_w: float
    empty_v2_per_ohm: float  # V² ÷ R when empty
    v2_per_ohm_j: float  # and its rise with each joule, from E = ½CV²
    converter_loss: float
    follow: float
    restore_per_s: float
    step_s: float
    steps_per_s: float
    fall_w: float  # of a taper, in a step
    clear_j: float  # this far from full and from empty, no limit binds but the converter's


class Trays(NamedTuple):
    setting: Fitting
    places: tuple[int, ...]
    energy_j: Floats  # above the empty voltage
    mean_w: Floats
    moved_j: Floats  # a building's total, at its first rack
    # These hold the present step.
    wanted_w: Floats
    power_w: Floats
    loss_share: Floats


def build_tray(keys: Capacitor, step_s: float) -> Tray:
    capacity_j, power_w = keys.energy_kj * 1e3, keys.power_kw * 1e3
    farads = 2 * capacity_j / (keys.max_v**2 - keys.min_v**2)
    ohms = keys.series_mohm / 1e3
    fall_w = taper_fall_w(power_w, keys.taper_s, step_s)
    # A taper from full power begins where √(2 E r) less half a step's fall is that power.
    taper_j = step_s * (
        (power_w + fall_w / 2) ** 2 / (2 * fall_w) if fall_w < 2 * power_w else power_w
    )
    derating_j = (power_w / MAX_DROP_SHARE * ohms - keys.min_v**2) * farads / 2
    converter_loss = 1 / keys.efficiency - 1
    most_loss = loss_share(min(power_w * ohms / keys.min_v**2, MAX_DROP_SHARE), converter_loss)
    return Tray(
        capacity_j=capacity_j,
        target_j=keys.target_soc * capacity_j,
        power_w=power_w,
        empty_v2_per_ohm=keys.min_v**2 / ohms,
        v2_per_ohm_j=2 / (farads * ohms),
        converter_loss=converter_loss,
        follow=lag_share(step_s, keys.smoothing_s),
        restore_per_s=1 / keys.restore_s,
        step_s=step_s,
        steps_per_s=1 / step_s,
        fall_w=fall_w,
        clear_j=max(taper_j / (1 - most_loss), derating_j),
    )


class CapacitorTrays(RackStore):
    name, label, absent = "capacitor", "Capacitor trays", Capacitor(enabled=False)

    class Tables(Parameters):
        capacitor: Capacitor | None = None

    BuildingTables = Tables

    def build(self, spec: Spec) -> Trays:
        energy_j = self.by_rack(lambda keys: keys.target_soc) * self.capacities_j()
        arrays = energy_j, *np.zeros((5, spec.rack_count))
        return Trays(self.in_force(spec, (), {}), self.places, *map(aligned, arrays))

    def unit(self, keys: Capacitor) -> tuple[float, float, float]:
        return keys.energy_kj * 1e3, keys.power_kw * 1e3, keys.target_soc

    def constants(self, keys: Capacitor, step_s: float) -> tuple[float, ...]:
        return build_tray(keys, step_s)

    def settle(self, opening: Opening) -> None:
        super().settle(opening)
        power_w = self.by_rack(lambda keys: keys.power_kw * 1e3 * keys.enabled)
        opening.deviation_w = np.maximum(opening.deviation_w - power_w, 0.0)

    def poll(self, poll: Poll) -> Fields:
        if not self.keys:
            return {}
        gained_w = poll.mean(self.name, self.state.energy_j)
        return {"device_hidden_mw": self.spec.topology.sum_racks(gained_w) / -1e6}


@equation
def loss_share(x: float, converter_loss: float) -> float:
    """Return the loss as a share of the terminal power P, where x = P R ÷ V².

    The cells lose I²R = P (x + 2x² + 5x³ + ...), the series of the exact root of P = V I − I²R.
    The converter loses a fixed share of P besides.
    """
    return abs(x) * (1.0 + x * (2.0 + 5.0 * x)) + converter_loss


@equation
def tray_flow(tray: Tray, energy_j: float, wanted_w: float) -> tuple[float, float]:
    """Return the terminal power (positive out) that the cells allow, and its `loss_share`."""
    v2_per_ohm = tray.empty_v2_per_ohm + tray.v2_per_ohm_j * energy_j
    limit_w = MAX_DROP_SHARE * v2_per_ohm
    power_w = min(max(wanted_w, -limit_w), limit_w)
    return power_w, loss_share(power_w / v2_per_ohm, tray.converter_loss)


@inlined
def _tray(row: Floats) -> Tray:
    return Tray(
        row[0],
        row[1],
        row[2],
        row[3],
        row[4],
        row[5],
        row[6],
        row[7],
        row[8],
        row[9],
        row[10],
        row[11],
    )


@inlined
def step_capacitors(trays: Trays, bus: RackBus, booked: Floats) -> None:
    """Step a building's trays, and take their power off each rack's bus.

    A tray is asked for P = load − mean − (target − E) ÷ restore_s, in watts, where the mean is the
    load through a first-order lag of smoothing_s. While any supply of the building falls short,
    it gives what its own cannot, and does not charge.

    What the taper keeps it from giving or taking is added to the mean. The supply has that load
    already, and a tray that still counted it as its own would let as much of the next edge pass.
    """
    fitting, (bus_w, most_w, building, first, last, fed) = trays.setting, bus
    if not fitting.on[building]:
        return
    tray, wanted_w = _tray(fitting.constants[building]), trays.wanted_w
    # Each stage has a loop of its own: one long chain of sums would leave the core idle.
    _follow_loads(trays, tray, bus_w, -tray.power_w if fed else 0.0, first, last)
    for rack in span(first, first if fed else last):
        short_w = min(bus_w[rack] - most_w[rack], tray.power_w) * fitting.service[rack]
        wanted_w[rack] = max(wanted_w[rack], short_w)
    near_an_end = 0
    for rack in span(first, last):
        energy_j, asked_w = trays.energy_j[rack], wanted_w[rack]
        trays.power_w[rack], trays.loss_share[rack] = tray_flow(tray, energy_j, asked_w)
        near_an_end += min(energy_j, tray.capacity_j - energy_j) < tray.clear_j
    if near_an_end:
        _taper(trays, tray, tray.fall_w if fed else NO_TAPER_W, first, last)
    total_w = lost_w = stored_j = moved_w = 0.0
    for rack in span(first, last):
        power_w = trays.power_w[rack]
        loss_w = abs(power_w) * trays.loss_share[rack]
        trays.energy_j[rack] = energy_j = trays.energy_j[rack] - (power_w + loss_w) * tray.step_s
        # Counting its own loss as load keeps the tray centred on its target.
        trays.mean_w[rack] += tray.follow * loss_w
        bus_w[rack] -= power_w
        total_w += power_w
        lost_w += loss_w
        stored_j += energy_j
        moved_w += abs(power_w + loss_w)
    trays.moved_j[first] += moved_w * tray.step_s
    book(booked, trays.places, (total_w, lost_w, stored_j / fitting.capacity_j))


@inlined
def _follow_loads(
    trays: Trays, tray: Tray, bus_w: Floats, least_w: float, first: int, last: int
) -> None:
    """Update the mean loads, and set what the firmware asks of each tray."""
    for rack in span(first, last):
        load_w = bus_w[rack]
        mean_w = trays.mean_w[rack] + tray.follow * (load_w - trays.mean_w[rack])
        restore_w = (tray.target_j - trays.energy_j[rack]) * tray.restore_per_s
        wanted_w = clip(load_w - mean_w - restore_w, least_w, min(load_w, tray.power_w))
        trays.wanted_w[rack] = wanted_w * trays.setting.service[rack] * (load_w > 0.0)
        trays.mean_w[rack] = mean_w


@inlined
def _taper(trays: Trays, tray: Tray, fall_w: float, first: int, last: int) -> None:
    """Near full or empty, let each tray's power fall by `fall_w` a step."""
    remembered = 1.0 if fall_w < NO_TAPER_W else 0.0
    for rack in span(first, last):
        power_w, energy_j = trays.power_w[rack], trays.energy_j[rack]
        out_j, in_j = energy_j * (1.0 - trays.loss_share[rack]), tray.capacity_j - energy_j
        most_w = tapered_w((out_j if power_w > 0.0 else in_j) * tray.steps_per_s, fall_w)
        trays.power_w[rack] = power_w = clip(power_w, -most_w, most_w)
        trays.mean_w[rack] += remembered * (trays.wanted_w[rack] - power_w)
