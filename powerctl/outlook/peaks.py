"""The hardest stretches of an inference job's demand, for a fork to be led through."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import isotonic_regression

from powerctl.models.core.arrays import Floats, Record
from powerctl.models.loads.demand import demand_at

LEAD_IN_S, BUSIEST_S = 60, 900.0
RISE_S = 20.0  # about as long as a controller takes to answer a rise
WIDTHS = 64  # of the windows in which the highest mean is looked for


class Peak(NamedTuple):
    burst: Floats  # demand in each second, from LEAD_IN_S before the peak
    busiest: float  # the highest mean over BUSIEST_S
    in_s: float
    every_s: float
    steepest: Floats  # demand in each second, LEAD_IN_S to either side of its steepest rise
    steepest_in_s: float

    def after(self, seconds: float) -> "Peak":
        """Return the same, with its times counted from that much later."""
        in_s, rise_s = ((each - seconds) % self.every_s for each in (self.in_s, self.steepest_in_s))
        return self._replace(in_s=in_s, steepest_in_s=rise_s)


def peak_of(job: Record, samples: Floats, time_s: float, within_s: float = math.inf) -> Peak:
    """The burst rises as the highest one does, and then lasts as long as any does.

    Only the demand that comes `within_s` of the time counts.
    """
    interval_s, count = float(job["demand_interval_s"]), len(samples)
    width, every_s = int(np.clip(round(BUSIEST_S / interval_s), 1, count)), count * interval_s
    ends_in_s = ((np.arange(count) + 1) * interval_s - job["demand_from_s"] - time_s) % every_s
    counts = ends_in_s <= within_s + interval_s
    counted = np.where(counts, samples, samples[counts].min())
    busiest, loading = _highest_mean(counted, width), np.minimum(samples, 1)  # more adds no load
    falling = _envelope(np.minimum(counted, 1), width, interval_s)
    falling = falling[falling > busiest + 1e-9][round(min(interval_s / 2, LEAD_IN_S)) :]

    def around(place: float, after_s: int) -> Floats:
        places = (place + np.arange(-LEAD_IN_S, after_s + 1) / interval_s) % count + count
        return np.array([demand_at(samples, each, job["demand_edge_share"]) for each in places])

    def in_s(place: float) -> float:
        due_s = float((place * interval_s - job["demand_from_s"] - time_s) % every_s)
        # The first and the last of the samples that count reach outside that time.
        return 0.0 if due_s > within_s + interval_s else min(due_s, max(within_s - 1, 0.0))

    top, lag = counted.argmax() + 0.5, int(np.clip(round(RISE_S / interval_s), 1, count - 1))
    rise = float(np.where(counts, loading - np.roll(loading, lag), -np.inf).argmax())
    burst = np.r_[around(top, 0), falling, busiest]
    return Peak(burst, busiest, in_s(top), every_s, around(rise, LEAD_IN_S), in_s(rise))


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
