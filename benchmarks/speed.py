"""The emulator against the baseline, as medians of interleaved repeats."""

import statistics
import sys
import tempfile

from baseline import baseline_steps_per_s

import powerctl

REPEATS = 5


def emulator_steps_per_s(scenario: powerctl.Scenario) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return scenario.run.steps / powerctl.run(scenario, out=folder).summary["wall_s"]


def compare(name: str) -> None:
    scenario = powerctl.load(name, {"run.duration_s": 120})
    pairs = [
        (emulator_steps_per_s(scenario), baseline_steps_per_s(scenario.rack_count))
        for _ in range(REPEATS)
    ]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(a / b for a, b in pairs)
    print(
        f"{name}: {ours:,.0f} steps/s ({ours * scenario.run.step_s:,.0f} times real time), "
        f"baseline {theirs:,.0f} steps/s, ratio {ratio:.1f}"
    )


if __name__ == "__main__":
    for scenario_name in sys.argv[1:] or ("gigawatt", "single-job"):
        compare(scenario_name)
