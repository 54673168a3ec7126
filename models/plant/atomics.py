"""Atomic operations on an array of integers, which Numba offers only on GPUs.

They rest on `context.make_array`, which Numba documents but does not promise to keep.
`benchmarks/internals.py` measures the public way, `prange`, against the threads built on these.
"""

from typing import Any

import numba
from numba.extending import intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _exchange(operation: str) -> Any:
    def typed(_: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, signature, arguments)
            return builder.atomic_rmw(operation, address, arguments[2], "seq_cst")

        return numba.int64(array, numba.int64, numba.int64), emit

    return intrinsic(typed)


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "seq_cst", 8)

    return numba.int64(array, numba.int64), emit


atomic_add, atomic_store = _exchange("add"), _exchange("xchg")
"""Each changes `array[index]` in one step, and returns what it held before."""
atomic_load: Any = _load
