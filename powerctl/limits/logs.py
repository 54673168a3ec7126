"""A power log, as the series on which limits are assessed."""

import math
from collections.abc import Iterable

import numpy as np

from powerctl.limits.readings import Power, Traced
from powerctl.traces import Trace

ON_GRID_SHARE = 0.05  # of a step: a reading this near to a point loses under 2 % of any sinusoid


def growing_gaps(trace: Trace) -> list[tuple[float, float]]:
    """Return the start and length of each wait for a device's reading that is the longest yet."""
    found: list[tuple[float, float]] = []
    for each in trace.by_device:
        clock_s = np.clip(each.time_s, 0, trace.duration_s)
        longest_s = np.maximum.accumulate(np.diff(clock_s))
        at = np.flatnonzero(np.diff(longest_s, prepend=0))
        found += zip(clock_s[at].tolist(), longest_s[at].tolist(), strict=True)
    return found


def longest_gap_s(gaps: Iterable[tuple[float, float]], until_s: float = math.inf) -> float:
    """Return the longest of those gaps that begin before that time."""
    return max((gap_s for from_s, gap_s in gaps if from_s < until_s), default=0.0)


def power_of(trace: Trace) -> Power:
    step_s = trace.duration_s / (len(trace.time_s) - 1)
    clocks = [np.clip(each.time_s, 0, trace.duration_s) for each in trace.by_device]
    power = Power.of(trace.power_w / 1e6, step_s, trace.resolution_s)
    traced = Traced(may_export=trace.may_export)
    power = power._replace(gap_s=longest_gap_s(growing_gaps(trace)), traced=traced)
    if all(
        len(each) == power.rows and abs(each - trace.time_s).max() <= ON_GRID_SHARE * step_s
        for each in clocks
    ):
        return power
    # The grid lies on the lines between the readings. A fine grid follows those lines, so their
    # effect on a spectrum can be undone. On a coarse one it can only be bounded.
    is_fine = step_s < trace.interval_s / 2
    return power._replace(
        traced=traced._replace(interval_s=trace.interval_s, is_site=is_fine), is_means=False
    )
