"""Times threats with inference's demand as it comes. They were found with that demand held."""

import math

from powerctl.outlook import stores
from powerctl.outlook.allowance import allowance_s, patience_s
from powerctl.outlook.backup import emptied_batteries
from powerctl.outlook.future import Future
from powerctl.outlook.spending import Spending
from powerctl.outlook.threats import (
    SEEN_KINDS,
    Threat,
    as_one,
    failures,
    in_order,
    put_off,
    unserved,
)
from powerctl.results.wording import span

MAY_COME_SOONER = (
    "Demand was played as it comes for the next {}, and no equipment gave way. After that, a lower "
    "burst may bring a failure sooner than is foretold."
)
COMES_LATER = (
    "The time is for a demand that stays high. With demand as it comes, no equipment gave way in "
    "the next {}."
)
PEAK_PASSED = (
    "With demand as it comes, the site got through the next peak, so the time is that of the one "
    "after. The test at the peak errs on the safe side, and the site may get through that one too."
)
NOT_YET_SPENT = (
    "A store's time is for a demand that stays as it is, or at its peak. With demand as it comes, "
    "the store was not spent in the next {}, and its real time may differ by a factor of two or "
    "more."
)
IN_REACH = 1.5  # a store is waited for while its fall so far would spend it in this much patience


def as_demand_comes(
    future: Future, foretold: list[Threat], every_s: float | None = None
) -> tuple[list[Threat], list[str]]:
    """Play demand as it comes, since that may bring a threat sooner or later than was foretold.

    Returns the threats, and notes on those that were not seen. `every_s` is how often the peak
    comes at which they were found, if they would come again with it.
    """
    if not foretold:
        return foretold, []
    play = Spending(future)
    threats, note = _by_first_failure(play, foretold, every_s)
    draining = {each.where: each for each in threats if each.kind == "draining"}
    before = {each.kind for each in _failed(future)}
    unspent = _until_spent(play, {name for name in draining if draining[name].in_s})
    if failures(future):  # which a store may have brought on, although it was not foretold
        play.watch_low_stores()
    spent = [
        each._replace(at_peak=each.where in draining and draining[each.where].at_peak)
        for each in play.threats()
        if each.where in draining or failures(future)
    ]
    # Other failures may have come while a store was waited for.
    later = [each for each in _failed(future) if each.kind not in before]
    kinds = {each.kind for each in later} | ({"unserved"} if failures(future) else set())
    stale = [draining[name] for name in play.spent_s if name in draining]
    rest = [each for each in threats if each.kind not in kinds and each not in stale]
    lost = unserved(future) if failures(future) else []
    unspent -= play.spent_s.keys()
    notes = [note * (not later), NOT_YET_SPENT.format(span(future.elapsed_s)) * bool(unspent)]
    return in_order(spent + lost + later + rest), notes


def _by_first_failure(
    play: Spending, foretold: list[Threat], every_s: float | None
) -> tuple[list[Threat], str]:
    future, due_s = play.future, {each.kind: each.in_s for each in reversed(foretold)}
    first_s, until_s = foretold[0].in_s, allowance_s(future.plant.spec)
    to_see_s = [due_s[kind] for kind in due_s if kind in (*SEEN_KINDS, "ups_empty")]
    until_s = until_s if to_see_s else min(until_s, first_s)
    while not failures(future) and future.elapsed_s < until_s:
        play.watch()
    failed = _failed(future)
    seen = [each for each in failed if each.kind in due_s or each.in_s < first_s - future.window_s]
    if not seen:
        played_s = future.elapsed_s
        overdue = not failed and played_s > min(to_see_s, default=math.inf) + future.window_s
        if overdue and every_s:
            slow = [each for each in foretold if each.kind == "throughput"]  # which was not watched
            passed = (each for each in foretold if each not in slow)
            return slow + put_off(passed, every_s), PEAK_PASSED
        words = MAY_COME_SOONER if played_s < first_s else COMES_LATER if overdue else ""
        return foretold, words.format(span(played_s))
    # What was foretold to come with that failure is put off with it.
    later_s = max(seen[0].in_s - due_s.get(seen[0].kind, math.inf), 0.0)
    kinds = {each.kind for each in seen}
    rest = put_off((each for each in foretold if each.kind not in kinds), later_s)
    return in_order(seen + rest), ""


def _failed(future: Future) -> list[Threat]:
    return in_order(failures(future) + as_one(emptied_batteries(future), future.window_s))


def _until_spent(play: Spending, names: set[str]) -> set[str]:
    """Play on, and return those of the stores that were not spent in the time that allows."""
    future, spec, names = play.future, play.future.plant.spec, names & play.names
    while (names := names - play.spent_s.keys()) and future.elapsed_s < patience_s(spec):
        if future.elapsed_s >= allowance_s(spec) and not any(_in_reach(play, e) for e in names):
            break
        play.watch()
    return names


def _in_reach(play: Spending, name: str) -> bool:
    means = [each.charges[name].mean for each in play.windows if name in each.charges]
    if not means:
        return False
    future, lost = play.future, means[0] - means[-1]
    spare = means[0] - stores.floor_soc(future, name)
    return spare * future.elapsed_s < IN_REACH * lost * patience_s(future.plant.spec)
