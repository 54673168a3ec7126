"""The hardest stretch of an inference job's demand, in a form that a fork can be led through."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import isotonic_regression

from powerctl.models.core.arrays import Floats, Record
from powerctl.models.loads.demand import demand_at

LEAD_IN_S, BUSIEST_S = 60, 900.0
WIDTHS = 64  # of the windows in which the highest mean is looked for


class Peak(NamedTuple):
    burst: Floats  # demand in each second, from LEAD_IN_S before the peak
    busiest: float  # the highest mean over BUSIEST_S
    in_s: float
    every_s: float


def peak_of(job: Record, samples: Floats, time_s: float) -> Peak:
    """The burst rises as the highest one does, and then lasts as long as any does."""
    interval_s, middle = float(job["demand_interval_s"]), samples.argmax() + 0.5
    rising = (middle + np.arange(-LEAD_IN_S, 1) / interval_s) % len(samples) + len(samples)
    lead_in = [demand_at(samples, each, job["demand_edge_share"]) for each in rising]
    width = int(np.clip(round(BUSIEST_S / interval_s), 1, len(samples)))
    busiest, every_s = _highest_mean(samples, width), len(samples) * interval_s
    # Demand beyond all that the racks can serve adds no load.
    falling = _envelope(np.minimum(samples, 1), width, interval_s)
    falling = falling[falling > busiest + 1e-9][round(min(interval_s / 2, LEAD_IN_S)) :]
    in_s = float((middle * interval_s - job["demand_from_s"] - time_s) % every_s)
    return Peak(np.r_[lead_in, falling, busiest], busiest, in_s, every_s)


def _highest_mean(samples: Floats, width: int) -> float:
    return float(uniform_filter1d(samples, width, mode="wrap").max())


def _envelope(samples: Floats, most_width: int, interval_s: float) -> Floats:
    """Return a falling demand, by second, whose first t seconds hold as much as any t of `samples`.

    It is the slope of the least concave curve over E(t), the most demand in any t seconds. What a
    store gives above a level θ is the highest E(t) − θ t, and that curve has the same for every θ.
    """
    widths = np.unique(np.geomspace(1, most_width, WIDTHS).round().astype(int))
    sums = widths * np.array([_highest_mean(samples, each) for each in widths])
    spans = np.diff(widths, prepend=0)
    levels = isotonic_regression(
        np.diff(sums, prepend=0) / spans, weights=spans, increasing=False
    ).x
    ends_s = widths * interval_s
    return levels[np.searchsorted(ends_s, np.arange(0.5, ends_s[-1]))]
