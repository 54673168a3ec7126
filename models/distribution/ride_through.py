"""How the racks' supplies meet a dip: they hold up, drop out, wait and walk back in."""

from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.core.arrays import Flags, Floats, Record, Records, record_type
from powerctl.models.core.compiled import clip, inlined, kernel, span
from powerctl.models.core.device import Device, Fields
from powerctl.models.core.draws import generator
from powerctl.models.core.ledger import IT, UNSERVED, Channel, book
from powerctl.models.core.parameters import YEAR_S, Parameters, Source, assumed, key, published
from powerctl.models.core.racks import NO_SUPPLY, Racks
from powerctl.models.core.spec import Spec, supply_may_fail

NORMAL_PU = 0.9
"""From this voltage up, a supply gives all that its rack asks for. Grid codes take it as normal."""
NO_LIMIT_W, ROUNDING_W = 1e30, 1e-6

HALL = record_type(
    floats="voltage_pu dropout_at_pu limit_at_pu",
    ints="dropouts limitings recoveries",
    flags="works riding unsettled dropping limiting recovering",
)
"""A building's rack supplies. `works` says that their voltage is within their window. They are
stepped one by one only while `riding`, which lasts until all have their load and their hold-up
back. The integers count what is logged, and the flags that end in -ing keep that to once a dip."""


