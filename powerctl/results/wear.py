"""What a run wears out of a store: its cycles, counted two ways."""

from typing import Any

import numpy as np
import rainflow

from powerctl.models.core.arrays import Floats

DAY_S = 86400
DEPTHS = (0.0001, 0.001, 0.01, 0.1, 0.25, 0.5, 0.75, 1.0)  # the top of each bin
RESOLUTION_DIGITS = 9  # of the charge; a smaller wiggle is rounding


def wear_figures(
    soc: Floats, series_s: float, moved_share: float, duration_s: float
) -> dict[str, Any]:
    """`soc` is the charge while the store was on, within a series that spans `series_s`.

    `moved_share` is all that went into and out of the cells in the run, as a share of their energy.
    """
    depths, counts = rainflow_cycles(soc)
    per_day = counts * DAY_S / series_s
    by_depth = np.bincount(np.searchsorted(DEPTHS[:-1], depths), per_day, len(DEPTHS))
    return {
        "equivalent_cycles_per_day": moved_share / 2 * DAY_S / duration_s,
        "rainflow_cycles_per_day": float(per_day.sum()),
        "deepest_cycle_share": float(depths.max(initial=0)),
        "rainflow": [
            {"up_to_depth_share": depth, "cycles_per_day": cycles}
            for depth, cycles in zip(DEPTHS, by_depth.tolist(), strict=True)
            if cycles
        ],
    }


def rainflow_cycles(soc: Floats) -> tuple[Floats, Floats]:
    """Each cycle's depth, and its count of 1 or a half, by ASTM E1049."""
    levels = np.round(soc, RESOLUTION_DIGITS)
    levels = levels[np.append(True, levels[1:] != levels[:-1])]
    if len(levels) < 2:
        return np.empty(0), np.empty(0)
    # The library takes a microsecond a point, so it gets the turning points alone.
    rising = levels[1:] > levels[:-1]
    turns = levels[np.concatenate([[True], rising[1:] != rising[:-1], [True]])]
    cycles = np.array([(each[0], each[2]) for each in rainflow.extract_cycles(turns.tolist())])
    return cycles[:, 0].round(RESOLUTION_DIGITS), cycles[:, 1]
