"""The loops that hold the coolant's supply: the AALC fans' and the CDU valve's.

Both are a PI law on a lagged sensor. The plant between is linearised from the emulator's own
equations, at the opening equilibrium, for one rack's part of the loop.
"""

import control
import numpy as np

from powerctl.margins import blocks
from powerctl.margins.loop import Loop, NoLoop, Response, System, weakest
from powerctl.models.cooling import aalc, hall
from powerctl.models.cooling.design import AALC, Design
from powerctl.models.cooling.exchanger import look_up
from powerctl.models.cooling.heating import opening_heating
from powerctl.models.core.arrays import Floats
from powerctl.models.plant.plant import Plant

HOLDING_K = 0.02
STATES = ("plate_c", "return_c", "supply_c", "cold_c", "hot_c")


def coolant_loop(plant: Plant, kind: int) -> Loop:
    """Of the loops that hold their setpoint, the one with the least gain margin.

    The exchanger's slope is steepest at the least drive, so each building table's least and most
    driven loops are tried.
    """
    thermal = plant.state.cooling
    loops, buildings = thermal.loops, thermal.buildings
    building = plant.spec.topology.building[loops["row"]]
    own = thermal.designs["kind"][building] == kind
    if not own.any():
        raise NoLoop(f"no building has {'AALC' if kind == AALC else 'facility liquid'}")
    error_k = loops["supply_c"] - buildings["supply_setpoint_c"][building]
    least = aalc.MIN_DUTY if kind == AALC else 0.0
    holding = own & (abs(error_k) < HOLDING_K) & (loops["drive"] > least) & (loops["drive"] < 1)
    if not holding.any():
        raise NoLoop(
            f"the loop is open at this load and weather: its drive rests at "
            f"{loops['drive'][own].mean():.0%}, with the coolant {error_k[own].mean():+.1f} K from "
            "its setpoint"
        )
    tried = set()
    for table in np.unique(buildings["table"][building[holding]]):
        indices = np.flatnonzero(holding & (buildings["table"][building] == table))
        tried |= set(indices[np.argsort(loops["drive"][indices])[[0, -1]]].tolist())
    built = [_loop(plant, index, building[index]) for index in sorted(tried)]
    return weakest(built)


def _loop(plant: Plant, index: int, building: int) -> Loop:
    thermal = plant.state.cooling
    design, drive = thermal.design(building), thermal.loops["drive"][index]
    sample_s = plant.spec.run.seconds(thermal.sample_ticks)
    law = design.gain_per_k * (1 + sample_s / design.integral_s * blocks.running_sum(sample_s))
    where = f"In {plant.spec.topology.building_ids[building]}, at {drive:.0%}"
    if design.kind == AALC:
        law *= blocks.follower(sample_s / design.fan_s, sample_s)
        title, key = "AALC fans", "cooling.aalc.gain_per_k"
        note = (
            f"{where} fan duty, with all its racks moving together. The fan law's tables are "
            "taken as flat: a step of theirs can add a small cycle of its own."
        )
    else:
        title, key = "CDU valve", "cooling.facility.valve_gain_per_k"
        note = (
            f"{where} open, with the facility's water at a steady temperature. The margins are for "
            "small steps: after a large one, the valve's speed limit keeps up a cycle at a far "
            "lower gain."
        )
    forward = -control.ss(law) * _supply_by_drive(plant, index, building, sample_s)
    sensor = control.ss(blocks.follower(sample_s / design.sensor_s, sample_s))
    response = Response(
        "Coolant supply, after a step in its setpoint", control.feedback(forward, sensor)
    )
    stroke_s = None if design.kind == AALC else design.valve_stroke_s
    return Loop(title, forward * sensor, response, note, key, design.gain_per_k, stroke_s=stroke_s)


def _supply_by_drive(plant: Plant, index: int, building: int, sample_s: float) -> System:
    thermal, racks = plant.state.cooling, plant.state.racks
    design, loop, room = thermal.design(building), thermal.loops[index], thermal.buildings[building]
    coil, own = thermal.tables[room["table"], 0], np.arange(loop["first_rack"], loop["last_rack"])
    heating = opening_heating(plant.opening, racks).of(own)
    air_w = heating.split_w(design)[1].mean()
    outdoors = plant.state.weather.now[0]
    fresh_c = hall.supply_air_c(design, outdoors["dry_c"], outdoors["wet_c"])
    # The die follows its plate within a sample, so the two store heat as one.
    chips_j_k = design.gpus * (1 / design.plate_k_j + design.die_j_k)

    def rates(_: float, state: Floats, drive: Floats, __: dict) -> Floats:
        """Steady heat sources are left out: they have no slope."""
        plate_c, return_c, supply_c, cold_c, hot_c = state
        liquid_w = design.gpus * loop["plate_w_k"] * (plate_c - supply_c)
        carried_w = design.flow_w_k * loop["flow"] * (return_c - supply_c)
        taken_w = look_up(coil, loop["flow"], drive[0]) * (return_c - cold_c)
        coolant = np.array([liquid_w - carried_w, carried_w - taken_w]) * 2 / design.loop_j_k
        aisles = _aisle_rates(design, drive[0], taken_w, air_w, fresh_c, cold_c, hot_c)
        return np.array([-liquid_w / chips_j_k, *coolant, *aisles])

    cold_c = room["cold_c" if design.kind == AALC else "water_c"]
    rest = [
        thermal.chips.plate_c[own].mean(),
        loop["return_c"],
        loop["supply_c"],
        cold_c,
        room["hot_c"],
    ]
    model = control.nlsys(rates, states=STATES, inputs=1).linearize(rest, [loop["drive"]])
    count = len(STATES) if design.kind == AALC else STATES.index("cold_c")
    a, b = model.A[:count, :count], model.B[:count]
    supply = np.eye(1, count, STATES.index("supply_c"))
    # The emulator takes Euler steps.
    return control.ss(np.eye(count) + sample_s * a, sample_s * b, supply, 0, sample_s)


def _aisle_rates(
    design: Design,
    drive: float,
    taken_w: float,
    air_w: float,
    fresh_c: float,
    cold_c: float,
    hot_c: float,
) -> Floats:
    """Part of the air that the fans warm comes back to them."""
    drawn_w_k, fresh_w_k = hall.air_flows_w_k(design, drive * design.cold_w_k, air_w, 1.0)
    fans_w = aalc.fan_w(design, 1.0, drive) + hall.hall_fan_w(design, fresh_w_k, 1.0)
    cold_w = fresh_w_k * (fresh_c - cold_c) + (drawn_w_k - fresh_w_k) * (hot_c - cold_c)
    return np.array([cold_w, drawn_w_k * (cold_c - hot_c) + taken_w + fans_w]) / design.aisle_j_k
