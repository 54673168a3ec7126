"""Readings of an energy counter that its neighbours show to be wrong."""

import numpy as np

from powerctl.traces.cells.numbers import Floats

LONGEST_RUN = 50  # of bad readings
LEAP = 3  # times the usual highest power


def bad_readings(time_s: Floats, energy_j: Floats) -> np.ndarray:
    """A counter falls after a reading that is too high, at one that is too low, or at a reset.

    After a bad reading it goes on from where it was. After a reset it starts again, with no leap.
    """
    bad, power_w = np.zeros(len(time_s), bool), np.diff(energy_j) / np.diff(time_s)
    falls = np.flatnonzero(power_w < 0) + 1
    ordinary = power_w > 0
    ordinary[falls[falls < len(power_w)]] = ordinary[falls[falls > 1] - 2] = False
    if not ordinary.any():
        return bad
    leap_w = LEAP * np.quantile(power_w[ordinary], 0.9, method="lower")
    for at in falls.tolist():
        if not bad[at]:
            bad[_run_at(at, time_s, energy_j, power_w, leap_w)] = True
    # A first or last reading has a neighbour on one side only, so it must be far out.
    for end, next_to in ((0, 1), (-1, -2)):
        far = abs(energy_j[end] - energy_j[next_to]) > 0.5 * energy_j[[end, next_to]].max()
        bad[end] |= far and power_w[end] > 10 * leap_w
    return bad


def _run_at(at: int, time_s: Floats, energy_j: Floats, power_w: Floats, leap_w: float) -> slice:
    """The fewest readings that explain a fall, leaving the lowest peak. Empty at a reset."""
    first = max(at - LONGEST_RUN, 0)
    back = np.flatnonzero(energy_j[at : at + LONGEST_RUN] >= energy_j[at - 1])
    before = np.flatnonzero(energy_j[first:at] <= energy_j[at])
    slight = energy_j[at] > 0.5 * energy_j[at - 1]
    runs = []
    if len(back) and (slight or power_w[at + back[0] - 1] > leap_w):
        runs.append(slice(at, at + back[0]))
    if len(before) and (slight or power_w[first + before[-1]] > leap_w):
        runs.append(slice(first + before[-1] + 1, at))
    if len(runs) < 2:
        return runs[0] if runs else slice(0)
    around = np.arange(runs[1].start - 1, runs[0].stop + 1)

    def cost(run: slice) -> tuple[int, float]:
        rest = around[(around < run.start) | (around >= run.stop)]
        peak_w = (np.diff(energy_j[rest]) / np.diff(time_s[rest])).max()
        return run.stop - run.start, float(peak_w)

    return min(runs, key=cost)
