"""A spectrum limit, as linear constraints on the meter.

A sinusoid's amplitude is the length of a complex number that is linear in the meter. Holding that
number in a square around the limit's circle, and only at the load's strongest frequencies, asks
less than the limit does. So does holding each sinusoid to a limit that is on their sum.
"""

import numpy as np
from scipy import fft, signal

from powerctl.controllers.program import Program
from powerctl.limits.readings import DEFAULT_CYCLES
from powerctl.limits.spectrum import PADDING
from powerctl.models.core.arrays import Floats, Ints
from powerctl.scenario.limits import Limit

SAMPLES_A_CYCLE = 4
FREQUENCIES_A_WINDOW, MOST_WINDOWS = 3, 12


def limit_spectrum(
    program: Program, series: Ints, load_mw: Floats, limit: Limit, step_s: float
) -> None:
    """Hold a series to the limit, in those of its windows where the load breaks it the most."""
    low_hz, high_hz, max_mw = limit.low_hz or 0, limit.high_hz or 0, limit.max_mw or 0
    size = round((limit.window_s or DEFAULT_CYCLES / low_hz) / step_s)
    if size > len(series):
        return
    taper = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2  # Hann, as the limit is read
    taper /= taper.sum()
    hertz = fft.rfftfreq(PADDING * size, step_s)
    in_band = (hertz >= low_hz) & (hertz <= min(high_hz, 1 / (SAMPLES_A_CYCLE * step_s)))
    starts = np.arange(0, len(series) - size + 1, max(size // 2, 1))
    windows = load_mw[starts[:, None] + np.arange(size)]
    parts = 2 * fft.rfft((windows - (windows @ taper)[:, None]) * taper, PADDING * size) * in_band
    for window in np.argsort(-abs(parts).max(axis=1))[:MOST_WINDOWS]:
        peaks, found = signal.find_peaks(abs(parts[window]), height=max_mw)
        for peak in peaks[np.argsort(-found["peak_heights"])[:FREQUENCIES_A_WINDOW]]:
            # Turned by the load's own phase, so that one side of the square faces it.
            turns = 2 * np.pi * hertz[peak] * step_s * np.arange(size)
            wave = np.exp(-1j * (turns + np.angle(parts[window, peak])))
            weights = 2 * taper * (wave - wave @ taper)
            inside = np.tile(series[starts[window] : starts[window] + size], (2, 1))
            sides = np.array([weights.real, weights.imag])
            program.require((sides, inside), low=-max_mw, high=max_mw)
