"""The one pulse of power that heats a GPU as much as the hottest moment of its job's log does.

A cold plate takes seconds to warm, so a log's highest reading says little of its temperature.
"""

import math

import numpy as np
from scipy.signal import lfilter

from powerctl.comparison.loads import LEVELS, Hall
from powerctl.models.cooling.design import Design
from powerctl.models.cooling.heating import Heating
from powerctl.models.cooling.loop import plate_conductances_w_k
from powerctl.models.core.arrays import Floats

RUNGS = np.arange(0, len(LEVELS), 4)  # the levels at which the log is played, with lines between
STEP_S, MOST_STEPS = 0.1, 200_000
NEVER_AGAIN_S = 1e9


def with_pulses(hall: Hall, design: Design) -> Hall:
    """Return the hall with `hottest` worked out for those groups that play a log."""
    hottest = Heating._make(each.copy() for each in hall.heating)
    for group, (gpu_w, interval_s) in hall.logs.items():
        mean_w, top_w = hall.heating.gpu_w[:, group], hall.heating.top_w[:, group]
        found = [
            _pulse(np.minimum(gpu_w, top_w[at]), interval_s * hall.stretches[at, group], design)
            for at in RUNGS
        ]
        height_share, busy_s = (np.interp(LEVELS, LEVELS[RUNGS], e) for e in np.transpose(found))
        hottest.top_w[:, group] = mean_w + height_share * (top_w - mean_w)
        hottest.busy_s[:, group], hottest.period_s[:, group] = busy_s, NEVER_AGAIN_S
    return hall._replace(hottest=hottest)


def _pulse(gpu_w: Floats, interval_s: float, design: Design) -> tuple[float, float]:
    """Return the pulse's height, as a share of the way from the mean to the top, and its length."""
    plate_w_k = float(plate_conductances_w_k(design, 1.0)[1])
    plate_s = (1 / design.plate_k_j + design.die_j_k) / plate_w_k
    if np.ptp(gpu_w) < 1e-6:
        return 1.0, plate_s
    parts = max(min(math.ceil(interval_s / STEP_S), MOST_STEPS // len(gpu_w)), 1)
    over_w, step_s = gpu_w - gpu_w.mean(), interval_s / parts
    if parts > 1:  # racks follow the line between readings
        over_w = np.interp(np.arange(parts * len(gpu_w)) / parts, np.arange(len(gpu_w)), over_w)
    over_w = np.r_[over_w[-math.ceil(5 * plate_s / step_s) :], over_w]  # the log repeats
    die_w = _lagged(over_w, step_s, design.junction_k_w * design.die_j_k)
    plate_w = _lagged(die_w, step_s, plate_s)
    at = np.argmax(plate_w / plate_w_k + design.junction_k_w * die_w)
    height_w = max(die_w[at], plate_w[at], 1e-9)
    reached = np.clip(plate_w[at] / height_w, 1e-6, 1 - 1e-3)
    return height_w / over_w.max(), -plate_s * math.log1p(-reached)


def _lagged(values: Floats, step_s: float, lag_s: float) -> Floats:
    kept = math.exp(-step_s / lag_s)
    return np.asarray(lfilter([1 - kept], [1, -kept], values))
