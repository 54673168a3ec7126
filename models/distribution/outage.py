"""Racks without the utility: they live on their stores, and drop when those fall short."""

from powerctl.models.core.compiled import Flags, kernel, span
from powerctl.models.core.racks import Racks


@kernel
def brake_gpus(racks: Racks, first: int, last: int) -> None:
    """On battery, GPUs are kept from overshooting their cap."""
    for rack in span(first, last):
        racks.gpu_w[rack] = min(racks.gpu_w[rack], racks.cap_w[rack])


@kernel
def shed_shortfall(racks: Racks, starved: Flags, first: int, last: int) -> float:
    """Mark the racks that their stores could not carry. Returns the power that they lacked."""
    short_w = 0.0
    for rack in span(first, last):
        if racks.bus_w[rack] > 1e-6:
            short_w += racks.bus_w[rack]
            starved[rack] = True
    return short_w
