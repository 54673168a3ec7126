"""The two levels of a step and the time at each, with the sensor's averaging taken out."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from powerctl.calibration.findings import Range
from powerctl.models.core.arrays import Floats
from powerctl.traces import Trace
from powerctl.traces.period import Steps
from powerctl.traces.steps.aliasing import MOST_SWING
from powerctl.traces.steps.pauses import Pause
from powerctl.traces.steps.sampling import USUAL_AVERAGING_S, Sampling
from powerctl.traces.steps.wave import Fold, Wave

EDGES_S = (0.06, 0.01, 0.2)  # a load's own edge: the usual, and the plausible ends
MAX_ERROR = 0.1  # of a swing that is given, as a share of it
LEAST_ERROR = 0.02  # a load is no exact square wave, however many steps agree
BLOCKS = 6
MOST_NOISE = 0.2  # of the swing; with more, percentiles measure the noise
_NOISY = "The steps are too few or too noisy to give their levels. Use a longer, faster log."
SOFT = 1.3  # edges this much slower than the sensor's averaging are not a square wave's
SHALLOW = 1.25  # a pause down to this many swings under the top is at about the trough's level


class Levels(NamedTuple):
    high_w: Range
    swing_w: Range
    compute_share: Range
    averaging_s: float  # what was taken out
    warning: str = ""


class Unresolved(Exception):
    """The log does not settle the levels. The message says why."""


def fit_levels(trace: Trace, steps: Steps, sampling: Sampling, pauses: list[Pause]) -> Levels:
    period_s, logged, stated_s = steps.cycles.period_s, steps.wave, sampling.averaging_s
    fold = Fold.of(steps.phase, steps.power_w)
    window_s = USUAL_AVERAGING_S if stated_s is None else stated_s
    averaged = fold.waves(window_s / period_s, EDGES_S[0] / period_s)[0]
    explains = _fits_as_well(averaged, logged) and averaged.swing_w < MOST_SWING * averaged.high_w
    deeper = abs(averaged.swing_w / logged.swing_w - 1) > MAX_ERROR / 2
    blur_s, narrow_s = logged.blur_share * period_s, logged.narrow_share * period_s
    # Devices that are read in turn scatter so much that almost any wave seems to explain them.
    unexplained = not explains or (deeper and sampling.staggered and stated_s is None)
    if blur_s > SOFT * max(window_s, USUAL_AVERAGING_S) and unexplained:
        if not sampling.staggered and logged.rms_w > MOST_NOISE * logged.swing_w:
            raise Unresolved(_NOISY)
        return _from_spread(trace, steps, pauses)
    if explains and stated_s is None and deeper:
        raise Unresolved(
            f"The steps look as they would through a mean over {window_s:g} s, which would hide "
            "part of the swing, but the log does not say that it has one. State it with "
            "--averaging-s, which is 0 for instant readings."
        )
    if period_s < SOFT * window_s and blur_s > EDGES_S[0] * SOFT:
        raise Unresolved(_too_short(window_s, stated_s is not None))
    if explains and (stated_s is not None or blur_s > window_s / 2):
        # The level of a phase under the window shows only in the corners of the wave.
        hidden = averaged.narrow_share < 0.85 * averaged.blur_share
        if hidden and window_s > 0 and sampling.interval_s > 0.26 * window_s:
            raise Unresolved(_too_short(window_s))
        return _least_squares(steps, fold, window_s)
    if blur_s > window_s / 4 and narrow_s < SOFT * window_s:
        raise Unresolved(_too_short(window_s, stated_s is not None))
    if narrow_s < min(3 * sampling.interval_s, 5 * EDGES_S[0]):
        raise Unresolved(
            "A phase of the step is too short for readings this far apart. Log faster."
        )
    return _least_squares(steps, fold, None)


def _fits_as_well(wave: Wave, best: Wave) -> bool:
    return wave.rms_w**2 <= 1.1 * best.rms_w**2 + (0.03 * best.swing_w) ** 2


def _too_short(window_s: float, stated: bool = True) -> str:
    if not stated:
        return (
            f"A phase of the step is so short that a mean over {window_s:g} s would hide its "
            "level, and the log does not say whether it has one. State that with --averaging-s, "
            "which is 0 for instant readings."
        )
    return (
        f"A phase of the step is too short to show its level through a mean over {window_s:g} s. "
        "Log instant readings, such as nvidia-smi's power.draw.instant, several times a second."
    )


def _least_squares(steps: Steps, fold: Fold, window_s: float | None) -> Levels:
    """Fit a square wave through a moving mean, or with None through the edges that were logged.

    The range is the wider of what the scatter between blocks of steps gives, and what other
    lengths of the trough and of the load's own edges give while fitting nearly as well.
    """
    period_s = steps.cycles.period_s
    blur = steps.wave.blur_share if window_s is None else window_s / period_s
    edges = [0.0] if window_s is None else [each / period_s for each in EDGES_S]
    families = [fold.waves(blur, edge) for edge in edges]
    best = families[0][0]
    # Readings of one step share its timing error, so each step counts as a few readings at most.
    independent = min(len(steps.phase), 12 * len(steps.cycles.lengths_s))
    allowed_w2 = max(best.rms_w, 0.01 * best.swing_w) ** 2 * (1 + 4 / independent)
    near = [each for family in families for each in family if each.rms_w**2 <= allowed_w2]
    blocks = [Fold.of(*each).waves(blur, edges[0])[0] for each in _blocks(steps)]

    def figure(name: str, least: float) -> Range:
        value = getattr(best, name)
        off = max(abs(getattr(each, name) - value) for each in near)
        return Range.about(value, max(off, _error([getattr(e, name) for e in blocks]), least))

    swing_w = figure("swing_w", LEAST_ERROR * best.swing_w)
    if swing_w.high - swing_w.value > MAX_ERROR * best.swing_w:
        if best.narrow_share < SOFT * blur and window_s:
            raise Unresolved(_too_short(window_s))
        raise Unresolved(_NOISY)
    value, low, high = figure("trough_share", LEAST_ERROR / 2)
    high_w = figure("high_w", LEAST_ERROR * best.swing_w / 2)
    return Levels(high_w, swing_w, Range(1 - value, 1 - high, 1 - low), window_s or 0.0)


def _blocks(steps: Steps) -> list[tuple[Floats, Floats]]:
    count = min(BLOCKS, max(len(steps.cycles.lengths_s) // 2, 3))
    parts = (np.array_split(each, count) for each in (steps.phase, steps.power_w))
    return list(zip(*parts, strict=True))


def _error(values: list[float]) -> float:
    """Return half of the 95 % confidence interval of their mean."""
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


def _from_spread(trace: Trace, steps: Steps, pauses: list[Pause]) -> Levels:
    """Give rounded steps the square wave that has the log's mean, 5th and 95th percentiles."""
    load_w = trace.power_w[training_mask(trace, steps, pauses)]
    noise_w = plateau_noise_w(trace, steps)
    high_w, swing_w = percentile_levels(load_w, noise_w)
    high_error_w, error_w = _percentile_errors_w(load_w, len(steps.cycles.lengths_s))
    stepping_w = trace.power_w[np.isfinite(steps.cycles.phase(trace.time_s))]
    share = 1 - (high_w - float(stepping_w.mean())) / swing_w
    # A short, deep phase through a long window looks the same as the reverse. That is only likely
    # where the phase and its edges look about equally long.
    logged = steps.wave
    hidden = max(logged.narrow_share / logged.blur_share, 1.0)
    deepest_w = max(logged.swing_w * (hidden if hidden < 1.5 else 1.0), swing_w)
    error_w = max(error_w, LEAST_ERROR * swing_w)
    deepest_w = max(deepest_w, swing_w + error_w)
    shares = [1 - (1 - share) * swing_w / each for each in (swing_w - error_w, deepest_w)]
    warning = (
        f"The steps in the log are rounded, with edges of about "
        f"{logged.blur_share * steps.cycles.period_s:.2g} s. The swing was fitted to its 5th and "
        "95th percentiles. If the meter or its slow polling rounded them, the true swing is "
        f"larger, perhaps by {100 * (deepest_w / swing_w - 1):.0f} % or more."
    )
    return Levels(
        Range.about(high_w, high_error_w),
        Range(swing_w, swing_w - error_w, deepest_w),
        Range(share, *shares),
        0.0,
        warning,
    )


