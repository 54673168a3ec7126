"""A job's keys, and the fibre delay between its buildings."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.core.arrays import Ints, Record
from powerctl.models.core.parameters import YEAR_S, Source, assumed, key, published
from powerctl.models.core.platforms import SpeedTable
from powerctl.models.core.spec import SUPPLY_EVENTS, Spec
from powerctl.models.loads.demand import GENERATED_KEYS, InferenceKeys
from powerctl.models.loads.fleet.settings import RecoveryKeys, has_random_faults
from powerctl.models.loads.measured import TraceKeys

STEPS_A_PHASE = 2  # so that one time step lies wholly within it
LOW_COMPUTE_SHARE = 0.25
"""The speed tables are of jobs that compute for at least this share of a step."""
_SHAPE_KEYS = ("period_s", "compute_share", "compute_level", "swing", "edge_s", "jitter_share")


class Job(TraceKeys, InferenceKeys, RecoveryKeys):
    """A training or inference job. Jobs with the same choice of racks take them in file order."""

    racks: int | None = key(None, ge=1)
    """Racks that it runs on; default: all that the other jobs leave."""
    buildings: list[str] | None = key(None, min_length=1)
    """The buildings in which it may be placed, its spares included; default: any."""
    min_throughput: float = key(0, ge=0, le=1)
    """The least throughput, or for inference the least served share, at which the site holds."""
    speed_by_cap: SpeedTable | None = key(None)
    """Rising [cap ÷ limit, speed] pairs for this job; default: those of each rack's platform."""
    priority: int = key(1, ge=-1000, le=1000)
    """Higher is capped last, but no job goes under controller.floor_share until all are there."""
    floor_share: float | None = key(None, ge=0, le=1)
    """Its own floor: no built-in controller caps it under this share of the limit."""
    period_s: float = assumed(4.0, (0.5, 30), ge=0.02, le=86400)
    """One training step, uncapped."""
    compute_share: float = assumed(0.7, (0.5, 0.9), ge=0.01, le=1)
    """Share of the period spent computing."""
    compute_level: float = assumed(1.0, (0.85, 1), ge=0.05, le=1)
    """Its GPUs' uncapped draw while they compute, as a share of their limit."""
    swing: float = published(0.35, Source.PROMETHEUS, (0.11, 0.4), ge=0, lt=1)
    """(peak − trough) ÷ peak of its racks' load, uncapped."""
    edge_s: float = assumed(0.05, (0.01, 0.2), ge=0, le=5)
    """Rise and fall time between phases."""
    jitter_share: float = assumed(0.02, (0, 0.1), ge=0, le=0.5)
    """Largest random change in a step's length."""
    skew_s: float = assumed(0.02, (0, 0.1), ge=0, le=5)
    """Spread of the racks' timing."""
    synchronised: bool = key(True)
    """Otherwise it stands for many small jobs, whose sum is steady."""
    round_trips: float = assumed(200, (20, 1000), ge=0, le=1e6)
    """Fibre round trips that a step waits for, across buildings."""
    start_s: float | None = key(None, ge=0, le=YEAR_S)
    """When it starts; default: already running."""
    stop_s: float | None = key(None, gt=0, le=YEAR_S)
    """When it stops; default: never."""
    ramp_s: float = assumed(2.0, (0.5, 30), ge=0, le=86400)
    """Length of a start, stop, pause or resume."""
    notice_s: float = key(0, ge=0, le=YEAR_S)
    """How early its start, stop and checkpoints are announced to controllers; 0 for not at all."""
    notice_error_share: float = key(0, ge=-1, le=1)
    """Notices give a time that is late by this share of notice_s, or early if it is negative."""
    checkpoint_every_s: float | None = key(None, gt=0, le=YEAR_S)
    """Training time between checkpoints; default: none."""
    checkpoint_first_s: float | None = key(None, gt=0, le=YEAR_S)
    """Training time until the first of them; default: checkpoint_every_s."""
    checkpoint_s: float = assumed(10, (2, 120), gt=0, le=86400)
    """How long it takes to write one."""
    checkpoint_mode: Literal["blocking", "async"] = key("blocking")
    """Training stops for the whole write, or only for the copy to host memory."""
    checkpoint_copy_s: float = assumed(2, (0.5, 10), ge=0, le=86400)
    """async: how long that copy takes."""
    checkpoint_level: float = assumed(0.2, (0, 1), ge=0, le=1)
    """GPU draw in a checkpoint: 0 is idle, 1 is the trough."""

    busy_level: float = assumed(0.85, (0.7, 0.95), gt=0, le=1)
    """A trace counts as computing while it is above this share of its section's 95th percentile."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stop_s is not None and self.stop_s <= (self.start_s or 0):
            raise ValueError("it stops before it starts. Set stop_s above start_s.")
        if self.replicas and not self.synchronised:
            raise ValueError("its racks already fail one by one. Leave replicas out.")
        if (self.serves and self.synchronised) or (self.requests and not self.serves):
            raise ValueError(
                'only inference has utilisation or requests. Set preset = "inference".'
            )
        if self.serves and self.trace:
            raise ValueError(
                "a trace gives its power, and leaves no place for demand. Remove the trace, or "
                "the inference preset and its utilisation."
            )
        return self

    def uses(self, name: str, scenario: Any) -> bool:
        if name in InferenceKeys.model_fields:
            replaced = self.requests if name in GENERATED_KEYS else None
            return self.serves and not (
                self.speed_by_cap if name == "capacity_by_cap" else replaced
            )
        if self.serves and (name.startswith("checkpoint") or name in (*_SHAPE_KEYS, "skew_s")):
            return name == "compute_level"
        if name.startswith("checkpoint"):
            copies = self.checkpoint_mode == "async" or name != "checkpoint_copy_s"
            return self.checkpoint_every_s is not None and copies
        if name in (*_SHAPE_KEYS, "busy_level"):
            return (self.trace is not None) == (name == "busy_level")
        stops = {"interruption", "burn_in", *SUPPLY_EVENTS} & scenario.event_kinds
        used = {
            "restart_s": has_random_faults(scenario) or stops or scenario.maintenance,
            "rejoin_s": self.replicas or not self.synchronised,
            "round_trips": any(keys.fibre_km for keys in scenario.buildings.values()),
        }
        return bool(used.get(name, True))

    @property
    def speed_table(self) -> list[list[float]] | None:
        """The table that it reads in place of its platform's."""
        return self.speed_by_cap or (self.capacity_by_cap if self.serves else None)

    @property
    def pauses_for_checkpoints(self) -> bool:
        """Whether a checkpoint moves its load. A log, or many small jobs, have their dips in."""
        return self.synchronised and not self.trace

    @property
    def steps(self) -> bool:
        """Whether its load swings with training steps of its own."""
        return bool(self.swing) and self.pauses_for_checkpoints

    def blurred_phase_s(self, step_s: float) -> float:
        """Return the length of a phase that time steps this long would average away, or else 0."""
        phase_s = self.period_s * min(self.compute_share, 1 - self.compute_share)
        return phase_s if self.steps and phase_s < STEPS_A_PHASE * step_s else 0.0

    @property
    def checkpoint_stall_s(self) -> float:
        blocking = self.checkpoint_mode == "blocking"
        return self.checkpoint_s if blocking else min(self.checkpoint_copy_s, self.checkpoint_s)


FIBRE_S_PER_KM = 1.468 / 299_792.458  # single-mode fibre's group index over the speed of light


def span_km(spec: Spec, buildings: Ints) -> float:
    """Return the longest path between two of the buildings, each of which is joined to one hub."""
    tables = spec.topology.tables
    to_hub_km = sorted(spec.buildings[tables[each]].fibre_km for each in np.unique(buildings))
    return sum(to_hub_km[-2:]) if len(to_hub_km) > 1 else 0.0


def set_fibre_delay(spec: Spec, keys: Job, job: Record, buildings: Ints) -> None:
    """Lengthen the communicate phase by round trips × 2 × distance × n ÷ c, in seconds."""
    if keys.synchronised:
        delay_s = keys.round_trips * 2 * span_km(spec, buildings) * FIBRE_S_PER_KM
        job["communicate_s"] = keys.period_s - job["compute_s"] + delay_s
        job["fibre_share"] = delay_s / (keys.period_s + delay_s)  # of an uncapped step
