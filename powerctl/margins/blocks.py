"""The sampled blocks that the loops are made of, each as the emulator steps it."""

import math

import control
import numpy as np

from powerctl.errors import InputError
from powerctl.margins.loop import System
from powerctl.models.core.arrays import Floats

MAX_TAPS = 1000


def weighted_past(weights: Floats, period_s: float) -> System:
    """The sum of weights[i] × the input i periods ago."""
    return control.tf(weights, np.eye(1, len(weights))[0], period_s)


def taps(periods: float) -> int:
    if periods > MAX_TAPS:
        raise InputError(
            f"a delay or an average spans {periods:,.0f} samples of its loop, past the limit of "
            f"{MAX_TAPS:,} for a linear model. Shorten it, or sample less often."
        )
    return math.ceil(periods)


def delay(seconds: float, period_s: float) -> System:
    """A part of a period is shared between the two samples beside it."""
    periods = round(seconds / period_s, 9)
    return weighted_past(np.maximum(1 - abs(np.arange(taps(periods) + 1) - periods), 0), period_s)


def mean_of(count: int, period_s: float) -> System:
    return weighted_past(np.full(taps(count), 1 / count), period_s)


def follower(share: float, period_s: float) -> System:
    """y += share × (u − y), within the period."""
    return control.tf([share, 0], [1, share - 1], period_s)


def lag(seconds: float, period_s: float) -> System:
    return follower(1 - math.exp(-period_s / seconds) if seconds else 1.0, period_s)


def mean_lag(seconds: float, period_s: float) -> System:
    """The mean of a lag's output over each period, rather than its value at the end."""
    left = seconds / period_s * (1 - math.exp(-period_s / seconds)) if seconds else 0.0
    return (1 - left) + left * lag(seconds, period_s) * delay(period_s, period_s)


def running_sum(period_s: float) -> System:
    """y += u, within the period."""
    return control.tf([1, 0], [1, -1], period_s)
