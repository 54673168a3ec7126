"""Whether throughput, as a mean since the run began, is heading under a minimum."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook.allowance import patience_s
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat, failures, in_order
from powerctl.outlook.trends import Wake

MOST_RIPPLE, RIPPLE_PER_LOSS, ROUNDING = 0.005, 0.1, 1e-6
"""Under a controller at rest, throughput over two windows differs from its lasting mean by up to
MOST_RIPPLE. No more than this share of the loss that a minimum allows is put down to that."""

Span = tuple[float, float]  # its start and its end, from the end of the run
WINDOWS_A_LOOK, LEAST_INTERVALS = 4, 3


class Minimum(NamedTuple):
    where: str
    weights: Floats  # for the columns of `worked_so_far`
    least: float
    ripple: float  # a shortfall this small may not last


def too_slow(future: Future, windows: Sequence[Window]) -> list[Threat]:
    """Return the minimums that throughput, as a mean since the run began, falls under."""
    return _missed(future, _lately(future, windows), _last_two_s(windows))


def too_slow_since(future: Future, from_s: float, foretell: bool) -> list[Threat]:
    """The same, where the time since then holds whole passes of a log, and so its lasting pace."""
    worked_s = [each for at_s, each in future.path if at_s >= from_s] or [future.worked_s]
    return _missed(future, (worked_s[-1] - worked_s[0]) * foretell, (from_s, future.elapsed_s))


def _missed(future: Future, lately: Floats, span_s: Span) -> list[Threat]:
    """`lately` is what `worked_so_far` gains, at the lasting pace, in as long as that span."""
    found = []
    for where, weights, least, ripple in _minimums(future, span_s):
        work_s, running_s = lately @ weights
        # The work in hand above the minimum, as the run ends and through the windows.
        times_s = [time_s for time_s, _ in future.path]
        worked_s = np.array([each for _, each in future.path]) @ weights
        spare_s = worked_s @ [1, -least]
        allowed_s = ripple * (worked_s[:, 1] - worked_s[0, 1]) + 1e-9
        spent = np.flatnonzero(spare_s < min(spare_s[0], 0.0) - allowed_s)
        if len(spent) and spare_s[0] < -1e-9:  # it is under already, and falls further behind
            found.append(Threat("throughput", where, 0.0))
        elif len(spent):
            after = spent[0]
            before = np.flatnonzero(spare_s[:after] >= -1e-9)[-1]
            between = spare_s[before] / (spare_s[before] - spare_s[before + 1])
            in_s = times_s[before] + float(between) * (times_s[before + 1] - times_s[before])
            found.append(Threat("throughput", where, in_s))
        elif work_s < (least - ripple) * running_s:
            # A pace that comes and goes crosses the minimum first at its low point.
            spans = np.ceil(spare_s / (least * running_s - work_s))
            under_s = (times_s + spans * np.ptp(span_s))[np.array(times_s) >= span_s[0]]
            found.append(Threat("throughput", where, max(float(under_s.min()), times_s[-1])))
    return found


def slowed_by_checkpoints(
    future: Future, steady: Sequence[Window], wakes: Sequence[Wake]
) -> list[Threat]:
    """Return the minimums that are missed for the work that checkpoints cost in their wake.

    A controller may cut caps as a job comes back. That loss comes once in each interval.
    """
    lately, found, (from_s, to_s) = _lately(future, steady), [], _last_two_s(steady)
    for where, weights, least, ripple in _minimums(future, (from_s, to_s)):
        work_s, running_s = lately @ weights
        if not running_s:
            continue
        pace, per_s = work_s / running_s, running_s / (to_s - from_s)
        spare_s = future.worked_s @ weights @ [1, -least]  # the work in hand above the minimum
        gain = (pace - least + ripple) * per_s  # of that, in each second of steady training
        times_s, loss = [], 0.0
        for every_s, before, after, due_in_s in wakes:
            lost_s = (after[-1].worked_s - before.worked_s) @ weights @ [-1, pace]
            over_s, loss = due_in_s + after[-1].end_s - before.end_s, loss + lost_s / every_s
            if spare_s + gain * over_s < lost_s:  # the next checkpoint alone takes it under
                covered = max(spare_s + gain * due_in_s, 0.0) / lost_s if lost_s > 0 else 0.0
                times_s.append(due_in_s + min(covered, 1.0) * (over_s - due_in_s))
        if loss > gain and not times_s:
            times_s.append(max(spare_s / (loss - (pace - least) * per_s), wakes[0].due_in_s))
        found += [Threat("throughput", where, float(each)) for each in sorted(times_s)[:1]]
    return found


def as_played(threats: list[Threat], untouched: Future) -> list[Threat]:
    """Time a slow pace by playing the checkpoints, since what each one costs comes all at once.

    Their pauses may also cool throttled GPUs, and so keep the pace over its minimum for good.
    """
    slow = {each.where for each in threats if each.kind == "throughput" and each.in_s}
    if not (slow and untouched.checkpoints()):
        return threats
    trial, windows, seen_s = untouched.fork(), list[Window](), dict[str, float]()
    trial.resume_checkpoints()
    while not slow <= seen_s.keys() and trial.elapsed_s < patience_s(trial.plant.spec):
        windows += [trial.watch() for _ in range(WINDOWS_A_LOOK)]
        seen_s = {e.where: e.in_s for e in too_slow(trial, windows) if e.in_s <= trial.elapsed_s}
    relieved = _kept_up(trial, untouched) & slow - seen_s.keys()
    timed = [
        each._replace(in_s=seen_s.get(each.where, max(each.in_s, trial.elapsed_s)))
        if each.kind == "throughput" and each.in_s
        else each
        for each in threats
        if each.kind != "throughput" or each.where not in relieved
    ]
    return in_order(timed or failures(trial))


def _kept_up(trial: Future, untouched: Future) -> set[str]:
    """Return the minimums that were met over whole intervals in the later half of a trial."""
    every_s = max(each.every_s for each in untouched.checkpoints())
    intervals = trial.elapsed_s / 2 // every_s
    if intervals < LEAST_INTERVALS or trial.next_change_s() < math.inf:
        return set()
    span_s = trial.elapsed_s - intervals * every_s, trial.elapsed_s
    worked_s = [each for at_s, each in trial.path if at_s >= span_s[0]]
    lately = worked_s[-1] - worked_s[0]
    return {e.where for e in _minimums(trial, span_s) if lately @ e.weights @ [1, -e.least] > 0}


def is_still_slowed(future: Future, steady: Sequence[Window], after: Sequence[Window]) -> bool:
    """Return whether a job with a minimum has yet to regain its pace in the last of `after`."""
    usual, now = _lately(future, steady), after[-1].worked_s - after[-2].worked_s
    minimums = _minimums(future, _last_two_s(steady))
    paces = ((usual @ each.weights, now @ each.weights, each.ripple) for each in minimums)
    return any(
        now[0] * usual[1] < (usual[0] - ripple * usual[1]) * now[1] for usual, now, ripple in paces
    )


def _minimums(future: Future, span_s: Span) -> list[Minimum]:
    """Return those that are set. As in the verdict, an inference job's is on its served share."""
    spec, jobs = future.plant.spec, future.plant.state.jobs.jobs
    columns = np.arange(len(jobs)) + len(jobs) * jobs["serves"]
    own = zip(spec.jobs.items(), np.eye(2 * len(jobs))[columns], strict=True)
    every = [(name, weights, keys.min_throughput) for (name, keys), weights in own]
    every.append(("site", np.pad(jobs["rated_w"], (0, len(jobs))), spec.site.min_throughput))
    return [
        Minimum(where, weights, least, _ripple(future, span_s, weights, least))
        for where, weights, least in every
        if least
    ]


