"""Whether a store is spent, and trials of it at a charge that it has yet to reach."""

from collections.abc import Sequence

import numpy as np

from powerctl.models.core.arrays import Flags, Floats
from powerctl.outlook.allowance import allowance_s
from powerctl.outlook.future import MOST_CHECKPOINTS, Charge, Future, Window
from powerctl.outlook.threats import blackout_s
from powerctl.outlook.trends import mean_of, slope

SPENT_SHARE = 0.05
"""A store is spent if its charge never gets this far above its floor, and is not rising."""
TOUCH_SOC, TOUCH_SHARE = 0.002, 0.1
"""A charge has reached its floor once it is that near, or within that share of its ripple."""
HOVER_WINDOWS, HOVER_MARGIN = 3, 0.25
"""A taper can keep a spent store just off its floor. It hovers there if it comes within this share
of its ripple of the floor in each of this many windows, or has sunk that low in the last."""
LEAST_TRIAL_WINDOWS, TRIAL_MARGIN = 8, 0.1
"""A trial at low charge lasts up to this many windows, or longer if it is patient. The
store starts this share of its ripple clear of its floor."""
PATIENT_SHARE = 0.3  # of the judge's allowance
PLAIN_RIPPLES = 2
"""A store that gains in every window has recovered once it has gained this many of its ripples."""


def floor_socs(future: Future, name: str) -> Floats:
    """By unit. A rack battery stops shaving at its reserve, but gives all that it has in a loss."""
    return future.plant.devices[name].reserves() * future.plant.state.intake.buildings["fed"].all()


def unit_j(future: Future, name: str) -> Floats:
    """Return the usable energy of each unit, which is 0 where none is fitted or switched on."""
    device = future.plant.devices[name]
    return device.capacities_j() * device.counted()


def floor_soc(future: Future, name: str, units: Flags | bool = True) -> float:
    return float(np.average(floor_socs(future, name), weights=unit_j(future, name) * units))


def pinned_in_s(future: Future, name: str, windows: Sequence[Window]) -> float | None:
    """Return when a store reached its floor, if it has done so and stays there."""
    floor, last = floor_soc(future, name), windows[-1].charges[name]
    charges = [each.charges.get(name, last) for each in windows]
    in_service = future.plant.devices[name].setting.in_service.any()
    spent = last.high < floor + SPENT_SHARE < future.plant.layout.stores[name].target_soc
    recharging = last.low < floor - 1e-6 and last.high > last.low  # from under its reserve
    if not (in_service and spent) or recharging:
        return None
    rising = last.mean > charges[-2].mean + 1e-9 and last.low > floor + 1e-9
    # An island blacks out on the last of its store's charge, which then stays where it is.
    stranded = name == "site_storage" and not future.plant.state.bus.now[0]["live"]
    stranded = stranded and (last.low < TOUCH_SOC or blackout_s(future) is not None)
    margin = last.low - floor + 1e-6 if stranded else 1e-6
    if rising or last.low > floor + margin:
        margin += HOVER_MARGIN * (last.high - last.low)
        near = [each.low <= floor + margin for each in charges[-HOVER_WINDOWS:]]
        sank = near == sorted(near) and near[-1] and charges[-len(near)].mean > last.mean
        if sum(near) < HOVER_WINDOWS and not sank:
            return None
    first = next(at for at, each in enumerate(charges) if each.low <= floor + margin)
    return max(windows[first].end_s - future.window_s, 0.0)


def mostly_pinned_in_s(
    future: Future, name: str, windows: Sequence[Window], span: int
) -> float | None:
    """The same, if it is at its floor now or was so through most of the last `span` windows.

    A checkpoint lifts a spent store for a while, and the last window may fall in that time.
    """
    found = [pinned_in_s(future, name, windows[: len(windows) - back]) for back in range(span)]
    times_s = [each for each in found if each is not None]
    if found[0] is not None or len(times_s) > span / 2:
        return times_s[0]
    return _hovers_in_s(future, name, windows, span)


