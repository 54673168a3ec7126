"""What the controller believes of each job: its speed and its draw under a cap.

Draws are shares of a GPU's limit. A job under the cap x computes at min(x, top), waits at
min(x, trough), and computes for the share 1 − (1 − compute_share) × speed(x) of the time.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator

from powerctl.controllers.allotment import Allotment
from powerctl.models.core.arrays import Flags, Floats
from powerctl.models.core.signals import JobShape, JobState, Telemetry

METER_FACTOR = 1.08
"""Watts at the meter for one more watt at a GPU. Each further watt loses about 4 % in the supplies
and 4 % in distribution. What cooling adds comes later, and is measured."""
TRACE_PHASE_S = 5.0
"""A trace does not say how long its phases are, so they are taken to last this long."""
STEADY = JobShape(0.0, 1.0, 0.0, 0.0, swings=False, checkpoints=False, notice_s=0.0)
"""The shape of racks in burn-in."""
LEAST_SLOWDOWN, STEEPNESS_RANGE, SPEED_MEMORY_S = 0.01, (0.2, 5.0), 15.0
TRACE_MEMORY_S = 60.0
DEMAND_ROOM_SHARE = 0.02
"""Inference is planned at what its demand draws now, plus this share of the limit for a rise."""
_CAPS = np.linspace(0, 1, 201)


def in_state(telemetry: Telemetry, *states: JobState) -> Flags:
    """Return, by job, whether it is in one of these states."""
    return np.array([job.state in states for job in telemetry.jobs.values()])


class JobModels:
    """Every array is by job. Methods take caps with the jobs along their last axis."""

    def __init__(self, allotment: Allotment, speed_by_cap: list[list[float]]) -> None:
        caps, speeds = np.array(speed_by_cap, float).T
        curve = PchipInterpolator(caps, speeds)(np.maximum(_CAPS, caps[0]))
        self._speeds = np.maximum(curve * np.minimum(_CAPS / caps[0], 1), 1e-3)
        self._steepness, self._trace_error = np.ones(0), np.zeros(0)
        self._checkpoint = np.zeros(0)  # the draw in one; 0 until a poll has shown it
        self.follow(allotment)

    def follow(self, allotment: Allotment) -> None:
        """Take on a new layout, and keep what has been learnt."""
        layout = allotment.layout
        self.names, self.limit_w = list(layout.jobs), allotment.limit_w
        shapes = [layout.job_shapes.get(name, STEADY) for name in self.names]

        def column(field: str) -> Floats:
            return np.array([getattr(each, field) for each in shapes], float)

        self._gpu_min, self._floor = allotment.gpu_min_share, allotment.min_share
        self.top = np.clip(column("peak_share"), self._gpu_min, 1.0)
        self.idle = column("idle_share")
        # A floor above all that a job draws leaves it uncapped, and does not raise its draw.
        self.lowest = np.minimum(self._floor, self.top)
        self.trough = np.clip(allotment.trough_w / self.limit_w, self.idle, self.top)
        self.overshoot, self.overshoot_s = column("overshoot_share"), column("overshoot_s")
        self.compute_share = share = allotment.compute_share
        self.swings = (column("swings") > 0) & (self.trough < self.top)
        self.traced = self.swings & (allotment.trough_s == 0) & (share < 1)
        self.swings &= share < 1
        self.rests_unannounced = (column("checkpoints") > 0) & (column("notice_s") == 0)
        self.trough_s = np.where(self.traced, TRACE_PHASE_S, allotment.trough_s)
        compute_s = self.trough_s * share / np.maximum(1 - share, 1e-9)
        self.compute_s = np.where(self.traced, TRACE_PHASE_S, compute_s)
        self.period_s = (self.compute_s + self.trough_s) * self.swings
        self.device_mw = allotment.gpus * (self.limit_w * METER_FACTOR / 1e6)  # for a whole share
        self.mw = self.device_mw[0]
        self.priority = np.array([job.priority for job in layout.jobs.values()])
        self.has_floor = np.array([name in layout.job_floor_shares for name in self.names])
        count = len(self.names)  # which changes as a burn-in comes or goes
        self._steepness = np.append(self._steepness, np.ones(count))[:count]
        self._trace_error = np.append(self._trace_error, np.zeros(count))[:count]
        self._checkpoint = np.append(self._checkpoint, np.zeros(count))[:count]
        self.rest = self.idle  # what a job draws when it next ceases to train

    def follow_demand(self, telemetry: Telemetry) -> None:
        for name, demand in telemetry.demand.items():
            job = self.names.index(name)
            share = demand.uncapped_w / self.limit_w[job] + DEMAND_ROOM_SHARE
            self.top[job] = self.trough[job] = min(max(share, self._gpu_min[job]), 1.0)
            self.lowest[job] = min(self._floor[job], self.top[job])

    def follow_rests(self, telemetry: Telemetry) -> None:
        """Learn what a checkpoint draws, from a poll that lay wholly within one.

        A job whose next rest may be anything else is taken to fall to idle. So is every job on a
        site with a GPU floor, which hides the draw.
        """
        readings = list(telemetry.jobs.values())
        trains = in_state(telemetry, "running") & ~self.rests_unannounced
        trains &= telemetry.layout.gpu_floor is None
        polled_s = telemetry.device_age_s.max() + telemetry.poll_s
        for notice in telemetry.notices:
            job = self.names.index(notice.job)
            trains[job] &= notice.kind == "checkpoint"
            if trains[job] and notice.in_s < -polled_s:
                self._checkpoint[job] = readings[job].gpu_w / self.limit_w[job]
        caps = np.array([job.cap_w for job in readings]) / self.limit_w
        self.rest = np.maximum(trains * np.minimum(self._checkpoint, self.low(caps)), self.idle)

    def speed(self, cap: Floats) -> Floats:
        return self._table_speed(cap) ** self._steepness

    def busy(self, cap: Floats) -> Floats:
        return 1 - (1 - self.compute_share) * self.speed(cap)

    def high(self, cap: Floats) -> Floats:
        return np.minimum(cap, self.top)

    def low(self, cap: Floats) -> Floats:
        return np.minimum(cap, self.trough)

    def mean(self, cap: Floats) -> Floats:
        low, high = self.low(cap), self.high(cap)
        above = (high - low) / np.maximum(self.top - self.trough, 1e-9)
        return np.minimum(low + self.busy(cap) * (high - low) + above * self._trace_error, high)

    def seen_shares(self, mean_s: float) -> tuple[Floats, Floats]:
        """Return how much of the swing above the mean, and below it, a trailing mean lets by."""
        mean_s = max(mean_s, 1e-9)
        phases_s = np.array([self.compute_s, self.trough_s])
        above, below = self.swings * np.minimum(phases_s / mean_s, 1.0)
        return above, below

    def learn(
        self, cap: Floats, speed: Floats, drawn: Floats, steady: Flags, poll_s: float
    ) -> None:
        """Correct the speed table and a trace's mean, from a poll of the jobs that were `steady`.

        The table's speed is raised to a power, which keeps its ends and its order.
        """
        believed = self._table_speed(cap)
        slowed = steady & (believed < 1 - LEAST_SLOWDOWN) & (speed > 0) & ~self.traced
        ratio = np.log(np.clip(speed, 1e-3, 1)) / np.log(np.minimum(believed, 1 - LEAST_SLOWDOWN))
        follow = min(poll_s / SPEED_MEMORY_S, 1.0) * slowed
        self._steepness += follow * (np.clip(ratio, *STEEPNESS_RANGE) - self._steepness)
        follow = min(poll_s / TRACE_MEMORY_S, 1.0) * (steady & self.traced & (cap > self.trough))
        self._trace_error += follow * (drawn - self.mean(cap))

    def _table_speed(self, cap: Floats) -> Floats:
        return np.interp(cap / self.top, _CAPS, self._speeds)
