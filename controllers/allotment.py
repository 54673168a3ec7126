"""Shares out each device's power among the jobs beneath it, by priority.

Caps are one share of the limit for each job. A job moves at its slowest rack's pace, so an uneven
cut within it would only waste power.
"""

from dataclasses import replace

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Layout, Telemetry

LEAST_TROUGH_SHARE = 0.001
"""Added to the share of a step spent communicating, which is 0 for a job that always computes."""


class Allotment:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        priority, self.compute_share, self.limit_w, min_w, self.trough_w, self.trough_s, level = (
            np.array(list(layout.jobs.values())).T
        )
        self.gpu_min_share = min_w / self.limit_w
        floors = [layout.job_floor_shares.get(name) for name in layout.jobs]
        self._has_floor = np.array([each is not None for each in floors])
        self.min_share = np.maximum(self.gpu_min_share, [each or 0.0 for each in floors])
        self.level = np.maximum(level, self.min_share)  # a cap above this share saves nothing
        self._most_level = self.level
        self.dropped_gpus = like_gpus(layout, _full_gpus(layout) * (layout.rack_gpus == 0))
        self.gpus = like_gpus(layout, layout.rack_gpus) + self.dropped_gpus
        trough_share = 1 + LEAST_TROUGH_SHARE - self.compute_share
        self.compute_s = self.trough_s * self.compute_share / trough_share
        self._trough_share = self.trough_w / self.limit_w + 1e-9
        self._tiers = [priority == each for each in sorted(set(priority), reverse=True)]

    def follow_demand(self, telemetry: Telemetry) -> None:
        """Inference seldom draws its most, and a cut must begin from what it draws now."""
        if telemetry.demand:
            floor, demand = self.layout.gpu_floor, telemetry.demand
            wanted_w = [
                demand[name].uncapped_w if name in demand else np.inf for name in self.layout.jobs
            ]
            least = np.maximum(self.min_share, floor.share if floor else 0.0)
            self.level = np.minimum(np.maximum(wanted_w / self.limit_w, least), self._most_level)

    def shares_in_force(self, telemetry: Telemetry) -> Floats:
        caps_w = np.array([job.cap_w for job in telemetry.jobs.values()])
        return np.clip(caps_w / self.limit_w, self.min_share, 1.0)

    def drawn_w(self, cap_w: Floats) -> Floats:
        """Return, by job, what a GPU draws while it computes under that cap."""
        return np.minimum(cap_w, self.level * self.limit_w)

    def mw_per_share(self, shares: Floats) -> Floats:
        """[device, job]: how much the device's mean load rises with the job's cap."""
        always = np.minimum(shares, self.level) <= self._trough_share
        capped_share = np.where(always, 1.0, self.compute_share)
        return self.gpus * (self.limit_w * capped_share / 1e6)

    def jobs_under(self, devices: np.ndarray) -> np.ndarray:
        return self.gpus[devices].any(axis=0)

    def allot(
        self,
        shares: Floats,
        change_mw: Floats,
        taking: np.ndarray,
        floor: float,
        most: Floats | float = 1.0,
    ) -> Floats:
        """New shares for the jobs that are `taking`, to move each device by at most `change_mw`.

        From the lowest caps, all rise together to the floor. Then each priority in turn, from the
        highest, rises as far as the devices above it allow. A job with a floor of its own begins
        there, and waits for the turn of its priority. Power that would take a job past `most` goes
        to the others.
        """
        slopes, drawn = self.mw_per_share(shares) * taking, np.minimum(shares, self.level)
        short = change_mw < slopes @ (self.level - drawn)
        if not np.count_nonzero(slopes[short]):
            return np.where(taking, 1.0, shares)
        new, top = self.min_share.copy(), np.minimum(self.level, most)
        room_mw = change_mw + slopes @ (drawn - new)
        _fill(new, room_mw, slopes, taking & ~self._has_floor, np.minimum(floor, top))
        for tier in self._tiers:
            _fill(new, room_mw, slopes, taking & tier, top)
        return np.where(taking, np.where(new < self.level, new, 1.0), shares)


def above_floors(layout: Layout, cap_w: float | Floats) -> Floats:
    """Return caps by rack, within each rack's range and no lower than its job's own floor."""
    floors = np.array([layout.job_floor_shares.get(name, 0.0) for name in layout.jobs])
    floor_w = floors[layout.rack_job.clip(0)] * (layout.rack_job >= 0) * layout.rack_cap_max_w
    return np.clip(cap_w, np.maximum(floor_w, layout.rack_cap_min_w), layout.rack_cap_max_w)


def like_gpus(layout: Layout, rack_gpus: Floats) -> Floats:
    """[device, job]: those GPUs, as so many that have their job's mean limit.

    A job's readings are means over its working GPUs, which may be of several platforms.
    """
    limit_w = np.array([job.gpu_limit_w for job in layout.jobs.values()])
    weights = layout.rack_cap_max_w / limit_w[layout.rack_job.clip(0)]
    return replace(layout, rack_gpus=rack_gpus * weights).device_gpus()


def _full_gpus(layout: Layout) -> Floats:
    """The racks of a dropped replica are in their job, with no GPU working."""
    if len(layout.rack_full_gpus):
        return layout.rack_full_gpus
    job, most = layout.rack_job.clip(0), np.zeros(len(layout.jobs))
    np.maximum.at(most, job, layout.rack_gpus * (layout.rack_job >= 0))
    return most[job]


def _fill(shares: Floats, room_mw: Floats, slopes: Floats, rising: np.ndarray, top: Floats) -> None:
    """Raise the `rising` jobs together, in place. Each stops at `top` or under a full device."""
    rising = rising & (shares < top)
    while np.count_nonzero(rising):
        slope_mw = slopes @ rising
        reach = np.divide(room_mw, slope_mw, out=np.full_like(room_mw, np.inf), where=slope_mw > 0)
        rise = max(min(reach.min(), (top - shares)[rising].min()), 0.0)
        shares[rising] += rise
        room_mw -= rise * slope_mw
        np.copyto(shares, top, where=rising & (shares > top - 1e-12))
        rising &= (shares < top) & ~slopes[reach <= rise].any(axis=0)
