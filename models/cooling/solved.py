"""Remembers steady states, because the runs of a study mostly settle through the same ones."""

import functools
from typing import NamedTuple

import numpy as np

from powerctl.models.cooling import steady
from powerctl.models.cooling.design import Design
from powerctl.models.core.arrays import Floats

KEPT, MOST_LOOPS = 256, 2000  # some 40 MB at the most


class _Frozen(NamedTuple):
    """An array that can be a key."""

    shape: tuple[int, ...]
    data: bytes


def solve_again(
    design: Design, tables: Floats, load: steady.Load, outdoors: steady.Outdoors
) -> steady.Steady:
    """Return what `steady.solve` does. Its arrays may be shared, so leave them as they are."""
    if load.liquid_w.size > MOST_LOOPS:
        return steady.solve(design, tables, load, outdoors)
    arrays = (_Frozen(each.shape, each.astype(float).tobytes()) for each in (tables, *load))
    return _solve(design, outdoors, *arrays)


@functools.lru_cache(KEPT)
def _solve(design: Design, outdoors: steady.Outdoors, *arrays: _Frozen) -> steady.Steady:
    tables, *load = (np.frombuffer(each.data).reshape(each.shape) for each in arrays)
    return steady.solve(design, tables, steady.Load(*load), outdoors)
