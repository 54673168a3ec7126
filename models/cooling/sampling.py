"""One sample of a building: its loops, then its facility and its hall.

Heat and power are for the building's mean rack, until they are booked.
"""

from powerctl.models.cooling import aalc, facility, mains
from powerctl.models.cooling.chip import Chips, chip_constants
from powerctl.models.cooling.exchanger import look_up
from powerctl.models.cooling.hall import hall_dew_c, step_hall
from powerctl.models.cooling.loop import circulate, pump_w
from powerctl.models.core.compiled import Flags, Floats, Record, Records, kernel


@kernel
def sample_sidecars(
    building: Record,
    design: Record,
    loops: Records,
    chips: Chips,
    coil: Floats,
    outdoors: Record,
    dead: Flags,
    cooling_w: Floats,
    sample_s: float,
) -> float:
    """Hangs each row's sidecars on it in `cooling_w`. Returns what hangs on the building."""
    for row in range(loops[0].row, loops[len(loops) - 1].row + 1):
        cooling_w[row] = 0.0
    constants, air_c = chip_constants(design, sample_s), building.cold_c
    base_duty = aalc.air_duty(air_c)
    it_w = air_w = exhaust_w = drives_w = air = 0.0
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
        made_w, missed_w = circulate(
            loop, chips, building, design, constants, taken_w - pumps_w, sample_s
        )
        cooling_w[loop.row] += pumps_w + fans_w
        it_w, air_w, air = it_w + made_w, air_w + missed_w, air + blown
        exhaust_w, drives_w = exhaust_w + taken_w + fans_w, drives_w + pumps_w + fans_w

    each = 1 / design.racks
    building.fan = air * each
    sidecars = building.fan * design.cold_w_k, exhaust_w * each
    hall_w = step_hall(building, design, outdoors, sidecars, it_w * each, air_w * each, sample_s)
    building.made_j += drives_w * sample_s
    building.power_w = drives_w + hall_w * design.racks
    return hall_w * design.racks


@kernel
def sample_cdus(
    building: Record,
    design: Record,
    loops: Records,
    chips: Chips,
    tables: Floats,
    outdoors: Record,
    mains_c: Floats,
    sample_s: float,
) -> float:
    """Returns what hangs on the building, which is all of it."""
    pumps_left = building.mains_pumps_left * building.powered
    flow = _open_valves(building, design, loops, outdoors, sample_s) * pumps_left
    cells = flow * sample_s / design.mains_delay_s * mains.CELLS
    water_c, building.supply_position = mains.push(
        mains_c[0], building.supply_position, cells, building.water_c
    )

    constants, cdu = chip_constants(design, sample_s), tables[0]
    it_w = air_w = 0.0
    heat_w = pumping_w = facility.mains_pump_w(design, flow)
    building.supply_max_c = -273.0
    for loop in loops:
        loop.speed = design.pump_speed_share * building.powered
        pumps_w = pump_w(design, loop.pumps_left, loop.speed)
        taken_w = look_up(cdu, loop.flow, loop.drive * pumps_left) * (loop.return_c - water_c)
        made_w, missed_w = circulate(
            loop, chips, building, design, constants, taken_w - pumps_w, sample_s
        )
        share = (loop.last_rack - loop.first_rack) / design.racks
        it_w, air_w = it_w + share * made_w, air_w + share * missed_w
        heat_w, pumping_w = heat_w + share * taken_w, pumping_w + share * pumps_w

    water_w_k = design.cold_w_k * flow
    return_c, building.return_position = mains.push(
        mains_c[1], building.return_position, cells, water_c + heat_w / max(water_w_k, 1e-9)
    )
    cooled_w, plant_w = facility.reject_heat(
        building, design, tables[1], flow, return_c, outdoors.dry_c, sample_s
    )
    gained_w = water_w_k * (return_c - building.water_c) - cooled_w
    building.water_c += gained_w * sample_s / (design.cold_w_k * design.tank_s)

    hall_w = step_hall(building, design, outdoors, (0.0, 0.0), it_w, air_w, sample_s)
    building.made_j += pumping_w * design.racks * sample_s
    building.rejected_j += cooled_w * design.racks * sample_s
    building.power_w = (pumping_w + plant_w + hall_w) * design.racks
    return building.power_w


@kernel
def _open_valves(
    building: Record, design: Record, loops: Records, outdoors: Record, sample_s: float
) -> float:
    """Returns the share of the mains' full flow that they and the bypass let through."""
    dew_c = hall_dew_c(design, outdoors.dry_c, outdoors.wet_c, outdoors.dew_c)
    building.supply_setpoint_c, building.water_setpoint_c = facility.setpoints_c(design, dew_c)
    opening = 0.0
    for loop in loops:
        facility.drive_valve(loop, design, building.supply_setpoint_c, sample_s)
        opening += loop.drive * (loop.last_rack - loop.first_rack)
    building.valve = opening / design.racks
    return max(building.valve, design.bypass_share)
