"""Where the breakers' heat is heading. Arrays have the power tree's nodes, and then the feeds."""

from collections.abc import Sequence

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.models.core.topology import BUILDING
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat


def goal_heat(future: Future, first: Window, last: Window) -> Floats:
    """Return the heat at which each breaker comes to rest, from τ dH/dt = goal − H."""
    kept = np.exp(-(last.end_s - first.end_s) / _taus_s(future))
    return (last.heat - kept * first.heat) / (1 - kept)


def first_trip(future: Future, windows: Sequence[Window]) -> list[Threat]:
    """Return the first breaker to trip if all stays as it is, or nothing."""
    plant, last = future.plant, windows[-1]
    tree, goal = plant.state.tree, goal_heat(future, windows[max(len(windows) - 3, 0)], last)
    dead = np.r_[tree.dead, plant.state.feeds.breakers["tripped"]]
    tripping = np.flatnonzero((goal > tree.trip_heat) & ~dead)
    gaps = (goal - last.heat)[tripping] / (goal[tripping] - tree.trip_heat)
    left_s = _taus_s(future)[tripping] * np.log(gaps)
    ids = (*plant.spec.topology.ids, *plant.devices["feeds"].ids)
    return [
        Threat("breaker_trip", ids[tripping[at]], last.end_s + float(left_s[at]))
        for at in left_s.argsort()[:1]
    ]


def _taus_s(future: Future) -> Floats:
    tree, feeds = future.plant.state.tree, future.plant.state.feeds
    by_node = np.array(tree.taus_s)[np.maximum(tree.kind - BUILDING, 0)]
    return np.r_[by_node, np.full(len(feeds.breakers), feeds.tau_s)]
