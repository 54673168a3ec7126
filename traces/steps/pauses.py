"""The pauses between runs of steps, such as checkpoints and evaluations."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from powerctl.traces.steps.cycles import Cycles
from powerctl.traces.steps.wave import Wave
from powerctl.traces.trace import Trace

LEAST_STEP_SHARE = 0.15  # a shorter wait is within the steps' own scatter
EDGE_S = 0.3  # left out of a pause's level, since a job's racks do not all move at once


class Pause(NamedTuple):
    start_s: float  # when the step before it ended
    end_s: float
    mean_w: float  # away from its edges

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


def find_pauses(trace: Trace, cycles: Cycles, wave: Wave, resolution_s: float) -> list[Pause]:
    """Return each time that the load stays low for longer than a trough, between two steps."""
    period_s, grid_s = cycles.period_s, float(trace.time_s[1])
    trough_s = wave.trough_share * period_s
    width = max(round(wave.narrow_share * period_s / 4 / grid_s), 1)
    over_w = ndimage.uniform_filter1d(trace.power_w, width) - (wave.high_w - wave.swing_w / 2)
    before = np.flatnonzero(np.diff(over_w < 0))
    crossed_s = trace.time_s[before] + grid_s * over_w[before] / -np.diff(over_w)[before]
    lows = crossed_s[int(over_w[0] < 0) :]
    lows = lows[: len(lows) // 2 * 2].reshape(-1, 2)
    least_s = trough_s + max(LEAST_STEP_SHARE * period_s, 1.5 * resolution_s)
    lows = lows[lows[:, 1] - lows[:, 0] > least_s]
    between = [(a[-1], b[0]) for a, b in pairwise(cycles.runs)]
    first_s, last_s = cycles.runs[0][0], cycles.runs[-1][-1]
    # A step or two beyond the runs is too little to count as a run, but still closes a pause.
    between += [(first_s - 2 * period_s, first_s), (last_s, last_s + 2 * period_s)]
    starts_s, ends_s = np.array(between).T
    pauses = []
    for fall_s, rise_s in lows.tolist():
        gaps = (starts_s - trough_s < rise_s) & (fall_s < ends_s + trough_s)
        if gaps.any() and not _is_filled_in(trace, fall_s, rise_s):
            start_s = fall_s + trough_s
            edge_s = min(resolution_s + EDGE_S, (rise_s - start_s) / 3)
            inside_s = np.linspace(start_s + edge_s, rise_s - edge_s, 200)
            mean_w = float(np.interp(inside_s, trace.time_s, trace.power_w).mean())
            end_s = _half_way_s(trace, rise_s, (mean_w + wave.high_w) / 2, resolution_s)
            pauses.append(Pause(start_s, end_s, mean_w))
    return pauses


def _half_way_s(trace: Trace, near_s: float, level_w: float, resolution_s: float) -> float:
    """Return when a rise passes its own middle, which is when it came, however it was averaged."""
    time_s = np.linspace(near_s - resolution_s, near_s + resolution_s, 101)
    under = np.interp(time_s, trace.time_s, trace.power_w) < level_w
    return float(time_s[0] + 2 * resolution_s * under.mean())


def _is_filled_in(trace: Trace, from_s: float, to_s: float) -> bool:
    """Whether it is a gap in the log, which the reader has bridged with a line."""
    first, last = np.searchsorted(trace.by_device[0].time_s, [from_s, to_s])
    return bool((last - first + 1) * trace.interval_s < (to_s - from_s) / 2)
