"""The thermal step: the worst GPUs and the pumps each frame, and all the rest each sample."""

from powerctl.models.compiled import Floats, Record, Records, kernel
from powerctl.models.cooling import aalc, facility, mains
from powerctl.models.cooling.chip import GOVERNED_SHARE, Chips, chip_constants, protect, step_worst
from powerctl.models.cooling.design import AALC, NONE
from powerctl.models.cooling.exchanger import look_up
from powerctl.models.cooling.hall import hall_dew_c, step_hall
from powerctl.models.cooling.loop import circulate, collect_heat, pump_w, turn_pumps
from powerctl.models.cooling.state import Thermal
from powerctl.models.cooling.weather import read_air
from powerctl.models.electrical.tree import Tree
from powerctl.models.racks import Racks

QUIET_S = 60.0  # throttling comes and goes with each training step, so the log waits this long


@kernel
def step_cooling(thermal: Thermal, racks: Racks, tree: Tree, clock: Record) -> None:
    """Call as a frame closes."""
    site, chips = thermal.outdoors[0], thermal.chips
    frame_s, sample_s = clock.frame_steps * clock.step_s, site.sample_ticks * clock.step_s
    sampling = clock.tick % site.sample_ticks == 0
    if sampling:
        read_air(thermal.air, site, clock.tick * clock.step_s)
    if len(thermal.loops) == 0:
        return
    site.gpu_max_c, site.supply_max_c, site.throttled = -273.0, -273.0, 0
    for index in range(len(thermal.buildings)):
        building, design = thermal.buildings[index], thermal.designs[index]
        if design.kind == NONE:
            continue
        loops = thermal.loops[building.first_loop : building.last_loop]
        if building.pumps_moving:
            building.pumps_moving = turn_pumps(loops, chips, design, frame_s)
        first, last = building.first_rack, building.last_rack
        building.gpu_max_c, plate_c = step_worst(chips, racks, design, first, last, frame_s)
        near = plate_c + GOVERNED_SHARE * design.limit_w * design.junction_k_w > design.throttle_c
        if near or building.throttled + building.shut_down > 0:
            was_down = building.shut_down > 0
            clock.pace_stale |= protect(chips, racks, tree.rack_stops, design, building)
            clock.notable |= was_down != (building.shut_down > 0)
        building.quiet_s = QUIET_S if building.throttled else building.quiet_s - frame_s
        if building.throttling != (building.quiet_s > 0.0):
            building.throttling, clock.notable = building.quiet_s > 0.0, True
        if sampling:
            tables, mains_c = thermal.tables[building.table], thermal.mains_c[index]
            _sample(building, design, loops, chips, tables, mains_c, site, tree, index, sample_s)
        site.gpu_max_c = max(site.gpu_max_c, building.gpu_max_c)
        site.supply_max_c = max(site.supply_max_c, building.supply_max_c)
        site.throttled += building.throttled
    site.gpu_peak_c = max(site.gpu_peak_c, site.gpu_max_c)
    site.throttled_s += frame_s if site.throttled else 0.0


