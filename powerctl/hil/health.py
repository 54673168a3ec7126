"""Whether a watcher still hears from its broker and its plant, and if not, which is gone."""

import math
import time
from enum import Enum

from powerctl.hil.watch import Watch
from powerctl.models.core.signals import Telemetry

PROBE_EVERY_S = 0.5
BROKER_SILENT_S = 2.0
PLANT_SILENT_S = 3.0  # longer, so that a broker which hangs is not taken for a silent plant
SILENT_PERIODS = 2


class State(Enum):
    WAITING, RUNNING, HELD = "waiting", "running", "held"
    FINISHED, CUT_SHORT = "finished", "cut short"
    NO_BROKER, SILENT, OFFLINE = "no broker", "silent", "offline"


class Health:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._probed_s, self._offline_s = watch, 0.0, math.inf
        self._moved_s = self._linked_s = time.monotonic()
        self._latest: tuple[str, float] | None = None  # the run and its time
        self._period_s = 0.0  # the shortest emulated time between two readings

    @property
    def age_s(self) -> float:
        """The wall time since the latest new reading."""
        return time.monotonic() - self._moved_s

    def look(self, telemetry: Telemetry | None) -> State:
        """Call it several times a second, with the latest telemetry if a message has come."""
        watch, link, now = self._watch, self._watch.link, time.monotonic()
        if now - self._probed_s >= PROBE_EVERY_S:
            self._probed_s = now
            link.probe()
        self._follow(telemetry, now)
        status = watch.status
        offline = status is not None and status.state == "offline"
        self._offline_s = min(self._offline_s, now) if offline else math.inf
        if status and status.state == "finished":  # an embedded broker ends with its plant
            return State.FINISHED if status.complete else State.CUT_SHORT
        if not link.connected or now - link.answered_s > BROKER_SILENT_S + PROBE_EVERY_S:
            self._linked_s = now
            if offline:  # Mosquitto sends every client's last will as it shuts down
                watch.status = None
            return State.NO_BROKER
        if link.answered_s > self._offline_s + PROBE_EVERY_S:
            return State.OFFLINE
        if status is None and self._latest is None:
            return State.WAITING
        if now - self._moved_s <= self._patience_s() and self._moved_s >= self._linked_s:
            return State.RUNNING
        if now - watch.telemetry_s <= PLANT_SILENT_S and watch.telemetry_s > self._linked_s:
            return State.HELD  # a plant repeats its turn while it waits
        return State.SILENT

    def _follow(self, telemetry: Telemetry | None, now: float) -> None:
        if telemetry and (terms := self._watch.terms):
            latest = terms.run, telemetry.time_s
            if self._latest and self._latest[0] == terms.run and latest > self._latest:
                self._period_s = min(self._period_s or math.inf, latest[1] - self._latest[1])
            if latest != self._latest:
                self._latest, self._moved_s = latest, now

    def _patience_s(self) -> float:
        """A plant with a long period, or a slow one, is rightly silent between its turns."""
        terms = self._watch.terms
        if terms is None or terms.mode != "realtime":
            return PLANT_SILENT_S
        periods_s = [each.period_s for each in terms.peers.values() if each.reads == "telemetry"]
        period_s = min(periods_s, default=self._period_s)
        return max(PLANT_SILENT_S, SILENT_PERIODS * period_s / terms.speed)
