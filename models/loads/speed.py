"""The speed of a whole training step under a power cap."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from powerctl.models.core.arrays import Floats
from powerctl.models.core.compiled import equation, kernel
from powerctl.models.core.platforms import MAX_SPEED_POINTS

LEAST_SPEED = 1e-3  # in place of zero, by which a kernel cannot divide


def speed_curve(table: list[list[float]], idle_share: float, level: float = 1.0) -> Floats:
    """Return the curve through a table's [cap ÷ limit, speed] points, for `speed_at`.

    The points are joined by SciPy's monotone cubic (PCHIP). Under the first, speed falls in a line
    to none at idle power. `level` shrinks the caps, for a job that draws only that share of what
    the table's job drew. Each row is a piece: where it starts, then its four coefficients.
    """
    caps, speeds = np.array(table, dtype=float).T
    caps *= level
    pieces = np.column_stack([caps[:-1], PchipInterpolator(caps, speeds).c.T]).tolist()
    if idle_share < caps[0]:
        least = min(LEAST_SPEED, speeds[0])
        pieces.insert(0, [idle_share, 0, 0, (speeds[0] - least) / (caps[0] - idle_share), least])
    uncapped = [[level, 0, 0, 0, 1]] * (MAX_SPEED_POINTS + 1 - len(pieces))
    return np.array(pieces + uncapped)


@equation
def speed_at(curve: Floats, cap_share: float) -> float:
    """Return the speed of a whole step at a cap that is this share of the limit."""
    if cap_share >= curve[-1, 0]:
        return 1.0
    piece = 0
    while curve[piece + 1, 0] <= cap_share:
        piece += 1
    x = max(cap_share - curve[piece, 0], 0.0)
    return ((curve[piece, 1] * x + curve[piece, 2]) * x + curve[piece, 3]) * x + curve[piece, 4]


def speeds_at(curve: Floats, cap_shares: Floats) -> Floats:
    """`speed_at` over an array."""
    return np.array([speed_at(curve, each) for each in cap_shares])


@kernel
def compute_stretch(speed: float, compute_share: float) -> float:
    """Return how much longer the compute phase gets, given that a cap slows nothing else.

    A step of length 1 becomes 1 ÷ speed = compute_share × stretch + (1 − compute_share).
    """
    return 1.0 + (1.0 / speed - 1.0) / compute_share
