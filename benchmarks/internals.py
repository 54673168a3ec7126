"""What the public ways cost, where the plant uses members of Numba that are not public.

Each figure is the time of the public way divided by ours, in one run.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numba
import numpy as np

import powerctl
from powerctl.models.plant import threads
from powerctl.models.plant.loop import advance

BUILDINGS, RACKS, FRAMES = 48, 288, 1000
RUN = """import sys, powerctl, powerctl.models.core.compiled as compiled
compiled.OPTIONS["_nrt"] = sys.argv[1] == "on"
scenario = powerctl.load("gigawatt", {"run.duration_s": 30})
print(min(powerctl.run(scenario).summary["wall_s"] for _ in range(3)))"""


def seconds(action: Callable[[], object], repeats: int = 5) -> float:
    action()
    began = time.perf_counter()
    for _ in range(repeats):
        action()
    return time.perf_counter() - began


@numba.njit(fastmath=True)
def frame(loads: np.ndarray) -> None:
    for _ in range(100):
        for rack in range(len(loads)):
            loads[rack] = 0.999 * loads[rack] + 1.0


@numba.njit(parallel=True)
def with_prange(loads: np.ndarray) -> None:
    for _ in range(FRAMES):
        for building in numba.prange(BUILDINGS):
            frame(loads[building])


@numba.njit(nogil=True)
def with_atomics(loads: np.ndarray, work: np.ndarray, thread: int) -> None:
    last_round = 0
    for _ in range(FRAMES if thread == 0 else 2**60):
        if thread == 0:
            threads.post(work, 0, 0, BUILDINGS)
        else:
            last_round = threads.next_round(work, last_round)
            if last_round < 0:
                return
        for _ in range(BUILDINGS):
            building = threads.claim(work, thread, BUILDINGS)
            if building < 0:
                break
            frame(loads[building])
            threads.finish(work, 1)
        if thread == 0:
            threads.wait_for_all(work, BUILDINGS)


def prange_ratio(busy_processes: int) -> float:
    loads, work = np.zeros((BUILDINGS, RACKS)), threads.build_work()
    count = min(numba.get_num_threads(), threads.MAX_THREADS)
    numba.set_num_threads(count)

    def ours() -> None:
        with threads.assisted(work, count, with_atomics, loads, work):
            with_atomics(loads, work, 0)

    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range(busy_processes)]
    try:
        return seconds(lambda: with_prange(loads), 2) / seconds(ours, 2)
    finally:
        for each in others:
            each.kill()


def reference_counting_ratio() -> float:
    def wall_s(counting: str) -> float:
        with tempfile.TemporaryDirectory() as cache:
            own = os.environ | {"POWERCTL_CACHE_DIR": cache, "POWERCTL_COMPILING": "1"}
            return float(subprocess.check_output([sys.executable, "-c", RUN, counting], env=own))

    return wall_s("on") / wall_s("off")


def dispatch_ratio() -> float:
    plant = powerctl.Emulator(powerctl.load("single-job")).plant
    rows = np.zeros((100, len(plant.columns)))
    return seconds(lambda: advance(plant.state, rows, False, 0), 200) / seconds(
        lambda: plant.advance(rows), 200
    )


if __name__ == "__main__":
    print(f"prange, on an idle machine: {prange_ratio(0):.2f}")
    print(f"prange, with every core busy: {prange_ratio(os.cpu_count() or 1):.2f}")
    print(f"Calling the loop through its dispatcher, a second at a time: {dispatch_ratio():.2f}")
    print(f"Reference counting left on: {reference_counting_ratio():.2f}")
