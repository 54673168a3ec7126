"""What a copy of a running `gigawatt` costs, against a second of its run."""

import pickle
import statistics
import timeit
from collections.abc import Callable

import powerctl


def median_ms(action: Callable[[], object]) -> float:
    return 1e3 * statistics.median(timeit.repeat(action, number=1, repeat=15))


if __name__ == "__main__":
    emulator = powerctl.Emulator(powerctl.load("gigawatt"))
    for _ in range(2):
        emulator.advance(100)
        fork_ms, second_ms = median_ms(emulator.fork), median_ms(lambda: emulator.advance(1))
        pickle_ms = median_ms(lambda: pickle.dumps(emulator))
        print(
            f"At {emulator.time_s:g} s a fork takes {fork_ms:.1f} ms, or {fork_ms / second_ms:.1f} "
            f"times an emulated second. A pickle, with the series, takes {pickle_ms:.0f} ms."
        )
