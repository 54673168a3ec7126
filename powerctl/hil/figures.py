"""The timing and traffic of a run on MQTT: the summary's `hil` table."""

import time
from array import array
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from powerctl.scenario.hil import Hil


class Tally:
    def __init__(self, peers: Collection[str]) -> None:
        self.round_trips_s = {name: array("f") for name in peers}
        self.commands: Counter[str] = Counter()
        self.losses: Counter[str] = Counter()
        self.refused: Counter[str] = Counter()
        self.duplicates = 0
        self.timed_out: list[str] = []
        self._lateness_s = array("f")
        self._ticks, self._first_s, self._last_s = 0, 0.0, 0.0

    def count_turn(self, late_s: float | None = None) -> None:
        self._last_s = time.perf_counter()
        self._first_s = self._first_s or self._last_s
        self._ticks += 1
        if late_s is not None:
            self._lateness_s.append(late_s)

    def figures(self, hil: Hil, reconnections: int) -> dict[str, Any]:
        span_s = self._last_s - self._first_s
        return {
            "mode": hil.mode,
            "ticks": self._ticks,
            "ticks_per_s": (self._ticks - 1) / span_s if span_s else None,
            "late_ticks": int((np.asarray(self._lateness_s) > hil.late_s).sum()),
            "lateness_ms": _spread_ms(self._lateness_s),
            "peers": {
                name: {
                    "commands": self.commands[name],
                    "losses": self.losses[name],
                    "timed_out": name in self.timed_out,
                    "round_trip_ms": _spread_ms(trips_s),
                }
                for name, trips_s in self.round_trips_s.items()
            },
            "refused": dict(self.refused),
            "duplicates": self.duplicates,
            "reconnections": reconnections,
        }


def warnings(figures: dict[str, Any], hil: Hil) -> list[str]:
    found = []
    if late := figures["late_ticks"]:
        found.append(
            f"{late:,} of {figures['ticks']:,} ticks were over {hil.late_s * 1e3:g} ms late, the "
            f"worst by {figures['lateness_ms']['max']:,.0f} ms. Lower the speed or the load."
        )
    if refused := figures["refused"]:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in refused.items())
        found.append(f"Messages were refused: {counts}. The `error` topic gives each cause.")
    for name, peer in figures["peers"].items():
        if peer["timed_out"]:
            found.append(
                f"Peer '{name}' gave no valid answer in {hil.lockstep_timeout_s:g} s, which ended "
                "the run. Start it, or raise hil.lockstep_timeout_s. If it was running, check "
                "the broker's access list: a broker withholds messages without saying so."
            )
        if peer["losses"]:
            found.append(f"Peer '{name}' fell silent, and its watchdog acted. See the events.")
    return found


def _spread_ms(times_s: array) -> dict[str, float] | None:
    if not times_s:
        return None
    points_ms = np.percentile(np.asarray(times_s, float) * 1e3, [50, 99, 100]).round(3).tolist()
    return dict(zip(("median", "p99", "max"), points_ms, strict=True))
