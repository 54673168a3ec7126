"""Keeps the power of a resting job or a dropped replica, so that it can resume in safety."""

import numpy as np

from powerctl.controllers.allotment import Allotment
from powerctl.controllers.capping import placed
from powerctl.models.signals import Floats, Telemetry

MEMORY_S = 15.0
DELIVERY_FACTOR = 1.05  # supply and distribution losses on top of the GPUs' draw
IDLE_SHARE = 0.8  # an idle GPU's draw, as a share of its lowest cap


class Reserve:
    """Remembers what each job's GPUs draw when it trains in full."""

    def __init__(self) -> None:
        # The mean draw less compute_share × cap: the part that a new cap leaves as it is.
        self._uncapped_part_w: Floats | None = None
        self._benched_gpus = np.zeros(0)

    def missing_mw(self, telemetry: Telemetry, allotment: Allotment, shares: Floats) -> Floats:
        """By device, what resting jobs and dropped replicas drew less in the last poll."""
        gpu_w, rest_share = np.array(
            [(job.gpu_w, job.rest_share) for job in telemetry.jobs.values()]
        ).T
        cap_w = shares * allotment.limit_w
        capped_part_w = allotment.compute_share * cap_w
        resting = rest_share > 0
        if self._uncapped_part_w is None:
            guess_w = (1 - allotment.compute_share) * cap_w / 2
            self._uncapped_part_w = np.where(resting, guess_w, gpu_w - capped_part_w)
        if self._benched_gpus.shape != allotment.gpus.shape:  # a burn-in came or went
            self._benched_gpus = allotment.benched_gpus
            self._uncapped_part_w = np.resize(self._uncapped_part_w, len(shares))
        follow = min(telemetry.poll_s / MEMORY_S, 1.0) * ~resting
        self._uncapped_part_w += follow * (gpu_w - capped_part_w - self._uncapped_part_w)
        # The poll after a replica rejoins still lacks some of its load.
        was_benched, self._benched_gpus = self._benched_gpus, allotment.benched_gpus
        if not (resting.any() or was_benched.any() or self._benched_gpus.any()):
            return np.zeros(len(allotment.gpus))
        usual_w = np.minimum(capped_part_w + self._uncapped_part_w, cap_w) * placed(telemetry)
        idle_w = IDLE_SHARE * allotment.min_share * allotment.limit_w
        working_gpus = allotment.gpus - allotment.benched_gpus
        benched_gpus = np.maximum(was_benched, self._benched_gpus)
        missing_w = working_gpus @ (np.maximum(usual_w - gpu_w, 0.0) * resting)
        missing_w += benched_gpus @ np.maximum(usual_w - idle_w, 0.0)
        # A device that carries nothing is dead, and its racks are not coming back.
        return missing_w * (DELIVERY_FACTOR / 1e6) * (telemetry.device_mw > 0)
