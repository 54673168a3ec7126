"""Where each store's charge is heading, and what follows from that."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from powerctl.models.core.arrays import Flags, Floats
from powerctl.outlook import stores, trends
from powerctl.outlook.allowance import FAR_OFF_S
from powerctl.outlook.battery_course import BatteryCourse
from powerctl.outlook.checkpoints import watch_wakes
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat, failures
from powerctl.outlook.trends import Wake
from powerctl.results.wording import span
from powerctl.words import count_of

DRAINING_JOB_SHARE = 0.2
"""A job's batteries drain if they fall at least this share as fast as those that fall fastest."""
NEAR_END_SOC, STEADY_FALL_SHARE, STEADY_LOSS_SHARE = 0.01, 0.02, 0.1
"""One rack's does not if it is that near to full, and has under those shares of the worst rack's
rate of fall or of its loss so far."""
SPENT_WINDOWS = 3
WANDER_SHARE = 0.1  # of its ripple: a charge that rises by this in a window is not simply falling
SLOWING_SHARE = 0.8  # nor is one that falls by only this share as much in the later half
MAY_LEVEL_OFF = (
    "The fall of site storage's charge slowed or turned in the time watched, so it may level off "
    "before it is spent. A run of a day would tell."
)
ONLY_JUST = (
    "Site storage only just keeps its charge: it fell and then levelled off, and it did not "
    "recover when it was tried nearly empty. It may yet run out, so confirm with a long run."
)