def _percentile_errors_w(load_w: Floats, cycles: int) -> tuple[float, float]:
    """Return two standard errors of the top and of the swing, by drawing whole steps again."""
    pieces = np.array_split(load_w[:: len(load_w) // 50_000 + 1], min(cycles, 200))
    draws = np.random.default_rng(0).integers(len(pieces), size=(100, len(pieces)))
    low_w, high_w = np.transpose(
        [np.percentile(np.concatenate([pieces[at] for at in each]), [5, 95]) for each in draws]
    )
    return 2 * float(high_w.std()), 2 * float((high_w - low_w).std())


def percentile_levels(load_w: Floats, noise_w: float) -> tuple[float, float]:
    """Return the 95th percentile and the fall to the 5th, without what the noise adds to them."""
    low_w, high_w = np.percentile(load_w, [5, 95])
    sample_w = load_w[:: len(load_w) // 20_000 + 1]
    noise = np.random.default_rng(0).normal(0, noise_w, len(sample_w))
    mean_w = sample_w.mean()

    def excess_w(scale: float) -> float:
        noisy_w = np.percentile(scale * (sample_w - mean_w) + noise, [5, 95])
        return float(np.ptp(noisy_w) - (high_w - low_w))

    scale = optimize.brentq(excess_w, 0, 1) if excess_w(0) < 0 < excess_w(1) else 1.0
    return float(mean_w + scale * (high_w - mean_w)), float(scale * (high_w - low_w))


def plateau_noise_w(trace: Trace, steps: Steps) -> float:
    """Return the scatter from one reading to the next about the average step, while computing."""
    time_s = np.arange(steps.time_s[0], steps.time_s[-1], trace.interval_s)
    load_w = trace.power_w[np.searchsorted(trace.time_s, time_s)]
    phase = steps.cycles.phase(time_s)
    half = max((1 - steps.wave.trough_share - steps.wave.blur_share) / 2, 0.05)
    level = np.abs(phase - 0.5) < half
    if (level[1:] & level[:-1]).sum() < 10:
        return 0.0
    shape = np.linalg.lstsq(np.vander(phase[level] - 0.5, 5), load_w[level])[0]
    load_w = load_w - np.polyval(shape, phase - 0.5)
    changes_w = np.diff(load_w)[level[1:] & level[:-1]]
    return float(stats.median_abs_deviation(changes_w, scale="normal") / 2**0.5)


def is_shallow(pause: Pause, wave: Wave) -> bool:
    return pause.mean_w > wave.high_w - SHALLOW * wave.swing_w


def training_mask(trace: Trace, steps: Steps, pauses: list[Pause]) -> np.ndarray:
    """Return the points from the first step to the last, without pauses under the troughs."""
    runs, period_s = steps.cycles.runs, steps.cycles.period_s
    ends_s = [runs[0][0], runs[-1][-1], *(each.end_s for each in pauses)]
    mask = (trace.time_s >= min(ends_s)) & (trace.time_s <= max(ends_s))
    trough_s = steps.wave.trough_share * period_s
    for pause in pauses:
        if not is_shallow(pause, steps.wave):
            first, last = np.searchsorted(trace.time_s, [pause.start_s - trough_s, pause.end_s])
            mask[first : last + 1] = False
    return mask
