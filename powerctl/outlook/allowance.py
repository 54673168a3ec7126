"""How much time the judge may emulate where it is in doubt."""

from powerctl.models.core.spec import Spec

LONGEST_S = 3600.0
"""A site is watched this long at most."""
DEFAULT_RUN_COST, STEP_COST, POLL_COST = 9e7, 150, 2e4
"""The work of a default run, and of a step and a poll beside the racks, all in rack-steps. A limit
on the clock would make the verdict depend on the machine."""
PLAN_POLLS = 10  # a call of the predictive controller is the work of about this many polls
PLAYED_RUNS, DOUBTED_RUNS = 10, 4
FAR_OFF_S = 4 * 3600.0
"""Site storage that would lose all its charge sooner than this is watched, even if it recovers. No
doubt is watched for longer."""


def playable_s(spec: Spec) -> float:
    """Return the longest time through which a change is played, where no trend can foretell it."""
    return PLAYED_RUNS * affordable_s(spec)


def patience_s(spec: Spec) -> float:
    """Return the longest time for which a site on the edge is watched."""
    return min(DOUBTED_RUNS * affordable_s(spec), FAR_OFF_S)


def allowance_s(spec: Spec) -> float:
    """Return an hour, or the time that takes as much work as a default run, if that is shorter."""
    return min(affordable_s(spec), LONGEST_S)


def affordable_s(spec: Spec) -> float:
    """Return the emulated time that takes as much work as a default run."""
    cost_per_s = (spec.rack_count + STEP_COST) / spec.run.step_s
    poll_cost = POLL_COST * (PLAN_POLLS if spec.controller.kind == "predictive" else 1)
    cost_per_s += poll_cost / spec.controller.period_s
    return DEFAULT_RUN_COST / cost_per_s
