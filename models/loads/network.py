"""The delay of the fibre between buildings."""

import numpy as np

from powerctl.models.core.compiled import Ints, Record
from powerctl.models.core.spec import Spec
from powerctl.models.loads.job import Job

FIBRE_S_PER_KM = 1.468 / 299_792.458  # single-mode fibre's group index over the speed of light


def span_km(spec: Spec, buildings: Ints) -> float:
    """Return the longest path between two of the buildings, each of which is joined to one hub."""
    tables = spec.topology.tables
    to_hub_km = sorted(spec.buildings[tables[each]].fibre_km for each in np.unique(buildings))
    return sum(to_hub_km[-2:]) if len(to_hub_km) > 1 else 0.0


def set_fibre_delay(spec: Spec, keys: Job, job: Record, buildings: Ints) -> None:
    """Lengthen the communicate phase by round trips × 2 × distance × n ÷ c, in seconds."""
    if keys.synchronised:
        delay_s = keys.round_trips * 2 * span_km(spec, buildings) * FIBRE_S_PER_KM
        job["communicate_s"] = keys.period_s - job["compute_s"] + delay_s
        job["fibre_share"] = delay_s and delay_s / job["communicate_s"]
