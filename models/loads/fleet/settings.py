"""The keys of fleet life: the site's faults and repairs, and each job's recovery."""

from typing import Any, Literal, Self

from pydantic import model_validator

from powerctl.models.core.parameters import YEAR_S, Parameters, assumed, key

Radius = Literal["gpu", "rack", "replica", "job"]
RADIUS_OF_CAUSE: dict[str, Radius] = {
    "nvlink": "gpu",
    "memory": "gpu",
    "heat": "gpu",
    "nvlink_switch": "rack",
    "network": "replica",
    "software": "job",
}

# The MTBI is Meta's. The times are ours, chosen to give its goodput on 32,768 GPUs.
_FAULTY = {"mtbi_gpu_h": 47000, "checkpoint_mode": "async", "checkpoint_s": 60}
PRESETS: dict[str, dict[str, Any]] = {
    "pretraining": _FAULTY | {"checkpoint_every_s": 900},
    "reinforcement-learning": _FAULTY
    | {"checkpoint_every_s": 300, "period_s": 20, "compute_share": 0.4, "swing": 0.25},
    "background": {"synchronised": False},
    "inference": {"synchronised": False, "utilisation": 0.6},
}
PLAUSIBLE_UTILISATION = (0.3, 0.7)


class FleetKeys(Parameters):
    """What causes random interruptions, and how long repairs take."""

    nvlink_weight: float = assumed(30, (15, 60), ge=0, le=1e9)
    """Relative frequency of NVLink signal faults, which take a GPU."""
    memory_weight: float = assumed(30, (15, 60), ge=0, le=1e9)
    """Relative frequency of memory faults, which take a GPU."""
    heat_weight: float = assumed(5, (2.5, 10), ge=0, le=1e9)
    """Relative frequency of faults from heat, which take a GPU."""
    nvlink_switch_weight: float = assumed(10, (5, 20), ge=0, le=1e9)
    """Relative frequency of NVLink switch faults, which take a rack."""
    network_weight: float = assumed(15, (7.5, 30), ge=0, le=1e9)
    """Relative frequency of back-end network faults, which stop a replica."""
    software_weight: float = assumed(10, (5, 20), ge=0, le=1e9)
    """Relative frequency of software faults, which stop the job."""
    gpu_repair_s: float = assumed(259200, (86400, 604800), gt=0, le=YEAR_S)
    """Until a failed GPU is back."""
    rack_repair_s: float = assumed(86400, (14400, 259200), gt=0, le=YEAR_S)
    """Until a failed rack is back."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(self.weights):
            raise ValueError("interruptions have no cause. Set a weight above 0.")
        return self

    def uses(self, name: str, scenario: Any) -> bool:
        forced = "interruption" in scenario.event_kinds and name.endswith("repair_s")
        return forced or has_random_faults(scenario)

    @property
    def weights(self) -> list[float]:
        return [getattr(self, f"{cause}_weight") for cause in RADIUS_OF_CAUSE]


class RecoveryKeys(Parameters):
    preset: Literal["pretraining", "reinforcement-learning", "background", "inference"] | None = (
        key(None)
    )
    """Stands for the keys of a kind of job; those beside it win."""
    mtbi_gpu_h: float | None = key(None, ge=1, le=1e12)
    """Wall-clock GPU-hours between interruptions; default: none."""
    replicas: int | None = key(None, ge=1)
    """Replicas that can drop out one by one; default: none."""
    restart_s: float = assumed(300, (120, 1200), ge=0, le=YEAR_S)
    """Idle time to find a fault and reload a checkpoint."""
    restart_stagger_s: float = key(0, ge=0, le=86400)
    """Its racks come back spread over this time."""
    rejoin_s: float = assumed(120, (30, 600), ge=0, le=YEAR_S)
    """Until a dropped replica rejoins."""


def expand_presets(tables: dict[str, Any]) -> None:
    """Replace each job's `preset` by its keys, in place, so that an override can remove one."""
    if not isinstance(jobs := tables.get("jobs"), dict):
        return
    for name, job in jobs.items():
        if isinstance(job, dict) and str(job.get("preset")) in PRESETS:
            jobs[name] = PRESETS[job.pop("preset")] | job


def drop_replaced_presets(tables: dict[str, Any], later: dict[str, Any]) -> None:
    """Where `later` names a job's preset, take the keys of its earlier one out of `tables`.

    A loaded or saved scenario holds only the keys, so a preset is known by most of its values.
    """
    jobs, changes = tables.get("jobs"), later.get("jobs")
    if not (isinstance(jobs, dict) and isinstance(changes, dict)):
        return
    for name, job in jobs.items():
        if isinstance(job, dict) and isinstance(new := changes.get(name), dict) and "preset" in new:
            stale = keys_from_presets(job)
            jobs[name] = {each: value for each, value in job.items() if each not in stale}


def keys_from_presets(job: dict[str, Any]) -> set[str]:
    """Return the job's keys that have the values of a preset, if it has most of that preset's."""
    found: set[str] = set()
    for keys in PRESETS.values():
        same = {each for each, value in keys.items() if job.get(each) == value}
        found |= same if 2 * len(same) > len(keys) else set()
    return found


def has_random_faults(scenario: Any) -> bool:
    return any(job.mtbi_gpu_h for job in scenario.jobs.values())
