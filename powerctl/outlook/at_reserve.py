"""Rack batteries that a run leaves at or under their reserve, and that never get clear of it.

They have no fall left to measure there, and each checkpoint stirs them, so a trend can say
anything. They are watched as a longer run would go instead.
"""

import numpy as np

from powerctl.models.plant.plant import Plant
from powerctl.outlook import stores
from powerctl.outlook.allowance import LONGEST_S, allowance_s
from powerctl.outlook.future import Charge, Future
from powerctl.outlook.threats import Threat, in_order

NAME = "rack_battery"
SPENT_NOW_SOC = 0.01  # above the reserve


def are_low(plant: Plant) -> bool:
    """Off the mains they give all that they have, so they are low only once they are empty."""
    if NAME not in plant.layout.stores or not plant.devices[NAME].enabled:
        return False
    soc, reserve = _charge_and_reserve(plant)
    if not plant.state.intake.buildings["fed"].all():
        return soc < stores.TOUCH_SOC
    return soc < reserve + stores.SPENT_SHARE < plant.layout.stores[NAME].target_soc


def with_spent_batteries(future: Future, threats: list[Threat]) -> list[Threat]:
    """Return the threats, with the drain of batteries that `are_low` timed by this fork."""
    others = [each for each in threats if (each.kind, each.where) != ("draining", NAME)]
    foretold_s = min((each.in_s for each in threats if each not in others), default=None)
    soc, reserve = _charge_and_reserve(future.plant)
    falling_to_it = soc > reserve + SPENT_NOW_SOC and not any(each.at_peak for each in threats)
    if foretold_s == 0 or (foretold_s is not None and falling_to_it):
        return threats
    future.resume_checkpoints()
    future.wait_out(max(future.ends_s(), default=0.0) + future.window_s)
    future.pass_changes(future.elapsed_s + LONGEST_S)  # such as a restart, which idles the racks
    future = stores.at_charge(future, NAME, 0.0)  # which skips the recharge up to the reserve
    floor = stores.floor_soc(future, NAME)
    until_s = future.elapsed_s + allowance_s(future.plant.spec)
    charges: list[Charge] = []
    while future.elapsed_s < until_s:
        if (charge := future.watch(by_rack=False).charges.get(NAME)) is None:
            return threats
        if charge.mean > floor + stores.SPENT_SHARE:
            return threats
        charges.append(charge)
    if foretold_s is None and not _hover(future, charges, floor):
        return threats
    return in_order([Threat("draining", NAME, 0.0), *others])


def _charge_and_reserve(plant: Plant) -> tuple[float, float]:
    device = plant.devices[NAME]
    unit_j = device.capacities_j() * device.counted()
    soc = device.state.energy_j[unit_j > 0].sum() / unit_j.sum()
    return float(soc), float(np.average(device.reserves(), weights=unit_j))


def _hover(future: Future, charges: list[Charge], floor: float) -> bool:
    """Return whether working batteries fall back to their reserve in the later half of a watch."""
    later = charges[len(charges) // 2 :]
    working = future.on_mains and future.plant.devices[NAME].setting.in_service.all()
    falls = (np.diff([each.mean for each in later]) < 0).any()
    return bool(working and falls and min(each.low for each in later) < floor + stores.TOUCH_SOC)
