"""The cases that site storage must carry: steady training, a start, a stop and a checkpoint."""

import math
from functools import partial

from powerctl.batch.variants import in_steady_training, variant
from powerctl.controllers.predictive.horizon import HORIZON_RAMPS, LEAST_HORIZON_S
from powerctl.controllers.settings import BUILT_IN
from powerctl.engine.shapes import load_shapes
from powerctl.models.core.parameters import YEAR_S
from powerctl.models.loads.demand import DAY_S, generated_day
from powerctl.outlook.allowance import LONGEST_S
from powerctl.outlook.beats import slowest_beat
from powerctl.scenario.floor_lag import floor_lag_s
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.sizing.run_length import long_enough
from powerctl.sizing.scales import longest_window_s, meter_lag_s

LEAD_S, LEAST_LEAD_S = 60.0, 10.0
SETTLE_S = 180.0  # after the meter has caught up, to see whether a store still drains
BEATS = 10  # of two jobs that drift in and out of step, for which steady training is run


def storage_cases(
    scenario: Scenario, job: str | None, follow_s: float, inputs: InputFiles | None = None
) -> dict[str, Scenario]:
    """Return the cases for one job, or with None for every job. They are named as `stop-NAME`.

    `follow_s` is the longest that the meter may take to follow a start or a stop. A scenario with
    events, faults or a schedule of its own is one more case. A trace of the site's meter is the
    only case, since its starts and stops are in it. Inference is at its peak as each change comes.
    """
    inputs = inputs or InputFiles()
    shapes, _ = inputs.opened(scenario, load_shapes, "jobs")
    if any(shape.scope == "site" for shape in shapes.values()):
        return {"scenario": long_enough(scenario, inputs)}
    peaking_at = partial(in_steady_training, scenario, inputs)
    steady = peaking_at(LEAD_S)
    cases, own_s = {"steady": steady}, scenario.run.duration_s
    follow_s += floor_lag_s(scenario)
    for name in [job] if job else scenario.jobs:
        keys = scenario.jobs[name]
        lead_s = max(LEAD_S, _useful_notice_s(scenario, keys.notice_s, follow_s))
        change = {"run.duration_s": max(own_s, round(lead_s + keys.ramp_s + follow_s + SETTLE_S))}
        start = change | {f"jobs.{name}.start_s": lead_s}
        peaking = peaking_at(lead_s)
        cases[f"start-{name}"] = variant(peaking, start | _excused(scenario, name))
        cases[f"stop-{name}"] = variant(peaking, change | {f"jobs.{name}.stop_s": lead_s})
        if keys.pauses_for_checkpoints:
            pause_s = max(own_s, 2 * (keys.checkpoint_s + SETTLE_S), 2 * lead_s)
            # The verdict's fork meets the next ones, so they come no oftener than the job's own.
            every_s = max(keys.checkpoint_every_s or YEAR_S, pause_s / 2)
            pause = {"run.duration_s": pause_s, f"jobs.{name}.checkpoint_every_s": every_s}
            pause[f"jobs.{name}.checkpoint_first_s"] = pause_s / 2
            cases[f"checkpoint-{name}"] = variant(peaking_at(pause_s / 2), pause)
    if beat := slowest_beat(steady):
        beats_s = round(min(BEATS * beat.every_s, LONGEST_S))
        cases["steady"] = variant(steady, {"run.duration_s": max(own_s, beats_s)})
    cases["steady"] = long_enough(cases["steady"], inputs)
    if scenario == steady:
        return cases
    return cases | {"scenario": long_enough(scenario, inputs)}


def _excused(scenario: Scenario, job: str) -> dict[str, float]:
    """The GPU floor's ramp slows a start once, and no store can change that.

    The predictive controller keeps its minimums, or it would trade any work for a smaller store.
    """
    if not floor_lag_s(scenario) or scenario.controller.kind == "predictive":
        return {}
    return {"site.min_throughput": 0.0, f"jobs.{job}.min_throughput": 0.0}


def _useful_notice_s(scenario: Scenario, notice_s: float, follow_s: float) -> float:
    """A change must come late enough in its case for the controller to act on all of its notice."""
    keys = scenario.controller
    if keys.kind == "predictive":
        return min(
            notice_s, keys.horizon_s or round(max(HORIZON_RAMPS * follow_s, LEAST_HORIZON_S))
        )
    return 0.0 if keys.kind in BUILT_IN else notice_s


def settled_by_s(scenario: Scenario, name: str) -> float:
    """Return when a case's change has passed, and the rest of its run is steady training.

    It is infinite where the rest matters too: to a minimum throughput, a trace or a demand.
    """
    varies = any(each.trace or each.serves for each in scenario.jobs.values())
    if "-" not in name or varies or scenario.has_min_throughput:
        return math.inf
    kind, _, job = name.partition("-")
    keys = scenario.jobs[job]
    lasts_s = keys.checkpoint_stall_s if kind == "checkpoint" else keys.ramp_s
    lag_s = meter_lag_s(scenario) + floor_lag_s(scenario) + longest_window_s(scenario)
    return change_at_s(scenario, name) + lasts_s + lag_s + SETTLE_S


def change_at_s(scenario: Scenario, name: str) -> float:
    """Return when the start, stop or checkpoint of the case of that name comes."""
    return scenario.value_of(_key_of(name))


def earliest_s(scenario: Scenario, name: str) -> float:
    """Return how early a case's change may be made to come.

    It must leave time for its notice. An earlier checkpoint would be followed by a second.
    """
    (kind, _, job), at_s = name.partition("-"), change_at_s(scenario, name)
    if kind == "checkpoint":
        return at_s
    return min(LEAST_LEAD_S + _useful_notice_s(scenario, scenario.jobs[job].notice_s, at_s), at_s)


def shifted(scenario: Scenario, name: str, later_s: float) -> dict[str, float]:
    """Return the keys that make a case's change come later, or if that is negative, earlier."""
    duration_s = scenario.run.duration_s + round(later_s)
    keys = {_key_of(name): change_at_s(scenario, name) + later_s, "run.duration_s": duration_s}
    kind, _, job = name.partition("-")
    if kind == "checkpoint":  # a second must not come within the run
        every_s = max(scenario.jobs[job].checkpoint_every_s or 0, keys[_key_of(name)])
        keys[f"jobs.{job}.checkpoint_every_s"] = every_s
    return keys


def at_own_peak(scenario: Scenario, seed: int) -> dict[str, float]:
    """Return the keys that keep inference at its peak with another seed, which has other bursts."""
    keys, other = {}, scenario.run.model_copy(update={"seed": seed})
    for name, job in scenario.jobs.items():
        if job.serves and job.requests is None and seed != scenario.run.seed:
            was, new = (generated_day(name, job, run) for run in (scenario.run, other))
            keys[f"jobs.{name}.demand_from_s"] = (was.from_s + new.peak_s - was.peak_s) % DAY_S
    return keys


def _key_of(name: str) -> str:
    kind, _, job = name.partition("-")
    key = {"start": "start_s", "stop": "stop_s", "checkpoint": "checkpoint_first_s"}[kind]
    return f"jobs.{job}.{key}"
