"""Tries the checkpoints of several jobs at one moment, on a site that generators carry.

Each job's checkpoint is tried alone first. But jobs drift against each other, and the generators
must take the sum of their steps in load when two checkpoints begin or end together.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from powerctl.models.core.arrays import Flags
from powerctl.models.loads.progress import CHECKPOINT, COMPUTE
from powerctl.models.loads.workload import NEVER_S
from powerctl.outlook.allowance import patience_s
from powerctl.outlook.backup import backup_failures
from powerctl.outlook.future import MOST_CHECKPOINTS, MOST_WINDOW_S, Future
from powerctl.outlook.left_alone import first_failures
from powerctl.outlook.outlook import Outlook
from powerctl.outlook.threats import failures, in_order
from powerctl.results.wording import span

MAY_MEET = (
    "If the checkpoints of jobs {} {} together, {}. That did not happen in the next {}, but "
    "jobs drift against each other, so it may some time. Leave more room, or keep them apart."
)


def checked(outlook: Outlook, future: Future, untouched: Future) -> Outlook:
    """`future` is the fork that gave the outlook, and `untouched` stands at the end of the run."""
    if outlook.threats or not (met := next(_failed_meetings(future, untouched), None)):
        return outlook
    onward, until_s = untouched.fork(), patience_s(future.plant.spec)
    seen = first_failures(onward, until_s)
    outlook = outlook._replace(threats=seen, watched_s=max(outlook.watched_s, onward.elapsed_s))
    doubt = MAY_MEET.format(*met, span(until_s))
    return outlook if seen else outlook._replace(fails_on_meeting=True).doubting([doubt])


def _failed_meetings(future: Future, untouched: Future) -> Iterator[tuple[str, str, str]]:
    """Yield the jobs' names, how their checkpoints met, and what then gave way."""
    pause_s = future.plant.state.jobs.jobs["checkpoint_s"]
    known = backup_failures(future.plant.log)
    for pair in _largest_pairs(future, untouched):
        shorter, longer = sorted(pair, key=lambda each: pause_s[each].max())
        ways = {"begin": partial(_write_together, due=shorter | longer)}
        if np.ptp(pause_s[shorter | longer]):
            ways["end"] = partial(_end_together, shorter=shorter, longer=longer)
        for way, play in ways.items():
            play(trial := future.fork())
            # Standby generators that trip may leave a UPS to carry the racks for a while.
            found = [each.figures() for each in in_order(failures(trial))]
            found += [each for each in backup_failures(trial.plant.log) if each not in known]
            if found:
                names = np.array(list(future.plant.spec.jobs))[shorter | longer]
                yield " and ".join(names), way, found[0]["detail"]


def _largest_pairs(future: Future, untouched: Future) -> list[list[Flags]]:
    """Return the two groups of jobs with the most load on each set of generators that is in use."""
    plant = future.plant
    in_use = np.r_[plant.state.bus.now[0]["islanded"], plant.state.intake.buildings["on_standby"]]
    jobs, pairs = plant.state.jobs.jobs, dict[bytes, list[Flags]]()
    # Those that come often were not held back in `future`, which then does not list them.
    apart = [each.jobs for each in untouched.checkpoints()] if in_use.any() else []
    for device in np.flatnonzero(in_use):  # the site, and then each building
        first, last = plant.layout.device_first_rack[device], plant.layout.device_last_rack[device]
        own = plant.state.racks.job[first:last]
        racks = np.bincount(own[own >= 0], minlength=len(jobs))
        rated_w = racks * jobs["rated_w"] / np.maximum(jobs["racks"], 1)
        pair = sorted((e for e in apart if rated_w[e].any()), key=lambda e: -rated_w[e].sum())[:2]
        if len(pair) == 2:
            pairs[(pair[0] | pair[1]).tobytes()] = pair
    return list(pairs.values())[:MOST_CHECKPOINTS]


def _end_together(trial: Future, shorter: Flags, longer: Flags) -> None:
    """Begin the shorter checkpoint within the longer, end both at once, and watch what follows."""
    jobs = trial.plant.state.jobs.jobs
    shorter_s, longer_s = (jobs["checkpoint_s"][each].max() for each in (shorter, longer))
    jobs["checkpoint_s"][shorter | longer] = NEVER_S
    for due, alone_s in ((longer, longer_s - shorter_s), (shorter, shorter_s)):
        jobs["checkpoint_every_s"][due] = 0.0
        until_s = trial.elapsed_s + MOST_WINDOW_S
        while (jobs["phase"][due] != CHECKPOINT).any() and trial.elapsed_s < until_s:
            trial.run.advance(max(trial.plant.spec.run.step_s, 0.1))
        jobs["checkpoint_every_s"][due] = NEVER_S
        trial.run.advance(min(alone_s, MOST_WINDOW_S))
    jobs["left_s"][shorter | longer] = 0.0
    trial.run.advance(trial.window_s)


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
