"""Numba settings shared by every kernel, and the cache of compiled code."""

import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
import platformdirs
from numba.extending import intrinsic, register_jitable, typeof_impl

from powerctl.models.core.arrays import Value

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {
    "fastmath": {"nnan", "nsz", "contract", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
"""`reassoc` lets sums vectorise. Their order then depends only on the loop's length, which the
topology fixes. `nnan` is safe because every input is validated before it reaches a kernel.

`_nrt` is private to Numba, and switches off its reference counting, which kernels that allocate
nothing do not need. `benchmarks/internals.py` measures what it costs to leave it on."""


class _Kernel:
    """A function that is compiled in one form for other kernels, and in another if Python calls it.

    Only the second has the code that unpacks Python's objects. Few kernels ever need that, and it
    takes as long to compile as all the rest.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self._options = function, OPTIONS | options

    @functools.cached_property
    def for_kernels(self) -> Any:
        options: dict[str, Any] = self._options | {"no_cpython_wrapper": True}
        return numba.njit(**options)(self.py_func)

    @functools.cached_property
    def for_python(self) -> Any:
        return numba.njit(**self._options)(self.py_func)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.for_python(*arguments, **named)


@typeof_impl.register(_Kernel)
def _type_of_kernel(value: _Kernel, _context: Any) -> Any:
    return numba.typeof(value.for_kernels)


def kernel(function: Function) -> Function:
    """Compile a function that other kernels call."""
    return cast(Function, _Kernel(function))


def equation(function: Function) -> Function:
    """Mark a function as plain NumPy when Python calls it, and compiled when a kernel does."""
    return register_jitable(**OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a kernel into its caller, where passing its arrays would cost more than its work."""
    return cast(Function, _Kernel(function, forceinline=True))


def entry(function: Function) -> Function:
    """Compile a kernel that Python calls, and keep it on disk with all that it calls."""
    folder = cache_folder()
    users_folder = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=folder is not None, nogil=True, **OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder  # type: ignore[attr-defined]


@functools.cache
def cache_folder() -> Path | None:
    """A folder keyed on every model source, because Numba notices edits to one file only."""
    # Numba files its cache by these too. Naming them here keeps `is_cached` truthful.
    loop = Path(__file__).parents[1] / "plant" / "loop.py"
    stamps = numba.__version__, np.__version__, sys.version, str(loop), loop.stat().st_mtime
    digest = hashlib.sha256(f"{stamps} {llvmlite.binding.get_host_cpu_name()}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("POWERCTL_CACHE_DIR") or platformdirs.user_cache_dir("powerctl")
    folder = Path(root, "kernels", digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


@kernel
def span(first: int, last: int) -> range:
    """Unsigned indices spare the check for negative ones, which would stop vectorisation."""
    return range(np.uint64(first), np.uint64(last))


@kernel
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@intrinsic
def _higher(_: Any, one: Any, other: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, pair: Any) -> Any:
        flags = "nnan", "nsz"
        return builder.select(builder.fcmp_ordered(">", *pair, flags=flags), *pair, flags=flags)

    return numba.float64(numba.float64, numba.float64), emit


higher: Any = _higher
"""`max` for the highest value in a loop. With Numba's own, such a loop is not vectorised."""


@equation
def within(value: Value, low: Value, high: Value) -> Value:
    return np.minimum(np.maximum(value, low), high)


def lag_share(step_s: float, time_constant_s: float) -> float:
    """The exact share of its gap that a first-order lag closes in one step."""
    return float(-np.expm1(-step_s / time_constant_s)) if time_constant_s > 0 else 1.0


def is_cached() -> bool:
    folder = cache_folder()
    return folder is not None and any(folder.rglob("loop.advance*.nbc"))
