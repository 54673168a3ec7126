"""Runs a site on just as a longer run would go, where it has little room.

Windows of steady training and single checkpoints show trends. They do not show a controller that
begins to hunt, or a checkpoint that falls in a recharge or meets another job's step badly.
"""

import statistics
from collections.abc import Sequence
from itertools import dropwhile

from powerctl.outlook.allowance import LONGEST_S, affordable_s, allowance_s, patience_s, playable_s
from powerctl.outlook.checkpoints import NEAR_MISS_SHARE, watch_on
from powerctl.outlook.future import SETTLING_WINDOWS, Future, Window
from powerctl.outlook.stores import SPENT_SHARE
from powerctl.outlook.threats import Threat, failures, in_order
from powerctl.outlook.trends import long_fall_per_s

LITTLE_ROOM_SHARE = 0.85
"""A site has little room once its load is this share of the ceiling, or of what trips a breaker.
The three-band controller holds a capped load at a little more than this."""
WORK_SHARE, LEAST_S = 1 / 3, 300.0
"""This watch takes that share of a default run's work, or all of it after a near miss. If that
share buys less than LEAST_S, the watch would add little to the windows, and is left out."""
NEAR_TRIP_SHARE = 0.7
"""A breaker has nearly tripped if its heat rose this share of the way from its usual level to a
trip. A controller that hunts in spells does that, and a longer spell may come hours later."""
NEARLY_TRIPPED = (
    "A breaker's heat rises and falls, and came close to a trip in the time watched. A longer "
    "spell of high load may trip it, so confirm with a run of a day."
)


def watch_left_alone(untouched: Future, watched: Future) -> list[Window]:
    """`untouched` stands at the end of the run, and `watched` is the fork that found no threat."""
    spec = watched.plant.spec
    if until_s := _checkpoints_in_an_outage_s(untouched):
        first_failures(untouched, until_s)
    usual_s = min(WORK_SHARE * affordable_s(spec), LONGEST_S)
    # Off the mains, the ceiling and the breakers say nothing of the room that is left.
    has_room = untouched.on_mains and watched.on_mains
    has_room &= max(watched.load_shares, default=0) < LITTLE_ROOM_SHARE
    if has_room or usual_s < LEAST_S:
        return []
    untouched.resume_checkpoints()
    windows = []
    while not failures(untouched) and untouched.elapsed_s < allowance_s(spec):
        seen = watched.load_shares + untouched.load_shares
        if untouched.elapsed_s >= usual_s and not _came_near(seen):
            break
        windows.append(untouched.watch(by_rack=False))
    if nearly_tripped(untouched, windows):
        windows += watch_on(untouched, patience_s(spec))
    return windows


def _checkpoints_in_an_outage_s(untouched: Future) -> float:
    """Return when each job has written its next checkpoint, of those due before an outage ends.

    The first fork waits the outage out with checkpoints held back, and tries them only after it.
    """
    now = untouched.plant.state.bus.now[0]
    if untouched.on_mains and not now["islanded"]:
        return 0.0
    end_s = min(max(untouched.ends_s(), default=0.0), playable_s(untouched.plant.spec))
    pause_s = untouched.plant.state.jobs.jobs["checkpoint_s"]
    due = (each for each in untouched.checkpoints() if each.due_in_s < end_s)
    settle_s = SETTLING_WINDOWS * untouched.window_s
    return max((each.due_in_s + pause_s[each.jobs].max() + settle_s for each in due), default=0.0)


def nearly_tripped(future: Future, windows: Sequence[Window]) -> bool:
    """Heat that is left from the run, and only falls in those windows, does not count."""
    if not windows:
        return False
    shares = [each.heat.max() / future.plant.state.tree.trip_heat for each in windows]
    usual = statistics.median(shares)
    highest = max(dropwhile(lambda share: share > usual, shares))
    return bool(highest > usual + NEAR_TRIP_SHARE * (1 - usual))


def lost_charge(future: Future, windows: Sequence[Window]) -> bool:
    """Return whether a battery fell steadily through those windows, or fell far.

    The trend of a few windows can miss that, where jobs drift in and out of step.
    """
    if len(windows) < 3:
        return False
    names = set.intersection(*(set(each.charges) for each in windows)) - {"capacitor"}
    return any(
        long_fall_per_s(future, name, windows, len(windows) // 3)
        or windows[-1].charges[name].high < windows[0].charges[name].low - SPENT_SHARE
        for name in names
    )


def first_failures(untouched: Future, until_s: float) -> list[Threat]:
    """Return what fails in the first window in which anything does, up to that time."""
    untouched.resume_checkpoints()
    while not (found := failures(untouched)) and untouched.elapsed_s < until_s:
        untouched.run.advance(untouched.window_s)
    return in_order(found)


def _came_near(load_shares: Sequence[float]) -> bool:
    usual = statistics.median(load_shares)
    return max(load_shares) > usual + NEAR_MISS_SHARE * (1 - usual)
