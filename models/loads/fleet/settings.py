"""The keys of fleet life: the site's faults and repairs, and each job's recovery."""

from typing import Any, Literal, Self

from pydantic import model_validator

from powerctl.models.core.parameters import YEAR_S, Parameters, key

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
}


def _weight(default: float, cause: str) -> Any:
    return key(default, f"Relative frequency of {cause}", "assumed", ge=0, le=1e9)


class FleetKeys(Parameters):
    """What causes random interruptions, and how long repairs take."""

    nvlink_weight: float = _weight(30, "NVLink signal faults, which take a GPU")
    memory_weight: float = _weight(30, "memory faults, which take a GPU")
    heat_weight: float = _weight(5, "faults from heat, which take a GPU")
    nvlink_switch_weight: float = _weight(10, "NVLink switch faults, which take a rack")
    network_weight: float = _weight(15, "back-end network faults, which stop a replica")
    software_weight: float = _weight(10, "software faults, which stop the job")
    gpu_repair_s: float = key(259200, "Until a failed GPU is back", "assumed", gt=0, le=YEAR_S)
    rack_repair_s: float = key(86400, "Until a failed rack is back", "assumed", gt=0, le=YEAR_S)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(self.weights):
            raise ValueError("interruptions have no cause. Set a weight above 0.")
        return self

    @property
    def weights(self) -> list[float]:
        return [getattr(self, f"{cause}_weight") for cause in RADIUS_OF_CAUSE]


class RecoveryKeys(Parameters):
    preset: Literal["pretraining", "reinforcement-learning", "background"] | None = key(
        None, "Stands for the keys of a kind of job; those beside it win"
    )
    mtbi_gpu_h: float | None = key(
        None, "Wall-clock GPU-hours between interruptions; default: none", ge=1, le=1e12
    )
    replicas: int | None = key(None, "Replicas that can drop out one by one; default: none", ge=1)
    restart_s: float = key(
        300, "Idle time to find a fault and reload a checkpoint", "assumed", ge=0, le=YEAR_S
    )
    restart_stagger_s: float = key(0, "Its racks come back spread over this time", ge=0, le=86400)
    rejoin_s: float = key(120, "Until a dropped replica rejoins", "assumed", ge=0, le=YEAR_S)


def expand_presets(tables: dict[str, Any]) -> None:
    """Replace each job's `preset` by its keys, in place, so that an override can remove one."""
    if not isinstance(jobs := tables.get("jobs"), dict):
        return
    for name, job in jobs.items():
        if isinstance(job, dict) and str(job.get("preset")) in PRESETS:
            jobs[name] = PRESETS[job.pop("preset")] | job


def is_idle_key(scenario: Any, group: str, name: str, table: dict[str, Any]) -> bool:
    """Whether a key of fleet life has nothing in the scenario to act on."""
    random = any(job.mtbi_gpu_h for job in scenario.jobs.values())
    stops = {"interruption", "burn_in", "utility_loss"} & {event.kind for event in scenario.events}
    if group == "fleet":
        return not (random or ("interruption" in stops and name.endswith("repair_s")))
    used = {
        "restart_s": random or stops or scenario.maintenance,
        "rejoin_s": table.get("replicas") or not table.get("synchronised"),
        "round_trips": any(keys.fibre_km for keys in scenario.buildings.values()),
        "checkpoint_copy_s": table.get("checkpoint_mode") == "async",
    }
    return group == "jobs" and not used.get(name, True)
