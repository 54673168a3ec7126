"""Tries an answer in one longer run, since a rare peak can miss both a run and its outlook."""

from powerctl.batch.variants import Keys
from powerctl.errors import InputError
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.sizing.run_length import changes_later, ends_of_logs_s
from powerctl.sizing.trial import Case, Trial
from powerctl.sizing.trials import Trials

LONGER, CHECKPOINTS, LONGEST_S = 6, 2.5, 7200.0
"""The longer run lasts that many times the run, or that many checkpoint intervals up to a limit."""
MOST_STEPS = 720_000  # for which it goes on to the end of a log; two hours at the default step


def longer_s(scenario: Scenario, inputs: InputFiles) -> float:
    """Return how long the run lasts in which an answer is checked."""
    run, every_s = scenario.run, max(e.checkpoint_every_s or 0 for e in scenario.jobs.values())
    steps = (int(each / run.step_s + 1e-6) for each in ends_of_logs_s(scenario, inputs))
    logs_s = [run.seconds(each) for each in steps if each <= MOST_STEPS]
    return max(LONGER * run.duration_s, min(CHECKPOINTS * every_s, LONGEST_S), *logs_s)


def late_failure(trials: Trials, keys: Keys, duration_s: float) -> Trial | None:
    """Return a run of that length of the scenario as it is written, if it fails with those keys.

    A change that the scenario has only after its run is no part of the question, so it gives None.
    """
    scenario = trials.scenarios["scenario"]
    if changes_later(scenario, duration_s):
        return None
    try:
        trial = trials.trial(as_written(trials), {**keys, "run.duration_s": duration_s})
    except InputError:  # the limit on steps, or the end of the weather
        return None
    return None if trial.passes else trial


def as_written(trials: Trials) -> Case:
    return next(each for each in trials.cases if each.name == "scenario")
