"""What a building draws beside its racks: its network, and its supplies' and cables' losses."""

import math

from powerctl.models.core.arrays import Record
from powerctl.models.core.compiled import inlined, kernel, span
from powerctl.models.core.parameters import Parameters, Source, assumed, published
from powerctl.models.core.racks import NO_SUPPLY, Racks


class Losses(Parameters):
    """Conversion and distribution."""

    supply_efficiency: float = assumed(0.975, (0.95, 0.98), ge=0.5, le=1)
    """A rack supply at its best."""
    supply_best_load_share: float = assumed(0.6, (0.4, 0.8), ge=0.2, le=1)
    """Share of the nameplate at which it is best."""
    distribution_share: float = assumed(0.02, (0.01, 0.04), ge=0, le=0.2)
    """Lost in a building's transformers and cables at its racks' nameplate."""

    def supply_terms(self, nameplate_w: float) -> tuple[float, float]:
        """Return a and b of loss = a + b P². Efficiency peaks where the two terms are equal."""
        best_w = self.supply_best_load_share * nameplate_w
        half_loss_w = (1 / self.supply_efficiency - 1) * best_w / 2
        return half_loss_w, half_loss_w / best_w**2


@inlined
def step_supplies(racks: Racks, building: Record, first: int, last: int) -> tuple[float, float]:
    """Return the racks' total input and loss in watts. A supply loses a + b P² at output P."""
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
def shed_shortfall(racks: Racks, first: int, last: int) -> float:
    """Mark the racks that their stores could not carry. Returns the power that they lacked."""
    short_w = 0.0
    for rack in span(first, last):
        if racks.bus_w[rack] > 1e-6:
            short_w += racks.bus_w[rack]
            racks.out[rack] |= NO_SUPPLY
    return short_w


class Fabric(Parameters):
    """Counts whole fabrics. Without this table a building's network load follows its racks."""

    gpus: int = published(20736, Source.PROMETHEUS, ge=1)
    """Most GPUs that one fabric joins."""
    spine_share: float = assumed(0.3, (0.15, 0.5), ge=0, le=1)
    """Of a full fabric's power, the part that an empty one draws."""

    def factor(self, gpus: int) -> float:
        """Return a building's network load ÷ what its GPUs would need in full fabrics.

        It is 1 − s + s ÷ f, where s is `spine_share` and f the share of the fabrics' ports in use.
        """
        return 1 - self.spine_share + self.spine_share / self.filled_share(gpus)

    def filled_share(self, gpus: int) -> float:
        return gpus / (math.ceil(gpus / self.gpus) * self.gpus)
