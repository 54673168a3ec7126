"""Where the stores are heading under a log that is too long for the windows.

A window then holds only a part of the log, so its trend says nothing. The charge is compared at the
same point of successive passes. If it falls, the passes in which it would only fall are skipped.
Where passes differ, its mean is compared over two rounds of them instead.
"""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook import stores
from powerctl.outlook.allowance import playable_s
from powerctl.outlook.drains import DRAINING_JOB_SHARE
from powerctl.outlook.future import Future
from powerctl.outlook.pace import too_slow_since
from powerctl.outlook.rounds import has_long_log, passes_s
from powerctl.outlook.threats import Threat, failures, put_off
from powerctl.outlook.trends import slightest_per_s

SAMPLES_A_PASS = 60
MOST_SLOWDOWN = 4.0  # a pass that takes longer than this many times the log is given up
PINNED_SOC, PINNED_SHARE = 1e-3, 0.05  # this near their reserve, for this share of a pass
FIRST_UNITS_SHARE = 0.1  # of a store's falling units, which may be skipped past their floor
_MARGINS = stores.TRIAL_MARGIN, 0.0, None, None
"""The store is tried as it is, then just clear of its floor, and then twice as it gets there."""


class Course(NamedTuple):
    """A store through one pass, or two rounds. The arrays are by unit, as shares of its energy."""

    fall: Floats
    spare: Floats  # at its lowest, above its floor
    ripple: Floats
    is_falling: bool
    is_spent: bool
    lowest_in_s: float  # from the end of the run, without any skipped passes


def outlasts_windows(future: Future) -> bool:
    """Return whether a log sets the stores' course, and a window cannot hold two passes of it."""
    return future.on_mains and has_long_log(future)


def needs_passes(future: Future) -> bool:
    """Return whether passes of such a log are in reach, and nothing else is still under way."""
    at_rest = future.next_change_s() == np.inf
    playable = len(_MARGINS) * passes_s(future).max() <= playable_s(future.plant.spec)
    return outlasts_windows(future) and at_rest and (playable or not future.has_unseen_trace)


def threats_by_passes(future: Future, names: list[str], a_round: int | None) -> list[Threat] | None:
    """Take over a fork. Return what gives way, or None if a pass could not be finished."""
    future.resume_checkpoints()
    skipped_s, draining = 0.0, dict[str, float]()
    for turn, margin in enumerate(_MARGINS):
        began_s, on_trial = future.elapsed_s, turn == 1 and skipped_s > 0
        if (courses := _watch_passes(future, names, a_round, to_the_end=on_trial)) is None:
            return None
        if turn == 0:
            slow = too_slow_since(future, began_s, foretell=not failures(future))
        falling = {name: each for name, each in courses.items() if each.is_falling}
        if on_trial and not falling:  # it recharges harder when low, so it never gets that low
            return slow
        for name, each in courses.items():
            if (name in falling and turn < 3) or (each.is_spent and name not in draining):
                draining[name] = skipped_s + each.lowest_in_s
        if found := put_off(failures(future), skipped_s):
            first_s = min(each.in_s for each in found)
            emptied = [name for name in names if _is_low(courses[name]) and name in draining]
            return [Threat("draining", name, first_s) for name in emptied] + found + slow
        if not falling:
            break
        if margin is not None:
            skipped_s += _skip(future, falling, margin) * (future.elapsed_s - began_s)
    assert courses is not None
    return slow + [Threat("draining", e, draining[e]) for e in names if courses[e].is_spent]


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


def _watch_passes(
    future: Future, names: list[str], a_round: int | None, to_the_end: bool
) -> dict[str, Course] | None:
    """Run one pass of the longest log, or two rounds. Unless `to_the_end`, a failure stops it."""
    job = future.plant.state.jobs.jobs[passes_s(future).argmax()]
    log_s, step_s = float(passes_s(future).max()), future.plant.spec.run.step_s
    work_s = log_s * (2 * a_round if a_round else 1)
    until_s, times_s = job["work_s"] + work_s, [future.elapsed_s]
    spares = {name: [_spare(future, name)] for name in names}
    future.note_work()
    while (left_s := until_s - job["work_s"]) > step_s / 2 and (to_the_end or not failures(future)):
        if times_s[-1] - times_s[0] > MOST_SLOWDOWN * work_s:
            return None
        future.run.advance(max(min(left_s, log_s / SAMPLES_A_PASS), step_s))
        future.note_work()
        times_s.append(future.elapsed_s)
        for name, each in spares.items():
            each.append(_spare(future, name))
    by_means = bool(a_round) and left_s <= step_s / 2
    return {
        name: _course(future, name, np.array(each), times_s, by_means)
        for name, each in spares.items()
    }


def _spare(future: Future, name: str) -> Floats:
    """Return the charge above its floor, for each unit that is fitted."""
    full_j = stores.unit_j(future, name)
    soc = future.plant.devices[name].state.energy_j / np.maximum(full_j, 1e-30)
    return (soc - stores.floor_socs(future, name))[full_j > 0]


def _course(
    future: Future, name: str, spares: Floats, times_s: list[float], by_means: bool
) -> Course:
    """`spares` has a row for each time."""
    full_j = stores.unit_j(future, name)
    means, device = np.average(spares, 1, full_j[full_j > 0]), future.plant.devices[name]
    meant = future.plant.layout.stores[name].target_soc - stores.floor_soc(future, name)
    half = len(spares) // 2
    fall = 2 * (spares[:half] - spares[-half:]).mean(axis=0) if by_means else spares[0] - spares[-1]
    mean_fall = np.average(fall, weights=full_j[full_j > 0])
    # Rack batteries that sit at their reserve have stopped shaving, whatever they regain later.
    pinned = name == "rack_battery" and np.mean(means < PINNED_SOC) > PINNED_SHARE
    is_low = bool(pinned or means.max() < stores.SPENT_SHARE)
    return Course(
        fall=fall,
        spare=spares.min(axis=0),
        ripple=np.ptp(spares, axis=0),
        is_falling=mean_fall > slightest_per_s(future, name) * np.ptp(times_s),
        is_spent=is_low and meant > stores.SPENT_SHARE and device.setting.in_service.any(),
        lowest_in_s=times_s[int(np.argmax(means <= max(means.min(), 0) + 1e-6))],
    )
