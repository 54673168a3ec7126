"""From what racks draw to a load for the steady solver, and from its answer to their GPUs."""

from typing import NamedTuple

import numpy as np

from powerctl.models.cooling.chip import DIE_S, PLATE_S
from powerctl.models.cooling.design import Design
from powerctl.models.cooling.equations import Value
from powerctl.models.cooling.loop import air_heat_w, plate_conductances_w_k
from powerctl.models.core.compiled import Floats
from powerctl.models.core.racks import Racks
from powerctl.models.loads.state import Workload

TRACE_BUSY_S = 60.0  # a measured shape may stay at its peak for as long as a plate takes to warm


class Heating(NamedTuple):
    """By rack, over a training step. Each GPU's watts include its rack's offset."""

    it_w: Floats
    gpus_w: Floats  # all working GPUs together
    gpu_w: Floats  # one of them
    top_w: Floats  # while it computes
    busy_s: Floats  # for this long
    period_s: Floats  # in each of these

    def of(self, racks: Value) -> "Heating":
        return Heating._make(each[racks] for each in self)

    def split_w(self, design: Design) -> tuple[Floats, Floats]:
        """The heat to liquid, and to the hall with the supplies' and the network's."""
        missed_w = air_heat_w(design, self.it_w, self.gpus_w)
        return self.it_w - missed_w, missed_w + design.loss_share * self.it_w + design.network_w

    @property
    def variance_w2(self) -> Floats:
        """Of the rack's load over time, as a square wave."""
        rest_s = np.maximum(self.period_s - self.busy_s, 1e-9)
        over_w = self.gpus_w * (self.top_w / np.maximum(self.gpu_w, 1e-9) - 1)
        return np.where(rest_s > 1e-6, over_w**2 * self.busy_s / rest_s, 0.0)

    def peak_c(self, design: Design, inlet_c: Value, flow: Value) -> Floats:
        """The worst die as a compute phase ends. Its plate is a lag behind a square wave."""
        worst_w_k = plate_conductances_w_k(design, flow)[1]
        per_s = worst_w_k / (PLATE_S * design.plate_ua_w_k + DIE_S / design.junction_k_w)
        duty = self.busy_s / self.period_s
        reached = np.expm1(-self.busy_s * per_s) / np.expm1(-self.period_s * per_s)
        ripple = (reached - duty) / np.maximum(1 - duty, 1e-9)
        plate_w = self.gpu_w + ripple * (self.top_w - self.gpu_w)
        return inlet_c + plate_w / worst_w_k + design.junction_k_w * self.top_w


def opening_heating(workload: Workload, racks: Racks) -> Heating:
    """From the racks' settled means."""
    jobs = workload.jobs[np.maximum(racks.job, 0)]
    working = (racks.job >= 0) & (jobs["envelope"] > 0)
    top_w = np.where(working, np.maximum(racks.top_w, racks.mean_gpu_w), racks.mean_gpu_w)
    traced = jobs["trace_count"] > 0
    busy_s = np.where(traced, TRACE_BUSY_S, jobs["compute_s"] * jobs["stretch"])
    return Heating(
        it_w=racks.mean_it_w.copy(),
        gpus_w=racks.mean_gpu_w * racks.gpu_count,
        gpu_w=racks.mean_gpu_w * racks.gain,
        top_w=top_w * racks.gain,
        busy_s=busy_s,
        period_s=busy_s + np.where(traced, TRACE_BUSY_S, jobs["communicate_s"]),
    )
