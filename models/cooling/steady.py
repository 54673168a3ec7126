"""Where a building's cooling comes to rest, from the equations that the kernels step.

Arrays are [case, loop], or [case, 1] for a whole building. A case is a building or an hour.
Powers are for the building's mean rack.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from powerctl.models.cooling import aalc, air_hall, facility, hall
from powerctl.models.cooling.design import AALC, AIR, Design
from powerctl.models.cooling.exchanger import CELLS, SHARES, look_up
from powerctl.models.cooling.loop import pump_w
from powerctl.models.cooling.resting_plant import Outdoors as Outdoors
from powerctl.models.cooling.resting_plant import RestingPlant, Water
from powerctl.models.core.arrays import Floats, Value
from powerctl.models.core.compiled import within

MAX_PASSES = 100
SETTLED_K = 1e-3


class Load(NamedTuple):
    liquid_w: Floats  # into each loop, for one of its racks
    weight: Floats  # each loop's share of the building's racks
    air_w: Floats  # from the racks, their supplies and the network
    gpu_w: Floats  # by loop, of one working GPU, which an air-cooled rack's fans answer to

    def mean(self, by_loop: Value) -> Floats:
        return (by_loop * self.weight).sum(axis=-1, keepdims=True)


class Loops(NamedTuple):
    supply_c: Floats
    return_c: Floats
    drive: Floats
    speed: Value
    power_w: Floats  # pumps, and the sidecars' or the servers' fans


class Aisles(NamedTuple):
    cold_c: Floats
    hot_c: Floats
    fan_w: Floats
    water_kg_s: Floats


class Steady(NamedTuple):
    loops: Loops
    aisles: Aisles
    water: Water
    setpoint_c: Value
    power_w: Floats


def solve(design: Design, tables: Floats, load: Load, outdoors: Outdoors) -> Steady:
    if design.kind == AALC:
        loops, aisles = _sidecars_and_hall(design, tables[0], load, outdoors)
        water, setpoint_c = Water(), design.supply_c
    elif design.kind == AIR:
        (loops, aisles, water), setpoint_c = (
            _air_hall(design, tables, load, outdoors),
            design.supply_c,
        )
    else:
        setpoint_c, water_c = facility.setpoints_c(design, hall.hall_dew_c(design, *outdoors))
        loops, water = _cdus_and_water(design, tables, load, outdoors, setpoint_c, water_c)
        aisles = _aisles(design, 0.0, 0.0, load.air_w, outdoors)
    power_w = load.mean(loops.power_w) + aisles.fan_w + water.power_w
    return Steady(loops, aisles, water, setpoint_c, power_w)


def _aisles(
    design: Design, sidecars_w_k: Value, sidecars_w: Value, air_w: Floats, outdoors: Outdoors
) -> Aisles:
    drawn_w_k, fresh_w_k = hall.air_flows_w_k(design, sidecars_w_k, air_w, 1.0)
    fan_w = hall.hall_fan_w(design, fresh_w_k, 1.0)
    supply_c = hall.supply_air_c(design, outdoors.dry_c, outdoors.wet_c)
    heat_w = sidecars_w + air_w + fan_w
    hot_c = supply_c + heat_w / fresh_w_k
    water_kg_s = hall.evaporated_kg_s(fresh_w_k, outdoors.dry_c, supply_c)
    return Aisles(hot_c - heat_w / drawn_w_k, hot_c, fan_w, water_kg_s)


class _Loop(NamedTuple):
    """A loop at one pump speed: supply = cold + (heat + pumps) / G − heat / C."""

    heat_w: Floats
    pumps_w: float
    rise_k: Floats
    conductances_w_k: Floats  # at each of SHARES

    @classmethod
    def at(cls, design: Design, table: Floats, load: Load, speed: float) -> "_Loop":
        rise_k = load.liquid_w / (design.flow_w_k * speed)
        return cls(load.liquid_w, pump_w(design, 1.0, speed), rise_k, look_up(table, speed, SHARES))

    def drive_for(self, supply_c: Value, cold_c: Value) -> Floats:
        gap_k = np.maximum(supply_c + self.rise_k - cold_c, 1e-9)
        return np.interp((self.heat_w + self.pumps_w) / gap_k, self.conductances_w_k, SHARES)

    def temperatures_c(self, drive: Floats, cold_c: Value) -> tuple[Floats, Floats]:
        conductance_w_k = np.maximum(np.interp(drive, SHARES, self.conductances_w_k), 1e-9)
        return_c = cold_c + (self.heat_w + self.pumps_w) / conductance_w_k
        return return_c - self.rise_k, return_c


def _sidecars(design: Design, loop: _Loop, speed: float, air_c: Floats, boosted: Value) -> Loops:
    """Each step of the fan law holds the coolant at its edge, if its duty can."""
    base = aalc.air_duty(air_c)
    duty = np.maximum(loop.drive_for(design.supply_c, air_c), base + aalc.COOLANT_DUTIES[0])
    duty = np.maximum(duty, loop.drive_for(aalc.BOOST_COOLANT_C, air_c))
    if (duty < base + aalc.COOLANT_DUTIES[-1]).any():
        edges_c, levels = aalc.COOLANT_EDGES_C[:, None, None], aalc.COOLANT_DUTIES[1:, None, None]
        stepped = np.minimum(base + levels, loop.drive_for(edges_c, air_c))
        duty = np.maximum(duty, stepped.max(axis=0))
    duty = np.where(boosted, 1.0, within(duty, aalc.MIN_DUTY, 1.0))
    power_w = loop.pumps_w + aalc.fan_w(design, 1.0, duty)
    return Loops(*loop.temperatures_c(duty, air_c), duty, np.full_like(duty, speed), power_w)


def _sidecars_and_hall(
    design: Design, table: Floats, load: Load, outdoors: Outdoors
) -> tuple[Loops, Aisles]:
    """The fans set how much air recirculates, which sets the fans. Passes rise to the balance."""
    usual, full = (_Loop.at(design, table, load, speed) for speed in (design.pump_speed_share, 1.0))
    air_c = hall.supply_air_c(design, outdoors.dry_c, outdoors.wet_c) + np.zeros_like(load.air_w)
    for _ in range(MAX_PASSES):
        boosted = air_c > aalc.BOOST_AIR_C
        loops = _sidecars(design, usual, design.pump_speed_share, air_c, boosted)
        boosted = boosted | (loops.supply_c > aalc.BOOST_COOLANT_C + SETTLED_K)
        if design.pump_speed_share < 1 and boosted.any():
            both = zip(_sidecars(design, full, 1.0, air_c, True), loops, strict=True)
            loops = Loops._make(np.where(boosted, *pair) for pair in both)
        air_w_k, heat_w = load.mean(loops.drive) * design.cold_w_k, load.liquid_w + loops.power_w
        aisles = _aisles(design, air_w_k, load.mean(heat_w), load.air_w, outdoors)
        if np.abs(aisles.cold_c - air_c).max() < SETTLED_K:
            break
        air_c = aisles.cold_c
    return loops, aisles


def _cdus_and_water(
    design: Design, tables: Floats, load: Load, air: Outdoors, setpoint_c: Value, wanted_c: Value
) -> tuple[Loops, Water]:
    loop = _Loop.at(design, tables[0], load, design.pump_speed_share)
    heat_w = load.mean(load.liquid_w) + loop.pumps_w
    plant = RestingPlant(design, tables[1], air, heat_w, wanted_c)
    water_c = plant.supply_c(lambda each_c: load.mean(loop.drive_for(setpoint_c, each_c)))
    valve = loop.drive_for(setpoint_c, water_c)
    pumps_w = np.full_like(valve, loop.pumps_w)
    loops = Loops(*loop.temperatures_c(valve, water_c), valve, design.pump_speed_share, pumps_w)
    return loops, plant.water(water_c, load.mean(valve))


def _air_hall(
    design: Design, tables: Floats, load: Load, air: Outdoors
) -> tuple[Loops, Aisles, Water]:
    """The servers' fans set the hall's heat and flow, which set their inlet. Passes close that."""
    inlet_c = design.supply_c + np.zeros_like(load.air_w + air.dry_c)
    wanted_c = design.water_c + design.water_follows * design.supply_c
    for _ in range(MAX_PASSES):
        speed = air_hall.resting_speed(design, load.gpu_w, inlet_c)
        fans_w, servers_w_k = (
            air_hall.server_fan_w(design, speed),
            load.mean(speed) * design.flow_w_k,
        )
        drawn_w_k, handled_w_k = hall.air_flows_w_k(design, servers_w_k, load.air_w, 1.0)
        hall_w = hall.hall_fan_w(design, handled_w_k, 1.0)
        heat_w = load.mean(load.liquid_w + fans_w) + load.air_w + hall_w
        coil_w_k = look_up(tables[0], handled_w_k / design.hall_w_k, SHARES)
        held_c = design.supply_c + heat_w / handled_w_k  # of the air that enters the coils
        valve_for = partial(_coil_valve, coil_w_k, heat_w, held_c)
        plant = RestingPlant(design, tables[1], air, heat_w, wanted_c)
        water_c = plant.supply_c(valve_for)
        hot_c = np.maximum(held_c, water_c + heat_w / coil_w_k[:, -1:]) - hall_w / handled_w_k
        before_c, inlet_c = inlet_c, hot_c - (heat_w - hall_w) / drawn_w_k
        if np.abs(inlet_c - before_c).max() < SETTLED_K / 10:
            break
    exhaust_c = inlet_c + (load.liquid_w + fans_w) / (speed * design.flow_w_k)
    loops = Loops(inlet_c + 0 * speed, exhaust_c, speed, speed, fans_w)
    return (
        loops,
        Aisles(inlet_c, hot_c, hall_w, 0 * hall_w),
        plant.water(water_c, valve_for(water_c)),
    )


def _coil_valve(coil_w_k: Floats, heat_w: Floats, air_c: Floats, water_c: Value) -> Floats:
    """Return the opening at which the coils take that heat. Each case has its own conductances."""
    needed_w_k = heat_w / np.maximum(air_c - water_c, 1e-9)
    cell = np.clip((coil_w_k < needed_w_k).sum(axis=1, keepdims=True) - 1, 0, CELLS - 1)
    low_w_k, high_w_k = (np.take_along_axis(coil_w_k, cell + each, 1) for each in (0, 1))
    return np.minimum(
        (cell + (needed_w_k - low_w_k) / np.maximum(high_w_k - low_w_k, 1e-12)) / CELLS, 1.0
    )
