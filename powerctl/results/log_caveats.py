"""Warnings for a job's log that the time step is too coarse for."""

from collections.abc import Iterator

import numpy as np

from powerctl.models.loads.opening import gpu_shares
from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario

MOST_SAMPLES, MOST_ERROR_SHARE = 20_000, 0.01


def blurred_log_warnings(plant: Plant, scenario: Scenario) -> Iterator[str]:
    """The floor, and any cap under a job's highest, act on the log's mean over a time step."""
    workload, floor = plant.state.jobs, scenario.gpu_floor
    floored = floor is not None and (floor.enabled or plant.total_j("burnt_mw") > 0)
    for name, job in zip(scenario.jobs, workload.jobs, strict=True):
        if plant.metered or not job["trace_count"] or not (floored or job["has_waited"]):
            continue
        width = round(scenario.run.step_s / job["trace_interval_s"])
        if not 1 < width <= job["trace_count"]:
            continue
        levels = workload.traces[job["trace_first"] :][: job["trace_count"] // width * width]
        steps = levels.reshape(-1, width)[:: max(len(levels) // MOST_SAMPLES, 1)]
        shares = gpu_shares(job, workload.platforms[job["platform"]], steps)
        clips = {
            "the GPU floor": (floor.share if floor and floored else 0.0, np.inf),
            "its lower caps": (0.0, job["lowest_share"] if job["has_waited"] else np.inf),
        }
        for what, ends in clips.items():
            error = shares.mean(axis=1).clip(*ends).mean() / shares.clip(*ends).mean() - 1
            if abs(error) > MOST_ERROR_SHARE:
                yield (
                    f"jobs.{name}.trace swings within run.step_s, and only its mean over a step "
                    f"meets {what}. That moves those GPUs' mean draw by about {error:+.0%}. Use a "
                    f"time step nearer to the log's {job['trace_interval_s']:g} s."
                )