def _ripple(future: Future, span_s: Span, weights: Floats, least: float) -> float:
    """A pace that did not move through that span, as under a static cap, has none."""
    lately = [each for at_s, each in future.path if span_s[0] <= at_s <= span_s[1]]
    work_s, running_s = np.diff(np.array(lately) @ weights, axis=0).T
    paces = work_s[running_s > 0] / running_s[running_s > 0]
    moved = float(np.ptp(paces)) if len(paces) else 0.0
    return max(min(MOST_RIPPLE, RIPPLE_PER_LOSS * (1 - least), moved), ROUNDING)


def _last_two_s(windows: Sequence[Window]) -> Span:
    return windows[max(len(windows) - 3, 0)].end_s, windows[-1].end_s


def _lately(future: Future, windows: Sequence[Window]) -> Floats:
    """Return what `worked_so_far` gained over the last two windows.

    Those may hold only the slow part of a long trace, so such a job's pace is that of a whole pass.
    Until one has been seen, nothing says that it is slow.
    """
    lately = windows[-1].worked_s - windows[max(len(windows) - 3, 0)].worked_s
    worked_s = np.array([future.worked_s, *(each.worked_s for each in windows)])
    for job in np.flatnonzero(future.traced_s > future.window_s / 2):
        (work_s, running_s), traced_s, pace = worked_s[:, :, job].T, future.traced_s[job], 1.0
        if work_s[-1] - work_s[0] >= traced_s:
            pace = traced_s / (running_s[-1] - np.interp(work_s[-1] - traced_s, work_s, running_s))
        lately[0, job] = pace * lately[1, job]
    return lately
