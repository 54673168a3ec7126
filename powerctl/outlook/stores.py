"""Where a store's charge is heading."""

import copy
from collections.abc import Sequence

import numpy as np

from powerctl.models.core.device import J_PER_MWH
from powerctl.models.core.ledger import LOAD
from powerctl.outlook.future import Charge, Future, Window

SLOWEST_EMPTYING_S, LEAST_LOAD_SHARE = 7 * 86400.0, 2e-4
"""A drain is too slight to count only if it is so both for the store and for the site. By the first
alone, a large enough store would cure any."""
SPENT_SHARE = 0.05
"""A store is spent if its charge never gets this far above its floor, and is not rising."""
TRIAL_WINDOWS, TRIAL_MARGIN = 8, 0.1
"""A trial at low charge lasts up to this many windows. The store starts this share of its ripple
clear of its floor, and has recovered once it has gained as much again."""


def floor_soc(future: Future, name: str) -> float:
    """A rack battery stops shaving at its reserve, but gives all that it has in a utility loss."""
    keys, fed = getattr(future.plant.spec, name), future.plant.state.tree.setting.fed.all()
    return getattr(keys, "reserve_share", 0.0) * fed


def fall_per_s(future: Future, name: str, windows: Sequence[Window]) -> float:
    """Return how fast the mean charge fell through those windows, or 0 if that is too slight."""
    plant, first, last = future.plant, windows[0], windows[-1]
    if name not in first.charges:
        return 0.0
    fall = (first.charges[name].mean - last.charges[name].mean) / (last.end_s - first.end_s)
    load_w = plant.ledger.totals[plant.places[LOAD]] / plant.time_s
    capacity_j = plant.layout.stores[name].energy_mwh * J_PER_MWH
    return (
        fall if fall > min(1 / SLOWEST_EMPTYING_S, LEAST_LOAD_SHARE * load_w / capacity_j) else 0.0
    )


def spent_in_s(future: Future, name: str, windows: Sequence[Window]) -> float | None:
    """Return how long after the run's end a store is spent, or None if it never is."""
    floor, last = floor_soc(future, name), windows[-1].charges[name]
    in_service = future.plant.devices[name].setting.in_service.any()
    rising = last.mean > windows[-2].charges.get(name, last).mean + 1e-9 and last.low > floor + 1e-9
    recharging = last.high < floor - 1e-6 and last.high > last.low  # under its reserve
    target = future.plant.layout.stores[name].target_soc
    pinned = last.low <= floor + 1e-6 and last.high < floor + SPENT_SHARE < target
    if in_service and pinned and not (rising or recharging):
        lows = ((each.end_s, each.charges.get(name, last).low) for each in windows)
        return next(end_s for end_s, low in lows if low <= floor + 1e-6) - future.window_s
    if not (fall := fall_per_s(future, name, windows[-2:])):
        return None
    if _recovers_when_low(future, name, last, floor) or _checkpoints_refill(
        future, name, fall, floor
    ):
        return None
    return max(windows[-1].end_s - future.window_s / 2 + (last.mean - floor) / fall, 0.0)


def _at_charge(future: Future, name: str, change: float) -> Future:
    """Return a copy of the future in which the store's charge has been moved by a share."""
    trial = copy.copy(future)
    trial.run = future.run.fork()
    trial.plant = trial.run.plant
    energy_j = trial.plant.devices[name].state.energy_j
    unit_j = trial.plant.layout.stores[name].energy_mwh * J_PER_MWH / len(energy_j)
    energy_j[:] = np.clip(energy_j + change * unit_j, 0, unit_j)
    return trial


def _recovers_when_low(future: Future, name: str, now: Charge, floor: float) -> bool:
    """Try the store just clear of its floor, in place of waiting for it to get there.

    Firmware and controllers recharge harder as it empties. If it gains even there, its charge
    comes to rest somewhere above. One that already reaches its floor in each cycle is at rest.
    """
    margin = TRIAL_MARGIN * (now.high - now.low) + 1e-9
    change = floor + margin - now.low
    if change >= 0:
        return now.high >= floor + SPENT_SHARE
    trial = _at_charge(future, name, change)
    for _ in range(TRIAL_WINDOWS):
        charge = trial.watch().charges[name]
        if (
            charge.mean > now.mean + change + min(margin, -change / 2)
            and charge.low > floor + margin / 2
        ):
            return True
    return False


def _checkpoints_refill(future: Future, name: str, fall: float, floor: float) -> bool:
    """Return whether each checkpoint's pause gives back what the store lost since the last."""
    every_s = future.checkpoint_every_s
    if every_s is None or fall * every_s > 1 - floor:
        return False
    soc = future.plant.telemetry().stores[name].soc
    trial = _at_charge(future, name, floor + max(2 * fall * future.window_s, 0.1) - soc)
    before = trial.watch()
    trial.checkpoint()
    trial.watch()
    after = trial.watch()
    gained = (
        after.charges[name].mean - before.charges[name].mean + fall * (after.end_s - before.end_s)
    )
    return gained > fall * (every_s + future.plant.state.jobs.jobs["checkpoint_s"].max())
