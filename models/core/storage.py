"""What a battery of any size can do in one step."""

from typing import NamedTuple

from powerctl.models.core.compiled import clip, kernel


class Cell(NamedTuple):
    """The quotients are worked out here, because a division in a rack loop costs several sums."""

    capacity_j: float
    power_w: float
    step_s: float
    out_w_per_j: float  # terminal power that takes a joule from the cells in a step
    in_w_per_j: float  # and that puts one in
    out_loss: float  # shares of the terminal power
    in_loss: float


def build_cell(capacity_j: float, power_w: float, round_trip: float, step_s: float) -> Cell:
    one_way = round_trip**0.5
    per_j = one_way / step_s, 1 / (one_way * step_s)
    return Cell(capacity_j, power_w, step_s, *per_j, 1 / one_way - 1, 1 - one_way)


@kernel
def cell_flow(cell: Cell, energy_j: float, wanted_w: float, keep_j: float) -> tuple[float, float]:
    """Terminal power (positive out) and loss. It never discharges below `keep_j`."""
    most_out_w = max(energy_j - keep_j, 0.0) * cell.out_w_per_j
    most_in_w = (cell.capacity_j - energy_j) * cell.in_w_per_j
    power_w = clip(wanted_w, -min(cell.power_w, most_in_w), min(cell.power_w, most_out_w))
    return power_w, max(power_w * cell.out_loss, -power_w * cell.in_loss)
