"""Gives a run's throughput and work over whole passes of its logs.

A size's runs last for one uncapped pass. A capped job gets only part of the way through its log in
that time, so its mean pace would depend on whether the light or the heavy part comes first.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from powerctl.batch.variants import variant
from powerctl.engine.emulator import Emulator
from powerctl.engine.shapes import load_shapes
from powerctl.errors import InputError
from powerctl.outlook.allowance import LONGEST_S
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

Summary = dict[str, Any]
SLOWED, MANY_PASSES = 0.998, 20  # a part of a pass matters little above either of these
SLOWEST_PACE, LOOKS_A_PASS, LEAST_MEASURED_S = 0.1, 200, 600.0
PASSES_OF_SEVERAL = 3
PART_OF_A_PASS = (
    "Job {} is capped, and gets only part of the way through a pass of its log as the run ends. "
    "Its throughput and its work depend on which part that is. To see them over many passes, "
    "raise run.duration_s."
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
    # The first pass settles the controller, and several logs meet differently in each of the rest.
    passes = 1 + max(np.ceil(LEAST_MEASURED_S / longest_s), PASSES_OF_SEVERAL * (len(logs_s) > 1))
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
    weights = emulator.plant.state.jobs.jobs["rated_w"] * (np.array(paces) > 0)
    throughput = np.average([each["throughput"] for each in jobs.values()], weights=weights)
    return summary | {"jobs": jobs, "throughput": float(throughput), "whole_passes": True}


def pace_caveats(scenario: Scenario, inputs: InputFiles, summary: Summary) -> Iterator[str]:
    """Yield why the pace in a summary from `over_whole_passes` may not be the lasting one."""
    if not summary.get("whole_passes"):
        yield from map(PART_OF_A_PASS.format, _cut_short(_logs_s(scenario, inputs), summary))
    duration_s = scenario.run.duration_s
    if scenario.controller.kind not in ("none", "static") and duration_s < 86_400:
        varying = (
            name
            for name, job in scenario.jobs.items()
            if job.serves and (job.requests or job.daily_swing_share)
        )
        if name := next(varying, None):
            yield AT_THE_RUNS_DEMAND.format(duration_s, name)


def _logs_s(scenario: Scenario, inputs: InputFiles) -> dict[str, float]:
    shapes = inputs.opened(scenario, load_shapes, "jobs")[0]
    return {name: (len(each.level) - 1) * each.interval_s for name, each in shapes.items()}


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
