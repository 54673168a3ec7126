"""Every rack's own state, in arrays."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from powerctl.models.core.compiled import Flags, Floats, Ints, kernel, span
from powerctl.models.core.draws import generator
from powerctl.models.core.platforms import Platform

NO_JOB = -1  # the rack idles
FULL_POWER = -2  # its GPUs run flat out, on no job
USUAL_S = 10.0


class Racks(NamedTuple):
    platform: Ints
    gain: Floats  # the rack's own power offset, as a factor
    # These may change between frames. Set `Clock.pace_stale` after a change.
    job: Ints  # an index, NO_JOB or FULL_POWER
    working_gpus: Floats
    powered: Flags
    cap_w: Floats
    thermal_cap_w: Floats
    # Derived from those by `workload.pace`.
    slot: NDArray[np.uint32]  # which column of the wave the rack follows
    top_w: Floats  # a GPU's draw while it computes
    fixed_w: Floats  # overhead and spares; 0 without power
    gpu_count: Floats  # working GPUs times gain; 0 without power
    # The GPU floor, as a share of the limit, and the time since the rack last worked.
    floor_share: Floats
    floor_idle_s: Floats
    # The present step.
    gpu_w: Floats
    bus_w: Floats  # the load, and after each store what it leaves for the supply
    # Sums over the frame's steps, and from them the means of the last finished frame.
    gpu_sum_w: Floats
    input_sum_w: Floats
    mean_gpu_w: Floats  # heat of one working GPU, before `gain`
    mean_it_w: Floats  # heat of the whole rack
    mean_input_w: Floats
    input_j: Floats
    usual_w: Floats  # slow mean of the load, frozen while the rack has no power


def build_racks(
    platforms: list[Platform], platform: Ints, job: Ints, spread_share: float, seed: int
) -> Racks:
    count = len(platform)
    offset = generator(seed, "rack power").uniform(-spread_share, spread_share, count)
    limit_w = np.array([each.gpu_limit_w for each in platforms])[platform]
    given = {
        "platform": platform,
        "gain": 1 + offset - offset.mean(),  # centred, so the site's total is the platform's
        "job": job,
        "working_gpus": np.array([float(each.working_gpus) for each in platforms])[platform],
        "powered": np.ones(count, np.bool_),
        "cap_w": limit_w,
        "thermal_cap_w": limit_w.copy(),
        "slot": np.zeros(count, np.uint32),
    }
    return Racks._make(given.get(name, np.zeros(count)) for name in Racks._fields)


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
