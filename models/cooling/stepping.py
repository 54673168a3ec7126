"""The thermal step: the worst GPUs and the pumps at each frame, and all the rest at each sample."""

from powerctl.models.cooling.chip import GOVERNED_SHARE, protect, step_worst
from powerctl.models.cooling.design import AALC, NONE
from powerctl.models.cooling.loop import turn_pumps
from powerctl.models.cooling.sampling import sample_cdus, sample_sidecars
from powerctl.models.cooling.state import Thermal
from powerctl.models.core.compiled import Flags, Floats, Record, kernel
from powerctl.models.core.ledger import book
from powerctl.models.core.racks import Racks

QUIET_S = 60.0
"""Throttling comes and goes with each training step, so the log waits this long to call it over."""


@kernel
def cool_building(
    thermal: Thermal,
    racks: Racks,
    outdoors: Record,
    dead: Flags,
    fed: bool,
    index: int,
    clock: Record,
) -> tuple[bool, bool]:
    """Close a building's frame. `dead` marks the nodes of the power tree that a trip has cut off.

    Returns whether the racks' loads must be derived again, and whether there is something to log.
    """
    chips, building, design = thermal.chips, thermal.buildings[index], thermal.designs[index]
    if design.kind == NONE:
        return False, False
    frame_s, sample_s = clock.frame_steps * clock.step_s, thermal.sample_ticks * clock.step_s
    loops = thermal.loops[building.first_loop : building.last_loop]
    if building.pumps_moving:
        building.pumps_moving = turn_pumps(loops, chips, design, frame_s)
    first, last = building.first_rack, building.last_rack
    building.gpu_max_c, plate_c = step_worst(chips, racks, design, first, last, frame_s)
    recapped = switched = False
    near = plate_c + GOVERNED_SHARE * design.limit_w * design.junction_k_w > design.throttle_c
    if near or building.throttled + building.shut_down > 0:
        recapped, switched = protect(chips, racks, design, building)
    building.quiet_s = QUIET_S if building.throttled else building.quiet_s - frame_s
    was_throttling, building.throttling = building.throttling, building.quiet_s > 0.0
    if clock.tick % thermal.sample_ticks == 0:
        building.powered, tables = fed and not dead[1 + index], thermal.tables[building.table]
        if design.kind == AALC:
            thermal.node_w[1 + index] = sample_sidecars(
                building, design, loops, chips, tables[0], outdoors, dead, thermal.node_w, sample_s
            )
        else:
            thermal.node_w[1 + index] = sample_cdus(
                building, design, loops, chips, tables, outdoors, thermal.mains_c[index], sample_s
            )
    return recapped or switched, switched or building.throttling != was_throttling


@kernel
def gather_heat(thermal: Thermal, clock: Record) -> None:
    """The site's figures, from its buildings'."""
    if len(thermal.loops) == 0:
        return
    site = thermal.site[0]
    site.gpu_max_c, site.supply_max_c, site.throttled = -273.0, -273.0, 0
    for index in range(len(thermal.buildings)):
        if thermal.designs[index].kind != NONE:
            building = thermal.buildings[index]
            site.gpu_max_c = max(site.gpu_max_c, building.gpu_max_c)
            site.supply_max_c = max(site.supply_max_c, building.supply_max_c)
            site.throttled += building.throttled
    site.gpu_peak_c = max(site.gpu_peak_c, site.gpu_max_c)
    site.throttled_s += clock.frame_steps * clock.step_s if site.throttled else 0.0


@kernel
def book_heat(thermal: Thermal, values: Floats) -> None:
    """Book the temperatures and the drives as the last frame left them."""
    site, (gpu_at, supply_at, fan_at, valve_at) = thermal.site[0], thermal.places[3:]
    book(values, thermal.places, (site.gpu_max_c, site.supply_max_c, float(site.throttled)))
    for index in range(len(thermal.buildings)):
        each = thermal.buildings[index]
        values[gpu_at + index], values[supply_at + index] = each.gpu_max_c, each.supply_max_c
        values[fan_at + index], values[valve_at + index] = each.fan, each.valve
