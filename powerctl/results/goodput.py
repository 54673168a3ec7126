"""Goodput: the share of the jobs' scheduled time that went into work which was kept."""

from collections import Counter
from typing import Any

from powerctl.models.loads.fleet.ledger import LOSSES
from powerctl.models.loads.fleet.recovery import Recovery
from powerctl.models.plant.plant import Plant


def goodput_figures(jobs: list[Recovery]) -> dict[str, Any]:
    """Weighted by racks. Goodput and its losses add up to 1, once a job has been scheduled."""
    scheduled_s = sum(float(len(job.racks) * job.job["scheduled_s"]) for job in jobs) or 1.0
    kept_s = sum(float(len(job.racks) * job.job["trained_s"]) for job in jobs)
    losses = dict.fromkeys(LOSSES, 0.0)
    causes: Counter[str] = Counter()
    for job in jobs:
        causes += job.interruptions
        for cause, lost_s in job.ledger.losses_s().items():
            losses[cause] += len(job.racks) * lost_s / scheduled_s
    return {
        "goodput": min(kept_s / scheduled_s, 1.0),
        "goodput_losses": losses,
        "interruptions": causes.total(),
        "interruption_causes": dict(causes.most_common()),
    }


def fleet_figures(plant: Plant) -> dict[str, Any]:
    """The spares as they stand, and how far each maintenance train has come."""
    pool = plant.fleet.pool
    return {
        "spare_racks": int(pool.spare().sum()),
        "racks_in_repair": int(pool.in_repair().sum()),
        "gpus_in_repair": int(pool.failed_gpus.sum()),
        "maintenance": {
            train.name: {
                "domains": len(train.domains),
                "domains_done": train.done,
                "stopped_s": train.stopped_s,
            }
            for train in plant.fleet.trains
        },
    }


def goodput_warnings(plant: Plant) -> list[str]:
    return [
        f"jobs.{job.name} has no checkpoints, so a restart loses all its work since the run "
        "began. Set its checkpoint_every_s."
        for job in plant.fleet.jobs
        if job.keys.checkpoint_every_s is None and job.restarts
    ]