class RideThrough(Parameters):
    """How the racks' supplies meet a dip. Without this table, a dip meets these defaults.

    With it, they meet a loss of supply in the same way. Without it, they have no hold-up in a
    loss, and take their load back at once.
    """

    dropout_pu: float = assumed(0.65, (0.6, 0.85), ge=0, le=0.95)
    """Under this voltage a supply draws nothing."""
    overvoltage_pu: float = assumed(1.2, (1.1, 1.3), gt=1, le=2)
    """Over this voltage too."""
    current_limit_share: float = assumed(1.5, (1.1, 1.6), ge=1, le=10)
    """Its most current ÷ that of its rack's nameplate at 1 pu."""
    hold_up_s: float = published(0.02, Source.OPEN_RACK, ge=0, le=10)
    """How long its own capacitors carry the rack's nameplate."""
    refill_s: float = assumed(0.2, (0.05, 0.5), gt=0, le=60)
    """How long they take to refill."""
    restart_margin_pu: float = assumed(0.02, (0.005, 0.04), ge=0, le=0.5)
    """It restarts this far above dropout_pu."""
    restart_delay_s: float = assumed(0.2, (0, 5.5), ge=0, le=3600)
    """The longest wait of a supply, once the voltage is back. Each rack has its own, at random."""
    walk_in_s: float = assumed(0.5, (0.1, 10), ge=0, le=3600)
    """The time over which it then takes its rack's load back."""
    dips_to_transfer: int | None = key(None, ge=1, le=100)
    """This many dips in dip_window_s move every building to its backup; default: never."""
    dip_window_s: float = key(60, gt=0, le=YEAR_S)
    """The time over which dips are counted."""
    dip_pu: float = assumed(0.9, (0.8, 0.9), gt=0, lt=1)
    """A fall under this voltage counts as a dip."""
    dip_hysteresis_pu: float = assumed(0.02, (0.01, 0.05), ge=0, lt=1)
    """A dip ends only once the voltage is this far above dip_pu."""
    transfer_s: float | None = key(None, gt=0, le=YEAR_S)
    """How long the site then stays off the mains; default: to the end."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.dropout_pu + self.restart_margin_pu >= 1:
            raise ValueError("no supply would restart. Lower dropout_pu or restart_margin_pu.")
        return self

    def uses(self, name: str, scenario: Any) -> bool:
        counts = not name.startswith("dip_") or self.dips_to_transfer is not None
        return counts and supply_may_fail(scenario)


class SupplyKeys(NamedTuple):
    meets_losses: bool
    dropout_pu: float
    restart_pu: float
    overvoltage_pu: float
    current_limit_share: float
    hold_up_s: float
    refill_share: float  # of the nameplate
    walk_in_s: float
    step_s: float


class Supplies(NamedTuple):
    keys: SupplyKeys
    places: tuple[int, ...]
    halls: Records  # by building
    # By rack.
    wait_s: Floats
    waiting: Flags  # it has dropped out, and has yet to take all of its load back
    back_s: Floats  # since its walk-in began; negative before that
    spent_j: Floats  # of its hold-up
    mains_w: Floats  # the most that it may draw in this step
    most_w: Floats  # and give, with its hold-up; 0 unless it is riding


class RackSupplies(Device):
    """Their hold-up is part of `capacitor_mw`, so that the stores' columns still add up."""

    name = "supplies"
    channels = Channel("capacitor_mw"), Channel("hold_up_mw"), UNSERVED, IT

    class Tables(Parameters):
        ride_through: RideThrough | None = None

    def build(self, spec: Spec) -> Supplies:
        keys, racks = spec.ride_through or RideThrough(), spec.rack_count
        halls = np.zeros(len(spec.topology.tables), HALL)
        halls["voltage_pu"], halls["works"] = 1.0, True
        self._logged = halls.copy()
        numbers = (
            *(keys.dropout_pu, keys.dropout_pu + keys.restart_margin_pu, keys.overvoltage_pu),
            *(keys.current_limit_share, keys.hold_up_s, keys.hold_up_s / keys.refill_s),
            *(max(keys.walk_in_s, 1e-9), spec.run.step_s),
        )
        return Supplies(
            *(SupplyKeys(bool(spec.ride_through), *map(float, numbers)), self.places, halls),
            generator(spec.run.seed, "supply restart").uniform(0, keys.restart_delay_s, racks),
            np.zeros(racks, np.bool_),
            *map(np.zeros, [racks] * 4),
        )

    def observe(self) -> None:
        halls, before = self.state.halls, self._logged
        if halls.tobytes() == before.tobytes():
            return
        self._logged, note = halls.copy(), self.shared.note
        for name, now, was in zip(self.spec.topology.building_ids, halls, before, strict=True):
            if now["limitings"] > was["limitings"]:
                detail = f"at {now['limit_at_pu']:.2f} pu their current limit is under the load"
                note("supplies_limited", name, detail)
            if now["dropouts"] > was["dropouts"]:
                note("supplies_dropped", name, self._why_dropped(now["dropout_at_pu"]))
            if now["recoveries"] > was["recoveries"]:
                note("supplies_back", name, "every supply carries its rack again")

    def _why_dropped(self, voltage_pu: float) -> str:
        keys = self.state.keys
        if voltage_pu == 0:
            return "they had no voltage for longer than their hold-up"
        limit = (
            f"over ride_through.overvoltage_pu of {keys.overvoltage_pu:g}"
            if voltage_pu > keys.overvoltage_pu
            else f"under ride_through.dropout_pu of {keys.dropout_pu:g}"
        )
        return f"{voltage_pu:.2f} pu is {limit}, and it outlasted their hold-up"

    def stored_j(self) -> float:
        """Counted from full."""
        return -float(self.state.spent_j.sum())

    def figures(self) -> Fields:
        return {"ride_through": {"dropouts": int(self.state.halls["dropouts"].sum())}}


@inlined
def within_window(keys: SupplyKeys, voltage_pu: float) -> bool:
    return voltage_pu > 0.0 and keys.dropout_pu <= voltage_pu <= keys.overvoltage_pu


@inlined
def follow_voltage(keys: SupplyKeys, hall: Record, live: bool, voltage_pu: float) -> bool:
    """As a frame opens, give a building's supplies their voltage. Returns whether they can work."""
    hall.voltage_pu = voltage_pu if live else 0.0
    hall.works = within_window(keys, hall.voltage_pu)
    disturbed = not hall.works or voltage_pu < NORMAL_PU
    hall.riding = hall.unsettled or (disturbed and (live or keys.meets_losses))
    return hall.works


