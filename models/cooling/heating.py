"""From what racks draw to a load for the steady solver, and from its answer to their GPUs."""

from typing import NamedTuple

import numpy as np

from powerctl.models.cooling.design import Design
from powerctl.models.cooling.loop import air_heat_w, plate_conductances_w_k
from powerctl.models.core.arrays import Floats, Value
from powerctl.models.core.device import Opening
from powerctl.models.core.racks import Racks


class Heating(NamedTuple):
    """By rack, over a training step. Each GPU's watts include its rack's offset."""

    it_w: Floats
    gpus_w: Floats  # all working GPUs together
    gpu_w: Floats  # one of them
    top_w: Floats  # while it computes
    busy_s: Floats  # for this long
    period_s: Floats  # in each of these
    deviation_w: Floats  # the standard deviation of `it_w` over time

    def of(self, racks: Value) -> "Heating":
        return Heating._make(each[racks] for each in self)

    def split_w(self, design: Design) -> tuple[Floats, Floats]:
        """Return the heat to liquid, and the heat to air with the supplies' and the network's."""
        missed_w = air_heat_w(design, self.it_w, self.gpus_w)
        return self.it_w - missed_w, missed_w + design.loss_share * self.it_w + design.network_w

    def peak_c(self, design: Design, inlet_c: Value, flow: Value) -> Floats:
        """Return the worst die's temperature as a compute phase ends, in °C.

        Behind a square wave that is high for b of each period T, a plate of time constant τ reaches
        (1 − e^(−b/τ)) ÷ (1 − e^(−T/τ)) of the way from its low to its high equilibrium.
        """
        worst_w_k = plate_conductances_w_k(design, flow)[1]
        per_s = worst_w_k / (1 / design.plate_k_j + design.die_j_k)
        duty = self.busy_s / self.period_s
        reached = np.expm1(-self.busy_s * per_s) / np.expm1(-self.period_s * per_s)
        ripple = (reached - duty) / np.maximum(1 - duty, 1e-9)
        plate_w = self.gpu_w + ripple * (self.top_w - self.gpu_w)
        return inlet_c + plate_w / worst_w_k + design.junction_k_w * self.top_w


def opening_heating(opening: Opening, racks: Racks) -> Heating:
    """Return the heating of racks that have been settled."""
    gpus_w = racks.mean_gpu_w * racks.gpu_count
    gpu_w, top_w = racks.mean_gpu_w * racks.gain, opening.top_w * racks.gain
    in_time = opening.busy_s, opening.period_s, opening.deviation_w
    return Heating(racks.mean_it_w.copy(), gpus_w, gpu_w, top_w, *in_time)
