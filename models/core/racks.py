"""Every rack's own state, in arrays."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from powerctl.models.core.arrays import Flags, Floats, Ints, aligned
from powerctl.models.core.compiled import kernel, span
from powerctl.models.core.draws import generator
from powerctl.models.core.spec import Spec

NO_JOB, FULL_POWER = -1, -2
"""In place of a job's index: the rack idles, or its GPUs run at their limit on no job."""
USUAL_S = 10.0

TRIPPED, NO_SUPPLY, TOO_HOT, FAILED, UNPLUGGED, SERVICED, GPUS_FAILED, BURN_IN, METERED = (
    1 << bit for bit in range(9)
)
"""The reasons why a rack is out, as bits of `Racks.out`. In order: a breaker above it tripped; its
stores could not carry it in a dip or a loss; it shut down from heat; it awaits repair; maintenance
switched it off; maintenance holds it; more GPUs failed than it has spares; it is in burn-in; and a
trace of the site's meter includes its load."""
LOST_POWER, SWITCHED_OFF = TRIPPED | NO_SUPPLY | TOO_HOT, FAILED | UNPLUGGED
UNPOWERED, IN_REPAIR = LOST_POWER | SWITCHED_OFF, FAILED | GPUS_FAILED


class Racks(NamedTuple):
    """The arrays that all devices share, with one entry for each rack."""

    platform: Ints
    rated_w: Floats  # its nameplate
    gain: Floats  # the rack's own power offset, as a factor
    # These change only as a frame closes, or between frames.
    out: Ints  # a mask of the reasons above; 0 for a rack that can work
    job: Ints
    working_gpus: Floats
    cap_w: Floats
    thermal_cap_w: Floats
    # `loads.pace` derives these from them.
    wave: NDArray[np.uint32]  # which of the jobs' skewed waveforms the rack follows
    alike_until: Ints  # the next rack whose job or waveform differs, skew aside
    top_w: Floats  # a GPU's draw while it computes
    uncapped_w: Floats  # and the most that it would draw with no cap
    fixed_w: Floats  # overhead and spare GPUs; 0 without power
    gpu_count: Floats  # working GPUs times gain; 0 without power
    # These hold the present step.
    gpu_w: Floats
    bus_w: Floats  # the load, and after each store what it leaves for the supply
    # These are sums over the frame's steps, and then the means of the last finished frame.
    gpu_sum_w: Floats
    input_sum_w: Floats
    mean_gpu_w: Floats  # heat of one working GPU, before `gain`
    busiest_gpu_w: Floats  # and of one that computes, where they are out of step; otherwise 0
    mean_it_w: Floats  # heat of the whole rack
    mean_input_w: Floats
    input_j: Floats
    usual_w: Floats  # the load's mean over USUAL_S, frozen while the rack has no power

    def is_out(self, reasons: int) -> Flags:
        """Return, for each rack, whether it is out for any of those reasons."""
        return self.out & reasons != 0

    def mark(self, reasons: int, which: Any, on: Any = True) -> None:
        """Set those reasons on some racks, or clear them where `on` is false."""
        self.out[which] = self.out[which] & ~reasons | reasons * on


def build_racks(spec: Spec) -> Racks:
    count, platform, used = spec.rack_count, spec.platform_by_rack(), spec.platforms_used().values()
    spread = spec.gpu.spread_share
    offset = generator(spec.run.seed, "rack power").uniform(-spread, spread, count)
    limit_w = np.array([each.gpu_limit_w for each in used])[platform]
    given = {
        "platform": platform,
        "rated_w": np.array([each.rack_kw * 1e3 for each in used])[platform],
        "gain": 1 + offset - offset.mean(),  # centred, so the site's total is the platform's
        "out": np.zeros(count, np.int64),
        "job": np.full(count, NO_JOB),
        "working_gpus": np.array([float(each.working_gpus) for each in used])[platform],
        "cap_w": limit_w,
        "thermal_cap_w": limit_w.copy(),
        "wave": np.zeros(count, np.uint32),
        "alike_until": np.arange(1, count + 1),
    }
    arrays = (given.get(name, np.zeros(count)) for name in Racks._fields)
    return Racks._make(aligned(each) if each.dtype == np.float64 else each for each in arrays)


@kernel
def close_racks(racks: Racks, first: int, last: int, steps: int, step_s: float) -> None:
    """Turn the frame's sums into means."""
    per_step, follow = 1.0 / steps, -math.expm1(-steps * step_s / USUAL_S)
    for rack in span(first, last):
        gpu_w = racks.gpu_sum_w[rack] * per_step
        racks.mean_gpu_w[rack] = gpu_w if racks.gpu_count[rack] > 0.0 else 0.0
        racks.mean_it_w[rack] = racks.fixed_w[rack] + racks.gpu_count[rack] * gpu_w
        racks.gpu_sum_w[rack] = 0.0
    for rack in span(first, last):
        racks.mean_input_w[rack] = racks.input_sum_w[rack] * per_step
        racks.input_j[rack] += racks.input_sum_w[rack] * step_s
        racks.input_sum_w[rack] = 0.0
    for rack in span(first, last):
        it_w = racks.mean_it_w[rack]
        racks.usual_w[rack] += follow * (it_w - racks.usual_w[rack]) if it_w > 0.0 else 0.0
