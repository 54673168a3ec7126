"""Warnings for where a job's speed table, or its throughput, may mislead."""

from collections.abc import Iterator
from math import floor

import numpy as np

from powerctl.models.core.platforms import A100_SPEED, BLACKWELL_SPEED, LOWEST_MEASURED_CAP_SHARE
from powerctl.models.loads.demand import INFERENCE_SPEED
from powerctl.models.loads.progress import gpu_share
from powerctl.models.loads.speed import speed_at
from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario

UNSLOWED = 0.995  # a speed that prints as 1.00
LEAST_RUNNING_SHARE = 0.5  # of its scheduled time, for a job's throughput to speak for its work


def idle_job_warnings(plant: Plant) -> Iterator[str]:
    """A minimum throughput is met by a job that is fast in the little time that it runs."""
    for (name, keys), job in zip(plant.spec.jobs.items(), plant.state.jobs.jobs, strict=True):
        asked = not keys.serves and (keys.min_throughput or plant.spec.site.min_throughput)
        if asked and job["running_s"] < LEAST_RUNNING_SHARE * job["scheduled_s"]:
            yield (
                f"jobs.{name} was paused or down for "
                f"{1 - job['running_s'] / job['scheduled_s']:.0%} of its time, which "
                "min_throughput does not count. Read its goodput too."
            )


def deep_cap_warnings(plant: Plant) -> Iterator[str]:
    platforms, owner = list(plant.spec.platforms_used().values()), plant.devices["fleet"].pool.owner
    for index, (name, keys) in enumerate(plant.spec.jobs.items()):
        lowest_share = plant.state.jobs.jobs["lowest_share"][index]
        percent = floor(round(100 * lowest_share, 6))  # so it never reads as a point it is under
        went = f"The caps of jobs.{name} went down to {percent}% of the limit"
        for kind in np.unique(plant.racks.platform[owner == index]) if not plant.metered else ():
            table = keys.speed_table or platforms[kind].speed_by_cap
            if table in (A100_SPEED, BLACKWELL_SPEED, INFERENCE_SPEED):
                if lowest_share < LOWEST_MEASURED_CAP_SHARE:
                    yield (
                        f"{went}. The bundled speed tables are extrapolated below "
                        f"{LOWEST_MEASURED_CAP_SHARE:.0%}, so throughput there is a guess."
                    )
            elif lowest_share < table[0][0] - 1e-9:
                key = "capacity_by_cap" if keys.serves and not keys.speed_by_cap else "speed_by_cap"
                yield (
                    f"{went}, under the first point of its {key}, at {table[0][0]:.0%}. "
                    "Below that, speed is taken to fall to none at idle power. Add lower points."
                )


def unbound_cap_warnings(plant: Plant, scenario: Scenario) -> Iterator[str]:
    """A job's own table is read as it is written, even at caps above all that the job draws.

    Where the table and the draw were both fitted, that slowdown is what was measured.
    """
    workload, fitted = plant.state.jobs, scenario.fitted_ranges().keys()
    for job, (name, keys) in zip(workload.jobs, scenario.jobs.items(), strict=True):
        pair = {f"jobs.{name}.{each}" for each in ("speed_by_cap", "compute_level")}
        measured = pair <= fitted and keys.trace is None
        if not keys.speed_by_cap or measured or plant.metered or job["outside"]:
            continue
        kind, top = job["platform"], job["trace_peak"] if job["trace_count"] else 1.0
        draw_share = gpu_share(job, workload.platforms[kind], top)
        cap_share = max(job["lowest_share"], draw_share)
        if (speed := speed_at(workload.speeds[job["index"], kind], cap_share)) < UNSLOWED:
            yield (
                f"The GPUs of jobs.{name} draw at most {draw_share:.0%} of their limit, yet its "
                f"speed_by_cap gives a speed of {speed:.2f} at a cap of {cap_share:.0%}, which "
                "does not bind. That overstates the cost of a cap, unless the table was measured "
                "on this job. Let the table reach 1 at that draw, or leave it out."
            )
