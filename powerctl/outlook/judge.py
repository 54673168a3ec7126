"""Runs a site on until it is clear where its stores, breakers and temperatures are heading."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from powerctl.outlook import checkpoints, heat, left_alone, meeting, outage, pace, rare
from powerctl.outlook.allowance import FAR_OFF_S, LONGEST_S, allowance_s, patience_s, playable_s
from powerctl.outlook.backup import timed_by_lost_racks
from powerctl.outlook.battery_course import BatteryCourse
from powerctl.outlook.drains import Drains
from powerctl.outlook.future import MOST_WINDOW_S, Future, Window
from powerctl.outlook.outlook import Outlook
from powerctl.outlook.passes import needs_passes, outlasts_windows, threats_by_passes
from powerctl.outlook.rounds import passes_a_round
from powerctl.outlook.steady import LEAST_WINDOWS, count_trips, in_steady_training
from powerctl.outlook.surplus import threats_once_full
from powerctl.outlook.threats import (
    Threat,
    blackout_s,
    failures,
    in_order,
    put_off,
    still_dark,
    uncut_failures,
    unserved,
)
from powerctl.outlook.trends import Wake
from powerctl.outlook.under_way import rises_s

MOST_LONG_EVENTS = 4  # that outlast the watch, and whose ends are each tried


class Findings(NamedTuple):
    threats: list[Threat]  # the earliest first
    note: str  # anything else that the reader should know
    watched_on: bool  # whether the site was also watched with its checkpoints as they fell due
    marginal: bool
    watched_s: float = 0.0  # by any further fork


def judge(fork: Any, at_peak: bool = False) -> Outlook:
    """Take over a fork that may run past the end of its scenario.

    With inference `at_peak`, which is soon over, a long event is ended only to see whether a threat
    outlives it, and a rare failure is not waited for.
    """
    future = Future(fork)
    frequent = [each for each in future.checkpoints() if each.every_s <= MOST_WINDOW_S]
    untouched = future.fork()
    course = BatteryCourse(untouched)
    found = _findings(future, course)
    # Checkpoints were held back, and their pauses may be what cools a breaker or refills a store.
    if frequent and _may_be_relieved(found, future, min(each.every_s for each in frequent)):
        future = untouched.fork()
        future.watch_by_intervals(frequent[0])
        found = _findings(future, course, doubtful=True)
    elif every_s := _in_each_ceiling_window_s(found, future):
        future = untouched.fork()
        until_s = future.lag_s + every_s + future.window_s
        found = found._replace(threats=left_alone.first_failures(future, until_s))
    elif passed_s := _held_back_until_s(found, future):
        future = untouched.fork()
        future.pass_checkpoints(passed_s)
        found = _findings(future, course)
    for _ in range(MOST_LONG_EVENTS):
        threat_s = found.threats[0].in_s if found.threats else math.inf
        if future.next_end_s() >= threat_s or (at_peak and not found.threats):
            break
        found = _once_events_end(future, found)
    for _ in range(MOST_LONG_EVENTS):
        left_s = playable_s(future.plant.spec) - future.elapsed_s
        if failures(future) or not (due_s := [s for s in rises_s(future.plant) if s <= left_s]):
            break
        found = _once_risen(future, found, max(due_s))
    found = found._replace(threats=pace.as_played(found.threats, untouched))
    # A trend says nothing of what comes after the event that may be its cause.
    foreseen = [each for each in found.threats if each.in_s <= future.next_end_s()]
    threats = foreseen or found.threats or unserved(future) or still_dark(future)
    alone = untouched.fork()
    windows = [] if threats else left_alone.watch_left_alone(alone, future)
    threats = threats or in_order(failures(alone))
    at_rest = untouched.next_change_s() == math.inf  # or else an event may be what took the charge
    if at_rest and not (threats or found.watched_on) and left_alone.lost_charge(alone, windows):
        future = untouched.fork()
        threats = (found := _findings(future, course, doubtful=True)).threats
    threats = outage.as_played(outage.with_blackout(threats, future), future, untouched)
    threats = threats or threats_once_full(future, untouched, lambda at: _from_here(at).threats)
    watched_s = max(future.elapsed_s, alone.elapsed_s, found.watched_s)
    outlook = Outlook.of(future, threats)
    outlook = outlook._replace(watched_s=watched_s, note=found.note, marginal=found.marginal)
    if not threats and left_alone.nearly_tripped(alone, windows):
        outlook = outlook.doubting([left_alone.NEARLY_TRIPPED])
    outlook = meeting.checked(outlook, future, untouched)
    return outlook if at_peak else rare.checked(outlook, future, untouched)


def _once_events_end(future: Future, found: Findings) -> Findings:
    """Judge the site again after the events that end before the first threat, or after the next.

    A threat may be gone by then, and an event's end may bring a new one, such as a recharge.
    """
    end_s, first = future.next_end_s(), {(each.kind, each.where): each for each in found.threats}
    future.resume_checkpoints()
    skips = future.skips
    future.wait_out(found.threats[0].in_s if found.threats else end_s + future.window_s)
    if threats := uncut_failures(future):  # what was seen outweighs what was foretold
        then = found
    else:
        waited_s, then = future.uncut_s(future.elapsed_s), _from_here(future)
        threats = put_off(then.threats, waited_s)
        if future.skips != skips:  # an event that was cut short has done less than it would have
            threats = [first.get(each[:2], each) for each in threats]
    return then._replace(threats=in_order(threats))


def _once_risen(future: Future, found: Findings, rise_s: float) -> Findings:
    """Judge the site again once its load has stopped rising, or its ceiling falling."""
    seen = [each for each in found.threats if each.in_s <= future.uncut_s(future.elapsed_s)]
    left_alone.first_failures(future, future.elapsed_s + rise_s)
    if threats := uncut_failures(future):
        then = found
    else:
        risen_s, then = future.uncut_s(future.elapsed_s), _from_here(future)
        threats = put_off(then.threats, risen_s)
    earliest: dict[tuple[str, str], Threat] = {}
    for each in in_order(seen + threats):
        earliest.setdefault((each.kind, each.where), each)
    return then._replace(threats=list(earliest.values()))


def _once_blacked_out(future: Future, draining: list[Threat]) -> Findings:
    """Judge the site again once its backup has the load, since the stores' course has changed."""
    waited_s, then = future.elapsed_s, _from_here(future)
    spent = [each for each in draining if each.where == "site_storage"]
    threats = [e for e in put_off(then.threats, waited_s) if not (spent and e[:2] == spent[0][:2])]
    return then._replace(threats=in_order(spent + threats), watched_on=True)


