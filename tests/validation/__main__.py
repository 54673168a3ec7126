"""Writes the tables of docs/validation.md again. `make validation` runs this."""

import itertools
import re
import sys
from pathlib import Path

import pytest

from tests.validation import measurements
from tests.validation.record import CALIBRATION, CHECK, DATA, MADE, PREDICTION

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "validation.md"


class OnlyComparisons:
    """A pytest plugin that keeps the tests which call `agrees`."""

    def pytest_collection_modifyitems(self, items):
        def body(item):
            return getattr(getattr(item.function, "hypothesis", None), "inner_test", item.function)

        items[:] = [each for each in items if "agrees" in body(each).__code__.co_names]


def row(case, points):
    worst = max(points, key=lambda each: abs(each.error))
    error, unit = (100 * worst.error, "%") if worst.relative else (worst.error, worst.unit)
    error_text = "none" if abs(error) < 1e-9 else f"{float(f'{error:.2g}'):+g} {unit}".strip()
    values = (
        f"{float(f'{each:.4g}'):,.10g} {worst.unit}".strip() for each in (worst.expected, worst.got)
    )
    return f"| {' | '.join([case, f'{len(points):,}', *values, error_text])} |".replace(" -", " −")


def table(standing):
    own = [each for each in MADE if each.standing == standing]
    cases = dict.fromkeys(each.case for each in own)
    rows = (row(case, [each for each in own if each.case == case]) for case in cases)
    head = "| Case | Points | Reference | Model | Error |", "|---|---|---|---|---|"
    return "\n".join(itertools.chain(head, rows))


def main():
    if not DATA.is_dir():
        sys.exit(f"Set POWERCTL_DATA to a folder of the measurements that {PAGE.name} lists.")
    if status := pytest.main(["-q", str(ROOT / "tests")], plugins=[OnlyComparisons()]):
        sys.exit(status)
    for each in measurements.ALL:
        each()
    text = PAGE.read_text(encoding="utf-8")
    for standing in (CHECK, PREDICTION, CALIBRATION):
        mark = f"<!-- {standing} -->"
        text = re.sub(
            f"{mark}.*?{mark}", f"{mark}\n\n{table(standing)}\n\n{mark}", text, flags=re.S
        )
    PAGE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
