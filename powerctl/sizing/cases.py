"""The cases that site storage must carry: steady training, a start, a stop and a checkpoint."""

import numpy as np

from powerctl.engine.shapes import load_shapes
from powerctl.models.loads.job import place
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

LEAD_S = 60.0
SETTLE_S = 180.0  # after the meter has caught up, to see whether a store still drains
_SCHEDULE_KEYS = ("start_s", "stop_s", "checkpoint_every_s", "mtbi_gpu_h")


def largest_job(scenario: Scenario) -> str:
    job_of_rack = place(scenario)
    return list(scenario.jobs)[np.bincount(job_of_rack[job_of_rack >= 0]).argmax()]


def storage_cases(scenario: Scenario, job: str, follow_s: float) -> dict[str, Scenario]:
    """`follow_s` is the longest that the meter may take to follow a start or a stop.

    A scenario with events, faults or a schedule of its own is a fifth case. A trace of the site's
    meter is the only case: its starts and stops are in it.
    """
    if any(shape.scope == "site" for shape in load_shapes(scenario)[0].values()):
        return {"scenario": scenario}
    unscheduled = {f"jobs.{name}.{key}": None for name in scenario.jobs for key in _SCHEDULE_KEYS}
    steady = load(scenario, {"events": [], "maintenance": None, **unscheduled})
    keys, own_s = scenario.jobs[job], scenario.run.duration_s
    change_s = max(own_s, round(LEAD_S + keys.ramp_s + follow_s + SETTLE_S))
    pause_s = max(own_s, 2 * (keys.checkpoint_s + SETTLE_S))
    changes = {
        "start": {"run.duration_s": change_s, f"jobs.{job}.start_s": LEAD_S},
        "stop": {"run.duration_s": change_s, f"jobs.{job}.stop_s": LEAD_S},
        "checkpoint": {"run.duration_s": pause_s, f"jobs.{job}.checkpoint_every_s": pause_s / 2},
    }
    cases = {"steady": steady} | {name: load(steady, each) for name, each in changes.items()}
    return cases if scenario == steady else cases | {"scenario": scenario}
