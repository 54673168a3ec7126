"""From a number of working GPUs to racks, with their spares."""

import math
from typing import TYPE_CHECKING

import numpy as np

from powerctl.models.core.compiled import Flags
from powerctl.models.core.platforms import Platform

if TYPE_CHECKING:
    from powerctl.models.plant.spec import PlantSpec


def provision(working_gpus: int, spare_rack_share: float, platform: Platform) -> tuple[int, int]:
    """The working racks, and the spare racks beside them."""
    working = math.ceil(working_gpus / platform.working_gpus)
    return working, math.ceil(round(working * spare_rack_share, 9))


def spare_racks(spec: "PlantSpec") -> Flags:
    """By rack: whether it was provisioned as a spare. Those come last in their building."""
    parts = []
    for name, keys in spec.buildings.items():
        working = racks = spec.racks_each[name]
        if keys.working_gpus:
            working, _ = provision(keys.working_gpus, keys.spare_rack_share, spec.platform_of(name))
        parts.append(np.tile(np.arange(racks) >= working, keys.count))
    return np.concatenate(parts)
