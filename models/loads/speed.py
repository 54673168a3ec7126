"""What a cap costs in speed."""

from powerctl.models.core.compiled import Floats, kernel


@kernel
def speed_at(table: Floats, cap_share: float) -> float:
    """Return a whole step's speed, by straight lines between rows of [cap ÷ limit, speed]."""
    if cap_share >= 1.0:
        return 1.0
    if cap_share <= table[0, 0]:
        return table[0, 1]
    above = 1
    while table[above, 0] < cap_share:
        above += 1
    along = (cap_share - table[above - 1, 0]) / (table[above, 0] - table[above - 1, 0])
    return table[above - 1, 1] + along * (table[above, 1] - table[above - 1, 1])


@kernel
def compute_stretch(speed: float, compute_share: float) -> float:
    """How much longer the compute phase gets, given that a cap slows nothing else.

    A step of length 1 becomes 1 / speed = compute_share × stretch + (1 − compute_share).
    """
    return 1.0 + (1.0 / speed - 1.0) / compute_share
