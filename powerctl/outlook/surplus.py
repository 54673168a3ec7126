"""Whether an island's generators are kept over their least load only by batteries that charge."""

from collections.abc import Sequence

import numpy as np

from powerctl.outlook import left_alone, stores
from powerctl.outlook.allowance import playable_s
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat, failures, in_order, put_off

WINDOWS = 3
AT_LEAST_SHARE = 1.01  # of their least load, under which generators can turn down no further
RISE_J = 1.0  # in a window, which is more than rounding
PLAYED_SHARE = 1.5  # of the time that the batteries would take to fill at their present rate


def threats_once_full(future: Future) -> list[Threat]:
    """Try the island with those batteries full. What fails then is timed by playing the wait."""
    if not _least_mw(future):
        return []
    trial, wait_s = future.fork(), 0.0
    # Site storage may begin to fill only when the recharge of the others is over.
    for names in (("ups", "rack_battery"), ("site_storage",)):
        wait_s += _fill(trial, names)
    trial.run.advance(WINDOWS * trial.window_s * bool(wait_s))
    if not (found := in_order(failures(trial))):
        return []
    until_s = trial.elapsed_s + PLAYED_SHARE * wait_s
    if until_s > playable_s(future.plant.spec):
        return put_off(found, wait_s)
    return left_alone.first_failures(future.fork(), until_s)


def _least_mw(future: Future) -> float:
    units, groups = future.plant.devices["generators"].state
    least_w = (units["min_load_share"] * groups["running"] * groups["unit_w"]).sum()
    return max(float(least_w), 0.0) / 1e6 * bool(future.plant.state.bus.now[0]["islanded"])


def _fill(trial: Future, names: Sequence[str]) -> float:
    """Watch, and fill those that charge all the while. Return how long they would have taken."""
    windows, wait_s = [trial.watch(by_rack=False) for _ in range(WINDOWS)], 0.0
    for name in names:
        if name == "ups":
            units = trial.plant.state.ups.units
            energy_j, full_j = units["energy_j"], units["capacity_j"]
            rises_j = np.diff([each.ups_j for each in windows], axis=0)
        elif all(name in each.charges for each in windows) and _may_fill(trial, name, windows):
            energy_j, full_j = trial.plant.devices[name].state.energy_j, stores.unit_j(trial, name)
            rises_j = np.diff([each.charges[name].mean * full_j for each in windows], axis=0)
        else:
            continue
        if (rising := (rises_j > RISE_J).all(axis=0)).any():
            left = (full_j - energy_j)[rising] / rises_j[-1][rising]
            wait_s, energy_j[rising] = max(wait_s, left.max() * trial.window_s), full_j[rising]
    return float(wait_s)


def _may_fill(trial: Future, name: str, windows: Sequence[Window]) -> bool:
    """Site storage stops at its target charge, unless the generators leave it no choice."""
    return name != "site_storage" or windows[-1].grid_mw < AT_LEAST_SHARE * _least_mw(trial)
