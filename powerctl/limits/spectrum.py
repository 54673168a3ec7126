"""The sinusoids in a band, window by window."""

from collections.abc import Iterator

import numpy as np

from powerctl.limits.windows import Blocks, overlapping
from powerctl.models.core.arrays import Floats, Ints
from powerctl.scenario.limits import Limit

PADDING = 8  # a tone between two bins then loses under 0.3 % of its height
HOPS = 8  # in a window, which can leave a transient some percent under the taper's top
FINER, MOST_PEAKS, NEAR_SHARE = 4, 3, 0.9  # so hops are split about the peaks near the highest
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

    def read(windows: Floats, starts: Ints) -> Floats:
        found = [np.zeros(0)]
        for first in range(0, len(starts), batch):
            pieces = windows[starts[first : first + batch]]
            tapered = ((pieces - (pieces @ taper)[:, None]) * taper).astype(np.float32)
            band = 2 * abs(fft.rfft(tapered, points)[:, low : high + 1]) / kept
            found.append(band.sum(axis=1) / spread if limit.combine == "sum" else band.max(axis=1))
        return np.concatenate(found)

    for block in overlapping(blocks, size - 1):
        windows = np.lib.stride_tricks.sliding_window_view(block, size)
        starts = np.append(np.arange(0, len(windows) - 1, hop), len(windows) - 1)
        mw = read(windows, starts)
        more = _about_the_peaks(starts, mw, hop)
        order = np.argsort(starts := np.r_[starts, more])
        yield offset + starts[order], np.r_[mw, read(windows, more)][order]
        offset += len(windows)


def _about_the_peaks(starts: Ints, mw: Floats, hop: int) -> Ints:
    """Return more starts near the highest readings, since a transient may lie between two."""
    beside = np.pad(mw, 1)
    peaks = np.flatnonzero((mw >= beside[:-2]) & (mw >= beside[2:]) & (mw > NEAR_SHARE * mw.max()))
    highest = starts[peaks[np.argsort(-mw[peaks], kind="stable")[:MOST_PEAKS]]]
    near = highest[:, None] + np.arange(1 - FINER, FINER) * hop // FINER
    return np.setdiff1d(near.clip(0, starts[-1]), starts)
