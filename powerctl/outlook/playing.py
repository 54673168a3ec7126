"""Plays what is under way to its end, where a shortcut could miss what happens meanwhile."""

from typing import Any

from powerctl.outlook import at_reserve, emptying
from powerctl.outlook.allowance import LONGEST_S, playable_s
from powerctl.outlook.backup import emptied_batteries, next_to_run_out
from powerctl.outlook.demand import judge_with_demand, varying_demands
from powerctl.outlook.doubts import lasting_doubts
from powerctl.outlook.future import SETTLING_WINDOWS, Future
from powerctl.outlook.judge import judge
from powerctl.outlook.outlook import Outlook
from powerctl.outlook.pace import too_slow
from powerctl.outlook.rounds import has_long_log
from powerctl.outlook.spending import Spending
from powerctl.outlook.threats import Threat, as_one, failures, in_order, unserved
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
    if not (varying_demands(fork) or has_long_log(untouched) or _order_matters(untouched)):
        return judge(fork)
    future = untouched.fork()
    most_s = playable_s(future.plant.spec)
    if not _last_end_s(future, most_s):
        return judge_with_demand(fork)
    play = Spending(future)
    threats, spent = _play(play, most_s)
    if threats:
        return Outlook.of(future, in_order(spent + threats))
    played_s, notes = future.elapsed_s, list(lasting_doubts(future))
    then = judge_with_demand(future.run)
    for each in then.threats:
        spent_by_then = each.where in play.still_spent and each.in_s <= future.window_s
        if each.kind == "draining" and spent_by_then:
            spent.append(Threat("draining", each.where, play.spent_s[each.where]))
        elif each.kind != "draining" or all(one.where != each.where for one in spent):
            threats.append(each._replace(in_s=each.in_s + played_s * (each.kind != "still_dark")))
    threats = in_order([*dict.fromkeys(spent), *threats])
    return then._replace(threats=threats).after(played_s).doubting(notes)


def _ends_s(future: Future) -> list[float]:
    return future.ends_s() + [future.elapsed_s + each for each in rises_s(future.plant)]


def _order_matters(future: Future) -> bool:
    """`judge` cuts a long event short, which may move its end ahead of something else's."""
    return max(future.ends_s(), default=0.0) > LONGEST_S and len(_ends_s(future)) > 1


def _last_end_s(future: Future, most_s: float) -> float:
    """Return when the last event or rise ends, of those within that time, or 0."""
    return max((each for each in _ends_s(future) if each <= most_s), default=0.0)


def _play(play: Spending, most_s: float) -> tuple[list[Threat], list[Threat]]:
    """Run on as a longer run would, until the site has settled or something has given way.

    Returns what gave way, and the stores that count as spent. As under a steady load, one that
    merely rides out an event that ends within the hour does not count.
    """
    future, end_s, outlasted = play.future, 0.0, set[str]()
    settling_s = SETTLING_WINDOWS * future.window_s + future.lag_s
    while not failures(future):
        end_s = max(end_s, _last_end_s(future, most_s))  # one end may lead to another
        if future.elapsed_s >= end_s + settling_s:
            break
        only_long = min(future.ends_s(), default=0.0) > LONGEST_S
        play.watch(by_rack=future.plant.spec.has_min_throughput)
        outlasted |= play.at_their_floors() if only_long else set()
    slow = [each for each in too_slow(future, play.windows) if each.in_s <= future.elapsed_s]
    if failures(future):
        play.watch()
        play.watch_low_stores()
        follows = next_to_run_out(future, play.windows)
        return slow + _gave_way(future) + follows, play.threats()
    if not slow:
        future.recharge(min(most_s, future.elapsed_s + LONGEST_S), play.watch)
    spent = [each for each in play.threats() if each.where in outlasted]
    return slow + _gave_way(future), spent


def _gave_way(future: Future) -> list[Threat]:
    return as_one(emptied_batteries(future), future.window_s) + unserved(future) + failures(future)
