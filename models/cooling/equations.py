"""Lets the stepping kernels and the steady solver share one copy of each equation."""

from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from powerctl.models.core.compiled import OPTIONS, Function

Value = Any  # a float inside a kernel, and an array in the steady solver


def equation(function: Function) -> Function:
    """Plain NumPy when Python calls it, and compiled when a kernel does. It may not branch."""
    return register_jitable(**OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A kernel that runs for each rack, where passing its arrays would cost more than its work."""
    return numba.njit(forceinline=True, **OPTIONS)(function)


@equation
def within(value: Value, low: Value, high: Value) -> Value:
    return np.minimum(np.maximum(value, low), high)
