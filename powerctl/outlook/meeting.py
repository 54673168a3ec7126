"""Tries the checkpoints of several jobs at one moment, on a site that generators carry.

Each job's checkpoint is tried alone first. But jobs drift against each other, and the generators
must take the sum of their steps in load when two checkpoints begin or end together.
"""

import numpy as np

from powerctl.models.core.arrays import Flags
from powerctl.models.loads.progress import COMPUTE
from powerctl.outlook.allowance import patience_s
from powerctl.outlook.future import MOST_WINDOW_S, Future
from powerctl.outlook.left_alone import first_failures
from powerctl.outlook.outlook import Outlook
from powerctl.outlook.threats import failures, in_order
from powerctl.results.wording import span

MAY_MEET = (
    "If the checkpoints of jobs {} begin together, {}. That did not happen in the next {}, but "
    "jobs drift against each other, so it may some time. Leave more room, or keep them apart."
)


def checked(outlook: Outlook, future: Future, untouched: Future) -> Outlook:
    """`future` is the fork that gave the outlook, and `untouched` stands at the end of the run."""
    on_generators = not future.on_mains or future.plant.state.bus.now[0]["islanded"]
    # Those that come often were not held back in `future`, which then does not list them.
    apart = untouched.checkpoints()[:2]
    if outlook.threats or not on_generators or len(apart) < 2:
        return outlook
    trial, both = future.fork(), apart[0].jobs | apart[1].jobs
    _write_together(trial, both)
    if not (found := in_order(failures(trial))):
        return outlook
    onward, until_s = untouched.fork(), patience_s(future.plant.spec)
    seen = first_failures(onward, until_s)
    outlook = outlook._replace(threats=seen, watched_s=max(outlook.watched_s, onward.elapsed_s))
    names = " and ".join(np.array(list(future.plant.spec.jobs))[both])
    doubt = MAY_MEET.format(names, found[0].figures()["detail"], span(until_s))
    return outlook if seen else outlook._replace(fails_on_meeting=True).doubting([doubt])


def _write_together(trial: Future, due: Flags) -> None:
    """Bring those jobs into step, have them write a checkpoint, and watch what follows it."""
    jobs, step_s = trial.plant.state.jobs.jobs, trial.plant.spec.run.step_s
    period_s = (jobs["compute_s"] * jobs["stretch"] + jobs["communicate_s"])[due].max()
    # Controllers get their notice. It is for a step later, so that no job writes before the rest.
    notice_s = jobs["warning_s"][due].max()
    jobs["checkpoint_every_s"][due] = jobs["since_checkpoint_s"][due] + notice_s + period_s
    trial.run.advance(max(notice_s, step_s))
    until_s = trial.elapsed_s + MOST_WINDOW_S
    while (jobs["phase"][due] != COMPUTE).any() and trial.elapsed_s < until_s:
        waiting = due & (jobs["phase"] == COMPUTE)
        jobs["left_s"][waiting] = np.maximum(jobs["left_s"][waiting], 2 * step_s)
        trial.run.advance(step_s)
    communicate_s, stretch = (jobs["communicate_s"] * jobs["step_scale"])[due], jobs["stretch"][due]
    end_s = (jobs["left_s"][due] * stretch + communicate_s).max()
    jobs["left_s"][due] = (end_s - communicate_s) / stretch
    jobs["warned_s"][due] = jobs["warning_s"][due]
    trial.checkpoint(due)
    trial.run.advance(trial.window_s)