def _from_here(future: Future) -> Findings:
    after = Future(future.run)
    return _findings(after, BatteryCourse(after.fork()))


def _may_be_relieved(found: Findings, future: Future, every_s: float) -> bool:
    """A store that is only falling has been weighed against the checkpoints already.

    So has a failure in the wake of a checkpoint, unless others were held back before it.
    """
    threats, held_s = found.threats, future.first_checkpoint_s
    if found.watched_on:
        return False
    threats = [each for each in threats if each.kind != "throughput"]
    if held_s is None:
        return bool(threats)
    return held_s > every_s and any(
        each.kind != "draining" or each.in_s < held_s for each in threats
    )


def _in_each_ceiling_window_s(found: Findings, future: Future) -> float | None:
    """Return the interval of checkpoints whose absence may be all that broke the ceiling."""
    if {each.kind for each in found.threats} != {"over_ceiling"}:
        return None
    intervals_s = (each.every_s for each in future.checkpoints())
    window_s = future.plant.spec.site.ceiling_window_s
    return max((each for each in intervals_s if MOST_WINDOW_S < each < window_s), default=None)


def _held_back_until_s(found: Findings, future: Future) -> float | None:
    """Return how far to go with rare checkpoints, if one was held back before a failure.

    A store's drain and a slow pace have been weighed against the checkpoints already.
    """
    failing = [each for each in found.threats if each.kind not in ("draining", "throughput")]
    if not failing or future.first_checkpoint_s is not None or found.watched_on:
        return None
    until_s = min(failing[0].in_s, allowance_s(future.plant.spec))
    return until_s if any(each.due_in_s < until_s for each in future.checkpoints()) else None


