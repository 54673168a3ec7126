"""The loop by which an air-cooled rack's fans hold its hottest GPU at their target.

The fans also draw power, and answer a cap within seconds. So they and the capping form one system:

    speed = law × (die(GPU power) − sink(speed))        load = GPU power + share × speed

Each of those is scaled so that, at rest, the speed moves as much as the GPU power does.
"""

from typing import NamedTuple

import control
import numpy as np

from powerctl.margins import blocks
from powerctl.margins.loop import Loop, NoLoop, Response, System, weakest
from powerctl.models.cooling.design import AIR
from powerctl.models.cooling.loop import plate_conductances_w_k
from powerctl.models.core.arrays import Flags
from powerctl.models.plant.plant import Plant

NUDGE = 1e-4
CHILLERS = "Chillers at work are left out, and can take a fifth off the critical gain."


class Fans(NamedTuple):
    """One rack's, sampled as the cooling is."""

    drive: System  # from the error in the GPU's temperature to the speed
    sensor: System
    sink: System  # from the speed to that temperature
    die: System  # from the GPU's power to it
    gain_per_k: float
    where: str

    def loop(self, through_caps: System | None = None) -> Loop:
        """`through_caps` goes from the speed to the cut in GPU power that answers its draw."""
        cooling = self.sink if through_caps is None else self.sink + self.die * through_caps
        forward = self.drive * cooling
        step = control.feedback(forward, self.sensor)
        note = f"{self.where}, with the inlet air at a steady temperature."
        if through_caps is not None:
            note += f" The Dimmer answers the fans' power, and that path is included. {CHILLERS}"
        response = Response("Hottest GPU, after a step in its target", step)
        key = "cooling.air.gain_per_k"
        return Loop("Server fans", forward * self.sensor, response, note, key, self.gain_per_k)

    @property
    def by_gpu_power(self) -> System:
        """The speed's answer to it, with the fans' own loop closed."""
        return control.feedback(self.drive * self.sensor, self.sink) * self.die


def holding_fans(plant: Plant, among: Flags | bool = True) -> list[Fans]:
    """Return the fastest and slowest fans of each building table, of those off their stops."""
    thermal = plant.state.cooling
    building, speed = plant.spec.topology.building[thermal.loops["row"]], thermal.loops["drive"]
    designs = thermal.designs[building]
    own = (designs["kind"] == AIR) & among
    holding = own & (speed > designs["least_speed_share"] + NUDGE) & (speed < 1 - NUDGE)
    tried = set()
    for each in np.unique(thermal.buildings["table"][building[holding]]):
        indices = np.flatnonzero(holding & (thermal.buildings["table"][building] == each))
        tried |= {indices[speed[indices].argmin()], indices[speed[indices].argmax()]}
    return [_fans(plant, index, building[index]) for index in sorted(tried)]


def server_fan_loop(plant: Plant, capped: list[Loop]) -> Loop:
    """Return the one with the least gain margin. `capped` are those that a cap acts on too."""
    if not (loops := capped + [each.loop() for each in holding_fans(plant)]):
        thermal = plant.state.cooling
        in_air = thermal.designs["kind"][plant.spec.topology.building[thermal.loops["row"]]] == AIR
        speed = thermal.loops["drive"][in_air].mean()
        raise NoLoop(f"the loop is open at this load: the fans rest at {speed:.0%}")
    return weakest(loops)


def _fans(plant: Plant, index: int, building: int) -> Fans:
    """The heat sink follows C dT/dt = P − G(speed) (T − inlet), linearised where it rests."""
    thermal = plant.state.cooling
    design, loop = thermal.design(building), thermal.loops[index]
    sample_s = plant.spec.run.seconds(thermal.sample_ticks)
    sink_w_k, nudged_w_k = plate_conductances_w_k(design, loop["drive"] + np.array([0, NUDGE]))[1]
    rise_k = thermal.chips.worst_plate_c[loop["first_rack"]] - loop["supply_c"]
    cooling_k = rise_k * (nudged_w_k / sink_w_k - 1) / NUDGE
    lag = blocks.lag((1 / design.plate_k_j + design.die_j_k) / sink_w_k, sample_s)
    law = design.gain_per_k * (1 + sample_s / design.integral_s * blocks.running_sum(sample_s))
    fans, sensor = (
        control.ss(blocks.follower(sample_s / each_s, sample_s))
        for each_s in (design.fan_s, design.sensor_s)
    )
    at_once = design.junction_k_w / (design.junction_k_w + 1 / sink_w_k)  # of the die's rise
    sink, die = (
        control.ss(cooling_k * each * blocks.delay(sample_s, sample_s))
        for each in (lag, at_once + (1 - at_once) * lag)
    )
    where = f"In {plant.spec.topology.building_ids[building]}, at {loop['drive']:.0%} fan speed"
    return Fans(control.ss(law) * fans, sensor, sink, die, design.gain_per_k, where)
