"""Tries an answer with the scenario's events, stops or starts at other points of its jobs' load.

The answer stays that of the scenario as it is written. Where it fails at another moment, the size
that holds at all of them is given beside it.
"""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from powerctl.batch.variants import Keys, at_peak_demand, variant
from powerctl.engine.emulator import Emulator
from powerctl.engine.shapes import load_shapes
from powerctl.errors import InputError
from powerctl.outlook.allowance import LONGEST_S
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.sizing.trials import Trial, Trials

POINTS, FINE_POINTS = 8, 24  # of a training step, at which an answer is tried and is sized again
SPAN_S = (0.5, 5.0)  # a log's extremes are those of its mean over the event, within these
LEAD_S, SETTLE_S = 20.0, 60.0  # before a job is stopped on an island, and after its last move


class OtherMoments(NamedTuple):
    sizes: Keys | None  # which hold at every moment; None if none was found
    warning: str


def at_other_moments(
    trials: Trials, keys: Keys, size_again: Callable[[Trials], Keys | None]
) -> OtherMoments | None:
    """Return None if the answer holds at every moment. `size_again` searches on all of them.

    What a short outage or a trip asks of the site depends on what the jobs draw just then.
    """
    if (scenario := trials.scenarios.get("scenario")) is None:
        return None
    inputs = trials.summaries.inputs
    for moved, what in _moments(scenario, inputs, POINTS):
        if trial := _tried(trials, moved, keys):
            warning = f"The answer fails if {what}: {trial.binding()['detail']}."
            break
    else:
        return None
    finer = (each for each, _ in _moments(scenario, inputs, FINE_POINTS))
    own = trials.with_cases(
        {"scenario": scenario} | {f"moment{at}": each for at, each in enumerate([moved, *finer])}
    )
    sizes, trials.runs = size_again(own), own.runs
    return OtherMoments(sizes, warning)


def _tried(trials: Trials, moved: Scenario, keys: Keys) -> Trial | None:
    own = trials.with_cases({"scenario": moved})
    trial, trials.runs = own.failure(keys, own.cases[:1]), own.runs
    return trial


def _moments(scenario: Scenario, inputs: InputFiles, points: int) -> Iterator[tuple[Scenario, str]]:
    shares = (np.arange(points) / points).tolist()
    for keys, what in chain(_moved(scenario, inputs, shares), _falls_in_load(scenario, shares)):
        try:
            Emulator(moved := variant(scenario, keys), inputs=inputs)
        except InputError:  # an event that now clashes with another, or the end of the weather
            continue
        yield moved, what


def _falls_in_load(scenario: Scenario, shares: list[float]) -> Iterator[tuple[Keys, str]]:
    """Yield each fault and late stop on an island. Either can trip its generators."""
    if not (scenario.is_island and scenario.generators):
        return
    alone: dict[str, object] = {f"jobs.{name}.stop_s": None for name in scenario.jobs}
    for name, job in scenario.jobs.items():
        for share in shares if job.steps or job.trace else shares[:1]:
            at_s = round((job.start_s or 0) + job.ramp_s + LEAD_S + share * job.period_s, 2)
            until_s = at_s + job.ramp_s + SETTLE_S
            if job.stop_s is not None and job.stop_s >= scenario.run.duration_s:
                keys = {f"jobs.{name}.stop_s": at_s, "run.duration_s": round(until_s)}
                yield alone | keys | {"events": []}, f"jobs.{name} stops"
            if job.mtbi_gpu_h and job.synchronised and not job.serves:
                until_s += min(job.restart_s + job.restart_stagger_s, LONGEST_S)
                fault = {"kind": "interruption", "at_s": at_s, "target": name, "radius": "job"}
                keys = {"run.duration_s": round(until_s)}
                yield alone | keys | {"events": [fault]}, f"a fault stops jobs.{name}"


def _of_jobs(scenario: Scenario, key: str) -> dict[str, tuple[float, float | None]]:
    times_s = {f"jobs.{name}.{key}": getattr(job, key) for name, job in scenario.jobs.items()}
    duration_s = scenario.run.duration_s
    return {name: (at_s, None) for name, at_s in times_s.items() if at_s and at_s < duration_s}


def _moved(
    scenario: Scenario, inputs: InputFiles, shares: list[float]
) -> Iterator[tuple[Keys, str]]:
    """Yield the keys of each, with words for it."""
    duration_s = scenario.run.duration_s
    events = {
        f"events.{index}.at_s": (each.at_s, each.duration_s)
        for index, each in enumerate(scenario.events)
        if each.at_s and each.at_s < duration_s
    }
    # A start that moved with its job's stop would leave that stop at the same point of a step.
    events |= _of_jobs(scenario, "stop_s")
    if not (events := events or _of_jobs(scenario, "start_s")):
        return
    come = "the events come" if scenario.events else "the jobs' stops or starts come"

    def put_off(by_s: float) -> Keys:
        return {key: at_s + by_s for key, (at_s, _) in events.items()}

    first_s, lasts_s = min(events.values(), key=lambda each: each[0])
    span_s = float(np.clip(lasts_s or np.inf, *SPAN_S))
    for name, shape in inputs.opened(scenario, load_shapes, "jobs")[0].items():
        from_s = shape.interval_s  # so that no event is moved to 0 s
        for word, later_s in shape.extremes_s(from_s, LONGEST_S, span_s).items():
            by_s = round((scenario.jobs[name].start_s or 0) + from_s + later_s - first_s, 2)
            longer = {"run.duration_s": duration_s + np.ceil(max(by_s, 0.0)).item()}
            when = f"{abs(by_s):g} s {'later' if by_s > 0 else 'earlier'}"
            yield {**put_off(by_s), **longer}, f"{come} {when}, where the log of {name} is {word}"
    # A cap stretches a log, so its extremes may be missed. Its period_s then serves as a guess.
    swinging = (each for each in scenario.jobs.values() if each.steps or each.trace)
    period_s = max((each.period_s for each in swinging), default=0)
    for by_s in (round(share * period_s, 2) for share in shares[1:] if period_s):
        yield put_off(by_s), f"{come} {by_s:g} s later, at another point of a training step"
    if peaking := at_peak_demand(scenario, inputs, first_s):
        keys = ", ".join(f"{key} = {value:.0f}" for key, value in peaking.items())
        yield peaking, f"{come} while inference is at its peak ({keys})"
