"""Where the feeds' breakers, the UPS batteries and the transfer switches are heading."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat


def feed_goal_heat(future: Future, first: Window, last: Window) -> Floats:
    """Return the heat at which each feed's breaker comes to rest, from τ dH/dt = goal − H."""
    kept = math.exp(-(last.end_s - first.end_s) / future.plant.state.feeds.tau_s)
    return (last.feed_heat - kept * first.feed_heat) / (1 - kept)


def backup_threats(future: Future, windows: Sequence[Window]) -> list[Threat]:
    """Return the first feed to trip and the first UPS to run out, if all stays as it is."""
    found = _feed_trips(future, windows), _empty_batteries(future, *windows[-2:])
    return [first for each in found if (first := min(each, key=_in_s, default=None))]


def _in_s(threat: Threat) -> float:
    return threat.in_s


def _feed_trips(future: Future, windows: Sequence[Window]) -> Iterator[Threat]:
    device, last = future.plant.devices["feeds"], windows[-1]
    feeds, goal = device.state, feed_goal_heat(future, windows[max(len(windows) - 3, 0)], last)
    for at in np.flatnonzero((goal > feeds.trip_heat) & ~feeds.breakers["tripped"]):
        ratio = (goal[at] - last.feed_heat[at]) / (goal[at] - feeds.trip_heat)
        yield Threat("breaker_trip", device.ids[at], last.end_s + feeds.tau_s * math.log(ratio))


def _empty_batteries(future: Future, first: Window, last: Window) -> Iterator[Threat]:
    """A UPS that ran out while it was watched counts too, even if rack batteries then took over."""
    for entry in future.news():
        if entry.kind == "ups_empty":
            yield Threat("ups_empty", entry.target, future.since_end_s(entry.time_s))
    plant, units = future.plant, future.plant.state.ups.units
    switch_ticks = plant.devices["intake"].next_switch_ticks()
    for at in np.flatnonzero(units["on_battery"] & ~units["input_good"]):
        load_w = (first.ups_j[at] - last.ups_j[at]) / (last.end_s - first.end_s)
        left_s = units["energy_j"][at] / load_w if load_w > 0 else math.inf
        if left_s < (switch_ticks[at] - plant.tick) * plant.spec.run.step_s:
            name = plant.spec.topology.building_ids[at]
            yield Threat("ups_empty", name, future.elapsed_s + float(left_s))