class Drains:
    """`steady` are windows of steady training, and `wakes` those of the checkpoints after them."""

    def __init__(
        self, future: Future, steady: Sequence[Window], wakes: Sequence[Wake], course: BatteryCourse
    ) -> None:
        self._course = course
        self._future, self._steady, self._wakes = future, steady, wakes
        self._latest, self._span = steady, 1  # of which the last `_span` show the lasting state
        self._last = (wakes[-1].after if wakes else steady)[-1]
        self._last_by_rack = self._last  # a longer watch does not read each rack's charge
        self._steady_falls = {
            name: trends.fall_per_s(future, name, steady[-2:]) for name in self._last.charges
        }
        self._falls = {
            name: trends.cycle_fall_per_s(future, name, wakes) if wakes else fall
            for name, fall in self._steady_falls.items()
        }
        self._edge_note, self._racks_note, self._patient = "", "", False
        self.on_the_edge = False  # whether an hour could not tell where site storage will end
        self.marginal = False  # whether site storage keeps its charge, but only just

    @property
    def note(self) -> str:
        return f"{self._edge_note} {self._racks_note}".strip()

    @property
    def unsure(self) -> bool:
        """Whether a battery's course is in doubt, although nothing shows that it drains."""
        future, wakes = self._future, self._wakes
        return self._falls.get("site_storage", 0.0) * FAR_OFF_S > 1 or any(
            not fall and trends.may_fall(future, name, wakes)
            for name, fall in self._falls.items()
            if name != "capacitor"
        )

    def threats(self) -> Iterator[Threat]:
        future, last = self._future, self._last
        for name, fall in self._falls.items():
            in_s = self._pinned_in_s(name)
            if in_s is not None:
                if in_s and name == "rack_battery":
                    in_s = self._course.spent_in_s(stores.unit_j(future, name) > 0) or in_s
                yield Threat("draining", name, float(in_s))
            elif fall and name == "rack_battery":
                yield from self._of_rack_batteries(fall)
            elif fall and not self._recovers_when_low(name, fall):
                yield Threat("draining", name, self._in_s(name, last.charges[name].mean, fall))
            elif name == "rack_battery" and (count := self._racks_at_reserve()):
                racks = count_of(count, "rack")
                self._racks_note = (
                    f"The batteries of {racks} are at their reserve, and no longer shave."
                )

    def revise(self, windows: Sequence[Window]) -> None:
        """Take the falls from a longer watch, if it holds three whole checkpoint intervals.

        Rack batteries wander so much that even two intervals tell more than a single wake does.
        """
        window_s, self._patient = self._future.window_s, True
        interval = max((each.every_s for each in self._wakes), default=window_s) / window_s
        if len(windows) >= 3 and (intervals := int(len(windows) / 3 / interval)):
            self._latest = [*self._steady, *windows]
            self._span = span = max(int(intervals * interval), 1)
            self._last = windows[-1]
            for name, fall in self._falls.items():
                # The fall of rack batteries slows only because some have reached their reserve.
                stands = name == "rack_battery" and self.sank(name)
                lasting = trends.long_fall_per_s(self._future, name, windows, span)
                self._falls[name] = lasting or fall * stands
        elif len(windows) >= max(2 * interval, 3) and self._falls.get(name := "rack_battery"):
            lasts = trends.long_fall_per_s(self._future, name, windows, len(windows) // 3) > 0
            self._falls[name] *= lasts

    def sank(self, name: str) -> bool:
        """Return whether a longer watch has left a store well under the charge that it had."""
        if name not in self._steady[-1].charges.keys() & self._last.charges:
            return False
        had = self._steady[-1].charges[name]
        means = [each.charges.get(name, had).mean for each in self._latest[-self._span :]]
        return bool(np.mean(means) < had.low - stores.SPENT_SHARE)

    def _may_level_off(self, windows: Sequence[Window]) -> bool:
        """Return whether site storage has charge left, and its fall slowed or turned in those."""
        name, last = "site_storage", self._last.charges["site_storage"]
        if self._pinned_in_s(name) is not None:
            return False
        rises = np.diff([each.charges.get(name, last).mean for each in windows])
        wanders = (rises > WANDER_SHARE * (last.high - last.low) + 1e-9).any()
        earlier, later = (-each.sum() for each in _halves(rises))
        return bool(wanders or 0 < later < SLOWING_SHARE * earlier)

    def weigh(self, draining: bool, windows: Sequence[Window]) -> None:
        """Say if site storage, which fell at first, is on the edge. There its charge wanders.

        `draining` is what a longer watch, of those `windows`, has found.
        """
        name, last = "site_storage", self._last.charges["site_storage"]
        if self._pinned_in_s(name) is not None:
            return
        if draining:
            if self._may_level_off(windows):
                self.on_the_edge, self._edge_note = True, MAY_LEVEL_OFF
        elif not (self._falls[name] or stores.recovers_when_low(self._future, name, last, True)):
            self.on_the_edge, self.marginal, self._edge_note = True, True, ONLY_JUST

    def settle(self, windows: Sequence[Window]) -> None:
        """Judge site storage that is on the edge by a watch of hours.

        It drains if it fell from each quarter of that watch to the next, and its fall did not slow.
        """
        name, last = "site_storage", self._last.charges["site_storage"]
        if not (size := len(windows) // 4):
            return
        means = [each.charges.get(name, last).mean for each in windows[-4 * size :]]
        falls = -np.diff(np.reshape(means, (4, size)).mean(axis=1)) / (size * self._future.window_s)
        slightest = trends.slightest_per_s(self._future, name)
        lasts = falls.min() > slightest and falls[-1] > SLOWING_SHARE * falls[-2]
        self._latest, self._last, self._span = [*self._steady, *windows], windows[-1], size
        self._falls[name] = float(falls[-1]) * lasts
        self.marginal = not lasts and self._pinned_in_s(name) is None
        wanders = lasts and self._may_level_off(windows[-3 * size :])
        self._edge_note = ONLY_JUST if self.marginal else MAY_LEVEL_OFF if wanders else ""

    def _recovers_when_low(self, name: str, fall: float) -> bool:
        future, latest = self._future, self._latest[-self._span :]
        if not (
            stores.recovers_when_low(future, name, self._last.charges[name], self._patient)
            or stores.checkpoints_refill(future, name, self._steady_falls[name])
        ):
            return False
        # A tray forgets one checkpoint long before the next.
        by_checkpoints = self._span > 1 and self._wakes and name != "capacitor"
        return not by_checkpoints or stores.recovers_with_checkpoints(future, name, latest, fall)

    def _pinned_in_s(self, name: str) -> float | None:
        return stores.mostly_pinned_in_s(self._future, name, self._latest, self._span)

    def _in_s(self, name: str, soc: float, fall: float, units: Flags | bool = True) -> float:
        left_s = (soc - stores.floor_soc(self._future, name, units)) / fall
        read = self._last_by_rack if name == "rack_battery" else self._last
        return max(float(read.end_s - self._future.window_s / 2 + left_s), 0.0)

    def _racks_at_reserve(self) -> int:
        future, name = self._future, "rack_battery"
        spare = self._last_by_rack.battery_soc - stores.floor_socs(future, name)
        return int(((abs(spare) < NEAR_END_SOC) & (stores.unit_j(future, name) > 0)).sum())

    def _of_rack_batteries(self, fall: float) -> Iterator[Threat]:
        """They recharge no harder as they empty, so those that fall go all the way.

        The site is tried with those at their reserve. What fails then is timed by the first rack
        to get there, so it comes no sooner than that.
        """
        future, name, soc = self._future, "rack_battery", self._last_by_rack.battery_soc
        steady, floors = self._steady[-2:], stores.floor_socs(future, name)
        unit_j = stores.unit_j(future, name)
        falls = (
            trends.cycle_slope(self._wakes, _by_rack)
            if self._wakes
            else trends.slope(steady, _by_rack)
        )
        alike = np.c_[future.plant.racks.job, unit_j, floors]  # buildings' batteries may differ
        group = np.unique(alike, axis=0, return_inverse=True)[1].ravel()
        by_group = (np.bincount(group, falls) / np.bincount(group))[group]
        steepest = by_group[unit_j > 0].max()
        racks = (by_group >= min(DRAINING_JOB_SHARE * steepest, steepest)) & (unit_j > 0)
        racks &= ~_stay_full(self._last_by_rack, falls, racks)
        if stores.checkpoints_refill(future, name, self._steady_falls[name], racks):
            return
        if self._course.keep_their_charge(racks):
            return
        share = np.average(racks, weights=unit_j)
        in_s = self._in_s(name, np.average(soc, weights=unit_j * racks), fall / share, racks)
        in_s = self._course.spent_in_s(racks) or in_s
        fastest = np.where(racks, falls, -np.inf).argmax()
        alone = np.arange(len(racks)) == fastest
        first_s = self._in_s(name, soc[fastest], max(falls[fastest], 1e-12), alone)
        first_s = min(in_s, self._course.spent_in_s(alone) or first_s)
        trial = stores.at_charge(future, name, -1.0, racks)
        windows = [trial.watch() for _ in range(SPENT_WINDOWS)]
        known = {each.kind for each in failures(future)}
        found = [
            each
            for each in failures(trial) or watch_wakes(trial, windows)[0]
            if each.kind not in known
        ]
        spare = np.average(np.where(racks, 0.0, soc - floors), weights=unit_j)
        # The others may be low only because they are still recharging, as after an outage.
        gain = np.clip(-by_group * FAR_OFF_S, 0.0, 1 - soc)
        regained = np.average(np.where(racks, 0.0, gain), weights=unit_j)
        if found or known or spare + regained < stores.SPENT_SHARE:
            yield Threat("draining", name, in_s)
            yield from (each._replace(in_s=first_s) for each in found)
        elif (rest_s := _rest_lasts_s(trial, windows, ~racks & (unit_j > 0), spare)) < FAR_OFF_S:
            yield Threat("draining", name, self._course.spent_in_s(unit_j > 0) or in_s + rest_s)
        else:
            self._racks_note = (
                f"The batteries of {count_of(racks.sum(), 'rack')} fall to their reserve and stop "
                f"shaving, the first in about {span(first_s)}. The site was tried so, and holds."
            )


def _halves(values: Floats) -> tuple[Floats, Floats]:
    half = len(values) // 2
    return values[:half], values[len(values) - half :]


def _stay_full(window: Window, falls: Floats, racks: Flags) -> Flags:
    """No two racks draw alike, so those of one job may lie on either side of a threshold.

    Once the worst are at their reserve, only the charge that they have lost tells them apart.
    """
    charge, lost = window.charges["rack_battery"], 1 - window.battery_soc
    full = lost < charge.high - charge.low + NEAR_END_SOC
    slow = falls < STEADY_FALL_SHARE * falls[racks].max()
    spared = lost < STEADY_LOSS_SHARE * lost[racks].max()
    return full & (slow | spared) & (falls[racks].max() > 0) & (lost < lost[racks].max())


def _rest_lasts_s(trial: Future, windows: Sequence[Window], rest: Flags, spare: float) -> float:
    """Once some batteries stop shaving, the others may begin to fall. `spare` is what they hold."""
    name = "rack_battery"
    fall = min(trends.fall_per_s(trial, name, pair) for pair in pairwise(windows))
    if not fall or stores.checkpoints_refill(trial, name, fall, rest):
        return math.inf
    return float(spare / fall)


def _by_rack(window: Window) -> np.ndarray:
    return window.battery_soc
