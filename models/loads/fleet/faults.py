"""Random faults: a Poisson process for each job."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from powerctl.models.core.draws import generator
from powerctl.models.loads.fleet.settings import RADIUS_OF_CAUSE

if TYPE_CHECKING:
    from powerctl.models.plant.spec import PlantSpec


class Faults:
    """The clock runs through pauses and restarts, so nothing that the site does moves a fault."""

    def __init__(self, spec: "PlantSpec", name: str, gpus: float) -> None:
        keys, self._step_s = spec.jobs[name], spec.run.step_s
        self._at_s = self.next_tick = math.inf
        if keys.mtbi_gpu_h is not None:
            self._random = generator(spec.run.seed, f"faults of {name}")
            self._chances = np.array(spec.fleet.weights) / sum(spec.fleet.weights)
            self._mean_s = keys.mtbi_gpu_h * 3600 / gpus
            self._at_s = keys.start_s or 0.0
            self._draw_next()

    def due(self, tick: int, seats: int) -> Iterator[tuple[str, int]]:
        """The cause of each fault up to `tick`, and which of the job's racks it hits."""
        while self.next_tick <= tick:
            cause = list(RADIUS_OF_CAUSE)[self._random.choice(len(self._chances), p=self._chances)]
            seat = int(self._random.integers(seats))
            self._draw_next()
            yield cause, seat

    def _draw_next(self) -> None:
        self._at_s += self._random.exponential(self._mean_s)
        self.next_tick = math.ceil(self._at_s / self._step_s)
