"""What takes racks from a job: the events, and random faults."""

import math
from typing import Literal

import numpy as np

from powerctl.models.core.draws import generator
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import SpecError, key, suggest
from powerctl.models.core.spec import Spec
from powerctl.models.loads.fleet.settings import RADIUS_OF_CAUSE, Radius


class _OnRacks(Event):
    """Its target is a job, or else a building or device."""

    needs_racks = True

    def check(self, spec: Spec) -> None:
        names = dict.fromkeys((*spec.jobs, *spec.topology.tables, *spec.topology.ids))
        if self.target is not None and self.target not in names:
            fix = suggest(self.target, names)
            raise SpecError("target", f"no job, building or device is named '{self.target}'. {fix}")


class Interruption(_OnRacks):
    """A fault in each job's first rack in the target. `duration_s` replaces the recovery time."""

    instant = True  # the job's recovery ends it

    kind: Literal["interruption"]
    radius: Radius = key("replica")
    """What it takes out; a GPU or a rack then needs repair."""


class BurnIn(_OnRacks):
    """Every GPU of the target, spares too, runs at full power. Jobs give up those racks."""

    kind: Literal["burn_in"]


class Faults:
    """The time between a job's faults is exponential, with a mean of mtbi_gpu_h ÷ its GPUs.

    That clock runs through pauses and restarts, so nothing that the site does moves a fault.
    """

    def __init__(self, spec: Spec, name: str, gpus: float) -> None:
        self._random, self._step_s = generator(spec.run.seed, f"faults of {name}"), spec.run.step_s
        self._chances = np.array(spec.fleet.weights) / sum(spec.fleet.weights)
        self._mean_s = spec.jobs[name].mtbi_gpu_h * 3600 / gpus
        self._at_s = spec.jobs[name].start_s or 0.0

    def draw(self, racks: int) -> tuple[int, str, int]:
        """Return the next fault's tick, its cause, and which of the job's racks it hits."""
        self._at_s += self._random.exponential(self._mean_s)
        cause = list(RADIUS_OF_CAUSE)[self._random.choice(len(self._chances), p=self._chances)]
        return math.ceil(self._at_s / self._step_s), cause, int(self._random.integers(racks))
