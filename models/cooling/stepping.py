"""The thermal step: the worst GPUs and the pumps at each frame, and all the rest at each sample."""

from powerctl.models.cooling import aalc, air_hall, facility, mains, rejection
from powerctl.models.cooling.chip import GOVERNED_SHARE, chip_constants, protect, step_worst
from powerctl.models.cooling.design import AALC, AIR, NONE
from powerctl.models.cooling.exchanger import look_up
from powerctl.models.cooling.hall import hall_dew_c, step_hall
from powerctl.models.cooling.loop import circulate, pump_w, turn_pumps
from powerctl.models.cooling.state import Thermal
from powerctl.models.core.arrays import Flags, Floats, Record, Records
from powerctl.models.core.compiled import inlined, kernel
from powerctl.models.core.ledger import book
from powerctl.models.core.racks import Racks

QUIET_S = 60.0
"""Throttling comes and goes with each training step, so the log waits this long to call it over."""


@kernel
def cool_building(
    thermal: Thermal, racks: Racks, air: Record, dead: Flags, fed: bool, index: int, clock: Record
) -> tuple[bool, bool]:
    """Close a building's frame. `dead` marks the nodes of the power tree that a trip has cut off.

    Returns whether the racks' loads must be derived again, and whether there is something to log.
    """
    chips, building, design = thermal.chips, thermal.buildings[index], thermal.designs[index]
    if design.kind == NONE:
        return False, False
    frame_s, sample_s = clock.frame_steps * clock.step_s, thermal.sample_ticks * clock.step_s
    loops = thermal.loops[building.first_loop : building.last_loop]
    if building.pumps_moving and design.kind != AIR:
        building.pumps_moving = turn_pumps(loops, chips, design, frame_s)
    first, last = building.first_rack, building.last_rack
    building.gpu_max_c, plate_c = step_worst(chips, racks, design, first, last, frame_s)
    recapped = switched = False
    near = plate_c + GOVERNED_SHARE * design.limit_w * design.junction_k_w > design.throttle_c
    near |= building.cold_c >= design.inlet_shutdown_c
    if near or building.throttled + building.shut_down > 0:
        recapped, switched = protect(chips, racks, design, building)
    building.quiet_s = QUIET_S if building.throttled else building.quiet_s - frame_s
    was_throttling, building.throttling = building.throttling, building.quiet_s > 0.0
    if clock.tick % thermal.sample_ticks == 0:
        building.powered = fed and not dead[1 + index]
        if design.kind == AALC:
            _sample_aalc(thermal, index, air, dead, sample_s)
        elif design.kind == AIR:
            _sample_air(thermal, index, air, racks.working_gpus, sample_s)
        else:
            _sample_facility(thermal, index, air, sample_s)
    return recapped or switched, switched or building.throttling != was_throttling


@kernel
def gather_heat(thermal: Thermal, clock: Record) -> None:
    """Work out the site's figures from its buildings'."""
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


@inlined
def book_heat(thermal: Thermal, values: Floats) -> None:
    """Book the temperatures and the drives as the last frame left them."""
    site, (gpu_at, supply_at, fan_at, valve_at) = thermal.site[0], thermal.places[3:]
    book(values, thermal.places, (site.gpu_max_c, site.supply_max_c, float(site.throttled)))
    for index in range(len(thermal.buildings)):
        each = thermal.buildings[index]
        values[gpu_at + index], values[supply_at + index] = each.gpu_max_c, each.supply_max_c
        values[fan_at + index], values[valve_at + index] = each.fan, each.valve


