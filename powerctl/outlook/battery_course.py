"""When rack batteries reach their reserve, with checkpoints coming as they fall due.

A checkpoint may drain them or refill them, by how it meets the job's steps. One that is brought
forward shows the way in which they are heading, but not how fast.
"""

import numpy as np

from powerctl.models.core.arrays import Flags, Floats
from powerctl.outlook import stores
from powerctl.outlook.allowance import allowance_s
from powerctl.outlook.beats import slowest_beat
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import failures

LAST_SHARE, LAST_SOC = 0.1, 0.01
"""The fall is watched until that share of the charge above the reserve is left, or that much of a
full charge. Racks reach their reserve one by one, so the last of their mean's fall is slow."""
LEAST_INTERVALS, LEAST_WINDOWS = 3, 4
"""A fall that was not seen to its end is carried on only from this many of both."""


class BatteryCourse:
    """`untouched` stands at the end of the run. A copy of it is run only as far as is asked."""

    def __init__(self, untouched: Future) -> None:
        self.start = untouched
        self._future: Future | None = None
        self._windows: list[Window] = []

    def spent_in_s(self, racks: Flags) -> float | None:
        """Return when those racks' batteries are spent, or None if this watch cannot tell."""
        if not self.start.checkpoints() or not (seen := self._spares(racks)):
            return None
        times_s, spares = seen
        later = slice(min(len(spares) // 2, len(spares) - 2), None)
        fall_per_s = -np.polyfit(times_s[later], spares[later], 1)[0]
        if fall_per_s <= 0:
            return None
        left_s = max(spares[-1], 0) / fall_per_s
        hovering = spares[-1] < stores.SPENT_SHARE and left_s > times_s[-1]
        return None if hovering else float(times_s[-1] + left_s)

    def keep_their_charge(self, racks: Flags) -> bool:
        """Return whether those racks' batteries were seen to refill, whatever a trend foretold.

        Two jobs that are in step for a while can draw them down, and give it all back after.
        """
        start = self.start
        if not (start.checkpoints() or slowest_beat(start.plant.spec, start.working)):
            return False
        if not (seen := self._spares(racks)) or (spares := seen[1])[-1] < stores.SPENT_SHARE:
            return False
        third = max(len(spares) // 3, 1)
        return max(spares[-third:]) > max(spares[:third]) - stores.TOUCH_SOC

    def _spares(self, racks: Flags) -> tuple[list[float], list[float]] | None:
        """Return times and the charge above the reserve at each, or None if too little is seen."""
        start, name = self.start, "rack_battery"
        every_s = min((each.every_s for each in start.checkpoints()), default=0.0)
        until_s = allowance_s(start.plant.spec)
        if every_s > until_s or start.in_an_outage or start.next_change_s() < until_s:
            return None
        device, floors = start.plant.devices[name], stores.floor_socs(start, name)
        if not (weights := stores.unit_j(start, name) * racks).any():
            return None

        def spare(soc: Floats) -> float:
            return float(np.average(soc - floors, weights=weights))

        spares = [spare(device.state.energy_j / np.maximum(device.capacities_j(), 1e-30))]
        times_s, last = [0.0], max(LAST_SHARE * spares[0], LAST_SOC)
        while spares[-1] > last and (window := self._window(len(spares) - 1, until_s)):
            spares.append(spare(window.battery_soc))
            times_s.append(window.end_s - start.window_s / 2)
        enough = len(spares) > LEAST_WINDOWS and times_s[-1] >= LEAST_INTERVALS * every_s
        return (times_s, spares) if len(spares) > 1 and (enough or spares[-1] <= last) else None

    def _window(self, index: int, until_s: float) -> Window | None:
        if self._future is None:
            self._future = self.start.fork()
            self._future.resume_checkpoints()
        if index == len(self._windows):
            if self._future.elapsed_s >= until_s or _has_lost_racks(self._future):
                return None
            self._windows.append(self._future.watch())
        return self._windows[index]


def _has_lost_racks(future: Future) -> bool:
    return any(each.kind != "over_ceiling" for each in failures(future))
