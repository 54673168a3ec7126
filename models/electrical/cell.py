"""What a battery of any size can do in one step."""

from typing import NamedTuple

from powerctl.models.compiled import clip, kernel


class Cell(NamedTuple):
    capacity_j: float
    power_w: float
    efficiency: float  # one way
    step_s: float


@kernel
def cell_flow(cell: Cell, energy_j: float, wanted_w: float, keep_j: float) -> tuple[float, float]:
    """Terminal power (positive out) and loss. It never discharges below `keep_j`."""
    most_out_w = max(energy_j - keep_j, 0.0) * (cell.efficiency / cell.step_s)
    most_in_w = (cell.capacity_j - energy_j) * (1.0 / (cell.efficiency * cell.step_s))
    power_w = clip(wanted_w, -min(cell.power_w, most_in_w), min(cell.power_w, most_out_w))
    return power_w, max(power_w * (1.0 / cell.efficiency - 1.0), power_w * (cell.efficiency - 1.0))
