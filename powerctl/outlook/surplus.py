"""Whether an island's generators are kept over their least load only by batteries that charge."""

import math
from collections.abc import Callable

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook import left_alone, stores
from powerctl.outlook.allowance import affordable_s, playable_s
from powerctl.outlook.future import Future
from powerctl.outlook.threats import Threat, failures, in_order, put_off

WINDOWS = 3
RISE_J = 1.0  # in a window, which is more than rounding
PLAYED_SHARE = 1.5  # of the time that is foretold, for which the wait is played


def threats_once_full(
    future: Future, untouched: Future, judge: Callable[[Future], list[Threat]]
) -> list[Threat]:
    """Try the island with those batteries full. What fails then is timed by playing the wait.

    `judge` returns the threats to a fork, from the time at which it stands.
    """
    if not _least_mw(future):
        return []
    trial = future.fork()
    # Site storage may begin to fill only when the recharge of the others is over.
    if not (wait_s := _end_recharges(trial) + _fill_site_storage(trial)):
        return []
    trial.resume_checkpoints()
    trial.run.advance(_cycle_s(trial) + WINDOWS * trial.window_s)
    found = in_order(failures(trial))
    if not found and any(each.kind == "frequency_trip" for each in trial.news()):
        found = put_off(judge(trial.fork()), trial.elapsed_s)  # batteries now carry it alone
    if not (found := put_off(found, wait_s)):
        return []
    if (until_s := PLAYED_SHARE * found[0].in_s) > playable_s(future.plant.spec):
        return found
    return left_alone.first_failures(untouched.fork(), until_s)


def _least_mw(future: Future) -> float:
    units, groups = future.plant.devices["generators"].state
    least_w = (units["min_load_share"] * groups["running"] * groups["unit_w"]).sum()
    return max(float(least_w), 0.0) / 1e6 * bool(future.plant.state.bus.now[0]["islanded"])


def _end_recharges(trial: Future) -> float:
    """Fill each UPS and rack battery that charges all the while. Return how long that takes."""
    windows, ups = [trial.watch(by_rack=False) for _ in range(WINDOWS)], trial.plant.state.ups.units
    found: list[tuple[Floats, Floats, list[Floats]]]
    found = [(ups["energy_j"], ups["capacity_j"], [each.ups_j for each in windows])]
    if all((name := "rack_battery") in each.charges for each in windows):
        full_j = stores.unit_j(trial, name)
        had_j = [each.charges[name].mean * full_j for each in windows]
        found.append((trial.plant.devices[name].state.energy_j, full_j, had_j))
    wait_s = 0.0
    for energy_j, full_j, had_j in found:
        rises_j = np.diff(had_j, axis=0)
        if (rising := (rises_j > RISE_J).all(axis=0)).any():
            left = (full_j - energy_j)[rising] / rises_j[-1][rising]
            wait_s, energy_j[rising] = max(wait_s, left.max() * trial.window_s), full_j[rising]
    return float(wait_s)


def _fill_site_storage(trial: Future) -> float:
    """Fill it if the mean load is under the generators' least. Return how long that takes.

    Otherwise it stops near its target charge. That mean has the pauses of checkpoints in it.
    """
    name, least_mw = "site_storage", _least_mw(trial)
    if name not in trial.watch(by_rack=False).charges:
        return 0.0
    pause_s = trial.plant.state.jobs.jobs["checkpoint_s"]
    resting = sum(pause_s[each.jobs].max() / each.every_s for each in trial.checkpoints())
    if (1 - resting) * _load_and_charge(trial, WINDOWS * trial.window_s)[0] > least_mw:
        return 0.0
    trial.resume_checkpoints()
    span_s = max(_cycle_s(trial), WINDOWS * trial.window_s)
    before = _load_and_charge(trial, span_s)[1]
    load_mw, soc = _load_and_charge(trial, span_s)
    if load_mw >= least_mw or soc <= before:
        return 0.0
    trial.plant.devices[name].state.energy_j[:] = stores.unit_j(trial, name)
    return (1 - soc) / (soc - before) * span_s


def _cycle_s(trial: Future) -> float:
    """Return the fewest whole intervals of the largest job's checkpoints that fill the windows."""
    most_s = affordable_s(trial.plant.spec)
    every_s = next((each.every_s for each in trial.checkpoints() if each.every_s < most_s), 0.0)
    return every_s and every_s * math.ceil(WINDOWS * trial.window_s / every_s)


def _load_and_charge(trial: Future, span_s: float) -> tuple[float, float]:
    """Run on. Return the mean load behind site storage, and its charge in the last window."""
    plant = trial.plant

    def supplied_mj() -> float:
        return (plant.mean_mw("generation_mw") + plant.mean_mw("site_storage_mw")) * plant.time_s

    before_mj, from_s = supplied_mj(), plant.time_s
    trial.run.advance(span_s - trial.window_s)
    soc = trial.watch(by_rack=False).charges["site_storage"].mean
    return (supplied_mj() - before_mj) / (plant.time_s - from_s), soc
