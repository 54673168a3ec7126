"""Whether each building is fed, and from what: the mains, its standby generators or its UPS.

    bus ─► feeds ─► transfer switch ─► breaker ─┬─► UPS ─► racks, network (and maybe cooling)
    standby generators ─┘                       └─► cooling

All of this is decided as a frame opens, and holds through that frame.
"""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags, Floats, Record, Records, record_type
from powerctl.models.core.clock import NEVER_TICK
from powerctl.models.core.compiled import inlined, kernel
from powerctl.models.core.device import Device, Fields, Opening
from powerctl.models.core.ledger import BUILDING_POWER, FEEDS
from powerctl.models.core.queue import Rank
from powerctl.models.core.spec import Spec
from powerctl.models.distribution.ride_through import (
    RideThrough,
    SupplyKeys,
    follow_voltage,
    within_window,
)
from powerctl.models.distribution.ups import switch_ups

COASTING_S = 2.0
"""Pumps, fans and chillers coast through a dip this long, which is the longest in a grid code."""

INTAKE = record_type(
    floats="low_pu high_pu",
    ints="start_ticks return_ticks proving_ticks lost_tick back_tick dip_tick",
    flags="""backed network_outside cooling_outside mains mains_good on_standby standby_failed
        fans_in_racks fed cooling_drawn cooled network_lost""",
)
"""A building's way in for power.

`backed`: it has a UPS or standby generators. `*_outside`: with no supply, that load runs on backup
outside the model. `mains`: it is joined to a live bus. `mains_good`: and that bus is between
`low_pu` and `high_pu`. `fed`: its racks' supplies and its network can work. `cooling_drawn`: the
cooling is on a supply of the model. `cooled`: the cooling runs, on whatever supply.
`fans_in_racks`: the cooling load on its rows is servers' fans, which are fed as the racks are.
"""
SITE = record_type(ints="coasting_ticks", flags="open off_mains support_left_out")


class Intakes(NamedTuple):
    site: Records
    buildings: Records
    live: Flags  # by building, whether its racks have any voltage
    power_place: int


class Intake(Device):
    name, channels = "intake", (BUILDING_POWER,)

    def build(self, spec: Spec) -> Intakes:
        run, supplies = spec.run, spec.ride_through or RideThrough()
        site, intakes = np.zeros(1, SITE), np.zeros(len(spec.topology.tables), INTAKE)
        site["coasting_ticks"] = run.ticks(COASTING_S)
        for flag in ("mains", "mains_good", "fed", "cooling_drawn", "cooled"):
            intakes[flag] = True
        intakes["back_tick"] = -NEVER_TICK
        for intake, table in zip(intakes, spec.topology.tables, strict=True):
            ups, standby = spec.buildings[table].ups, spec.buildings[table].standby
            intake["fans_in_racks"] = spec.buildings[table].cooling == "air"
            intake["backed"] = bool(ups or standby)
            intake["network_outside"] = spec.site.support_on_backup and not ups
            intake["cooling_outside"] = spec.site.support_on_backup and not (ups or standby)
            intake["low_pu"] = ups.low_pu if ups else supplies.dropout_pu
            intake["high_pu"] = ups.high_pu if ups else supplies.overvoltage_pu
            intake["start_ticks"] = run.ticks(standby.start_s) if standby else NEVER_TICK
            takes_s = (ups or supplies).restart_delay_s + (ups or supplies).walk_in_s
            intake["proving_ticks"] = run.period_ticks(takes_s + run.frame_ticks * run.step_s)
            intake["return_ticks"] = run.ticks(standby.return_s) if standby else 0
        self._logged = intakes.copy()
        return Intakes(site, intakes, np.ones(len(intakes), np.bool_), self.places[0])

    def settle(self, opening: Opening) -> None:
        self.state.site["open"] = True  # the bus has no voltage to follow before this

    def next_switch_ticks(self) -> Floats:
        """Return, by building, when its transfer switch will move if the mains stay as they are."""
        each = self.state.buildings
        starting = ~(each["mains_good"] | each["on_standby"] | each["standby_failed"])
        starting &= each["start_ticks"] < NEVER_TICK
        ticks = np.where(starting, each["lost_tick"] + each["start_ticks"], np.inf)
        returning = each["mains_good"] & each["on_standby"]
        return np.where(returning, each["back_tick"] + each["return_ticks"], ticks)

    def observe(self) -> None:
        intakes, before, shared = self.state.buildings, self._logged, self.shared
        if intakes.tobytes() == before.tobytes():
            return
        self._logged, ticks = intakes.copy(), self.next_switch_ticks()
        for tick in set(ticks[(ticks < np.inf) & (intakes["mains_good"] != before["mains_good"])]):
            shared.queue.add(int(tick), Rank.CAPS, self.name)  # which makes it a frame boundary
        for at, name in enumerate(self.spec.topology.building_ids):
            now, was = intakes[at], before[at]
            if now["on_standby"] and not was["on_standby"]:
                shared.note("standby_on", name, "its generators have started, and take the load")
            elif was["on_standby"] and not (now["on_standby"] or now["standby_failed"]):
                shared.note("standby_off", name, "the load is back on the mains")

    def read(self, polled: Fields) -> Fields:
        return {"utility_lost": self.state.site["off_mains"].item()}


