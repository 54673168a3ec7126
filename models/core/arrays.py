"""The types of the plant's arrays and records."""

from collections import namedtuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Records = Any  # a structured array; kernels reach a field as `records[i].name`
Record = Any
Value = Any  # a float inside a kernel, and an array when Python calls an `equation`
tuple_type: Any = namedtuple  # for one whose fields are computed, which mypy cannot follow


def record_type(floats: str = "", ints: str = "", flags: str = "") -> np.dtype:
    """The type of a mutable record, from its field names."""
    kinds = ((floats, np.float64), (ints, np.int64), (flags, np.bool_))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


def aligned(values: NDArray[Any]) -> Floats:
    """Return a copy as floats that begins on a cache line, where vector loops are quickest."""
    room = np.empty(len(values) + 8)
    copy = room[-room.ctypes.data // 8 % 8 :][: len(values)]
    copy[:] = values
    return copy
