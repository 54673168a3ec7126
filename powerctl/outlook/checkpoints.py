"""What checkpoints do to a site: one of each brought forward, and more if that leaves a doubt."""

from collections.abc import Sequence

from powerctl.outlook.future import MOST_CHECKPOINTS, Future, Window
from powerctl.outlook.pace import is_still_slowed
from powerctl.outlook.threats import Threat, failures
from powerctl.outlook.trends import Wake, cycle_fall_per_s, fall_per_s

MOST_WAKE_WINDOWS = 10
NEAR_MISS_SHARE = 0.3
"""A checkpoint that takes the meter this share of the way to the ceiling may take it over another
time, when it meets the other jobs' steps and the controller's polls differently."""
DREW_DEEP = (
    "A checkpoint took much of site storage's charge. One that meets the other jobs at another "
    "moment may empty it, so confirm with a run that has several."
)


def watch_wakes(future: Future, steady: Sequence[Window]) -> tuple[list[Threat], list[Wake]]:
    """Bring each job's checkpoint forward, and watch until the stores' course after it is clear."""
    checkpoints, wakes = future.checkpoints()[:MOST_CHECKPOINTS], list[Wake]()
    for each in checkpoints:
        early_s = each.due_in_s - future.elapsed_s  # by which it is brought forward
        future.checkpoint(each.jobs)
        wakes.append(
            Wake(each.every_s, (wakes[-1].after if wakes else steady)[-1], [], each.due_in_s)
        )
        while _needs_more(future, steady, wakes, is_last=each is checkpoints[-1]):
            wakes[-1].after.append(future.watch())
            if threats := failures(future):
                return [one._replace(in_s=max(one.in_s + early_s, 0.0)) for one in threats], []
    return [], wakes


def came_near(steady: Sequence[Window], wakes: Sequence[Wake]) -> bool:
    usual = max(each.peak_share for each in steady[-2:])
    peaks = (each.peak_share for wake in wakes for each in wake.after)
    return usual < 1 and max(peaks, default=0) > usual + NEAR_MISS_SHARE * (1 - usual)


def drew_deep(future: Future, steady: Sequence[Window], wakes: Sequence[Wake]) -> bool:
    """Return whether a checkpoint took so much of site storage that another may empty it."""
    name, beside_others = "site_storage", bool(future.working.sum() > 1)
    if not (beside_others and wakes and name in steady[-1].charges):
        return False
    lows = (each.charges[name].low for wake in wakes for each in wake.after if name in each.charges)
    return bool(min(lows, default=1.0) < (1 - NEAR_MISS_SHARE) * steady[-1].charges[name].low)


def outlasted(wakes: Sequence[Wake]) -> bool:
    """Return whether a store was still disturbed when the next checkpoint would have come."""
    return any(
        len(after) > 1 and after[-1].end_s - before.end_s > every_s
        for every_s, before, after, _ in wakes
    )


def watch_on(future: Future, until_s: float) -> list[Window]:
    """Go on with checkpoints as they fall due, until a failure or that time."""
    windows = []
    future.resume_checkpoints()
    while future.elapsed_s <= until_s - future.window_s and not failures(future):
        windows.append(future.watch(by_rack=False))
    future.hold_checkpoints()
    return windows


def _needs_more(
    future: Future, steady: Sequence[Window], wakes: Sequence[Wake], is_last: bool
) -> bool:
    every_s, before, after, _ = wakes[-1]
    if not after:
        return True
    in_time = after[-1].end_s - before.end_s < every_s and len(after) < MOST_WAKE_WINDOWS
    if in_time and is_still_slowed(future, steady, [before, *after]):
        return True
    fell = {name: fall_per_s(future, name, steady[-2:]) > 0 for name in after[-1].charges}
    falls = {name: cycle_fall_per_s(future, name, wakes) > 0 for name in fell}
    if len(after) < 2 + is_last:  # the last wake needs two windows of its own for a trend
        return any(fell.values()) or any(falls.values())
    # No trial at low charge will follow for a rack battery, so its trend must be the lasting one.
    return is_last and in_time and fell.get("rack_battery") != falls.get("rack_battery")
