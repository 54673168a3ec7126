"""The flicker meter of IEC 61000-4-15 and IEEE 1453, on RMS voltage.

The filters' constants and the formula for Pst are those of EPRI's OpenDSS (Pstcalc.pas).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from powerctl.limits.windows import Blocks
from powerctl.models.core.arrays import Floats

WINDOW_S = 600.0
COARSEST_STEP_S = 0.02
"""The eye is most sensitive at 8.8 Hz, and a coarser step bends the filters there."""
LOST_SHARE_PER_S2 = 1800
"""A step's mean blurs the load's edges, and the pulses that pass an inverter. A run at 1 ms reads
higher by up to about this share for each second squared of the step. See benchmarks/flicker.py."""
FINEST_STEP_S, SHORTEST_PERIOD_S = 0.001, 0.5
"""With shorter training steps, a coarser time step can hide nearly all that passes the trays."""
SEEN_HZ = 10.0  # the highest frequency that a log must show
SLOWEST_TRACE_S = 0.5 / SEEN_HZ
_HIGH_PASS_RAD_S, _MEMORY_S, _ADAPTOR_S = 2 * math.pi * 0.05, 0.3, 27.3
_REFERENCE_RAD_S = 2 * math.pi * 8.8
_PST_TERMS = (
    (0.0314, (0.1,)),
    (0.0525, (0.7, 1, 1.5)),
    (0.0657, (2.2, 3, 4)),
    (0.28, (6, 8, 10, 13, 17)),
    (0.08, (30, 50, 80)),
)
"""Each weight, and the percentages of the time for which its levels are exceeded."""


class Lamp(NamedTuple):
    """A lamp and the eye that watches it."""

    volts: int
    damping_rad_s: float
    corners_rad_s: tuple[float, float, float, float]
    threshold_share: float  # the 8.8 Hz sine, peak to peak, that is just seen


LAMP_120 = Lamp(120, 26.184, (57.034, 18.472, 8.7617, 108.79), 0.00321)
LAMP_230 = Lamp(230, 25.509, (57.522, 14.324, 7.6991, 137.60), 0.0025)


def lamp_for(nominal_hz: float) -> Lamp:
    return LAMP_230 if nominal_hz < 55 else LAMP_120


def hidden_share(step_s: float, interval_s: float, averaging_s: float) -> float:
    """Return by how much the true Pst may pass a reading, for a time step and a job's log.

    Lines between readings T apart scale a tone by sinc²(f T), and a logger's mean over A scales it
    by sinc(f A). That is taken at SEEN_HZ, as if all of the flicker were there.
    """
    lines, mean = np.sinc(SEEN_HZ * np.minimum([interval_s, averaging_s], SLOWEST_TRACE_S))
    return float((1 + LOST_SHARE_PER_S2 * step_s**2) / (lines**2 * mean) - 1)


def sensations(blocks: Blocks, step_s: float, lamp: Lamp) -> Iterator[Floats]:
    """Yield the instantaneous flicker, where 1 is the threshold of sight.

    The voltage, as a share of its own slow mean, passes a high-pass at 0.05 Hz and the weighting
    ω1 s ÷ (s² + 2λs + ω1²) × (1 + s/ω2) ÷ ((1 + s/ω3)(1 + s/ω4)). It is then squared, and
    smoothed over 0.3 s. Every filter is made discrete by the bilinear rule, and starts at rest.
    """
    from scipy import signal

    first, second, third, fourth = lamp.corners_rad_s
    resonance = np.roots([1, 2 * lamp.damping_rad_s, first**2])
    weighting = [0, 0, -second], [-_HIGH_PASS_RAD_S, -third, -fourth, *resonance], 1.0
    amplitude = (
        abs(signal.freqs_zpk(*weighting, [_REFERENCE_RAD_S])[1][0]) * lamp.threshold_share / 2
    )
    peak = amplitude**2 / 2 * (1 + 1 / math.hypot(1, 2 * _REFERENCE_RAD_S * _MEMORY_S))
    filters = [
        signal.zpk2sos(*signal.bilinear_zpk(*each, 1 / step_s))
        for each in (_lag(_ADAPTOR_S), weighting, _lag(_MEMORY_S))
    ]
    states, opening_pu = [np.zeros((len(each), 2)) for each in filters], None

    def through(index: int, values: Floats) -> Floats:
        passed, states[index] = signal.sosfilt(filters[index], values, zi=states[index])
        return passed

    for block in filter(len, blocks):
        opening_pu = block[0] if opening_pu is None else opening_pu
        mean_pu = np.maximum(opening_pu + through(0, block - opening_pu), 0.01)
        yield through(2, through(1, block / mean_pu - 1) ** 2) / peak


def _lag(time_s: float) -> tuple[list[float], list[float], float]:
    return [], [-1 / time_s], 1 / time_s


def pst(levels: Floats) -> float:
    """Return the short-term flicker of one window of instantaneous flicker."""
    return math.sqrt(
        sum(
            weight * float(np.percentile(levels, 100 - np.array(percents)).mean())
            for weight, percents in _PST_TERMS
        )
    )


def pst_by_window(blocks: Blocks, size: int) -> Iterator[tuple[int, float]]:
    """Yield the rows so far and Pst, for windows end to end, and for one that ends the series."""
    held, done, unread = np.empty(0), 0, 0
    for block in blocks:
        held, unread = np.concatenate([held, block]), unread + len(block)
        while unread >= size:
            done, unread = done + size, unread - size
            yield done, pst(held[len(held) - unread - size : len(held) - unread])
        held = held[-size:]
    if done and unread:
        yield done + unread, pst(held)
