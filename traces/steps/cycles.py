"""Finds the cycles that repeat in a load, whatever idling and pauses lie around them.

A spectrum alone will not do: one checkpoint outweighs many steps, and shifts the phase of all that
follow. So the spectrum only proposes a period in each octave. Each proposal is judged by the
cycles that it marks out, from the middle of one trough to the middle of the next.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft, linalg, ndimage, signal

from powerctl.traces.cells.numbers import Floats

MIN_CYCLES, MIN_RUN = 5, 2
MIN_CORRELATION = 0.4  # with itself one period later; a 10 % jitter leaves about 0.45 to 0.75
MIN_SIGMAS = 4.0  # by which that correlation must exceed what noise would give
MIN_SHARE = 0.5  # of the cycles as deep as the steps, those that must be regular
LONGEST_STEP_S = 30.0
POINTS_A_CYCLE = 64
SAMPLE_CYCLES = 60


@dataclass(frozen=True, eq=False)
class Cycles:
    runs: tuple[Floats, ...]  # the times of the troughs, in each unbroken run of cycles
    depth_w: float  # of a typical cycle, smoothed

    @cached_property
    def lengths_s(self) -> Floats:
        return np.concatenate([np.diff(run) for run in self.runs])

    @property
    def period_s(self) -> float:
        return float(self.lengths_s.mean())

    def scatter_s(self) -> tuple[float, float]:
        """Return the standard deviations of a cycle's length, and of the timing of a trough.

        Over k cycles the first adds up and the second does not: variance = k σ² + 2 r².
        """
        lag = min(max(len(run) for run in self.runs) // 3 + 1, 8)
        one = float(self.lengths_s.var())
        spans_s = np.concatenate([run[lag:] - run[:-lag] for run in self.runs])
        many = float(np.mean((spans_s - lag * self.period_s) ** 2))
        own = float(np.clip((many - one) / max(lag - 1, 1), 0, one))
        return own**0.5, ((one - own) / 2) ** 0.5

    @property
    def period_error_s(self) -> float:
        """The standard error of the period."""
        own_s, timing_s = self.scatter_s()
        count = len(self.lengths_s)
        return (count * own_s**2 + 2 * len(self.runs) * timing_s**2) ** 0.5 / count

    def phase(self, time_s: Floats) -> Floats:
        """Return the share of a cycle since the last trough's middle; NaN outside the runs."""
        troughs_s = np.concatenate([self._smoothed(run) for run in self.runs])
        order = np.argsort(troughs_s, kind="stable")
        count = np.interp(time_s, troughs_s[order], np.arange(len(order)))
        ends_s = np.array([(run[0], run[-1]) for run in self.runs]).ravel()
        return np.where(np.searchsorted(ends_s, time_s) % 2 == 1, count % 1, np.nan)

    def _smoothed(self, run: Floats) -> Floats:
        """Take the timing error out of a run's troughs, and leave the cycles' own scatter in."""
        stiffness, period_s = self._stiffness, self.period_s
        even_s = run[0] + period_s * np.arange(len(run))
        bands = np.array([[-stiffness], [1 + 2 * stiffness]]).repeat(len(run), axis=1)
        bands[1, [0, -1]] = 1 + stiffness
        return even_s + linalg.solveh_banded(bands, run - even_s)

    @cached_property
    def _stiffness(self) -> float:
        own_s, timing_s = self.scatter_s()
        return min(timing_s**2 / max(own_s**2, 1e-18), 4.0)


def find_cycles(power_w: Floats, grid_s: float, interval_s: float) -> Cycles | None:
    """Return the steps in a load on an even grid, which was read every `interval_s`."""
    judged = (
        _settled(power_w, grid_s, interval_s, each)
        for each in _proposals(power_w, grid_s, interval_s)
        if _shows_in_a_sample(power_w, grid_s, interval_s, each)
    )
    found = sorted((each for each in judged if each), key=lambda each: -each.depth_w)
    if not found:
        return None
    deepest = found[0]
    # Checkpoints repeat too, and dip deeper. The steps are what repeats between them.
    least = 0.05 if deepest.period_s > LONGEST_STEP_S else 0.25
    inside = (
        each
        for each in found
        if each.period_s < deepest.period_s / 3
        and each.depth_w > least * deepest.depth_w
        and each.lengths_s.sum() > 0.3 * deepest.lengths_s.sum()
    )
    return next(inside, deepest)


def _proposals(power_w: Floats, grid_s: float, interval_s: float) -> list[float]:
    """Return the period of the spectrum's highest point in each half octave."""
    size = fft.next_fast_len(max(len(power_w), min(4 * len(power_w), 1 << 20)), real=True)
    # Differences flatten the spectrum of starts, stops and pauses.
    spectrum, hz = np.abs(fft.rfft(np.diff(power_w), size)), fft.rfftfreq(size, grid_s)
    low_hz, periods = MIN_CYCLES / (len(power_w) * grid_s), []
    while low_hz < 0.5 / interval_s:
        first, last = np.searchsorted(hz, [low_hz, min(low_hz * 2**0.5, 0.5 / interval_s)])
        if last > first:
            periods.append(1 / float(hz[first + spectrum[first:last].argmax()]))
        low_hz *= 2**0.5
    return periods