def _findings(future: Future, course: BatteryCourse, doubtful: bool = False) -> Findings:
    on_batteries = not future.plant.state.intake.buildings["fed"].all()
    threats, windows = in_steady_training(future)
    heating = future.elapsed_s >= LONGEST_S and heat.keeps_heat(future, windows)
    if found := _under_a_long_log(future, course.start, threats, windows):
        return found
    wakes, trips = list[Wake](), count_trips(future)
    on_batteries |= not future.plant.state.intake.buildings["fed"].all()
    if not threats:
        threats, wakes = checkpoints.watch_wakes(future, windows)
    slow = pace.slowed_by_checkpoints(future, windows, wakes) if wakes else []
    deep = checkpoints.drew_deep(future, windows, wakes)
    drains = Drains(future, windows, wakes, course)
    draining = list(drains.threats())
    doubtful, later = doubtful or bool(draining) or drains.unsure or deep, list[Window]()
    doubtful = doubtful or checkpoints.came_near(windows, wakes) or checkpoints.outlasted(wakes)
    # Rack batteries recharge no harder as they empty, so only a slow fall of theirs is in doubt.
    plain = [each for each in draining if each.where != "site_storage" and each.in_s < LONGEST_S]
    if doubtful and not (threats or plain):
        lit = blackout_s(future) is None
        later, draining = _watch_longer(future, drains, draining)
        if not (threats := failures(future)) and lit and blackout_s(future) is not None:
            return _once_blacked_out(future, draining)
    if count_trips(future) > trips:  # so the stores' course was read from a site that is no more
        draining = [each for each in draining if each.in_s <= min(one.in_s for one in threats)]
    if failures(future) and outlasts_windows(future):  # so only what was seen is known
        draining = [each for each in draining if each.in_s <= future.elapsed_s]
    if on_batteries:
        draining = timed_by_lost_racks(future, draining, threats)
    threats = in_order(threats + draining + slow)
    doubted = [checkpoints.DREW_DEEP * deep, heat.STILL_HEATING * heating] * (not threats)
    note = " ".join(filter(None, (drains.note, *doubted)))
    return Findings(threats, note, len(later) >= LEAST_WINDOWS, drains.marginal)


def _watch_longer(
    future: Future, drains: Drains, draining: list[Threat]
) -> tuple[list[Window], list[Threat]]:
    """Go on with checkpoints as they fall due. Return those windows, and what drains by them."""
    until_s = allowance_s(future.plant.spec)
    if until_s < future.elapsed_s + LEAST_WINDOWS * future.window_s:  # as after a long outage
        until_s += future.elapsed_s
    later = checkpoints.watch_on(future, until_s)
    if not (failures(future) and draining):
        drains.revise(later)
        fell, draining = _has_site_storage(draining), list(drains.threats())
        if fell or drains.sank("site_storage"):
            drains.weigh(_has_site_storage(draining), later)
    # A fall that an event's end turns round says nothing of an edge.
    in_reach = (
        patience_s(future.plant.spec) == FAR_OFF_S < future.elapsed_s + future.next_change_s()
    )
    if drains.on_the_edge and in_reach and not failures(future):
        later += checkpoints.watch_on(future, FAR_OFF_S)
        drains.settle(later)
        draining = list(drains.threats())
    return later, draining


def _has_site_storage(draining: Sequence[Threat]) -> bool:
    return any(each.where == "site_storage" for each in draining)


def _under_a_long_log(
    future: Future, untouched: Future, threats: list[Threat], windows: Sequence[Window]
) -> Findings | None:
    """Replace what the windows' trends foretold with what whole passes of the log show."""
    if failures(future) or not needs_passes(future):
        return None
    names = [name for name in windows[-1].charges if name != "capacitor"]
    foretold, a_round = ("breaker_trip", "throughput"), passes_a_round(future)
    in_doubt = names or a_round or future.plant.spec.has_min_throughput
    if not (in_doubt or any(each.kind in foretold for each in threats)):
        return None
    # The windows held checkpoints back, which has changed how they meet the log.
    onward = (untouched if a_round and untouched.next_change_s() == math.inf else future).fork()
    if (found := threats_by_passes(onward, names, a_round)) is None:
        return None
    future.logs_were_played = True
    found += [each for each in threats if each.kind not in foretold]
    found = found or checkpoints.watch_wakes(future, windows)[0]
    return Findings(in_order(found), "", True, False, onward.elapsed_s)
