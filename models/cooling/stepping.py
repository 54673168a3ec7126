"""The thermal step: the worst GPUs and the pumps each frame, and all the rest each sample."""

from powerctl.models.cooling.chip import GOVERNED_SHARE, Chips, protect, step_worst
from powerctl.models.cooling.design import AALC, NONE
from powerctl.models.cooling.loop import turn_pumps
from powerctl.models.cooling.sampling import sample_cdus, sample_sidecars
from powerctl.models.cooling.state import Thermal
from powerctl.models.cooling.weather import read_air
from powerctl.models.core.compiled import Ints, Record, kernel
from powerctl.models.core.racks import Racks
from powerctl.models.distribution.tree import Tree

QUIET_S = 60.0  # throttling comes and goes with each training step, so the log waits this long


@kernel
def step_outdoors(thermal: Thermal, clock: Record) -> None:
    """As a frame closes: this, then `cool_building` for each, then `gather_heat`."""
    site = thermal.outdoors[0]
    if clock.tick % site.sample_ticks == 0:
        read_air(thermal.air, site, clock.tick * clock.step_s)


@kernel
def cool_building(thermal: Thermal, racks: Racks, tree: Tree, clock: Record, index: int) -> None:
    site, chips = thermal.outdoors[0], thermal.chips
    building, design = thermal.buildings[index], thermal.designs[index]
    if design.kind == NONE:
        return
    frame_s, sample_s = clock.frame_steps * clock.step_s, site.sample_ticks * clock.step_s
    loops = thermal.loops[building.first_loop : building.last_loop]
    if building.pumps_moving:
        building.pumps_moving = turn_pumps(loops, chips, design, frame_s)
    _step_gpus(building, design, chips, racks, tree.rack_stops, clock, frame_s)
    if clock.tick % site.sample_ticks != 0:
        return
    fed = tree.feeds[index].outages == 0 or tree.support_on_backup
    building.powered = fed and not tree.dead[1 + index]
    tables = thermal.tables[building.table]
    if design.kind == AALC:
        tree.cooling_w[1 + index] = sample_sidecars(
            building, design, loops, chips, tables[0], site, tree.dead, tree.cooling_w, sample_s
        )
    else:
        tree.cooling_w[1 + index] = sample_cdus(
            building, design, loops, chips, tables, site, thermal.mains_c[index], sample_s
        )


@kernel
def gather_heat(thermal: Thermal, clock: Record) -> None:
    """The site's figures, from its buildings'."""
    if len(thermal.loops) == 0:
        return
    site = thermal.outdoors[0]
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
def _step_gpus(
    building: Record,
    design: Record,
    chips: Chips,
    racks: Racks,
    rack_stops: Ints,
    clock: Record,
    frame_s: float,
) -> None:
    first, last = building.first_rack, building.last_rack
    building.gpu_max_c, plate_c = step_worst(chips, racks, design, first, last, frame_s)
    near = plate_c + GOVERNED_SHARE * design.limit_w * design.junction_k_w > design.throttle_c
    if near or building.throttled + building.shut_down > 0:
        was_down = building.shut_down > 0
        # Threads share the clock, so its flags are only ever raised here: `|=` could lower one.
        if protect(chips, racks, rack_stops, design, building):
            clock.pace_stale = True
        if was_down != (building.shut_down > 0):
            clock.notable = True
    building.quiet_s = QUIET_S if building.throttled else building.quiet_s - frame_s
    if building.throttling != (building.quiet_s > 0.0):
        building.throttling, clock.notable = building.quiet_s > 0.0, True