def _shows_in_a_sample(power_w: Floats, grid_s: float, interval_s: float, period_s: float) -> bool:
    """Save time on a long log: try a proposal first where the load moves most at that pace."""
    size, half = round(SAMPLE_CYCLES * period_s / grid_s), max(round(period_s / grid_s / 2), 1)
    if len(power_w) < 10 * size:
        return True
    parts = power_w[: len(power_w) // size * size].reshape(-1, size)
    order = np.argsort(np.abs(parts[:, half:] - parts[:, :-half]).sum(axis=1))
    tried = order[(np.array([1, 0.9, 0.7, 0.4]) * (len(order) - 1)).astype(int)]
    return any(_judge(parts[at], grid_s, interval_s, period_s) for at in tried)


def _settled(power_w: Floats, grid_s: float, interval_s: float, period_s: float) -> Cycles | None:
    """Judge again at the period that was found. A proposal beside it keeps only some cycles."""
    for _ in range(4):
        cycles = _judge(power_w, grid_s, interval_s, period_s)
        if cycles is None or abs(cycles.period_s / period_s - 1) < 0.01:
            return cycles
        period_s = cycles.period_s
    return None


def _judge(power_w: Floats, grid_s: float, interval_s: float, period_s: float) -> Cycles | None:
    block = max(int(period_s / grid_s / POINTS_A_CYCLE), 1)
    load_w = power_w[: len(power_w) // block * block].reshape(-1, block).mean(axis=1)
    start_s, grid_s = grid_s * (block - 1) / 2, grid_s * block
    points = period_s / grid_s
    smooth_w = ndimage.gaussian_filter1d(load_w, points / 7, mode="nearest")
    at = signal.find_peaks(-smooth_w, distance=max(0.6 * points, 1))[0]
    if len(at) <= MIN_CYCLES:
        return None
    before, here, after = (smooth_w[at + each] for each in (-1, 0, 1))
    troughs = at + (before - after) / (2 * np.maximum(before - 2 * here + after, 1e-300))
    peak_w = np.maximum.reduceat(smooth_w, at)[:-1]
    regular, deep, depth_w = _like_the_rest(
        np.diff(troughs) / points, peak_w, here, interval_s / period_s
    )
    edges = np.flatnonzero(np.diff(np.r_[False, regular, False])).reshape(-1, 2)
    edges = edges[edges[:, 1] - edges[:, 0] >= MIN_RUN]
    count = int(np.diff(edges).sum())
    if count < max(MIN_CYCLES, MIN_SHARE * deep.sum()) or depth_w <= 1e-6 * peak_w.max():
        return None
    cycles = Cycles(tuple(start_s + grid_s * troughs[a : b + 1] for a, b in edges), depth_w)
    points = cycles.period_s / grid_s
    correlation = _correlation(load_w, at[edges], points)
    readings = count * min(cycles.period_s / interval_s, 12)
    return cycles if correlation >= max(MIN_CORRELATION, MIN_SIGMAS / readings**0.5) else None


def _like_the_rest(
    length: Floats, peak_w: Floats, trough_w: Floats, reading: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_], float]:
    """Return which cycles are regular, which are deep, and the usual depth.

    `length` and `reading`, the time between readings, are in periods.
    """
    low_w, high_w = np.minimum(trough_w[:-1], trough_w[1:]), np.maximum(trough_w[:-1], trough_w[1:])
    depth_w = np.maximum(peak_w - high_w, 0)
    weights = depth_w**2 * (np.abs(length - 1) < 0.3) + 1e-300  # idle noise counts for little

    def usual(values: Floats) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    def near(values: Floats, least: float, most: float) -> NDArray[np.bool_]:
        off = np.abs(values - usual(values))
        return off <= np.clip(5 * usual(off), least, most)

    depth = usual(depth_w)
    deep = depth_w > 0.4 * depth
    regular = deep & (np.abs(length - 1) < 0.35)
    regular &= near(length, min(0.15 + reading, 0.3), 0.3)
    for level_w in (peak_w, low_w):
        regular &= near(level_w, min(0.25 + 2 * reading, 0.8) * depth, 0.8 * depth)
    return regular, deep, depth


def _correlation(load_w: Floats, spans: NDArray[np.intp], points: float) -> float:
    """Return how well the load in these spans matches itself a period later, without its drift."""
    ripple_w = ndimage.gaussian_filter1d(load_w, points / 24, mode="nearest")
    ripple_w -= ndimage.uniform_filter1d(load_w, max(round(points), 2), mode="nearest")
    at = np.concatenate([np.arange(first, last - points) for first, last in spans])
    now, later = (np.interp(each, np.arange(len(load_w)), ripple_w) for each in (at, at + points))
    return float(now @ later / max(np.sqrt((now @ now) * (later @ later)), 1e-300))
