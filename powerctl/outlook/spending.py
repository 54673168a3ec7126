"""Watches a fork go on as a longer run would, and notes when each battery is spent."""

import math

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook import stores
from powerctl.outlook.backup import timed_by_lost_racks
from powerctl.outlook.emptying import AT_FLOOR_SOC
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat, blackout_s, failures


class Spending:
    def __init__(self, future: Future) -> None:
        self.future, self.windows = future, list[Window]()
        self.spent_s: dict[str, float] = {}  # by store, when it was first spent
        self.still_spent: set[str] = set()  # which have not got clear of their floors since
        names = (name for name in future.plant.layout.stores if name != "capacitor")
        # By store, since it was last clear of its floor: the windows, and each new low in them.
        self._low_windows: dict[str, list[Window]] = {name: [] for name in names}
        self._lows: dict[str, list[Floats]] = {name: [] for name in self._low_windows}
        self._waited = dict.fromkeys(self._low_windows, 0)  # windows in a row, just off its floor
        future.resume_checkpoints()

    @property
    def names(self) -> set[str]:
        return set(self._lows)

    def threats(self) -> list[Threat]:
        return [Threat("draining", name, in_s) for name, in_s in self.spent_s.items()]

    def at_their_floors(self) -> set[str]:
        """Return the stores that are spent, and that have not begun to recharge."""
        future, low = self.future, self._low_windows
        spent = (name for name in self.still_spent if len(low[name]) > 1)
        return {name for name in spent if stores.pinned_in_s(future, name, low[name]) is not None}

    def watch(self, by_rack: bool = False) -> Window:
        future, tick = self.future, self.future.plant.tick
        self.windows.append(window := future.watch(by_rack))
        for name in sorted(self.names & window.charges.keys()):
            if window.charges[name].low > stores.floor_soc(future, name) + stores.SPENT_SHARE:
                self._low_windows[name], self._lows[name] = [window], []
                self.still_spent.discard(name)
                continue
            self._low_windows[name].append(window)
            if name not in self.still_spent:
                self._lows[name].append(_new_lows(future, name, tick))
                if (in_s := self._spent_in_s(name)) is not None:
                    self.spent_s.setdefault(name, in_s)
                    self.still_spent.add(name)
        return window

    def watch_low_stores(self) -> None:
        """A store that has only just come near its floor has yet to show that it stays there."""
        for _ in range(2 * stores.HOVER_WINDOWS):
            if any(lows and name not in self.spent_s for name, lows in self._lows.items()):
                self.watch()

    def _spent_in_s(self, name: str) -> float | None:
        future, windows = self.future, self._low_windows[name]
        if (in_s := self._ran_out_s(name)) is not None:
            return in_s
        from_s = stores.pinned_in_s(future, name, windows) if len(windows) > 1 else None
        self._waited[name] = 0 if from_s is None else self._waited[name] + 1
        if from_s is None:
            return None
        lows = np.concatenate(self._lows[name])
        times_s, socs = lows[lows[:, 0] >= from_s - 1e-6].T
        floor = stores.floor_soc(future, name)
        if self._waited[name] >= stores.HOVER_WINDOWS:  # a taper keeps it off the floor itself
            floor = max(floor, socs.min())
        reached = socs <= floor + AT_FLOOR_SOC
        return round(float(times_s[reached.argmax()]), 6) if reached.any() else None

    def _ran_out_s(self, name: str) -> float | None:
        """A store that carries the load in an outage is spent when that load is lost."""
        future = self.future
        if name == "site_storage":
            dark_s, lows = blackout_s(future), np.concatenate(self._lows[name])
            empty_s = lows[lows[:, 1] <= AT_FLOOR_SOC, 0].min(initial=math.inf)
            return None if dark_s is None else min(dark_s, float(empty_s))
        if future.plant.state.intake.buildings["fed"].all():
            return None
        unknown = Threat("draining", name, math.inf)
        (timed,) = timed_by_lost_racks(future, [unknown], failures(future))
        return timed.in_s if timed.in_s < math.inf else None


def _new_lows(future: Future, name: str, since_tick: int) -> Floats:
    """Return a row of time and charge for each step since then that was lower than any before."""
    series, rows = future.run.recorder.series(), future.plant.tick - since_tick
    socs = series.between(series.rows - rows, series.rows).column(f"{name}_soc")
    at = np.flatnonzero(np.r_[True, socs[1:] < np.minimum.accumulate(socs)[:-1]])
    run = future.plant.spec.run
    return np.c_[future.since_end_s(run.seconds(since_tick)) + at * run.step_s, socs[at]]
