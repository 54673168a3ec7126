"""Compiles the plant into the cache, in a process of its own.

Code that Numba has just compiled is linked differently from the same code loaded from its cache,
and rounds differently. If every run loads it, the first run repeats exactly like any other.
"""

import os
import subprocess
import sys
from typing import Any

import filelock
import numba

from powerctl.models.core.compiled import cache_folder, is_cached
from powerctl.models.plant.devices import PlantState
from powerctl.models.plant.loop import advance

_COMPILE = """from powerctl.models.plant.plant import Plant, PlantSpec
Plant(PlantSpec(site={"ceiling_mw": 1}, buildings={"hall": {"racks": 1}}, jobs={"job": {}}))"""
_COMPILING = "POWERCTL_COMPILING"  # set in the environment of the process that compiles
_entry: list[Any] = []


def fill_cache() -> None:
    """If this fails, or nothing is writable, the caller compiles for itself."""
    folder = cache_folder()
    if _COMPILING in os.environ or folder is None or is_cached():
        return
    with filelock.FileLock(folder / "lock"):  # processes that start together compile once
        if not is_cached():
            path = os.pathsep.join(map(os.fspath, sys.path))
            marked = os.environ | {"PYTHONPATH": path, _COMPILING: "1"}
            subprocess.run([sys.executable, "-P", "-c", _COMPILE], env=marked, capture_output=True)


def compiled_loop(state: PlantState) -> Any:
    """Return the loop's entry point, which spares each call the look-up of the state's type.

    That type is the same for every plant, and finding it costs more than a small site's frame.
    """
    if not _entry:
        fill_cache()
        types = numba.typeof(state), numba.float64[:, ::1], numba.boolean, numba.int64
        _entry.append(advance.compile(types))  # type: ignore[attr-defined]
    return _entry[0]
