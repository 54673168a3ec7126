"""A trace's dominant period, or the reason why it shows none."""

from dataclasses import dataclass, replace

import numpy as np

from powerctl.traces.cells.numbers import Floats
from powerctl.traces.steps import aliasing
from powerctl.traces.steps.cycles import MIN_CYCLES, Cycles, find_cycles
from powerctl.traces.steps.sampling import USUAL_AVERAGING_S, Sampling, readings, sampling_of
from powerctl.traces.steps.wave import Fold, Wave
from powerctl.traces.trace import Trace

MIN_READINGS = 3.5  # in a period
MIN_WINDOWS = 1.2  # of the sensor's averaging, in a period
MAX_SCATTER = 0.07  # the standard deviation of the cycles' lengths, as a share of the period
MAX_ERROR = 0.007  # the standard error of a period that is given, as a share of it
NO_STEP_S = 900.0  # what repeats this slowly is a schedule, and is not taken for a beat
NEAR = 0.1
MAX_POINTS = 2_000_000


@dataclass(frozen=True, eq=False)
class Steps:
    """The cycles of a trace, and the readings within them."""

    cycles: Cycles
    time_s: Floats
    phase: Floats
    power_w: Floats
    wave: Wave  # as it was logged


@dataclass(frozen=True, eq=False)
class Period:
    sampling: Sampling
    steps: Steps | None = None
    reason: str = ""  # why there is none
    doubt: str = ""  # what else it could be

    @property
    def period_s(self) -> float | None:
        return self.steps.cycles.period_s if self.steps else None

    @property
    def remarks(self) -> list[str]:
        return [each for each in (self.reason, self.doubt) if each]


def dominant_period(
    trace: Trace, averaging_s: float | None = None, expected_s: float | None = None
) -> Period:
    """Find the period of the steps. `expected_s` is roughly that, as known from elsewhere."""
    sampling = sampling_of(trace, averaging_s)
    none, interval_s = Period(sampling), sampling.interval_s
    cycles = find_cycles(trace.power_w[:MAX_POINTS], float(trace.time_s[1]), interval_s)
    if cycles is None:
        return replace(none, reason=_nothing_repeats(trace, sampling))
    period_s = cycles.period_s
    slow = f"The log is too slow to show the period: it has a new reading every {interval_s:.3g} s"
    if period_s < MIN_READINGS * interval_s:
        return replace(none, reason=f"{slow}, and a step needs about four. Log it faster.")
    if period_s < MIN_WINDOWS * (sampling.averaging_s or 0):
        mean = f"each reading is a mean over {sampling.averaging_s:.3g} s"
        fix = "Log instant readings, such as nvidia-smi's power.draw.instant."
        return replace(none, reason=f"The log is too slow to show the period: {mean}. {fix}")
    # A mean over about one whole step leaves only the steps' jitter, which seems to repeat.
    swallowed = sampling.averaging_s is None and abs(period_s / USUAL_AVERAGING_S - 1) < 0.2
    uneven = cycles.scatter_s()[0] > MAX_SCATTER * period_s / (3 if swallowed else 1)
    if uneven or cycles.period_error_s > MAX_ERROR * period_s:
        if interval_s > aliasing.SLOW_POLL_S:
            return replace(none, reason=f"{slow}, and what repeats in it is uneven. Log it faster.")
        few = f"The log's {len(cycles.lengths_s)} cycles are too few or too uneven"
        return replace(none, reason=f"{few} to give a period. Use a longer log.")
    time_s, power_w = readings(trace, sampling)
    inside = np.isfinite(phase := cycles.phase(time_s))
    time_s, phase, power_w = time_s[inside], phase[inside], power_w[inside]
    if len(phase) < MIN_READINGS * MIN_CYCLES / 2:  # its first device has a gap just there
        return replace(none, reason=_nothing_repeats(trace, sampling))
    wave = Fold.of(phase, power_w).as_logged()
    if wave.swing_w <= 0 or wave.high_w <= 0:
        return replace(none, reason=_nothing_repeats(trace, sampling))
    found = Period(sampling, Steps(cycles, time_s, phase, power_w, wave))
    if expected_s is not None:
        if abs(period_s / expected_s - 1) <= NEAR:
            return found
        if expected_s < MIN_READINGS * interval_s:
            return replace(none, reason=f"{slow}, and a step needs about four. Log it faster.")
        other = f"The log repeats every {period_s:.3g} s, and not about every {expected_s:g} s."
        return replace(none, reason=f"{other} Check --period-s, and that the log is of this job.")
    rivals_s = aliasing.rival_periods_s(period_s, wave, sampling)
    if not rivals_s or period_s > NO_STEP_S:
        return found
    if aliasing.looks_like_a_beat(
        cycles, wave, sampling, aliasing.stray_share(wave, phase, power_w)
    ):
        beat = "so what repeats in it may be a beat between that and faster steps"
        fix = "Log it faster, or give calibrate the job's step time with --period-s."
        return replace(none, reason=f"{slow}, {beat}. {fix}")
    doubt = (
        f"With a reading every {interval_s:.3g} s, steps of {rivals_s[0]:.3g} s could also show "
        f"as a period of {period_s:.3g} s. Check it against the job's own step time."
    )
    return replace(found, doubt=doubt)


def _nothing_repeats(trace: Trace, sampling: Sampling) -> str:
    least_s = max(MIN_READINGS * sampling.interval_s, MIN_WINDOWS * (sampling.averaging_s or 0))
    most_s = trace.duration_s / (MIN_CYCLES + 1)
    if most_s <= least_s:
        return "The log is too short, or too slow, to show a period. Use a longer, faster log."
    return (
        f"Nothing in the log repeats steadily with a period from {least_s:.3g} to {most_s:,.4g} s. "
        "If the job has steps, the log is too slow, too short or too noisy to show their period."
    )
