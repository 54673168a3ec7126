"""A sweep's time with one worker and with two, against a plain loop over the same runs."""

import tempfile
import time
from functools import partial
from pathlib import Path

import powerctl
from powerctl.batch.items import Item, Task
from powerctl.batch.pool import Pool
from powerctl.batch.runner import run_batch

SEEDS = 12


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main():
    scenarios = [powerctl.load("single-job", {"run.seed": seed}) for seed in range(SEEDS)]
    items = [Item(f"seed-{each.run.seed}", task=Task(each)) for each in scenarios]
    with tempfile.TemporaryDirectory() as scratch:

        def loop():
            for each in scenarios:
                powerctl.run(each, out=Path(scratch, "loop", str(each.run.seed)))

        def batch(workers, some=items):
            return run_batch(
                "", some, Path(scratch, f"{workers}-{len(some)}"), partial(Pool, workers)
            )

        powerctl.run(scenarios[0], out=Path(scratch, "warm"))
        print(f"A batch of one, with start-up: {timed(partial(batch, 1, items[:1])):.1f} s")
        loop_s = timed(loop)
        print(f"A plain loop over {SEEDS} runs: {loop_s:.1f} s")
        for label, workers in (("One worker", 1), ("Two workers", 2), ("Resuming, all done", 2)):
            print(f"{label}: {timed(partial(batch, workers)) / loop_s:.2f} times the loop's time")


if __name__ == "__main__":
    main()
