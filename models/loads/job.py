"""A training job's keys, and its placement on racks."""

from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.core.compiled import Ints
from powerctl.models.core.parameters import YEAR_S, SpecError, key
from powerctl.models.core.racks import NO_JOB
from powerctl.models.loads.fleet.provision import spare_racks
from powerctl.models.loads.fleet.settings import RecoveryKeys
from powerctl.models.loads.measured import TraceKeys

if TYPE_CHECKING:
    from powerctl.models.plant.spec import PlantSpec


class Job(TraceKeys, RecoveryKeys):
    """A synchronised training job. Jobs take free racks in file order."""

    racks: int | None = key(None, "Racks that it runs on; default: all that are free", ge=1)
    priority: int = key(1, "Higher is capped last", ge=-1000, le=1000)
    period_s: float = key(4.0, "One training step, uncapped", "assumed", ge=0.02, le=86400)
    compute_share: float = key(0.7, "Share of the period spent computing", "assumed", ge=0.01, le=1)
    swing: float = key(
        0.35, "(peak − trough) ÷ peak of its racks' load, uncapped", "published", ge=0, lt=1
    )
    edge_s: float = key(0.05, "Rise and fall time between phases", "assumed", ge=0, le=5)
    jitter_share: float = key(
        0.02, "Largest random change in a step's length", "assumed", ge=0, le=0.5
    )
    skew_s: float = key(0.02, "Spread of the racks' timing", "assumed", ge=0, le=5)
    synchronised: bool = key(True, "Otherwise it stands for many small jobs, whose sum is steady")
    round_trips: float = key(
        200, "Fibre round trips that a step waits for, across buildings", "assumed", ge=0, le=1e6
    )
    start_s: float | None = key(None, "When it starts; default: already running", ge=0, le=YEAR_S)
    stop_s: float | None = key(None, "When it stops; default: never", gt=0, le=YEAR_S)
    ramp_s: float = key(2.0, "Length of a start, stop, pause or resume", "assumed", ge=0, le=86400)
    checkpoint_every_s: float | None = key(
        None, "Training time between checkpoints; default: none", gt=0, le=YEAR_S
    )
    checkpoint_s: float = key(10, "How long it takes to write one", "assumed", gt=0, le=86400)
    checkpoint_mode: Literal["blocking", "async"] = key(
        "blocking", "Training stops for the whole write, or only for the copy to host memory"
    )
    checkpoint_copy_s: float = key(2, "async: how long that copy takes", "assumed", ge=0, le=86400)
    checkpoint_level: float = key(
        0.2, "GPU draw in a checkpoint: 0 is idle, 1 is the trough", "assumed", ge=0, le=1
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stop_s is not None and self.stop_s <= (self.start_s or 0):
            raise ValueError("it stops before it starts. Set stop_s above start_s.")
        if self.replicas and not self.synchronised:
            raise ValueError("its racks already fail one by one. Leave replicas out.")
        return self

    @property
    def checkpoint_stall_s(self) -> float:
        blocking = self.checkpoint_mode == "blocking"
        return self.checkpoint_s if blocking else min(self.checkpoint_copy_s, self.checkpoint_s)


def place(spec: "PlantSpec") -> Ints:
    """The index of each rack's job."""
    rack_count, open_racks = spec.rack_count, np.flatnonzero(~spare_racks(spec))
    job_of_rack = np.full(rack_count, NO_JOB, np.int64)
    taken = 0
    for index, (name, job) in enumerate(spec.jobs.items()):
        free = len(open_racks) - taken
        wanted = job.racks or free
        if not 0 < wanted <= free:
            raise SpecError(
                f"jobs.{name}.racks",
                f"the job needs {max(wanted, 1):,} racks, but {free:,} of the site's "
                f"{rack_count:,} are free. Give it or an earlier job fewer, or add racks.",
            )
        if (job.replicas or 1) > wanted:
            problem = f"each replica needs a rack, and the job has {wanted:,}. Use at most that."
            raise SpecError(f"jobs.{name}.replicas", problem)
        job_of_rack[open_racks[taken : taken + wanted]] = index
        taken += wanted
    return job_of_rack
