"""Plays what is under way to its end, on a site whose load moves slowly meanwhile."""

from typing import Any

from powerctl.outlook import at_reserve, emptying, stores
from powerctl.outlook.allowance import LONGEST_S, playable_s
from powerctl.outlook.backup import next_to_run_out, timed_by_lost_racks
from powerctl.outlook.demand import judge_with_demand, varying_demands
from powerctl.outlook.doubts import lasting_doubts
from powerctl.outlook.future import SETTLING_WINDOWS, Future, Window
from powerctl.outlook.judge import judge
from powerctl.outlook.outlook import Outlook
from powerctl.outlook.pace import too_slow
from powerctl.outlook.rounds import has_long_log
from powerctl.outlook.threats import Threat, failures, in_order, unserved
from powerctl.outlook.under_way import rises_s


def judge_any_site(fork: Any) -> Outlook:
    """Return the outlook as `judge` does, for any site."""
    untouched, are_low = Future(fork.fork()), at_reserve.are_low(fork.plant)
    outlook = _judge_through_events(fork, untouched)
    if has_long_log(untouched):
        outlook = emptying.as_played(outlook, untouched)
    if not are_low:
        return outlook
    return outlook._replace(threats=at_reserve.with_spent_batteries(untouched, outlook.threats))


def _judge_through_events(fork: Any, untouched: Future) -> Outlook:
    if not (varying_demands(fork) or has_long_log(untouched)):
        return judge(fork)
    future = untouched.fork()
    most_s = playable_s(future.plant.spec)
    if not _last_end_s(future, most_s):
        return judge_with_demand(fork)
    if threats := _play(future, most_s):
        return Outlook.of(future, in_order(threats))
    played_s, notes = future.elapsed_s, list(lasting_doubts(future))
    then = judge_with_demand(future.run)
    threats = [
        each._replace(in_s=each.in_s + played_s * (each.kind != "still_dark"))
        for each in then.threats
    ]
    return then._replace(threats=threats).after(played_s).doubting(notes)


def _last_end_s(future: Future, most_s: float) -> float:
    """Return when the last event or rise ends, of those within that time, or 0."""
    ends_s = future.ends_s() + [future.elapsed_s + each for each in rises_s(future.plant)]
    return max((each for each in ends_s if each <= most_s), default=0.0)


def _play(future: Future, most_s: float) -> list[Threat]:
    """Run on as a longer run would, until the site has settled or something has given way."""
    future.resume_checkpoints()
    paced, end_s, windows = future.plant.spec.has_min_throughput, 0.0, list[Window]()
    settling_s = SETTLING_WINDOWS * future.window_s + future.lag_s
    while not failures(future):
        end_s = max(end_s, _last_end_s(future, most_s))  # one end may lead to another
        if future.elapsed_s >= end_s + settling_s:
            break
        windows.append(future.watch(by_rack=paced))
    slow = [each for each in too_slow(future, windows) if each.in_s <= future.elapsed_s]
    if failures(future):
        return slow + unserved(future) + _with_spent_stores(future, windows)
    if not slow:
        future.recharge(min(most_s, future.elapsed_s + LONGEST_S))
    return slow + unserved(future) + failures(future)


def _with_spent_stores(future: Future, windows: list[Window]) -> list[Threat]:
    """Return the failures, the stores that ran out with them, and any UPS that will follow."""
    on_batteries = not future.plant.state.intake.buildings["fed"].all()
    for _ in range(stores.HOVER_WINDOWS):
        windows.append(future.watch(by_rack=False))
        times_s = {name: stores.pinned_in_s(future, name, windows) for name in windows[-1].charges}
        if spent := [Threat("draining", name, s) for name, s in times_s.items() if s is not None]:
            break
    if on_batteries:
        spent = timed_by_lost_racks(future, spent, failures(future))
    return failures(future) + spent + next_to_run_out(future, windows)
