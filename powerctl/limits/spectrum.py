"""The sinusoids in a band, window by window."""

from collections.abc import Iterator

import numpy as np

from powerctl.limits.windows import Blocks, overlapping
from powerctl.models.core.arrays import Floats, Ints
from powerctl.scenario.limits import Limit

PADDING = 8  # a tone between two bins then loses under 0.3 % of its height
HOPS = 8  # in a window, so that a transient is within 4 % of the taper's top in one of them
BATCH_POINTS = 1 << 19
LEAST_KEPT_SHARE = (2 / np.pi) ** 3  # of a sinusoid by `joined_s`, at the Nyquist frequency


def amplitudes(
    blocks: Blocks,
    limit: Limit,
    size: int,
    step_s: float,
    joined_s: float = 0.0,
    mean_s: float = 0.0,
) -> Iterator[tuple[Ints, Floats]]:
    """The first sample of each window of `size` samples, and its reading, zero to peak.

    Straight lines between readings that are T = `joined_s` apart scale a sinusoid of frequency f by
    sinc²(f T), and their mean over a run's step of `mean_s` by sinc(f mean_s). Both are undone, so
    that a replayed log reads as the log itself does.
    """
    from scipy import fft

    taper = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2  # Hann
    taper /= taper.sum()
    points = fft.next_fast_len(PADDING * size, real=True)
    low, high = (round((hertz or 0) * points * step_s) for hertz in (limit.low_hz, limit.high_hz))
    # What one sinusoid adds to a sum over the padded bins, by the taper's spreading of it.
    spread = 2 * abs(fft.rfft(taper, points)).sum() - 1
    hertz = np.arange(points // 2 + 1)[low : high + 1] / (points * step_s)
    kept = np.sinc(hertz * joined_s) ** 2 * np.sinc(hertz * mean_s) if joined_s else 1.0
    offset, hop, batch = 0, max(size // HOPS, 1), max(BATCH_POINTS // points, 1)
    for block in overlapping(blocks, size - 1):
        windows = np.lib.stride_tricks.sliding_window_view(block, size)
        starts = np.append(np.arange(0, len(windows) - 1, hop), len(windows) - 1)
        for some in np.split(starts, range(batch, len(starts), batch)):
            pieces = windows[some]
            tapered = ((pieces - (pieces @ taper)[:, None]) * taper).astype(np.float32)
            band = 2 * abs(fft.rfft(tapered, points)[:, low : high + 1]) / kept
            summed = limit.combine == "sum"
            yield offset + some, band.sum(axis=1) / spread if summed else band.max(axis=1)
        offset += len(windows)