@inlined
def _move_switch(intake: Record, good: bool, tick: int) -> None:
    """Go to standby once the mains have been bad for start_s, and back after return_s of good.

    A weak supply recovers as the load leaves it, and sags again as the load walks back in. So the
    mains count as bad throughout, unless they stayed good for the whole of that walk-in. The load
    cannot be what kills them outright, so then the wait always begins afresh.
    """
    if good and not intake.mains_good:
        intake.back_tick = tick
    elif intake.mains_good and not good:
        proved = tick > intake.back_tick + intake.proving_ticks
        intake.lost_tick = tick if proved or not intake.mains else intake.lost_tick
    intake.mains_good = good
    if intake.standby_failed:  # they stay out until the mains are back
        intake.standby_failed, intake.on_standby = intake.on_standby or not good, False
    elif good:
        intake.on_standby = intake.on_standby and tick < intake.back_tick + intake.return_ticks
    elif tick >= intake.lost_tick + intake.start_ticks:
        intake.on_standby = True


@inlined
def _mode(intake: Record) -> int:
    source = intake.mains + 2 * intake.mains_good + 4 * intake.on_standby
    return source + 8 * intake.fed + 16 * intake.network_lost


@kernel
def switch_intake(
    intakes: Intakes,
    building: int,
    bus_pu: float,
    mains: bool,
    ups: Record,
    keys: SupplyKeys,
    hall: Record,
    clock: Record,
) -> bool:
    """Work out what feeds each of a building's loads. Returns whether anything has changed."""
    intake, site, moved = intakes.buildings[building], intakes.site[0], False
    before, intake.mains = _mode(intake), mains
    good = mains and bus_pu > 0.0 and intake.low_pu <= bus_pu <= intake.high_pu
    _move_switch(intake, good, clock.tick)
    source_pu = 1.0 if intake.on_standby else (bus_pu if mains else 0.0)
    if ups.present:
        moved = switch_ups(ups, source_pu, intake.on_standby, clock.frame_ticks * clock.step_s)
    intakes.live[building] = live = ups.inverting or intake.on_standby or mains
    intake.fed = follow_voltage(keys, hall, live, 1.0 if ups.inverting else source_pu)

    intake.network_lost = not (intake.fed or intake.network_outside)
    if intake.cooling_drawn:
        intake.dip_tick = clock.tick
    intake.cooling_drawn = intake.fed if ups.carries_cooling else within_window(keys, source_pu)
    coasting = mains and clock.tick <= intake.dip_tick + site.coasting_ticks
    intake.cooled = intake.cooling_drawn or coasting or intake.cooling_outside
    site.support_left_out |= intake.cooling_outside and not (intake.cooling_drawn or coasting)
    site.off_mains |= not good or intake.on_standby or ups.on_battery or hall.recovering
    return moved or _mode(intake) != before


@inlined
def book_draw(
    intakes: Intakes, building: int, draw_w: float, booked: Floats, values: Floats
) -> float:
    """Book what a building with backup takes from the mains. Returns its generators' load."""
    intake, place = intakes.buildings[building], intakes.power_place + building
    mains_w = draw_w if intake.mains and not intake.on_standby else 0.0
    booked[FEEDS] += mains_w - values[place]
    values[place] = mains_w
    return draw_w if intake.on_standby else 0.0
