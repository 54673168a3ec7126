"""Warnings for load that comes after the run, on which a grid limit or an island is not tried."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from powerctl.models.loads.workload import NEVER_S
from powerctl.models.plant.plant import Plant
from powerctl.results.wording import without_figures
from powerctl.scenario.floor_lag import floor_lag_s
from powerctl.scenario.model import Scenario

PLAYED_SHARE = 0.99  # of a log, which counts as all of it
UNPLAYED = "The grid limits were not tried on the rest of it."
UNCHANGED = "The grid limits were not tried on what comes after the run:"
UNREJECTED = "The island's generators were not tried on that fall in the load, which may trip them."


def untried_warnings(plant: Plant, scenario: Scenario) -> Iterator[str]:
    """A run that is still under way is warned only of what it cannot get to."""
    if not (scenario.limits or scenario.site.grid_rules):
        return
    end_s, workload, changes = max(scenario.run.duration_s, plant.time_s), plant.state.jobs, []
    left_s = end_s - plant.time_s
    for (name, keys), job in zip(scenario.jobs.items(), workload.jobs, strict=True):
        if not job["scheduled"] or job["ended"] or job["outside"]:
            continue
        whole_s = (job["trace_count"] - 1) * job["trace_interval_s"]
        if (played_s := job["work_s"] + left_s) < PLAYED_SHARE * whole_s:
            yield (
                f"jobs.{name}.trace: The run plays only the first {played_s:,.0f} s of a log of "
                f"{whole_s:,.0f} s. {UNPLAYED} Raise run.duration_s (in replay, --loops)."
            )
        demands = workload.demands[job["demand_first"] :][: job["demand_count"]]
        if len(demands) * job["demand_interval_s"] > end_s and len(demands) and np.ptp(demands):
            yield f"jobs.{name}: The run plays only {end_s:,g} s of its demand. {UNPLAYED}"
        due_s = job["checkpoint_every_s"] - job["since_checkpoint_s"]
        pauses = job["checkpoints"] == 0 and job["checkpoint_every_s"] < NEVER_S
        pauses &= keys.pauses_for_checkpoints
        changes += [f"the first checkpoint of jobs.{name}"] * bool(pauses and due_s > left_s)
        changes += [f"the stop of jobs.{name}"] * ((keys.stop_s or 0) >= end_s)
        restarting = (job["stalled"] or job["envelope"] < 1) and not (job["paused"] or left_s)
        changes += [f"the rise of jobs.{name} to full load"] * bool(restarting)
        if keys.mtbi_gpu_h and not (keys.serves or left_s or _was_interrupted(plant, name)):
            yield (
                f"No fault stopped jobs.{name} in this run, so the grid limits were not tried on "
                "one. To try that, add an interruption event."
            )
        step_s = job["compute_s"] + job["communicate_s"]
        changes += [f"a whole step of jobs.{name}"] * bool(keys.steps and step_s > end_s)
    ramp_s = max(each.ramp_s for each in scenario.jobs.values())
    for event in scenario.events:
        if (event.at_s or 0) < end_s < max(event.moments_s()) + ramp_s:
            yield f"The run ends before its {event.kind} event has played out. {UNPLAYED}"
    for what in _ahead_of_the_floor(scenario, end_s - ramp_s, end_s):
        yield (
            f"The run may end before the GPU floor has followed {what}. {UNPLAYED} "
            "Raise run.duration_s."
        )
    for what in _put_off(plant, end_s):
        yield f"The run ends before {what}. {UNPLAYED} Raise run.duration_s."
    if changes:
        yield f"{UNCHANGED} {', '.join(changes)}. Raise run.duration_s to try them."


def untried_rejections(plant: Plant, scenario: Scenario) -> Iterator[str]:
    """A sudden fall in the load can trip an island's generators, and the fork plays none."""
    if not (scenario.generators and plant.state.bus.now[0]["islanded"]):
        return
    end_s = max(scenario.run.duration_s, plant.time_s)
    for name, keys in scenario.jobs.items():
        if keys.stop_s is not None and keys.stop_s >= end_s:
            yield f"jobs.{name} stops at {keys.stop_s:,g} s. {UNREJECTED} Raise run.duration_s."
        faulty = keys.mtbi_gpu_h and keys.synchronised and not keys.serves
        if faulty and plant.time_s >= end_s and not _was_interrupted(plant, name):
            fix = "To try that, add an interruption event."
            yield f"A fault can stop jobs.{name}, but none did in this run. {UNREJECTED} {fix}"


def untried_in_others(own: Sequence[str], others: Iterable[Sequence[str]]) -> list[str]:
    """Return one warning for the runs of a study that leave more untried than the scenario's own.

    Each argument holds the warnings of a run.
    """
    told = set(map(without_figures, own))
    found = [
        new[0]
        for warnings in others
        if (new := [e for e in warnings if _is_untried(e) and without_figures(e) not in told])
    ]
    lead = f"In {len(found):,} of the runs with other assumptions, the limits may read too low."
    return [f"{lead} For example: {each}" for each in found[:1]]


def _is_untried(warning: str) -> bool:
    return UNPLAYED in warning or UNCHANGED in warning


def _ahead_of_the_floor(scenario: Scenario, settled_by_s: float, end_s: float) -> Iterator[str]:
    """Yield each change in the run that the GPU floor may still be holding back as it ends."""
    if not (lag_s := floor_lag_s(scenario)):
        return
    after_s = settled_by_s - lag_s
    for name, keys in scenario.jobs.items():
        for what, at_s in (("start", keys.start_s), ("stop", keys.stop_s)):
            if at_s is not None and after_s < at_s < end_s:
                yield f"the {what} of jobs.{name}"
    for event in scenario.events:
        # An event that ends later than this has a warning of its own.
        if after_s < max(event.moments_s()) <= settled_by_s:
            yield f"its {event.kind} event"


def _put_off(plant: Plant, end_s: float) -> Iterator[str]:
    """Yield the moves of the load that the equipment has put off until after that time."""
    run = plant.spec.run
    ticks = np.r_[
        plant.devices["intake"].next_switch_ticks(), plant.devices["dip_counter"].next_tick
    ]
    if len(due_s := ticks[(ticks < np.inf) & (ticks >= run.ticks(end_s))] * run.step_s):
        yield f"a transfer between the mains and backup, which is due at {due_s.max():,.0f} s"
    moved = {each.target for each in plant.log if each.kind == "maintenance" and each.time_s > 0}
    for train in plant.devices["fleet"].trains:
        if (
            train.held is not None
            and train.name not in moved
            and train.next_tick >= run.ticks(end_s)
        ):
            next_s = train.next_tick * run.step_s
            yield f"the next move of maintenance.{train.name}, which is due at {next_s:,.0f} s"


def _was_interrupted(plant: Plant, job: str) -> bool:
    return any(each.kind == "job_interrupted" and each.target == job for each in plant.log)
