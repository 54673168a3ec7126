"""Tells whether a log's pauses are checkpoints, and how often and how long those are."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from powerctl.calibration.findings import Range
from powerctl.calibration.levels import Unresolved
from powerctl.traces.period import Steps
from powerctl.traces.steps.pauses import Pause

UNEVEN = 0.15  # gaps between checkpoints that differ by more than this share, and a step


class Checkpoints(NamedTuple):
    every_s: Range
    length_s: Range
    mean_w: Range
    seen: int


def fit_checkpoints(pauses: list[Pause], steps: Steps, resolution_s: float) -> Checkpoints:
    period_s, runs = steps.cycles.period_s, steps.cycles.runs
    if not pauses:
        raise Unresolved(f"The log has no pause in {runs[-1][-1] - runs[0][0]:,.0f} s of training.")
    lengths_s = np.array([each.length_s for each in pauses])
    usual_s = np.quantile(lengths_s, 0.5, weights=lengths_s, method="inverted_cdf")
    pauses = [each for each in pauses if each.length_s > usual_s / 3]  # not a slow step
    if len(pauses) == 1:
        raise Unresolved(
            f"The log has only one pause, of {pauses[0].length_s:.3g} s. It takes two to tell "
            "checkpoints from a stall."
        )
    gaps_s = np.array([b.start_s - a.end_s for a, b in pairwise(pauses)])
    gap_s = float(np.median(gaps_s))
    slack_s = UNEVEN * gap_s + period_s
    unbroken_s = max(pauses[0].start_s - runs[0][0], runs[-1][-1] - pauses[-1].end_s)
    if np.mean(np.abs(gaps_s - gap_s) <= slack_s) < 0.75 or unbroken_s > gap_s + slack_s:
        raise Unresolved(f"The log's {len(pauses)} pauses do not come at regular times.")
    # A checkpoint waits for the end of a step, so it fell due some time in the last one.
    every_s = _over(gaps_s[np.abs(gaps_s - gap_s) <= slack_s] - period_s / 2, period_s / 2)
    lengths_s, means_w = np.array([(each.length_s, each.mean_w) for each in pauses]).T
    least_w = 0.02 * steps.wave.swing_w
    return Checkpoints(
        every_s, _over(lengths_s, resolution_s / 2), _over(means_w, least_w), len(pauses)
    )


def _over(values: np.ndarray, least_error: float) -> Range:
    """Return their median, with a range that holds nearly all of them."""
    low, value, high = np.percentile(values, [5, 50, 95]).tolist()
    return Range(value, min(low, value - least_error), max(high, value + least_error))
