"""What an inference job serves, and what that draws.

A load balancer spreads the demand d over the racks that are up, which are the share r of the job.
Under their caps they can serve the share c ≤ r. With b as `base_power_share`:

    served    = min(d, c)
    rack load = b + (1 − b) × min(d ÷ r, 1), as a share of a saturated rack's

No GPU draws more than its cap. Demand that is not served is lost, and does not queue.
"""

from powerctl.models.core.arrays import Floats, Record
from powerctl.models.core.compiled import equation, kernel
from powerctl.models.loads.demand import demand_at
from powerctl.models.loads.progress import is_due, peak_share


@equation
def serving_level(job: Record, platform: Record) -> float:
    """Return the uncapped load of a rack at the present demand, as a share of a saturated one's."""
    load = min(job["demand"] / max(job["up_share"], 1e-9), 1.0)
    awake = min(load / job["wake_share"], 1.0)
    base, idle_share = job["base_power_share"], platform["idle_w"] / platform["limit_w"]
    level = base + (1.0 - base) * max(load, job["wake_share"])
    idle_level = 1.0 - (job["compute_level"] - idle_share) / peak_share(job, platform)
    return idle_level + awake * (level - idle_level)


@equation
def serving_pace(job: Record) -> float:
    """Return the share of the present demand that the job's racks can serve."""
    return job["capacity"] / job["demand"] if job["demand"] > job["capacity"] else 1.0


@kernel
def step_demand(job: Record, samples: Floats, tick: int, step_s: float) -> None:
    """Set the demand at the middle of a step, and the pace that follows from it."""
    if not job.demand_held:
        position = (job.demand_from_s + (tick + 0.5) * step_s) / job.demand_interval_s
        own = samples[job.demand_first : job.demand_first + job.demand_count]
        job.demand = demand_at(own, position, job.demand_edge_share)
    job.serving_pace = serving_pace(job)


@kernel
def count_served(job: Record, step_s: float) -> None:
    """Requests keep coming while the job is paused or down, and are lost.

    None is sent to racks that have yet to join a job as it first starts.
    """
    if job.scheduled and not job.ended:
        starting = is_due(job) and not job.stalled and job.scheduled_s < job.ramp_s + step_s
        job.demand_s += job.demand * (job.active if starting else 1.0) * step_s
        if is_due(job):
            job.served_s += job.demand * job.pace * job.active * step_s
