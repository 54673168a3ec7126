"""The loop by which an air-cooled rack's fans hold its hottest GPU at their target."""

import control
import numpy as np

from powerctl.margins import blocks
from powerctl.margins.loop import Loop, NoLoop, Response
from powerctl.models.cooling.design import AIR
from powerctl.models.cooling.loop import plate_conductances_w_k
from powerctl.models.plant.plant import Plant

NUDGE = 1e-4


def server_fan_loop(plant: Plant) -> Loop:
    """Of the racks whose fans are off their stops, the one with the least gain margin."""
    thermal = plant.state.cooling
    building, speed = plant.spec.topology.building[thermal.loops["row"]], thermal.loops["drive"]
    designs = thermal.designs[building]
    own = designs["kind"] == AIR
    holding = own & (speed > designs["least_speed_share"] + NUDGE) & (speed < 1 - NUDGE)
    if not holding.any():
        raise NoLoop(f"the loop is open at this load: the fans rest at {speed[own].mean():.0%}")
    tried = set()
    for each in np.unique(thermal.buildings["table"][building[holding]]):
        indices = np.flatnonzero(holding & (thermal.buildings["table"][building] == each))
        tried |= {indices[speed[indices].argmin()], indices[speed[indices].argmax()]}
    built = [_loop(plant, index, building[index]) for index in sorted(tried)]
    return min(built, key=lambda each: each.margins()["gain_margin_db"] or 0)


def _loop(plant: Plant, index: int, building: int) -> Loop:
    """The heat sink follows C dT/dt = P − G(speed) (T − inlet), linearised where it rests."""
    thermal = plant.state.cooling
    design, loop = thermal.design(building), thermal.loops[index]
    sample_s = plant.spec.run.seconds(thermal.sample_ticks)
    sink_w_k, nudged_w_k = plate_conductances_w_k(design, loop["drive"] + np.array([0, NUDGE]))[1]
    rise_k = thermal.chips.worst_plate_c[loop["first_rack"]] - loop["supply_c"]
    cooling_k = rise_k * (nudged_w_k / sink_w_k - 1) / NUDGE
    sink = blocks.lag((1 / design.plate_k_j + design.die_j_k) / sink_w_k, sample_s)
    law = design.gain_per_k * (1 + sample_s / design.integral_s * blocks.running_sum(sample_s))
    fans, sensor = (
        control.ss(blocks.follower(sample_s / each_s, sample_s))
        for each_s in (design.fan_s, design.sensor_s)
    )
    forward = (
        control.ss(law) * fans * control.ss(cooling_k * sink * blocks.delay(sample_s, sample_s))
    )
    response = Response(
        "Hottest GPU, after a step in its target", control.feedback(forward, sensor)
    )
    note = (
        f"In {plant.spec.topology.building_ids[building]}, at {loop['drive']:.0%} fan speed, with "
        "the inlet air at a steady temperature."
    )
    key = "cooling.air.gain_per_k"
    return Loop("Server fans", forward * sensor, response, note, key, design.gain_per_k)
