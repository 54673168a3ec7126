"""Random faults: a Poisson process for each job."""

import math

import numpy as np

from powerctl.models.core.draws import generator
from powerctl.models.core.spec import Spec
from powerctl.models.loads.fleet.settings import RADIUS_OF_CAUSE


class Faults:
    """The time between a job's faults is exponential, with a mean of mtbi_gpu_h ÷ its GPUs.

    That clock runs through pauses and restarts, so nothing that the site does moves a fault.
    """

    def __init__(self, spec: Spec, name: str, gpus: float) -> None:
        self._random, self._step_s = generator(spec.run.seed, f"faults of {name}"), spec.run.step_s
        self._chances = np.array(spec.fleet.weights) / sum(spec.fleet.weights)
        self._mean_s, self._at_s = (
            spec.jobs[name].mtbi_gpu_h * 3600 / gpus,
            spec.jobs[name].start_s or 0.0,
        )

    def draw(self, racks: int) -> tuple[int, str, int]:
        """Return the next fault's tick, its cause, and which of the job's racks it hits."""
        self._at_s += self._random.exponential(self._mean_s)
        cause = list(RADIUS_OF_CAUSE)[self._random.choice(len(self._chances), p=self._chances)]
        return math.ceil(self._at_s / self._step_s), cause, int(self._random.integers(racks))
