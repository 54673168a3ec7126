"""Roots of many equations at once."""

from collections.abc import Callable

import numpy as np
from scipy.optimize.elementwise import find_root

from powerctl.models.core.arrays import Value


def rising_root(excess: Callable[[Value], Value], low: Value, high: Value, within: float) -> Value:
    """Return where each element of `excess` rises through zero, or else the nearer end."""
    trial, high, at_low = map(np.array, np.broadcast_arrays(low, high, excess(low + 0.0 * high)))
    low, trial = trial, trial.astype(float)

    def unsolved(values: Value, index: Value) -> Value:  # SciPy passes only those elements
        trial.flat[index] = values
        return np.ravel(excess(trial))[index]

    every = np.arange(trial.size).reshape(trial.shape)
    found = find_root(unsolved, (low, high), args=(every,), tolerances={"xatol": within})
    return np.where(found.success, found.x, np.where(at_low < 0, high, low))
