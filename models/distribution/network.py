"""The power of a building's back-end network."""

import math

from powerctl.models.core.parameters import Parameters, assumed, published
from powerctl.models.core.references import Source


class Fabric(Parameters):
    """Counts whole fabrics. Without this table a building's network load follows its racks."""

    gpus: int = published(20736, Source.PROMETHEUS, ge=1)
    """Most GPUs that one fabric joins."""
    spine_share: float = assumed(0.3, (0.15, 0.5), ge=0, le=1)
    """Of a full fabric's power, the part that an empty one draws."""


def fabric_factor(fabric: Fabric | None, gpus: int) -> float:
    """Return a building's network load as a multiple of what its GPUs would need in full fabrics.

    It is 1 − s + s ÷ f, where s is `spine_share` and f the share of the fabrics' ports in use.
    """
    if fabric is None:
        return 1.0
    filled = gpus / (math.ceil(gpus / fabric.gpus) * fabric.gpus)
    return 1 - fabric.spine_share + fabric.spine_share / filled
