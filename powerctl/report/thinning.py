"""Fewer points for a chart, with every peak and trough kept."""

import numpy as np

from powerctl.models.core.arrays import Floats, Ints


def keep_extremes(values: Floats, points: int) -> Ints:
    """Indices, in order, of both ends and of the lowest and highest value in each bucket."""
    if len(values) <= points:
        return np.arange(len(values))
    size = -(-2 * len(values) // points)
    whole = len(values) // size * size
    buckets, starts = values[:whole].reshape(-1, size), np.arange(0, whole, size)
    kept = [starts + buckets.argmin(axis=1), starts + buckets.argmax(axis=1), [0, len(values) - 1]]
    if whole < len(values):
        kept.append([whole + values[whole:].argmin(), whole + values[whole:].argmax()])
    return np.unique(np.concatenate(kept))
