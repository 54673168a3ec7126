"""Shares a frame's buildings among threads.

Each thread has a share of the buildings, which so stay in its core's cache, and then takes from the
others' shares. The stepping thread therefore never waits for one that has not been given a core.
Buildings write only their own state, so who steps which changes nothing in the result.

Numba's own `prange` is nearly as fast, but can end a user's process: with GNU OpenMP when the
process forks, and with Numba's work queue when two emulators step at once on different threads.
"""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np

from powerctl.models.core.arrays import Ints
from powerctl.models.core.compiled import kernel
from powerctl.models.plant.atomics import atomic_add, atomic_load, atomic_store

# The entries of the table of work lie a cache line apart, because threads spin on them. From
# FIRST_SHARE on, each thread has a line with the next building of its share.
DONE, TASK, STEPS, THREADS, RUNNING, ROUND, FIRST_SHARE = 0, 8, 9, 10, 16, 17, 24
LINE = 8
NOTHING_LEFT = 2**40
RACKS_A_THREAD = 2000  # with fewer, handing over costs what it saves
RACK_STEPS_A_CALL = 200_000  # likewise for waking a thread
MAX_THREADS = 4

_POOL = ThreadPoolExecutor(MAX_THREADS - 1, "powerctl-buildings")


def build_work() -> Ints:
    work = np.zeros(FIRST_SHARE + MAX_THREADS * LINE, np.int64)
    work[THREADS] = 1
    return work


def thread_count(racks: int, buildings: int) -> int:
    """One inside a worker process, since the other workers have the other cores."""
    if multiprocessing.parent_process() is not None:
        return 1
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return max(min(cores, MAX_THREADS, buildings, racks // RACKS_A_THREAD), 1)


@contextmanager
def assisted(work: Ints, threads: int, *call: Any) -> Iterator[None]:
    """Until the block ends, run `call` on the other threads, with each one's number added."""
    work[FIRST_SHARE:], work[THREADS], work[RUNNING] = NOTHING_LEFT, threads, 1
    helpers = [_POOL.submit(*call, thread) for thread in range(1, threads)]
    try:
        yield
    finally:
        work[RUNNING] = 0
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        work[THREADS] = 1


@kernel
def post(work: Ints, task: int, steps: int, buildings: int) -> None:
    work[TASK], work[STEPS], work[DONE] = task, steps, 0
    for thread in range(work[THREADS]):
        line = FIRST_SHARE + thread * LINE
        atomic_store(work, line, buildings * thread // work[THREADS])
    atomic_add(work, ROUND, 1)


@kernel
def claim(work: Ints, thread: int, buildings: int) -> int:
    """The next building for this thread, or -1 when all are taken."""
    for other in range(thread, thread + work[THREADS]):
        share = other % work[THREADS]
        building = atomic_add(work, FIRST_SHARE + share * LINE, 1)
        if building < buildings * (share + 1) // work[THREADS]:
            return building
    return -1


@kernel
def finish(work: Ints, buildings: int) -> None:
    atomic_add(work, DONE, buildings)


@kernel
def wait_for_all(work: Ints, buildings: int) -> None:
    while atomic_load(work, DONE) < buildings:
        pass


@kernel
def next_round(work: Ints, last_round: int) -> int:
    """Wait for new work. Returns its round, or -1 once the thread is no longer needed."""
    while atomic_load(work, RUNNING):
        if atomic_load(work, ROUND) != last_round:
            return atomic_load(work, ROUND)
    return -1
