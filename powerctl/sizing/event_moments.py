"""Tries an answer with the scenario's events, stops or starts at other points of its jobs' load."""

from collections.abc import Iterator

import numpy as np

from powerctl.batch.variants import Keys, at_peak_demand, variant
from powerctl.engine.shapes import load_shapes
from powerctl.errors import InputError
from powerctl.outlook.allowance import LONGEST_S
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.sizing.trials import Trials

STEP_SHARES = (0.25, 0.5, 0.75)
SPAN_S = (0.5, 5.0)  # a log's extremes are those of its mean over the event, within these
_MOVE = "Size again with their times moved, and take the safest answer."


def other_moment_warnings(trials: Trials, keys: Keys) -> list[str]:
    """What a short outage or a trip asks of the site depends on what the jobs draw just then."""
    if (scenario := trials.scenarios.get("scenario")) is None:
        return []
    for moved, when, fix in _other_moments(scenario, trials.summaries.inputs):
        try:
            own = trials.with_cases({"scenario": variant(scenario, moved)})
            trial = own.failure(keys, own.cases[:1])
        except InputError:  # an event that now clashes with another, or the end of the weather
            continue
        trials.runs = own.runs
        if trial:
            what = "events" if scenario.events else "jobs' stops or starts"
            return [
                f"The answer fails if the {what} come {when}: {trial.binding()['detail']}. {fix}"
            ]
    return []


def _of_jobs(scenario: Scenario, key: str) -> dict[str, tuple[float, float | None]]:
    times_s = {f"jobs.{name}.{key}": getattr(job, key) for name, job in scenario.jobs.items()}
    duration_s = scenario.run.duration_s
    return {name: (at_s, None) for name, at_s in times_s.items() if at_s and at_s < duration_s}


def _other_moments(scenario: Scenario, inputs: InputFiles) -> Iterator[tuple[Keys, str, str]]:
    """Yield the keys of each, with the words for when it is and for how to size for it."""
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
            yield {**put_off(by_s), **longer}, f"{when}, where the log of {name} is {word}", _MOVE
    # A cap stretches a log, so its extremes may be missed. Its period_s then serves as a guess.
    swinging = (each for each in scenario.jobs.values() if each.steps or each.trace)
    period_s = max((each.period_s for each in swinging), default=0)
    for by_s in (round(share * period_s, 2) for share in STEP_SHARES if period_s):
        yield put_off(by_s), f"{by_s:g} s later, at another point of a training step", _MOVE
    if peaking := at_peak_demand(scenario, inputs, first_s):
        keys = ", ".join(f"{key} = {value:.0f}" for key, value in peaking.items())
        yield peaking, "while inference is at its peak", f"Size again with {keys}."
