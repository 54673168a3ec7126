"""Cuts a trace into sections of steady work, so that a cap slows each by its own readings.

Within a section, the time near its top stands for the compute phase. A trace of a square wave then
slows as much as the generated job would, whatever the rest of the log holds.
"""

from itertools import pairwise

import numpy as np

from powerctl.models.core.arrays import Floats, Records, record_type
from powerctl.models.core.samples import quantile_means
from powerctl.models.loads.job import LOW_COMPUTE_SHARE

SECTION = record_type(
    floats="trough busy_from compute_share other_weight",
    # `end` is the index of its last sample, which is also the next section's first.
    ints="end levels_first levels_count",
    flags="rests",
)
MOST_DRIFT_S = 30.0
"""Work is steady while its computing time stays within this of an even pace. A square wave strays
by a quarter of its period at most, so steps of up to two minutes are never cut."""
TOP_PERCENTILES = (95, 99, 99.9)  # the later ones find short work in a log that mostly idles
TROUGH_PERCENTILE = 5
MOST_GAP_S = 2.0  # for which a gap counts toward the trough, so that a checkpoint is one among many
LEVELS = 24
LONGEST_SEARCH_S = 3600.0  # a longer unsteady part is halved first, which bounds the time taken
REST_SHARE = 0.5  # a section whose top is under this share of the highest is a rest, not training


def sections_of(level: Floats, interval_s: float, busy_level: float) -> Records:
    """`busy_level` is the share of a section's 95th percentile above which it computes."""
    if interval_s >= MOST_DRIFT_S:  # each reading spans whole steps, so all of it is work
        sections, tops = np.zeros(len(level) - 1, SECTION), np.maximum(level[:-1], level[1:])
        sections["end"], sections["compute_share"] = np.arange(1, len(level)), 1.0
        sections["trough"] = np.percentile(level, TROUGH_PERCENTILE)
    else:
        ends = _ends(level, interval_s, busy_level)
        sections, tops = np.zeros(len(ends), SECTION), np.zeros(len(ends))
        sections["end"] = ends
        for at, (first, end) in enumerate(zip([0, *ends], ends, strict=False)):
            tops[at] = np.percentile(own := level[first : end + 1], TOP_PERCENTILES[0])
            share = _busy_shares(own, busy_level * tops[at]).mean()
            sections["trough"][at] = _trough(own, interval_s, busy_level * tops[at])
            sections["busy_from"][at] = busy_level * tops[at]
            sections["compute_share"][at] = max(share, LOW_COMPUTE_SHARE)
            sections["other_weight"][at] = max(1 - share / LOW_COMPUTE_SHARE, 0) / max(
                1 - share, 1e-9
            )
    sections["rests"] = tops < REST_SHARE * tops.max()
    return sections


def list_levels(sections: Records, level: Floats, interval_s: float) -> Floats:
    """Return each section's equally likely levels, the highest first, and note where they are."""
    if interval_s >= MOST_DRIFT_S:
        sections["levels_first"], sections["levels_count"] = np.arange(len(sections)), 1
        return (level[:-1] + level[1:]) / 2
    sections["levels_first"], sections["levels_count"] = LEVELS * np.arange(len(sections)), LEVELS
    parts = (level[first : end + 1] for first, end in pairwise([0, *sections["end"]]))
    return np.concatenate([quantile_means(each, LEVELS)[::-1] for each in parts])


def _trough(level: Floats, interval_s: float, busy_from: float) -> float:
    """Return the lowest level of a usual gap between two spells of computing."""
    edges = np.flatnonzero(np.diff(np.r_[False, level < busy_from, False]))
    if not (len(edges) and interval_s):
        return float(np.percentile(level, TROUGH_PERCENTILE))
    lowest = np.minimum.reduceat(level, edges[::2])  # what lies between two gaps is higher
    weights = np.minimum(np.diff(edges)[::2] * interval_s, MOST_GAP_S)
    return float(np.quantile(lowest, 0.5, weights=weights, method="inverted_cdf"))


def mean_compute_share(sections: Records) -> float:
    """Return the mean over the time in which the job trains."""
    lengths = np.diff(sections["end"], prepend=0) * ~sections["rests"]
    return float(np.average(sections["compute_share"], weights=lengths))


def _ends(level: Floats, interval_s: float, busy_level: float) -> list[int]:
    ends, left = [], [(0, len(level) - 1)]
    while left:
        first, end = left.pop()
        if not (cut := _cut(level[first : end + 1], interval_s, busy_level)):
            ends.append(end)
            continue
        if (end - first) * interval_s > LONGEST_SEARCH_S:
            cut = (end - first) // 2
        left += [(first + cut, end), (first, first + cut)]
    return ends


def _cut(level: Floats, interval_s: float, busy_level: float) -> int | None:
    """Return the sample at which the work changes most, by the cumulative sum (CUSUM) test."""
    for top in np.percentile(level, TOP_PERCENTILES):
        busy = _busy_shares(level, busy_level * top)
        ahead_s = np.cumsum(busy - busy.mean()) * interval_s
        if np.ptp(ahead_s) > MOST_DRIFT_S:
            return int(abs(ahead_s).argmax()) + 1
    return None


def _busy_shares(level: Floats, least: float) -> Floats:
    """Return, for each line between two samples, the share of it that is at or above a level."""
    low, high = np.minimum(level[:-1], level[1:]), np.maximum(level[:-1], level[1:])
    crossing = np.clip((high - least) / np.maximum(high - low, 1e-12), 0, 1)
    return np.where(low >= least, 1.0, crossing)
