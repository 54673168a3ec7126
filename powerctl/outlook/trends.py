"""How fast a store's charge falls: in steady training, and over whole checkpoint intervals."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.core.device import J_PER_MWH
from powerctl.models.core.ledger import LOAD
from powerctl.outlook.future import Future, Window

SLOWEST_EMPTYING_S, LEAST_LOAD_SHARE = 7 * 86400.0, 2e-4
"""A drain is too slight to count only if it is so both for the store and for the site. By the first
alone, a large enough store would cure any."""
RIPPLE_ERROR = 0.2
"""Two windows' mean charges can differ by this share of the ripple with no drain at all."""
LASTING_SHARE = 0.5
"""A fall that slows to under this share of itself, from one stretch to the next, is settling."""


class Wake(NamedTuple):
    """The windows around one checkpoint, which comes again every `every_s`."""

    every_s: float
    before: Window
    after: list[Window]
    due_in_s: float  # when it would have come, from the end of the run


def fall_per_s(future: Future, name: str, windows: Sequence[Window]) -> float:
    """Return how fast the mean charge fell through those windows, or 0 if that is too slight."""
    if name not in windows[0].charges:
        return 0.0
    fall = slope(windows, mean_of(name))
    return fall if fall > slightest_per_s(future, name) else 0.0


def cycle_fall_per_s(future: Future, name: str, wakes: Sequence[Wake]) -> float:
    """Return the same over whole checkpoint intervals."""
    if name not in wakes[0].before.charges:
        return 0.0
    ripples = ((each.after[-1].charges[name], each.every_s) for each in wakes)
    error = RIPPLE_ERROR * sum((last.high - last.low) / every_s for last, every_s in ripples)
    fall = cycle_slope(wakes, mean_of(name))
    return fall if fall > max(error, slightest_per_s(future, name)) else 0.0


def may_fall(future: Future, name: str, wakes: Sequence[Wake]) -> bool:
    """Return whether the charge fell over whole checkpoint intervals, with no room for error."""
    if not wakes or name not in wakes[0].before.charges:
        return False
    return bool(cycle_slope(wakes, mean_of(name)) > slightest_per_s(future, name))


def long_fall_per_s(future: Future, name: str, windows: Sequence[Window], span: int) -> float:
    """Return the lasting fall through the last three stretches, each of `span` windows."""
    means = np.array([each.charges[name].mean for each in windows[-3 * span :]])
    earlier, later = -np.diff(means.reshape(3, span).mean(axis=1)) / (span * future.window_s)
    lasts = min(earlier, later) > slightest_per_s(future, name) and later > LASTING_SHARE * earlier
    return float(later) if lasts else 0.0


def mean_of(name: str) -> Callable[[Window], float]:
    return lambda window: window.charges[name].mean


def slope(windows: Sequence[Window], charge: Callable[[Window], Any]) -> Any:
    """Return the fall of a charge in a second, which is negative if it rose."""
    first, last = windows[0], windows[-1]
    return (charge(first) - charge(last)) / (last.end_s - first.end_s)


def cycle_slope(wakes: Sequence[Wake], charge: Callable[[Window], Any]) -> Any:
    """What was not watched of an interval is taken to go on as the last wake's later half did.

    Wakes that outlast their intervals hold more of a steady fall than those do, so it is taken off.
    """
    fall, unwatched = 0.0, 1.0
    for every_s, before, after, _ in wakes:
        fall += (charge(before) - charge(after[-1])) / every_s
        unwatched -= (after[-1].end_s - before.end_s) / every_s
    tail = after[len(after) // 2 :]
    if unwatched < 0 and len(after) > 1:
        return fall + unwatched * np.maximum(slope(after[-2:], charge), 0)
    return fall + unwatched * slope(tail, charge) if len(tail) > 1 else fall


def slightest_per_s(future: Future, name: str) -> float:
    plant = future.plant
    load_w = plant.ledger.totals[plant.places[LOAD]] / plant.time_s
    capacity_j = plant.layout.stores[name].energy_mwh * J_PER_MWH
    return min(1 / SLOWEST_EMPTYING_S, LEAST_LOAD_SHARE * load_w / capacity_j)
