"""Gives a run's throughput and work over whole passes of its logs.

A size's runs last for one uncapped pass. A capped job gets only part of the way through its log in
that time, so its mean pace would depend on whether the light or the heavy part comes first.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from powerctl.batch.variants import variant
from powerctl.engine.emulator import Emulator
from powerctl.engine.shapes import load_shapes
from powerctl.errors import InputError
from powerctl.models.cooling.weather import DAY_S
from powerctl.outlook.allowance import LONGEST_S
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

Summary = dict[str, Any]
SLOWED, MANY_PASSES = 0.998, 20  # a part of a pass matters little above either of these
SLOWEST_PACE, LOOKS_A_PASS, LEAST_MEASURED_S = 0.1, 200, 600.0
PASSES_OF_SEVERAL = 3  # since logs meet differently in each pass
SHORT_LOG_S = 30.0  # a controller's average hides how a shorter log meets another
PART_OF_A_PASS = (
    "Job {} is capped, and gets only part of the way through a pass of its log as the run ends. "
    "Its throughput and its work depend on which part that is. To see them over many passes, "
    "raise run.duration_s."
)
LOGS_DRIFT = (
    "The jobs' logs drift slowly in and out of step, and the caps depend on how they meet. The "
    "throughput and the work cover only a part of that, so run the answer for a day to see them."
)
AT_THE_RUNS_DEMAND = (
    "The throughput and the work are those of a run of {:,g} s, at the demand that job {} has in "
    "it. The caps follow that demand, so run the answer for a day to see their daily means."
)


def over_whole_passes(scenario: Scenario, inputs: InputFiles, summary: Summary) -> Summary:
    """Return a run's summary, with the pace of later whole passes in place of the run's own.

    It is unchanged if no log was slowed, or if the site does not come to repeat itself.
    """
    logs_s = _logs_s(scenario, inputs)  # a log that is not slowed may still drive the caps
    if not (_cut_short(logs_s, summary) and _repeats(scenario, logs_s)):
        return summary
    longest_s = max(logs_s.values())
    passes = 1 + _measured_passes(logs_s)  # the first settles the controller
    try:
        until_s = scenario.run.ticks((passes + 1) * longest_s / SLOWEST_PACE)
        longer = variant(scenario, {"run.duration_s": scenario.run.seconds(until_s)})
        emulator = Emulator(longer, inputs=inputs, history_s=1)
    except InputError:  # the limit on steps, or the end of the weather or the prices
        return summary
    if (paces := _paces(emulator, logs_s, passes * longest_s)) is None:
        return summary
    jobs = {
        name: own | {"throughput": pace, "work_gpu_s": own["work_gpu_s"] * pace / own["throughput"]}
        if own["throughput"]
        else own
        for (name, own), pace in zip(summary["jobs"].items(), paces, strict=True)
    }
    weights = emulator.plant.state.jobs.jobs["rated_w"] * [
        e["running_s"] > 0 for e in jobs.values()
    ]
    throughput = np.average([each["throughput"] for each in jobs.values()], weights=weights)
    return summary | {"jobs": jobs, "throughput": float(throughput), "whole_passes": True}


def pace_caveats(scenario: Scenario, inputs: InputFiles, summary: Summary) -> Iterator[str]:
    """Yield why the pace in a summary from `over_whole_passes` may not be the lasting one."""
    logs_s, duration_s = _logs_s(scenario, inputs), scenario.run.duration_s
    if not summary.get("whole_passes"):
        yield from map(PART_OF_A_PASS.format, _cut_short(logs_s, summary))
    if scenario.controller.kind not in ("none", "static") and duration_s < DAY_S:
        if _drift_slowly(logs_s):
            yield LOGS_DRIFT
        varying = (
            name
            for name, job in scenario.jobs.items()
            if job.serves and (job.requests or job.daily_swing_share)
        )
        if name := next(varying, None):
            yield AT_THE_RUNS_DEMAND.format(duration_s, name)


def _logs_s(scenario: Scenario, inputs: InputFiles) -> dict[str, float]:
    shapes = inputs.opened(scenario, load_shapes, "jobs")[0]
    return {name: each.pass_s for name, each in shapes.items()}


def _measured_passes(logs_s: dict[str, float]) -> float:
    least = PASSES_OF_SEVERAL if len(logs_s) > 1 else 1
    return max(float(np.ceil(LEAST_MEASURED_S / max(logs_s.values()))), least)


def _drift_slowly(logs_s: dict[str, float]) -> bool:
    """Return whether two logs take longer to come back into step than the passes that are timed."""
    for shorter_s, longer_s in combinations(sorted(logs_s.values()), 2):
        slip_s = abs(longer_s - round(longer_s / shorter_s) * shorter_s)  # in each of its passes
        timed_s = _measured_passes(logs_s) * max(logs_s.values())
        if shorter_s > SHORT_LOG_S and 0 < slip_s * timed_s / longer_s < shorter_s:
            return True
    return False


def _cut_short(logs_s: dict[str, float], summary: Summary) -> list[str]:
    """Return the jobs with a log that were slowed, in a run with few passes of the longest log."""
    if summary["duration_s"] >= MANY_PASSES * max(logs_s.values(), default=0.0):
        return []
    return [name for name in logs_s if 0 < summary["jobs"][name]["throughput"] < SLOWED]


def _repeats(scenario: Scenario, logs_s: dict[str, float]) -> bool:
    """Return whether nothing changes once the longest of those logs has had its first pass."""
    longest_s, jobs = max(logs_s.values()), scenario.jobs.values()
    ends = any(each.stop_s is not None or not each.trace_loop for each in jobs)
    starts_late = any((each.start_s or 0) > longest_s for each in jobs)
    return not (ends or starts_late or scenario.events) and longest_s <= LONGEST_S


def _paces(emulator: Emulator, logs_s: dict[str, float], work_s: float) -> list[float] | None:
    """Return each job's throughput, once the longest of those logs has done that much work.

    All are timed over its passes after the first, and a job with a log over its own within those.
    """
    jobs, names = emulator.plant.state.jobs.jobs, list(emulator.scenario.jobs)
    longest = max(logs_s, key=logs_s.__getitem__)
    looks = [np.zeros((2, len(jobs)))]
    while jobs["work_s"][names.index(longest)] < work_s:
        if emulator.finished:
            return None
        emulator.advance(max(logs_s[longest] / LOOKS_A_PASS, emulator.scenario.run.step_s))
        looks.append(np.array([jobs["work_s"], jobs["running_s"]]))
    done_s, running_s = np.transpose(looks, (1, 2, 0))
    at, paces = np.arange(len(looks)), []
    span = np.interp([logs_s[longest], work_s], done_s[names.index(longest)], at)
    for index, name in enumerate(names):
        marks = span
        if name in logs_s and name != longest:
            first, last = np.interp(span, at, done_s[index]) / logs_s[name]
            if np.floor(last) > np.ceil(first):
                ends_s = logs_s[name] * np.array([np.ceil(first), np.floor(last)])
                marks = np.interp(ends_s, done_s[index], at)
        worked_s, ran_s = (np.ptp(np.interp(marks, at, e[index])) for e in (done_s, running_s))
        paces.append(float(worked_s / ran_s) if ran_s else 0.0)
    return paces
