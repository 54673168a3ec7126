"""Keeps a resting job's power for it, so that it can resume without going over."""

import numpy as np

from powerctl.controllers.allotment import Allotment
from powerctl.controllers.capping import placed
from powerctl.models.signals import Floats, Telemetry

MEMORY_S = 15.0
DELIVERY_FACTOR = 1.05  # supply and distribution losses on top of the GPUs' draw


class Reserve:
    """Remembers what each job's GPUs draw when it trains in full."""

    def __init__(self) -> None:
        # The mean draw less compute_share × cap: the part that a new cap leaves as it is.
        self._uncapped_part_w: Floats | None = None

    def missing_mw(self, telemetry: Telemetry, allotment: Allotment, shares: Floats) -> Floats:
        """By device, what paused, stalled and checkpointing jobs drew less in the last poll."""
        gpu_w, rest_share = np.array(
            [(job.gpu_w, job.rest_share) for job in telemetry.jobs.values()]
        ).T
        cap_w = shares * allotment.limit_w
        capped_part_w = allotment.compute_share * cap_w
        resting = rest_share > 0
        if self._uncapped_part_w is None:
            guess_w = (1 - allotment.compute_share) * cap_w / 2
            self._uncapped_part_w = np.where(resting, guess_w, gpu_w - capped_part_w)
        follow = min(telemetry.poll_s / MEMORY_S, 1.0) * ~resting
        self._uncapped_part_w += follow * (gpu_w - capped_part_w - self._uncapped_part_w)
        if not resting.any():
            return np.zeros(len(allotment.gpus))
        usual_w = np.minimum(capped_part_w + self._uncapped_part_w, cap_w)
        missing_w = np.maximum(usual_w - gpu_w, 0.0) * resting * placed(telemetry)
        # A device that carries nothing is dead, and its racks are not coming back.
        return allotment.gpus @ missing_w * (DELIVERY_FACTOR / 1e6) * (telemetry.device_mw > 0)