@kernel
def _sample_aalc(thermal: Thermal, index: int, air: Record, dead: Flags, sample_s: float) -> None:
    """Step a building with AALC: each rack's loop, and then the hall. Heat is for its mean rack.

    Each row feeds its own sidecars, and the building feeds the hall's fans.
    """
    chips, building, design = thermal.chips, thermal.buildings[index], thermal.designs[index]
    loops = thermal.loops[building.first_loop : building.last_loop]
    coil, cooling_w = thermal.tables[building.table, 0], thermal.node_w
    for row in range(loops[0].row, loops[len(loops) - 1].row + 1):
        cooling_w[row] = 0.0
    constants, air_c = chip_constants(design, sample_s), building.cold_c
    base_duty = aalc.air_duty(air_c)
    it_w = air_w = exhaust_w = drives_w = blowing = 0.0
    building.supply_setpoint_c, building.supply_max_c = design.supply_c, -273.0
    for loop in loops:
        powered = building.powered and not dead[loop.row]
        aalc.drive_sidecars(loop, design, air_c, base_duty, sample_s)
        loop.speed *= powered
        fans_left = loop.fans_left * powered
        fans_w = aalc.fan_w(design, fans_left, loop.drive)
        pumps_w = pump_w(design, loop.pumps_left, loop.speed)
        blown = max(loop.drive * fans_left, design.draught_share)
        taken_w = look_up(coil, loop.flow, blown) * (loop.return_c - air_c)
        net_w = taken_w - pumps_w
        made_w, missed_w = circulate(loop, chips, building, design, constants, net_w, sample_s)
        cooling_w[loop.row] += pumps_w + fans_w
        it_w, air_w, blowing = it_w + made_w, air_w + missed_w, blowing + blown
        exhaust_w, drives_w = exhaust_w + taken_w + fans_w, drives_w + pumps_w + fans_w

    each = 1 / design.racks
    building.fan = blowing * each
    sidecars = building.fan * design.cold_w_k, exhaust_w * each
    hall_w = step_hall(building, design, air, sidecars, it_w * each, air_w * each, sample_s)
    building.made_j += drives_w * sample_s
    building.power_w = drives_w + hall_w * design.racks
    cooling_w[1 + index] = hall_w * design.racks


@kernel
def _sample_facility(thermal: Thermal, index: int, air: Record, sample_s: float) -> None:
    """Step a building with facility liquid: valves, mains, CDUs, coolers, chiller and hall.

    Heat is for its mean rack. The building's own feed carries all of its power.
    """
    chips, building, design = thermal.chips, thermal.buildings[index], thermal.designs[index]
    loops = thermal.loops[building.first_loop : building.last_loop]
    tables, mains_c = thermal.tables[building.table], thermal.mains_c[index]
    pumps_left = building.mains_pumps_left * building.powered
    flow = _open_valves(building, design, loops, air, sample_s) * pumps_left
    water_c = _supply_water(building, design, mains_c, flow, sample_s)

    constants, cdu = chip_constants(design, sample_s), tables[0]
    it_w = air_w = 0.0
    heat_w = pumping_w = rejection.mains_pump_w(design, flow)
    building.supply_max_c = -273.0
    for loop in loops:
        loop.speed = design.pump_speed_share * building.powered
        pumps_w = pump_w(design, loop.pumps_left, loop.speed)
        taken_w = look_up(cdu, loop.flow, loop.drive * pumps_left) * (loop.return_c - water_c)
        net_w = taken_w - pumps_w
        made_w, missed_w = circulate(loop, chips, building, design, constants, net_w, sample_s)
        share = (loop.last_rack - loop.first_rack) / design.racks
        it_w, air_w = it_w + share * made_w, air_w + share * missed_w
        heat_w, pumping_w = heat_w + share * taken_w, pumping_w + share * pumps_w

    plant_w = _return_water(
        building, design, mains_c, tables[1], flow, water_c, heat_w, air, sample_s
    )
    building.fan = building.cooler_fan
    hall_w = step_hall(building, design, air, (0.0, 0.0), it_w, air_w, sample_s)
    building.made_j += pumping_w * design.racks * sample_s
    thermal.node_w[1 + index] = building.power_w = (pumping_w + plant_w + hall_w) * design.racks


