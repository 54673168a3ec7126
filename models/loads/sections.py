"""Cuts a trace into sections of steady work, so that a cap slows each by its own readings.

Within a section, the time near its top stands for the compute phase. A trace of a square wave then
slows as much as the generated job would, whatever the rest of the log holds.
"""

import numpy as np

from powerctl.models.core.arrays import Floats, Records, record_type
from powerctl.models.loads.job import LOW_COMPUTE_SHARE

SECTION = record_type(
    floats="top trough busy_from compute_share other_weight",
    ints="end",  # the index of its last sample, which is also the next section's first
    flags="rests",
)
MOST_DRIFT_S = 30.0
"""Work is steady while its computing time stays within this of an even pace. A square wave strays
by a quarter of its period at most, so steps of up to two minutes are never cut."""
TOP_PERCENTILES = (95, 99, 99.9)  # the later ones find short work in a log that mostly idles
TROUGH_PERCENTILE = 5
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
            sections["trough"][at] = np.percentile(own, TROUGH_PERCENTILE)
            sections["busy_from"][at] = busy_level * tops[at]
            sections["compute_share"][at] = max(share, LOW_COMPUTE_SHARE)
            sections["other_weight"][at] = max(1 - share / LOW_COMPUTE_SHARE, 0) / max(
                1 - share, 1e-9
            )
    sections["top"], sections["rests"] = tops, tops < REST_SHARE * tops.max()
    return sections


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
