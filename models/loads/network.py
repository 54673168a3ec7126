"""The back-end network: the power of a building's fabrics, and the fibre between buildings."""

import math
from typing import TYPE_CHECKING

import numpy as np

from powerctl.models.core.compiled import Ints, Record
from powerctl.models.core.parameters import Parameters, key

if TYPE_CHECKING:
    from powerctl.models.loads.job import Job
    from powerctl.models.plant.spec import PlantSpec

FIBRE_S_PER_KM = 1.468 / 299_792.458  # single-mode fibre's group index over the speed of light


class Fabric(Parameters):
    """Counts whole fabrics. Without this table a building's network load follows its racks."""

    gpus: int = key(20736, "Most GPUs that one fabric joins", "published", ge=1)
    spine_share: float = key(
        0.3, "Of a full fabric's power, the part that an empty one draws", "assumed", ge=0, le=1
    )


def fabric_factor(fabric: Fabric | None, gpus: int) -> float:
    """A building's network load over what its GPUs would need in full fabrics."""
    if fabric is None:
        return 1.0
    filled = gpus / (math.ceil(gpus / fabric.gpus) * fabric.gpus)
    return 1 - fabric.spine_share + fabric.spine_share / filled


def span_km(spec: "PlantSpec", buildings: Ints) -> float:
    """The longest path between two of the buildings, each joined to one hub."""
    tables = spec.topology.tables
    to_hub_km = sorted(spec.buildings[tables[each]].fibre_km for each in np.unique(buildings))
    return sum(to_hub_km[-2:]) if len(to_hub_km) > 1 else 0.0


def set_fibre_delay(spec: "PlantSpec", keys: "Job", job: Record, buildings: Ints) -> None:
    """Lengthen the communicate phase by the round trips that it waits for."""
    if keys.synchronised:
        delay_s = keys.round_trips * 2 * span_km(spec, buildings) * FIBRE_S_PER_KM
        job["communicate_s"] = keys.period_s - job["compute_s"] + delay_s
        job["fibre_share"] = delay_s and delay_s / job["communicate_s"]