def _hovers_in_s(future: Future, name: str, windows: Sequence[Window], span: int) -> float | None:
    """The same, if it stays near its floor through a long watch and still falls back to it.

    Jobs that drift in and out of step can lift it for many windows in a row.
    """
    floor = floor_soc(future, name)
    charges = [each.charges[name] for each in windows[-span:] if name in each.charges]
    has_room = floor + SPENT_SHARE < future.plant.layout.stores[name].target_soc
    if name == "capacitor" or len(charges) < LEAST_TRIAL_WINDOWS or not has_room:
        return None
    lows = np.array([each.low for each in charges]) - floor
    near = np.median([each.mean for each in charges]) < floor + SPENT_SHARE
    touch = max(TOUCH_SOC, TOUCH_SHARE * np.median([each.high - each.low for each in charges]))
    if not (near and lows.min() > -1e-6 and lows[len(lows) // 2 :].min() < touch):
        return None
    at_floor = (e for e in windows if name in e.charges and e.charges[name].low < floor + touch)
    return max(next(at_floor).end_s - future.window_s, 0.0)


def emptied_just_now(windows: Sequence[Window]) -> bool:
    """Return whether site storage came to its floor only within the last window."""
    charge = windows[-1].charges.get("site_storage")
    return bool(charge and charge.low < SPENT_SHARE <= charge.high)


def just_recharged(future: Future, name: str, before: Window, last: Window) -> bool:
    """Return whether a store has just come up to its floor, and has yet to show if it stays."""
    now = last.charges[name]
    return before.charges.get(name, now).low < floor_soc(future, name) - 1e-6 <= now.high


def at_charge(future: Future, name: str, change: float, units: Flags | None = None) -> Future:
    """Return a copy of the future in which the store's charge has been moved by a share."""
    trial = future.fork()
    energy_j = trial.plant.devices[name].state.energy_j
    full_j = unit_j(future, name)
    moved_j = np.clip(energy_j + change * full_j, floor_socs(future, name) * full_j, full_j)
    np.copyto(energy_j, moved_j, where=True if units is None else units)
    return trial


def recovers_when_low(future: Future, name: str, now: Charge, patient: bool) -> bool:
    """Try the store just clear of its floor, in place of waiting for it to get there.

    Firmware and controllers recharge harder as it empties. If it gains even there, its charge
    comes to rest somewhere above. One that already reaches its floor in each cycle is at rest.
    Only a plain gain counts, unless the trial is `patient`, which makes it longer too.
    """
    floor, ripple = floor_soc(future, name), now.high - now.low
    margin = TRIAL_MARGIN * ripple + 1e-9
    change = floor + margin - now.low
    if change >= 0:
        return now.high >= floor + SPENT_SHARE
    trial, began = at_charge(future, name, change), now.mean + change
    plain_gain = min(max(SPENT_SHARE, margin), -change / 2)
    charges: list[Charge] = []
    patient_s = patient * PATIENT_SHARE * allowance_s(future.plant.spec)
    for _ in range(max(LEAST_TRIAL_WINDOWS, int(patient_s / future.window_s))):
        charges.append(trial.watch(by_rack=False).charges[name])
        if charges[-1].mean > began + plain_gain and charges[-1].low > floor + margin / 2:
            return True
        if len(charges) >= LEAST_TRIAL_WINDOWS // 2 and _never_falls_back(charges, ripple):
            return True
    # Two jobs' steps drift in and out of phase, so a short rise proves nothing.
    later = charges[len(charges) // 2 :]
    clear = min(each.low for each in later) > floor + margin
    return patient and clear and later[-1].mean > began + margin


def recovers_with_checkpoints(
    future: Future, name: str, latest: Sequence[Window], fall: float
) -> bool:
    """The same with checkpoints as they fall due, which may take more than training gives back.

    `latest` are whole intervals in which the charge fell at the rate `fall`.
    """
    charges = [each.charges[name] for each in latest if name in each.charges]
    lost = fall * len(latest) * future.window_s
    change = floor_soc(future, name) + lost - min(each.low for each in charges)
    if change >= 0:
        return False
    trial = at_charge(future, name, change)
    trial.resume_checkpoints()
    then = np.mean([trial.watch(by_rack=False).charges[name].mean for _ in latest])
    return bool(then > np.mean([each.mean for each in charges]) + change - lost / 2)


def _never_falls_back(charges: Sequence[Charge], ripple: float) -> bool:
    gains = np.diff([each.mean for each in charges])
    return bool(gains.min() > 0 and gains.sum() > PLAIN_RIPPLES * ripple)


def checkpoints_refill(future: Future, name: str, fall: float, units: Flags | None = None) -> bool:
    """Return whether checkpoints give back what a store loses between them, once it has room.

    `fall` is the site's, in steady training. Only the `units` that drain are given that room.
    """
    checkpoints, floor = future.checkpoints()[:MOST_CHECKPOINTS], floor_soc(future, name)
    if not (fall and checkpoints) or fall * min(each.every_s for each in checkpoints) > 1 - floor:
        return False
    energy_j = future.plant.devices[name].state.energy_j
    chosen = future.plant.devices[name].counted() if units is None else units
    soc = energy_j[chosen].sum() / unit_j(future, name)[chosen].sum()
    trial = at_charge(future, name, floor + max(2 * fall * future.window_s, 0.1) - soc, units)
    before, gain_per_s = trial.watch(), 0.0
    for each in checkpoints:
        trial.checkpoint(each.jobs)
        trial.watch()
        after = trial.watch()
        gained = (fall - slope([before, after], mean_of(name))) * (after.end_s - before.end_s)
        before, gain_per_s = after, gain_per_s + gained / each.every_s
    return gain_per_s > fall
