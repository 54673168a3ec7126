"""Whether a repeat in a log may be a beat between faster steps and the polling.

Steps of period p that are read every Δ show a false period P, where 1/P = |1/p − k/Δ|. No test can
rule that out in every log, so these look for what a beat would leave behind.
"""

import numpy as np

from powerctl.traces.cells.numbers import Floats
from powerctl.traces.steps.cycles import Cycles
from powerctl.traces.steps.sampling import USUAL_AVERAGING_S, Sampling
from powerctl.traces.steps.wave import Wave

SHORTEST_STEP_S = 0.45
SLOW_POLL_S = 2.5  # a slower log cannot show most jobs' steps at all
MOST_SWING = 0.92  # of a GPU that falls from its limit to idle
LEAST_SCATTER = 0.008  # of a step's length, as a share of it: most jobs have more
SOFT = 1.4
FAINT = 0.08
MOST_STRAYS = 0.04
COHERENT = 0.5


def rival_periods_s(period_s: float, wave: Wave, sampling: Sampling) -> list[float]:
    """Return the faster steps that could give this repeat through this sensor."""
    if sampling.staggered and wave.rms_w < COHERENT * wave.swing_w:
        return []  # a beat has another phase in each device, and would not add up to one wave
    rivals = [
        1 / (turns / sampling.interval_s + sign / period_s)
        for turns in (1, 2, 3)
        for sign in (-1, 1)
    ]
    window_s = sampling.averaging_s or 0.0
    swing = wave.swing_w / wave.high_w
    return [
        each
        for each in rivals
        if each >= SHORTEST_STEP_S and swing <= MOST_SWING * _most_left(window_s, each)
    ]


def _most_left(window_s: float, period_s: float) -> float:
    """Return the largest share of a square wave's swing that a moving mean lets through."""
    turns = window_s / period_s
    return float(np.minimum(turns % 1, 1 - turns % 1) / turns) if turns > 0.5 else 1.0


def stray_share(wave: Wave, phase: Floats, power_w: Floats) -> float:
    """Return the share of readings that dip in the compute phase, beyond what noise does."""
    computing = np.abs(phase - 0.5) < 0.4 * (1 - wave.trough_share - wave.blur_share)
    over = (power_w[computing] - wave.high_w) / wave.swing_w
    return float((over < -0.3).sum() - (over > 0.3).sum()) / max(len(over), 1)


def looks_like_a_beat(cycles: Cycles, wave: Wave, sampling: Sampling, strays: float) -> bool:
    period_s, interval_s = cycles.period_s, sampling.interval_s
    scatter = cycles.scatter_s()[0] / period_s
    # A beat adds up the scatter of all the steps in it.
    least = LEAST_SCATTER if interval_s < 1.5 else LEAST_SCATTER / 2
    uneven = scatter > least * (period_s / interval_s) ** 0.5
    window_s = USUAL_AVERAGING_S if sampling.averaging_s is None else sampling.averaging_s
    # A beat stretches the edges along with the period. So may a meter that we know nothing of.
    soft = wave.blur_share * period_s > max(SOFT * window_s, interval_s)
    excused = sampling.averaging_s is None and scatter < LEAST_SCATTER and wave.blur_share < 0.3
    # A mean over nearly one whole step turns the wave upside down.
    inverted = wave.trough_share > 0.48
    # Where a trough fits between two readings, there may be others that none of them caught.
    missed = wave.trough_share * period_s < 0.95 * interval_s or strays > MOST_STRAYS
    faint = wave.swing_w < FAINT * wave.high_w  # as a sensor's mean leaves a faster swing
    return any((interval_s > SLOW_POLL_S, uneven, inverted, missed, faint, soft and not excused))
