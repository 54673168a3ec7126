"""Where the stores are heading under a log that is too long for the windows.

A window then holds only a part of the log, so its trend says nothing. The charge is compared at the
same point of successive passes. If it falls, the passes in which it would only fall are skipped.
A training step that is as long is treated like a log.
"""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook import stores
from powerctl.outlook.allowance import LONGEST_S
from powerctl.outlook.drains import DRAINING_JOB_SHARE
from powerctl.outlook.future import MOST_WINDOW_S, Future
from powerctl.outlook.threats import Threat, failures
from powerctl.outlook.trends import slightest_per_s

SAMPLES_A_PASS = 60
MOST_SLOWDOWN = 4.0  # a pass that takes longer than this many times the log is given up
FIRST_UNITS_SHARE = 0.1  # of a store's falling units, which may be skipped past their floor


class Course(NamedTuple):
    """A store through one pass. The arrays are by unit, as shares of its energy."""

    fall: Floats
    spare: Floats  # at its lowest, above its floor
    ripple: Floats
    is_falling: bool
    is_spent: bool
    lowest_in_s: float  # from the end of the run, without any skipped passes


def outlasts_windows(future: Future) -> bool:
    """Return whether a log sets the stores' course, and a window cannot hold two passes of it."""
    return bool(future.on_mains and 2 * _passes_s(future).max() > MOST_WINDOW_S)


def needs_passes(future: Future) -> bool:
    """Return whether such a log has been seen whole, and nothing else is still under way."""
    at_rest = future.next_change_s() == np.inf
    return outlasts_windows(future) and at_rest and not future.has_unseen_trace


def threats_by_passes(start: Future, names: list[str]) -> list[Threat] | None:
    """Return what gives way as the log repeats, or None if a pass could not be finished."""
    future, skipped_s = start.fork(), 0.0
    future.resume_checkpoints()
    draining: dict[str, float] = {}
    # The store is tried as it is, then just clear of its floor, and then twice as it gets there.
    for turn, margin in enumerate((stores.TRIAL_MARGIN, 0.0, None, None)):
        began_s = future.elapsed_s
        if (courses := _watch_pass(future, names, to_its_end=turn == 1)) is None:
            return None
        falling = {name: each for name, each in courses.items() if each.is_falling}
        if turn == 1 and not falling:  # it recharges harder when low, so it never gets that low
            return []
        for name, each in courses.items():
            if (name in falling and turn < 3) or (each.is_spent and name not in draining):
                draining[name] = skipped_s + each.lowest_in_s
        if found := failures(future):
            found = [each._replace(in_s=skipped_s + each.in_s) for each in found]
            first_s = min(each.in_s for each in found)
            emptied = [name for name in draining if _is_low(courses[name])]
            return [Threat("draining", name, first_s) for name in emptied] + found
        if not falling:
            break
        if margin is not None:
            skipped_s += _skip(future, falling, margin) * (future.elapsed_s - began_s)
    assert courses is not None
    return [Threat("draining", name, draining[name]) for name in names if courses[name].is_spent]


def _passes_s(future: Future) -> Floats:
    """Return, by job, the work after which its load repeats."""
    jobs = future.plant.state.jobs.jobs
    steps_s = (jobs["compute_s"] + jobs["communicate_s"]) * jobs["synchronised"] * future.working
    return np.where(jobs["trace_count"] > 0, future.traced_s, steps_s * (steps_s <= LONGEST_S))


def _is_low(course: Course) -> bool:
    return bool(course.spare.min() < stores.SPENT_SHARE)


def _skip(future: Future, falling: dict[str, Course], margin: float) -> int:
    """Move the charges on by whole passes, and return how many.

    With a margin, the next pass keeps that share of the ripple clear of the floor. With none, it is
    the one in which most units reach the floor.
    """
    counts = []
    for each in falling.values():
        own = each.fall >= DRAINING_JOB_SHARE * each.fall.max()
        left = ((each.spare - margin * each.ripple) / np.maximum(each.fall, 1e-30))[own]
        counts.append(np.quantile(left, FIRST_UNITS_SHARE) - 1 if margin else np.median(left))
    count = max(int(min(counts)), 0)
    for name, each in falling.items():
        energy_j, full_j = future.plant.devices[name].state.energy_j, stores.unit_j(future, name)
        floor_j = np.minimum(stores.floor_socs(future, name) * full_j, energy_j)[full_j > 0]
        moved_j = energy_j[full_j > 0] - count * np.maximum(each.fall, 0) * full_j[full_j > 0]
        energy_j[full_j > 0] = np.maximum(moved_j, floor_j)
    return count


def _watch_pass(future: Future, names: list[str], to_its_end: bool) -> dict[str, Course] | None:
    """Run one pass of the longest log. Unless `to_its_end`, it stops at a failure."""
    job = future.plant.state.jobs.jobs[_passes_s(future).argmax()]
    log_s, step_s = float(_passes_s(future).max()), future.plant.spec.run.step_s
    until_s, times_s = job["work_s"] + log_s, [future.elapsed_s]
    spares = {name: [_spare(future, name)] for name in names}
    while (left_s := until_s - job["work_s"]) > step_s / 2 and (to_its_end or not failures(future)):
        if times_s[-1] - times_s[0] > MOST_SLOWDOWN * log_s:
            return None
        future.run.advance(max(min(left_s, log_s / SAMPLES_A_PASS), step_s))
        times_s.append(future.elapsed_s)
        for name, each in spares.items():
            each.append(_spare(future, name))
    return {name: _course(future, name, np.array(each), times_s) for name, each in spares.items()}


def _spare(future: Future, name: str) -> Floats:
    """Return the charge above its floor, for each unit that is fitted."""
    full_j = stores.unit_j(future, name)
    soc = future.plant.devices[name].state.energy_j / np.maximum(full_j, 1e-30)
    return (soc - stores.floor_socs(future, name))[full_j > 0]


def _course(future: Future, name: str, spares: Floats, times_s: list[float]) -> Course:
    """`spares` has a row for each time."""
    full_j = stores.unit_j(future, name)
    means, device = np.average(spares, 1, full_j[full_j > 0]), future.plant.devices[name]
    meant = future.plant.layout.stores[name].target_soc - stores.floor_soc(future, name)
    return Course(
        fall=spares[0] - spares[-1],
        spare=spares.min(axis=0),
        ripple=np.ptp(spares, axis=0),
        is_falling=means[0] - means[-1] > slightest_per_s(future, name) * np.ptp(times_s),
        is_spent=means.max() < stores.SPENT_SHARE < meant and device.setting.in_service.any(),
        lowest_in_s=times_s[int(np.argmax(means <= max(means.min(), 0) + 1e-6))],
    )
