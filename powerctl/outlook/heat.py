"""Whether a building's cooling has yet to come to rest."""

from collections.abc import Sequence

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook.future import Future, Window

WARMING_K_PER_S, KEPT_HEAT_SHARE = 0.002, 0.03
"""A building is still heating up while its coolant warms faster than this, or while it keeps more
than this share of the heat that it makes."""
COOLING_RISE_SHARE = 0.02  # of its power, from one window to the next, as when chillers load up
LASTING_S = 600.0  # over which fans and chillers that cycle even out
STILL_HEATING = (
    "A building was still heating up when the watch ended, so its racks may yet throttle or shut "
    "down. To see that, raise run.duration_s."
)


def is_heating_up(future: Future, windows: Sequence[Window]) -> bool:
    first, middle, last = windows[-3:]
    rise_k_per_s = (last.supply_c - middle.supply_c) / future.window_s
    warming = (_kept_shares(first, last) > KEPT_HEAT_SHARE) | (rise_k_per_s > WARMING_K_PER_S)
    loading_up = last.cooling_mw > (1 + COOLING_RISE_SHARE) * middle.cooling_mw + 1e-9
    return bool(warming.any() or loading_up)


def keeps_heat(future: Future, windows: Sequence[Window]) -> bool:
    """Return whether a building has long been storing heat, as a large tank can for hours."""
    recent = windows[-1 - round(LASTING_S / future.window_s) :]
    return len(recent) > 1 and bool((_kept_shares(recent[0], recent[-1]) > KEPT_HEAT_SHARE).any())


def _kept_shares(first: Window, last: Window) -> Floats:
    return (last.kept_j - first.kept_j) / np.maximum(last.made_j - first.made_j, 1.0)
