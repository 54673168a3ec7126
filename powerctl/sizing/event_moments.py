"""Tries an answer with the scenario's events at other points of a training step."""

from powerctl.batch.variants import Keys, variant
from powerctl.errors import InputError
from powerctl.sizing.trials import Trials

STEP_SHARES = (0.25, 0.5, 0.75)


def other_moment_warnings(trials: Trials, keys: Keys) -> list[str]:
    """What a short outage or a trip asks of the site depends on whether the jobs are computing."""
    scenario = trials.scenarios["scenario"]
    period_s = max((each.period_s for each in scenario.jobs.values() if each.steps), default=0)
    times_s = {
        f"events.{index}.at_s": each.at_s
        for index, each in enumerate(scenario.events)
        if each.at_s and each.at_s < scenario.run.duration_s
    }
    for share in STEP_SHARES if times_s and period_s else ():
        later_s = round(share * period_s, 2)
        later = {key: at_s + later_s for key, at_s in times_s.items()}
        try:
            own = trials.with_cases({"scenario": variant(scenario, later)})
            trial = own.failure(keys, own.cases[:1])
        except InputError:  # an event that now clashes with another
            continue
        trials.runs = own.runs
        if trial:
            return [
                f"The answer fails if the events come {later_s:g} s later, at another point of a "
                f"training step: {trial.binding()['detail']}. Size again with their at_s moved by "
                "parts of a step, and take the safest answer."
            ]
    return []
