"""Where the feeds' breakers, the UPS batteries and the transfer switches are heading."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat

SLOWING_HZ = 0.002  # from one window to the next


def feed_goal_heat(future: Future, first: Window, last: Window) -> Floats:
    """Return the heat at which each feed's breaker comes to rest, from τ dH/dt = goal − H."""
    kept = math.exp(-(last.end_s - first.end_s) / future.plant.state.feeds.tau_s)
    return (last.feed_heat - kept * first.feed_heat) / (1 - kept)


def backup_threats(future: Future, windows: Sequence[Window]) -> list[Threat]:
    """Return the first feed to trip and the first UPS to run out, if all stays as it is."""
    found = _feed_trips(future, windows), _empty_batteries(future, windows[-3:])
    threats = [first for each in found if (first := min(each, key=_in_s, default=None))]
    return threats + [Threat("frequency", "site", future.elapsed_s)] * is_slowing(windows)


def is_slowing(windows: Sequence[Window]) -> bool:
    """Generators that are only just overloaded slow down for minutes before a relay trips them."""
    falls_hz = -np.diff([each.frequency_hz for each in windows[-3:]], axis=0)
    return len(falls_hz) == 2 and bool((falls_hz > SLOWING_HZ).all(axis=0).any())


def _in_s(threat: Threat) -> float:
    return threat.in_s


def _feed_trips(future: Future, windows: Sequence[Window]) -> Iterator[Threat]:
    device, last = future.plant.devices["feeds"], windows[-1]
    feeds, goal = device.state, feed_goal_heat(future, windows[max(len(windows) - 3, 0)], last)
    for at in np.flatnonzero((goal > feeds.trip_heat) & ~feeds.breakers["tripped"]):
        ratio = (goal[at] - last.feed_heat[at]) / (goal[at] - feeds.trip_heat)
        yield Threat("breaker_trip", device.ids[at], last.end_s + feeds.tau_s * math.log(ratio))


def _empty_batteries(future: Future, windows: Sequence[Window]) -> Iterator[Threat]:
    """A UPS that ran out while it was watched counts too, even if rack batteries then took over."""
    for entry in future.news():
        if entry.kind == "ups_empty":
            yield Threat("ups_empty", entry.target, future.since_end_s(entry.time_s))
    plant, units = future.plant, future.plant.state.ups.units
    switch_ticks = plant.devices["intake"].next_switch_ticks()
    first, last = windows[-2:]
    # On a weak supply a UPS goes to its battery and back again and again, and drains all the same.
    falling = (np.diff([each.ups_j for each in windows], axis=0) < 0).all(axis=0)
    cycling = falling & (len(windows) > 2)
    for at in np.flatnonzero(units["on_battery"] & ~units["input_good"] | cycling):
        load_w = (first.ups_j[at] - last.ups_j[at]) / (last.end_s - first.end_s)
        left_s = units["energy_j"][at] / load_w if load_w > 0 else math.inf
        if left_s < (switch_ticks[at] - plant.tick) * plant.spec.run.step_s:
            name = plant.spec.topology.building_ids[at]
            yield Threat("ups_empty", name, future.elapsed_s + float(left_s))
