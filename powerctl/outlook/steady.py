"""Watches a site in steady training, window by window, until its course is clear."""

from collections.abc import Sequence

from powerctl.outlook import heat, stores
from powerctl.outlook.allowance import LONGEST_S, allowance_s, playable_s
from powerctl.outlook.backup import backup_threats, is_overloading, next_to_run_out, slowing
from powerctl.outlook.breakers import first_trip, goal_heat
from powerctl.outlook.future import Future, Window
from powerctl.outlook.pace import too_slow
from powerctl.outlook.threats import Threat, failures
from powerctl.outlook.trends import fall_per_s

LEAST_WINDOWS, USUAL_WINDOWS = 3, 10
"""The first window lets the site settle, and the next two show a trend. It is watched for up to
USUAL_WINDOWS while a breaker's load or a low store still moves."""
STEADY_HEAT_SHARE = 0.01
NEAR_TRIP_SHARE = 1 / 3
"""A trip within this share of the allowance is waited for, to see its time and what follows it."""
RECHARGE_SHARE = 1e-3  # of a store's energy, from one window to the next
RISING_SHARE = 0.003  # of the mean cap, from one window to the next


def in_steady_training(future: Future) -> tuple[list[Threat], list[Window]]:
    windows: list[Window] = []
    calm = 0  # windows in a row in which nothing rested or was waited for
    unchanged = 0  # and in which no load was handed over, and nothing under way came to its end

    def watch() -> None:
        nonlocal unchanged
        ending, handovers = future.next_change_s() <= future.window_s, _handovers(future)
        windows.append(future.watch())
        unchanged = 0 if ending or _handovers(future) > handovers else unchanged + 1

    while not failures(future):
        waiting = min(future.next_change_s(), future.cut_in_s()) <= LONGEST_S - future.elapsed_s
        watch()
        calm = 0 if waiting or windows[-1].resting else calm + 1
        enough = LEAST_WINDOWS + future.lag_s // future.window_s  # for a cause to show
        most_s = max(LONGEST_S, future.lag_s) * (1 if unchanged >= enough else 2)
        if heat.keeps_heat(future, windows):
            most_s = max(most_s, playable_s(future.plant.spec))
        if len(windows) >= LEAST_WINDOWS and future.elapsed_s >= most_s:
            break
        unseen = future.has_unseen_trace and future.elapsed_s < allowance_s(future.plant.spec)
        if calm >= enough and not unseen and _is_clear(future, windows, calm):
            break
    threats = failures(future)
    if threats:
        # A store's course is read from the last two windows, so nothing may change within them,
        # unless it is the store's running out that has to be shown.
        kinds = {each.kind for each in threats}
        ran_out = "island_blackout" not in kinds and any(
            each.low < stores.SPENT_SHARE for last in windows[-1:] for each in last.charges.values()
        )
        ran_out |= "racks_dropped" in kinds
        for _ in range(USUAL_WINDOWS):
            if len(windows) < 2 or (unchanged < 2 and not ran_out):
                watch()
        if stores.emptied_just_now(windows) and future.next_change_s() > future.window_s:
            watch()  # which shows whether it stays empty
        return failures(future) + next_to_run_out(future, windows), windows
    slow = first_trip(future, windows) + backup_threats(future, windows)
    return slow + too_slow(future, windows), windows


def count_trips(future: Future) -> int:
    return sum(each.kind == "breaker_trip" for each in future.news())


def _handovers(future: Future) -> int:
    """Count the failures so far that move load from one supply or store to another."""
    return sum(
        each.kind in ("breaker_trip", "island_blackout", "ups_empty") for each in future.news()
    )


def _is_clear(future: Future, windows: Sequence[Window], calm: int) -> bool:
    plant, (first, middle, last) = future.plant, windows[-3:]
    heating_up = heat.is_heating_up(future, windows)
    # A recharge is load that will end, and so may the overload or the capping that it causes.
    trip = first_trip(future, windows)
    passing = _recharging(first, last) and (trip or too_slow(future, windows))
    if heating_up or passing or slowing(windows).any() or _caps_lift_the_load(first, middle, last):
        return False
    near_s = NEAR_TRIP_SHARE * allowance_s(plant.spec)
    if any(each.in_s < near_s for each in trip) or is_overloading(windows):
        return False
    if any(stores.just_recharged(future, name, middle, last) for name in last.charges):
        return False
    # Nearly empty, a store may yet let the meter over the ceiling as its charge comes to rest.
    sinking = any(
        fall_per_s(future, name, windows[-2:]) * future.window_s * USUAL_WINDOWS
        > charge.low - stores.floor_soc(future, name)
        > 1e-6
        for name, charge in last.charges.items()
    )
    earlier, goal = goal_heat(future, first, middle), goal_heat(future, middle, last)
    overloaded = goal > plant.state.tree.trip_heat
    easing = (goal < (1 - STEADY_HEAT_SHARE) * earlier)[overloaded].any()
    controlled = overloaded.any() and plant.spec.controller.kind not in ("none", "static")
    return calm >= USUAL_WINDOWS or not (sinking or easing or controlled)


def _recharging(before: Window, last: Window) -> bool:
    return any(
        charge.mean > before.charges.get(name, charge).mean + RECHARGE_SHARE
        for name, charge in last.charges.items()
        if name != "capacitor"
    )


def _caps_lift_the_load(first: Window, middle: Window, last: Window) -> bool:
    """A controller that is still raising caps has yet to show where it will stop."""
    rising = last.cap_w > (1 + RISING_SHARE) * middle.cap_w > (1 + RISING_SHARE) * first.cap_w
    return rising and last.grid_mw > first.grid_mw