@kernel
def limit_supplies(supplies: Supplies, racks: Racks, hall: Record, first: int, last: int) -> bool:
    """Work out the most that each supply can give in this step. Returns whether that is enough.

    Within its window a supply draws up to V × current limit × nameplate. Outside it, it draws
    nothing, and it drops out once its hold-up is spent. It then waits for the voltage and for its
    own delay, and takes a share of its rack's load that rises to 1 over walk_in_s.
    """
    keys, works = supplies.keys, hall.works
    restarts, sags = works and hall.voltage_pu >= keys.restart_pu, hall.voltage_pu < NORMAL_PU
    short = dropped = limited = 0
    for rack in span(first, last):
        load_w, rated_w = racks.bus_w[rack], racks.rated_w[rack]
        held_w = max(keys.hold_up_s * rated_w - supplies.spent_j[rack], 0.0) / keys.step_s
        mains_w = hall.voltage_pu * keys.current_limit_share * rated_w if sags else NO_LIMIT_W
        mains_w = mains_w if works else 0.0
        limited += works and mains_w < load_w
        if not works and (supplies.back_s[rack] > 0.0 or not supplies.waiting[rack]):
            dropped += held_w < load_w
        if supplies.waiting[rack] or (not works and held_w < load_w):
            # A rack that has just gone down keeps its load until the frame ends.
            falling = load_w > 0.0 and racks.out[rack] & NO_SUPPLY != 0
            goes_on = (restarts or (works and supplies.back_s[rack] > 0.0)) and not falling
            back_s = supplies.back_s[rack] + keys.step_s if goes_on else -supplies.wait_s[rack]
            share = clip(back_s / keys.walk_in_s, 0.0, 1.0)
            supplies.back_s[rack], supplies.waiting[rack] = back_s, share < 1.0 - 1e-9
            mains_w = min(mains_w, share * load_w) if supplies.waiting[rack] else mains_w
        supplies.mains_w[rack], supplies.most_w[rack] = mains_w, mains_w + held_w
        short += mains_w < load_w
    if dropped and not hall.dropping:
        hall.dropouts, hall.dropout_at_pu = hall.dropouts + 1, hall.voltage_pu
    if limited and not hall.limiting:
        hall.limitings, hall.limit_at_pu = hall.limitings + 1, hall.voltage_pu
    hall.dropping = (hall.dropping or dropped > 0) and not works
    hall.limiting = (hall.limiting or limited > 0) and sags
    return short == 0


@kernel
def draw_supplies(
    supplies: Supplies, racks: Racks, hall: Record, ends: tuple[int, int], fed: bool, booked: Floats
) -> bool:
    """Meet what the stores left from the mains, and then from the hold-up.

    A rack that still lacks power goes down. Returns whether one did, or one can start again.
    """
    keys, held_w, short_w = supplies.keys, 0.0, 0.0
    waiting = unfilled = restarting = 0
    for rack in span(ends[0], ends[1]):
        bus_w, spent_j = racks.bus_w[rack], supplies.spent_j[rack]
        mains_w = bus_w if fed else min(bus_w, supplies.mains_w[rack])
        given_w = min(bus_w - mains_w, supplies.most_w[rack] - supplies.mains_w[rack])
        if bus_w - mains_w - given_w > ROUNDING_W:
            short_w += bus_w - mains_w - given_w
            racks.out[rack] |= NO_SUPPLY
            supplies.waiting[rack], supplies.back_s[rack] = True, -supplies.wait_s[rack]
        elif supplies.mains_w[rack] > bus_w and not supplies.waiting[rack]:
            refill_w = min(spent_j / keys.step_s, keys.refill_share * racks.rated_w[rack])
            given_w = -min(refill_w, supplies.mains_w[rack] - bus_w)
            mains_w -= given_w
        spent_j += given_w * keys.step_s
        supplies.spent_j[rack] = spent_j if spent_j > ROUNDING_W * keys.step_s else 0.0
        racks.bus_w[rack], supplies.most_w[rack] = mains_w, 0.0
        held_w += given_w
        waiting += supplies.waiting[rack]
        unfilled += supplies.spent_j[rack] > 0.0
        restarting += racks.out[rack] & NO_SUPPLY != 0 and not supplies.waiting[rack]
    lost_w = min(short_w, booked[supplies.places[3]])
    book(booked, supplies.places, (held_w, held_w, short_w, -lost_w))
    hall.recoveries += hall.recovering and waiting == 0
    hall.recovering, hall.unsettled = waiting > 0, waiting + unfilled > 0
    return short_w > 0.0 or (restarting > 0 and hall.works)


@inlined
def entries(hall: Record) -> int:
    """Return how many things a building's supplies have had to log."""
    return hall.dropouts + hall.limitings + hall.recoveries
