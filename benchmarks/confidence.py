"""How often an answer of `size --confidence 0.9` holds, in samples that its search never saw.

Usage: confidence.py [FRESH_SAMPLES]. The site is a campus with a training and a serving hall.
"""

import sys
from pathlib import Path

import powerctl
from powerctl.batch.pool import usable_cores

CAMPUS = Path(__file__).parents[1] / "tests" / "fixtures" / "campus-sizes" / "racks.toml"
KEY = "buildings.train.racks"


def main(fresh: int = 200) -> None:
    workers = usable_cores()
    answer = powerctl.size_key(
        powerctl.load(CAMPUS), KEY, 800, 2600, largest=True, confidence=0.9, workers=workers
    )
    sure = answer["confidence"]
    print(f"Plain: {sure['plain']['value']} racks, in {sure['plain']['holds_share']:.0%}")
    print(f"Answer: {answer['value']} racks, in {sure['holds_share']:.0%}; {answer['runs']} runs")
    sized = powerctl.load(CAMPUS, {KEY: answer["value"]})
    spread = powerctl.sensitivity(sized, "throughput", samples=fresh, workers=workers)["samples"]
    print(f"It holds and is sustained in {spread['sustained_share']:.1%} of {fresh} fresh samples")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
