"""Joins the sources on the site bus: site storage, the generators and the utility."""

from powerctl.models.core.arrays import Floats
from powerctl.models.core.compiled import inlined, kernel
from powerctl.models.sources.bus import Bus, solve_bus, step_bus
from powerctl.models.sources.site_storage import (
    SiteStore,
    ask_site_storage,
    can_form,
    hand_over,
    step_site_storage,
)
from powerctl.models.sources.station import (
    Station,
    follow_utility,
    has_units,
    swing_island,
    switch_generators,
    watch_frequency,
)


@kernel
def switch_supply(bus: Bus, station: Station, site: SiteStore) -> None:
    """After a change at a frame boundary, work out what holds the bus, if anything does.

    Nothing starts an island from a dead bus, so one that has blacked out waits for the utility.
    """
    now, grid, was_islanded = bus.now[0], bus.grid[0], bus.now[0].islanded
    held = has_units(station) or (can_form(site, now.load_w) and not now.overloaded)
    now.blacked_out |= not (grid.connected or held)
    now.islanded = not (grid.connected or now.collapsed or now.blacked_out)
    now.live = now.islanded or (grid.connected and not now.collapsed)
    if now.blacked_out and (was_islanded or grid.permanent_island) and not now.island_failed:
        now.island_failed, now.lost_w, now.last_available_w = True, now.load_w, now.available_w
    switch_generators(station, now)
    if now.islanded and now.inertia_j == 0.0:
        now.available_w = site.setting.cell.power_w
    if now.live and now.islanded != was_islanded:
        hand_over(site, now.generation_w if now.islanded else 0.0)
    now.overloaded = False
    solve_bus(now, grid)


@inlined
def step_supply(
    bus: Bus,
    station: Station,
    site: SiteStore,
    load_w: float,
    ceiling_w: float,
    fed: bool,
    tick: int,
    values: Floats,
) -> bool:
    """Share a step's load among the sources. Returns whether something gave way.

    `ceiling_w` is the lowest in the near future. The result is left in `bus.now`.
    """
    now, step_s = bus.now[0], site.setting.cell.step_s
    now.load_w, now.generation_w = load_w, 0.0
    if now.islanded:
        ceiling_w = min(ceiling_w, now.available_w) if now.permanent_island else now.available_w
    else:
        passed_share = min(bus.grid[0].transfer_limit_pu * now.voltage_pu, 1.0)
        now.generation_w = passed_share * follow_utility(station, now, step_s)
    ask_site_storage(site, now, ceiling_w, now.islanded or (fed and now.live), tick)
    given_w = site.droop[0].setpoint_w
    if now.islanded:
        given_w = swing_island(station, now, site.droop[0], load_w, step_s)
    left_w = load_w - step_site_storage(site, given_w, values)
    if now.islanded and now.inertia_j > 0.0:
        now.generation_w = left_w
    gave_way = step_bus(bus, left_w - now.generation_w, values)
    return watch_frequency(station, now, step_s) | gave_way
