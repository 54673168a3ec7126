"""One comparison of the model with something outside it."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

DATA = Path(os.environ.get("POWERCTL_DATA", Path(__file__).parents[3] / "shared" / "data"))
CHECK, PREDICTION, CALIBRATION = "check", "prediction", "calibration"


class Comparison(NamedTuple):
    standing: str
    case: str
    got: float
    expected: float
    unit: str
    relative: bool  # whether its error is given as a share of what is expected

    @property
    def error(self):
        return self.got / self.expected - 1 if self.relative else self.got - self.expected


MADE = []


def compare(case, got, expected, unit="", standing=CHECK, relative=True):
    """Keep each pair of values for the page, however far apart they are."""
    for each, wanted in np.broadcast(got, expected):
        MADE.append(Comparison(standing, case, float(each), float(wanted), unit, relative))


def agrees(case, got, expected, unit="", standing=CHECK, **tolerance):
    """Assert that they agree within `rel` or `abs`, as `pytest.approx` has them, and keep both."""
    assert got == pytest.approx(expected, **tolerance)
    compare(case, got, expected, unit, standing, relative="abs" not in tolerance)