@kernel
def _sample_air(
    thermal: Thermal, index: int, air: Record, working_gpus: Floats, sample_s: float
) -> None:
    """Step an air-cooled hall: its servers, its air handlers, and its mains and their plant.

    Heat is for its mean rack. Each row feeds its servers' fans, and the building all the rest.
    """
    chips, building, design = thermal.chips, thermal.buildings[index], thermal.designs[index]
    loops, cooling_w = thermal.loops[building.first_loop : building.last_loop], thermal.node_w
    tables, mains_c = thermal.tables[building.table], thermal.mains_c[index]
    for row in range(loops[0].row, loops[len(loops) - 1].row + 1):
        cooling_w[row] = 0.0
    constants, inlet_c = chip_constants(design, sample_s), building.cold_c
    it_w, exhaust_w, fans_w, building.fan = air_hall.cool_servers(
        loops, chips, working_gpus, design, constants, inlet_c, cooling_w, sample_s
    )
    building.supply_setpoint_c = design.supply_c
    building.water_setpoint_c = design.water_c + design.water_follows * design.supply_c
    flow = max(building.valve, design.bypass_share) * building.mains_pumps_left * building.powered
    water_c = _supply_water(building, design, mains_c, flow, sample_s)
    taken_w, hall_w = air_hall.handle_air(
        building, design, tables[0], water_c, it_w, exhaust_w, sample_s
    )
    pumps_w = rejection.mains_pump_w(design, flow)
    plant_w = _return_water(
        building, design, mains_c, tables[1], flow, water_c, taken_w + pumps_w, air, sample_s
    )
    building.supply_max_c = building.cold_c
    building.made_j += (fans_w + pumps_w) * design.racks * sample_s
    cooling_w[1 + index] = (hall_w + pumps_w + plant_w) * design.racks
    building.power_w = cooling_w[1 + index] + fans_w * design.racks


@kernel
def _supply_water(
    building: Record, design: Record, mains_c: Floats, flow: float, sample_s: float
) -> float:
    """Move the supply main along. Returns the temperature of the water that reaches the hall."""
    cells = flow * sample_s / design.mains_delay_s * mains.CELLS
    water_c, building.supply_position = mains.push(
        mains_c[0], building.supply_position, cells, building.water_c
    )
    return water_c


@kernel
def _return_water(
    building: Record,
    design: Record,
    mains_c: Floats,
    cooler: Floats,
    flow: float,
    water_c: float,
    heat_w: float,
    air: Record,
    sample_s: float,
) -> float:
    """Send that water back with `heat_w` in it, and cool what arrives. Returns the watts drawn."""
    water_w_k, cells = design.cold_w_k * flow, flow * sample_s / design.mains_delay_s * mains.CELLS
    return_c, building.return_position = mains.push(
        mains_c[1], building.return_position, cells, water_c + heat_w / max(water_w_k, 1e-9)
    )
    cooled_w, plant_w = rejection.reject_heat(
        building, design, cooler, flow, return_c, air, sample_s
    )
    gained_w = water_w_k * (return_c - building.water_c) - cooled_w
    building.water_c += gained_w * sample_s / (design.cold_w_k * design.tank_s)
    building.rejected_j += cooled_w * design.racks * sample_s
    return plant_w


@kernel
def _open_valves(
    building: Record, design: Record, loops: Records, air: Record, sample_s: float
) -> float:
    """Returns the share of the mains' full flow that they and the bypass let through."""
    dew_c = hall_dew_c(design, air.dry_c, air.wet_c, air.dew_c)
    building.supply_setpoint_c, building.water_setpoint_c = facility.setpoints_c(design, dew_c)
    opening = 0.0
    for loop in loops:
        facility.drive_valve(loop, design, building.supply_setpoint_c, sample_s)
        opening += loop.drive * (loop.last_rack - loop.first_rack)
    building.valve = opening / design.racks
    return max(building.valve, design.bypass_share)
