"""Shares a frame's buildings among threads.

Each thread has a share of the buildings, which so stay in its core's cache, and then takes from the
others' shares. The stepping thread therefore never waits for one that has not been given a core.
Numba's own `prange` does, which on a busy machine is many times slower than one thread. Buildings
write only their own state, so who steps which changes nothing in the result.
"""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from powerctl.models.core.compiled import Ints, kernel

# The board's entries, a cache line apart because threads spin on them. From FIRST_SHARE on, each
# thread has a line with the next building of its share.
DONE, TASK, STEPS, THREADS, ON_DUTY, ROUND, FIRST_SHARE = 0, 8, 9, 10, 16, 17, 24
LINE = 8
NOTHING_LEFT = 2**40
RACKS_A_THREAD = 2000  # with fewer, handing over costs what it saves
RACK_STEPS_A_CALL = 200_000  # likewise for waking a thread
MAX_THREADS = 4

_POOL = ThreadPoolExecutor(MAX_THREADS - 1, "powerctl-crew")


def build_board() -> Ints:
    board = np.zeros(FIRST_SHARE + MAX_THREADS * LINE, np.int64)
    board[THREADS] = 1
    return board


def thread_count(racks: int, buildings: int) -> int:
    """One inside a worker process, whose fellows have the other cores."""
    if multiprocessing.parent_process() is not None:
        return 1
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return max(min(cores, MAX_THREADS, buildings, racks // RACKS_A_THREAD), 1)


@contextmanager
def assisted(board: Ints, threads: int, *call: Any) -> Iterator[None]:
    """Until the block ends, run `call` on the other threads, with each one's number added."""
    board[FIRST_SHARE:], board[THREADS], board[ON_DUTY] = NOTHING_LEFT, threads, 1
    shifts = [_POOL.submit(*call, thread) for thread in range(1, threads)]
    try:
        yield
    finally:
        board[ON_DUTY] = 0
        for shift in shifts:
            if not shift.cancel():
                shift.result()
        board[THREADS] = 1


def _atomic(operation: str) -> Any:
    """Makes a kernel that changes an entry of the board in one step, and returns what it held."""

    def typed(_: Any, board: Any, entry: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            data = context.make_array(board)(context, builder, arguments[0]).data
            address = builder.gep(data, [arguments[1]])
            return builder.atomic_rmw(operation, address, arguments[2], "seq_cst")

        return numba.int64(board, numba.int64, numba.int64), emit

    return intrinsic(typed)


_atomic_add, _atomic_swap = _atomic("add"), _atomic("xchg")


def _typed_read(_: Any, board: Any, entry: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(board)(context, builder, arguments[0]).data
        return builder.load_atomic(builder.gep(data, [arguments[1]]), "seq_cst", 8)

    return numba.int64(board, numba.int64), emit


_atomic_read: Any = intrinsic(_typed_read)


@kernel
def post(board: Ints, task: int, steps: int, buildings: int) -> None:
    board[TASK], board[STEPS], board[DONE] = task, steps, 0
    for thread in range(board[THREADS]):
        line = FIRST_SHARE + thread * LINE
        _atomic_swap(board, line, buildings * thread // board[THREADS])
    _atomic_add(board, ROUND, 1)


@kernel
def claim(board: Ints, thread: int, buildings: int) -> int:
    """The next building for this thread, or -1 when all are taken."""
    for other in range(thread, thread + board[THREADS]):
        share = other % board[THREADS]
        building = _atomic_add(board, FIRST_SHARE + share * LINE, 1)
        if building < buildings * (share + 1) // board[THREADS]:
            return building
    return -1


@kernel
def finish(board: Ints, buildings: int) -> None:
    _atomic_add(board, DONE, buildings)


@kernel
def wait_for_all(board: Ints, buildings: int) -> None:
    while _atomic_read(board, DONE) < buildings:
        pass


@kernel
def next_round(board: Ints, last_round: int) -> int:
    """Wait for new work. Returns its round, or -1 once the thread is off duty."""
    while _atomic_read(board, ON_DUTY):
        if _atomic_read(board, ROUND) != last_round:
            return _atomic_read(board, ROUND)
    return -1
