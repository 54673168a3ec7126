"""The mains: plug flow, so that their delay stretches as the flow falls."""

from powerctl.models.core.arrays import Floats
from powerctl.models.core.compiled import kernel

CELLS = 32  # in a pipe. Its ring has one more, as one cell fills while the next drains.


@kernel
def push(ring_c: Floats, position: float, cells: float, inlet_c: float) -> tuple[float, float]:
    """Move water along by `cells`. Returns the mean of what comes out, and the new position.

    The position's whole part is the cell that is filling, and its fraction how full that is.
    """
    head, out, left = int(position), 0.0, cells
    filled = position - head
    if cells <= 0.0:
        return ring_c[(head + 1) % len(ring_c)], position
    while left > 0.0:
        tail, taken = (head + 1) % len(ring_c), min(left, 1.0 - filled)
        out += taken * ring_c[tail]
        ring_c[head] += (inlet_c - ring_c[head]) * taken / (filled + taken)
        filled, left = filled + taken, left - taken
        if filled >= 1.0 - 1e-12:
            head, filled = tail, 0.0
    return out / cells, head + filled


def mean_c(ring_c: Floats, position: float) -> float:
    head = int(position)
    filled, tail = position - head, (head + 1) % len(ring_c)
    return float(ring_c.sum() - (1 - filled) * ring_c[head] - filled * ring_c[tail]) / CELLS
