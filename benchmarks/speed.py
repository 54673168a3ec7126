"""The emulator against the baseline, and the cost of the supply's equipment.

Each figure is the median of interleaved repeats. Name scenarios to compare only those.
"""

import sys
import tempfile

from baseline import baseline_steps_per_s
from timing import spread

import powerctl

REPEATS = 7
SHORT = {"run.duration_s": 120}
SUPPLY = {
    "utility": {"short_circuit_mva": 40_000, "transformer_mva": 3000},
    "generators.gas": {"count": 10, "power_mw": 60, "dispatch_mw": 500},
    **{f"feeds.{feed}": {"rating_mw": 2600} for feed in "ab"},
    **{f"buildings.{name}.feeds": ["a", "b"] for name in ("clemente", "san-miguel")},
    **{f"buildings.{name}.ups": {"power_mw": 55} for name in ("clemente", "san-miguel")},
}


def emulator_steps_per_s(scenario: powerctl.Scenario) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return scenario.run.steps / powerctl.run(scenario, out=folder).summary["wall_s"]


def compare(name: str) -> None:
    scenario = powerctl.load(name, SHORT)
    emulator_steps_per_s(scenario)  # the first run of a process also loads the compiled code
    pairs = [
        (emulator_steps_per_s(scenario), baseline_steps_per_s(scenario.rack_count))
        for _ in range(REPEATS)
    ]
    print(
        f"{name}: {spread(ours / theirs for ours, theirs in pairs)} times the baseline, "
        f"{spread((ours * scenario.run.step_s for ours, _ in pairs), 0)} times real time"
    )


def compare_supply() -> None:
    bare, supplied = powerctl.load("gigawatt", SHORT), powerctl.load("gigawatt", SHORT | SUPPLY)
    ratios = (emulator_steps_per_s(bare) / emulator_steps_per_s(supplied) for _ in range(REPEATS))
    print(f"gigawatt with generators, feeds, UPS and voltage: {spread(ratios, 2)} times the time")


if __name__ == "__main__":
    for scenario_name in sys.argv[1:] or ("gigawatt", "single-job"):
        compare(scenario_name)
    if not sys.argv[1:]:
        compare_supply()
