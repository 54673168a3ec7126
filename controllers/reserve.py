"""Keeps the power of a resting job or a dropped replica, so that it can resume in safety."""

import numpy as np

from powerctl.controllers.allotment import Allotment
from powerctl.controllers.capping import placed
from powerctl.controllers.trailing import poll_began_s
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Telemetry

MEMORY_S = 15.0
DELIVERY_FACTOR = 1.05
"""Watts at a breaker for each watt at a GPU: the supplies lose about 2.5 % and distribution 2 %."""
IDLE_SHARE = 0.8  # an idle GPU's draw, as a share of its lowest cap


class Reserve:
    """Remembers what each job's GPUs draw when it trains in full."""

    def __init__(self) -> None:
        # The mean draw less compute_share × cap: the part that a new cap leaves as it is.
        self._uncapped_part_w: Floats | None = None
        self._overhead_w = np.zeros(0)  # by job: its racks' draw beside their GPUs, less its rating
        self._dropped_gpus = np.zeros((0, 0, 0))  # at each of the last two polls
        self._limit_w = np.zeros(0)  # by job, of the GPU that those are counted in
        self._racks: dict[
            str, tuple[float, float]
        ] = {}  # by job: its rated overhead, and since when

    def missing_mw(self, telemetry: Telemetry, allotment: Allotment, shares: Floats) -> Floats:
        """Return, by device, the power that resting jobs and dropped replicas did not draw."""
        job_w, gpu_w, rest_share = np.array(
            [(job.power_mw * 1e6, job.gpu_w, job.rest_share) for job in telemetry.jobs.values()]
        ).T
        resting, gpus = rest_share > 0, allotment.gpus
        self._follow_limits(allotment.limit_w)
        cap_w = allotment.drawn_w(shares * allotment.limit_w)
        # A poll in which a replica came back is a mean over GPUs that did not all work.
        unsure = resting | self._rejoining(allotment)
        usual_w = self._usual_w(telemetry, allotment, cap_w, gpu_w, unsure)
        # The overhead is learnt against its rating, which follows racks that leave and come back.
        layout = allotment.layout
        job_w = job_w - [1e6 * layout.job_overhead_mw.get(name, 0.0) for name in layout.jobs]
        dropped, overhead_w = self._dropped(allotment, resting), job_w - gpus[0] * gpu_w
        overhead_w = np.where(self._polled_as_laid_out(telemetry), overhead_w, self._overhead_w)
        if not (np.count_nonzero(resting) or np.count_nonzero(dropped[0])):
            self._overhead_w = overhead_w
            return np.zeros(len(gpus))

        # A job that is halted may have racks with no power, whose overhead will come back.
        self._overhead_w = np.where((dropped[0] == 0) & ~resting, overhead_w, self._overhead_w)
        usual_w = np.minimum(usual_w, cap_w) * placed(telemetry)
        wanted_w = np.where(unsure, usual_w, np.minimum(gpu_w, cap_w))
        lacking_w = np.maximum(gpus[0] * wanted_w - (job_w - self._overhead_w), 0.0)
        # Dropped replicas lack it first, down to idle. A GPU floor may hold them far above that.
        # In a job that trains on, nothing else lacks any.
        idle_w = resting * IDLE_SHARE * allotment.gpu_min_share * allotment.limit_w
        dropped_w = np.minimum(lacking_w, dropped[0] * np.maximum(cap_w - idle_w, 0.0))
        missing_w = dropped @ (dropped_w / np.maximum(dropped[0], 1))
        others = gpus - dropped
        missing_w += others @ (resting * (lacking_w - dropped_w) / np.maximum(others[0], 1))
        return _without_the_dead(missing_w, telemetry) * (DELIVERY_FACTOR / 1e6)

    def _polled_as_laid_out(self, telemetry: Telemetry) -> list[bool]:
        """Return, by job, whether it had its present racks all through the poll."""
        began_s, rated = poll_began_s(telemetry), telemetry.layout.job_overhead_mw
        for name in telemetry.jobs:
            was_mw, _ = self._racks.setdefault(name, (rated.get(name, 0.0), -np.inf))
            if rated.get(name, 0.0) != was_mw:
                self._racks[name] = (rated.get(name, 0.0), telemetry.time_s)
        return [self._racks[name][1] <= began_s for name in telemetry.jobs]

    def _follow_limits(self, limit_w: Floats) -> None:
        """A job's mean limit moves as a replica of one of its platforms drops or rejoins."""
        if self._uncapped_part_w is not None and len(limit_w) == len(self._limit_w):
            self._uncapped_part_w *= limit_w / self._limit_w
            self._dropped_gpus *= self._limit_w / limit_w
        self._limit_w = limit_w

    def _usual_w(
        self,
        telemetry: Telemetry,
        allotment: Allotment,
        cap_w: Floats,
        gpu_w: Floats,
        resting: np.ndarray,
    ) -> Floats:
        """By job, a GPU's mean draw in full training under this cap."""
        capped_part_w = allotment.compute_share * cap_w
        if self._uncapped_part_w is None:
            guess_w = (1 - allotment.compute_share) * cap_w / 2
            self._uncapped_part_w = np.where(resting, guess_w, gpu_w - capped_part_w)
        if len(self._uncapped_part_w) != len(cap_w):  # a burn-in has come or gone
            self._uncapped_part_w = np.resize(self._uncapped_part_w, len(cap_w))
        follow = min(telemetry.poll_s / MEMORY_S, 1.0) * ~resting
        self._uncapped_part_w += follow * (gpu_w - capped_part_w - self._uncapped_part_w)
        return capped_part_w + self._uncapped_part_w

    def _rejoining(self, allotment: Allotment) -> np.ndarray:
        """Return, by job, whether fewer GPUs are out than at either of the last two polls."""
        now = allotment.dropped_gpus
        if self._dropped_gpus.shape[1:] != now.shape:
            return np.zeros(now.shape[1], bool)
        return self._dropped_gpus[:, 0].max(axis=0) > now[0] + 1e-6

    def _dropped(self, allotment: Allotment, resting: np.ndarray) -> Floats:
        """Return the GPUs of dropped replicas, by device and job.

        Polls are late, so a replica that is back still counts for two more, and while it ramps up.
        """
        now = allotment.dropped_gpus
        if self._dropped_gpus.shape[1:] != now.shape:  # at first, and as a burn-in comes or goes
            self._dropped_gpus = np.array([now, now])
            self._overhead_w = np.resize(self._overhead_w, now.shape[1])
        if not (np.count_nonzero(now[0]) or np.count_nonzero(self._dropped_gpus[:, 0])):
            return now
        dropped = np.minimum(np.maximum(self._dropped_gpus.max(axis=0), now), allotment.gpus)
        self._dropped_gpus = np.array([self._dropped_gpus[1], np.where(resting, dropped, now)])
        return dropped


def _without_the_dead(missing_w: Floats, telemetry: Telemetry) -> Floats:
    """A device that carries nothing has tripped, unless the utility is lost. It stays open."""
    parent, dead = telemetry.layout.device_parent, telemetry.device_mw <= 0
    if not telemetry.utility_lost:
        tripped = np.flatnonzero(dead[1:] & ~dead[parent[1:]]) + 1
        above, lost_w = parent[tripped], missing_w[tripped]
        while len(above):
            missing_w = missing_w - np.bincount(above, lost_w, len(parent))
            above, lost_w = parent[above[above > 0]], lost_w[above > 0]
    return np.maximum(missing_w, 0.0) * ~dead
