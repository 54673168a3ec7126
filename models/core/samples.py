"""Figures of a series whose samples are evenly spaced."""

import numpy as np

from powerctl.models.core.arrays import Floats


def highest_stretch(values: Floats, width: int, tie: float = 1e-9) -> int:
    """Return where the highest mean of so many values begins.

    Of means that are within `tie` of the highest, it is the first.
    """
    sums, width = np.r_[0, np.cumsum(values - values.max())], min(width, len(values))
    totals = sums[width:] - sums[:-width]
    return int(np.argmax(totals >= totals.max() - tie * width))


def quantile_means(values: Floats, count: int) -> Floats:
    """Return equally likely levels, the lowest first. Their mean is that of the values."""
    edges = np.linspace(0, len(values), count + 1)
    sums = np.interp(edges, np.arange(len(values) + 1), np.r_[0, np.sort(values).cumsum()])
    return np.diff(sums) / edges[1]
