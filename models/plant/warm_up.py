"""Compiles the plant into the cache, in a process of its own.

Code that Numba has just compiled is linked differently from the same code loaded from its cache,
and rounds differently. If every run loads it, the first run repeats exactly like any other.
"""

import os
import subprocess
import sys

import filelock

from powerctl.models.core.compiled import cache_folder, is_cached

_SMALLEST = {"site": {"ceiling_mw": 1}, "buildings": {"hall": {"racks": 1}}, "jobs": {"job": {}}}
_warming = False


def fill_cache() -> None:
    """If this fails, or nothing is writable, the caller compiles for itself."""
    folder = cache_folder()
    if _warming or folder is None or is_cached():
        return
    with filelock.FileLock(folder / "lock"):  # processes that start together compile once
        if not is_cached():
            code = f"import {__name__} as module; module.compile_plant()"
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.fspath, sys.path))}
            subprocess.run([sys.executable, "-P", "-c", code], env=environment, capture_output=True)


def compile_plant() -> None:
    from powerctl.models.plant.plant import Plant
    from powerctl.models.plant.spec import PlantSpec

    global _warming
    _warming = True
    Plant(PlantSpec.model_validate(_SMALLEST))