@kernel
def _sample(
    building: Record,
    design: Record,
    loops: Records,
    chips: Chips,
    tables: Floats,
    mains_c: Floats,
    outdoors: Record,
    tree: Tree,
    index: int,
    sample_s: float,
) -> None:
    """One building's loops, then its hall and its facility. Powers are for its mean rack."""
    fed = tree.feeds[index].outages == 0 or tree.support_on_backup
    building.powered = fed and not tree.dead[1 + index]
    for row in range(loops[0].row, loops[len(loops) - 1].row + 1):
        tree.cooling_w[row] = 0.0
    if design.kind == AALC:
        building.supply_setpoint_c = design.supply_c
        cold_c, cold_share = building.cold_c, 1.0
    else:
        cold_c, cold_share = _open_valves(building, design, loops, mains_c, outdoors, sample_s)

    constants, coil, per_rack = chip_constants(design, sample_s), tables[0], 1 / design.racks
    it_j = air_j = moved_w = pumps_w = fans_w = drives = 0.0
    building.supply_max_c = -273.0
    for loop in loops:
        count = loop.last_rack - loop.first_rack
        made_j, liquid_j, missed_j = collect_heat(loop, chips, design, constants, sample_s)
        if design.kind == AALC:
            aalc.drive_sidecars(loop, design, cold_c, sample_s)
            powered = building.powered and not tree.dead[loop.row]
            fans_left = loop.fans_left if powered else 0.0
            drive, fan_w = loop.drive * fans_left, aalc.fan_w(design, fans_left, loop.drive)
        else:
            loop.speed, powered = design.pump_speed, building.powered
            drive, fan_w = loop.drive, 0.0
        loop.speed *= powered
        building.pumps_moving |= loop.flow != loop.pumps_left * loop.speed
        pumping_w = pump_w(design, loop.pumps_left, loop.speed)
        taken_w = look_up(coil, loop.flow, drive * cold_share) * (loop.return_c - cold_c)
        circulate(loop, chips, design, liquid_j / count, taken_w - pumping_w, sample_s)
        if design.kind == AALC:
            tree.cooling_w[loop.row] += pumping_w + fan_w
        building.supply_max_c = max(building.supply_max_c, loop.supply_c)
        weight = count * per_rack
        it_j, air_j = it_j + made_j, air_j + missed_j
        moved_w, drives = moved_w + weight * taken_w, drives + weight * drive
        pumps_w, fans_w = pumps_w + weight * pumping_w, fans_w + weight * fan_w

    it_w = it_j * per_rack / sample_s
    other_w = design.loss_share * it_w + design.network_w * building.powered
    air_w = air_j * per_rack / sample_s + other_w
    if design.kind == AALC:
        building.fan, sidecars_w_k, sidecars_w = drives, drives * design.cold_w_k, moved_w + fans_w
        mains_w = cooled_w = on_feed_w = 0.0
    else:
        flow = max(drives, facility.MIN_MAINS_FLOW) * cold_share
        mains_w = facility.mains_pump_w(design, flow)
        cooled_w, plant_w = _return_water(
            building, design, tables[1], mains_c, flow, cold_c, moved_w + mains_w, outdoors.dry_c,
            sample_s,
        )  # fmt: skip
        building.valve, on_feed_w = drives, pumps_w + mains_w + plant_w
        sidecars_w_k = sidecars_w = 0.0
    hall_w, vented_w = step_hall(
        building, design, outdoors, sidecars_w_k, sidecars_w, air_w, sample_s
    )
    on_rows_w = pumps_w + fans_w if design.kind == AALC else 0.0
    tree.cooling_w[1 + index] = (on_feed_w + hall_w) * design.racks
    building.power_w = (on_rows_w + on_feed_w + hall_w) * design.racks
    made_w = it_w + other_w + pumps_w + fans_w + mains_w + hall_w
    building.made_j += made_w * design.racks * sample_s
    building.rejected_j += (vented_w + cooled_w) * design.racks * sample_s


@kernel
def _open_valves(
    building: Record,
    design: Record,
    loops: Records,
    mains_c: Floats,
    outdoors: Record,
    sample_s: float,
) -> tuple[float, float]:
    """Returns the water that reaches the CDUs: its temperature, and the pumps' share of flow."""
    dew_c = hall_dew_c(design, outdoors.dry_c, outdoors.wet_c, outdoors.dew_c)
    building.supply_setpoint_c, building.water_setpoint_c = facility.setpoints_c(design, dew_c)
    opening = 0.0
    for loop in loops:
        facility.drive_valve(loop, design, building.supply_setpoint_c, sample_s)
        opening += loop.drive * (loop.last_rack - loop.first_rack) / design.racks
    pumps_left = building.mains_pumps_left * building.powered
    cells = max(opening, facility.MIN_MAINS_FLOW) * pumps_left * sample_s / design.mains_s
    water_c, building.supply_position = mains.push(
        mains_c[0], building.supply_position, cells * mains.CELLS, building.water_c
    )
    return water_c, pumps_left


@kernel
def _return_water(
    building: Record,
    design: Record,
    cooler: Floats,
    mains_c: Floats,
    flow: float,
    water_c: float,
    heat_w: float,
    dry_c: float,
    sample_s: float,
) -> tuple[float, float]:
    """Back along the mains, and into the tank. Returns the heat rejected, and the power for it."""
    water_w_k = design.cold_w_k * flow
    cells = flow * sample_s / design.mains_s * mains.CELLS
    warmed_c = water_c + heat_w / max(water_w_k, 1e-9)
    return_c, building.return_position = mains.push(
        mains_c[1], building.return_position, cells, warmed_c
    )
    cooled_w, power_w = facility.reject_heat(
        building, design, cooler, flow, return_c, dry_c, sample_s
    )
    gained_w = water_w_k * (return_c - building.water_c) - cooled_w
    building.water_c += gained_w * sample_s / (design.cold_w_k * mains.TANK_S)
    building.fan = building.cooler_fan * building.cooler_fans_left * building.powered
    return cooled_w, power_w
