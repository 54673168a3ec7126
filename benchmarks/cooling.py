"""A year of weather under both designs, and what cooling costs `gigawatt` against the baseline.

Usage: python benchmarks/cooling.py WEATHER_FILE
"""

import statistics
import sys
import time

from baseline import baseline_steps_per_s
from speed import emulator_steps_per_s

import powerctl
from powerctl.comparison.study import compare

REPEATS = 3


def year(weather_file: str) -> None:
    for name in ("prometheus", "gigawatt"):
        scenario = powerctl.load(name, {"weather.file": weather_file})
        began = time.perf_counter()
        hours = compare(scenario).figures["aalc"]["hours"]
        print(f"{name}: {hours:,} hours under both designs in {time.perf_counter() - began:.1f} s")


def gigawatt() -> None:
    cooled = powerctl.load("gigawatt", {"run.duration_s": 120})
    bare = powerctl.load(cooled, {f"buildings.{name}.cooling": "none" for name in cooled.buildings})
    rounds = [
        (
            emulator_steps_per_s(cooled),
            emulator_steps_per_s(bare),
            baseline_steps_per_s(cooled.rack_count),
        )
        for _ in range(REPEATS)
    ]
    on, off = (statistics.median(each[at] / each[2] for each in rounds) for at in (0, 1))
    print(f"gigawatt against the baseline: {on:.1f} times with cooling, {off:.1f} without")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    powerctl.Emulator(powerctl.load("single-job"))  # compiles, or loads, the kernels
    year(sys.argv[1])
    gigawatt()
