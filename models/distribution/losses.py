"""Losses in the racks' supplies and in a building's distribution."""

from powerctl.models.core.compiled import Record, kernel, span
from powerctl.models.core.parameters import Parameters, key
from powerctl.models.core.racks import Racks


class Losses(Parameters):
    """Conversion and distribution."""

    supply_efficiency: float = key(0.975, "A rack supply at its best", "published", ge=0.5, le=1)
    supply_best_load_share: float = key(
        0.6, "Share of the nameplate at which it is best", "assumed", ge=0.2, le=1
    )
    distribution_share: float = key(
        0.02, "Lost in a building's transformers and cables at its racks' nameplate", "assumed",
        ge=0, le=0.2,
    )  # fmt: skip

    def supply_terms(self, nameplate_w: float) -> tuple[float, float]:
        """a and b of loss = a + b P². Efficiency peaks where the two terms are equal."""
        best_w = self.supply_best_load_share * nameplate_w
        half_loss_w = (1 / self.supply_efficiency - 1) * best_w / 2
        return half_loss_w, half_loss_w / best_w**2


@kernel
def step_supplies(racks: Racks, building: Record, first: int, last: int) -> tuple[float, float]:
    """Returns the racks' total input and loss."""
    idle_w, per_w2 = building.supply_idle_w, building.supply_per_w
    total_w = lost_w = 0.0
    for rack in span(first, last):
        bus_w = racks.bus_w[rack]
        loss_w = idle_w + per_w2 * bus_w * bus_w if bus_w > 0.0 else 0.0
        racks.input_sum_w[rack] += bus_w + loss_w
        total_w += bus_w + loss_w
        lost_w += loss_w
    return total_w, lost_w


@kernel
def distribution_loss_w(building: Record, load_w: float) -> float:
    return building.distribution_per_w * load_w * load_w
