"""A run that can be judged at any moment, by the same judge as a finished one."""

import copy
import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from powerctl.engine.background import Background
from powerctl.engine.emulator import Emulator
from powerctl.engine.looking_ahead import Lookahead
from powerctl.errors import InputError
from powerctl.limits.assessment import Finding, nominal_hz_of, rules_of
from powerctl.limits.meter_record import MeterRecord
from powerctl.limits.readings import BUS_COLUMNS, Traced
from powerctl.limits.so_far import SoFar
from powerctl.models.core.device import Entry
from powerctl.models.core.parameters import SpecError
from powerctl.report.timeline import NOT_DONE
from powerctl.results.series import MemorySeries
from powerctl.results.verdict import failures
from powerctl.scenario.limits import BusLimit
from powerctl.scenario.validation import check_event, parse_event

Change = Sequence[Mapping[str, Any]]  # events that belong together
EVERY_WALL_S = 2.0
REST_SHARE = 8  # between two outlooks it rests for this many times as long as one took
QUIET_S = 0.3
"""After a change it waits this long, or as long as the last outlook took. Otherwise each click of a
quick run would start an outlook, and that would slow the next click."""


class JudgedRun:
    """An emulator that keeps `history_s` of its series, and all of its meter for the limits."""

    def __init__(self, emulator: Emulator, history_s: float) -> None:
        opening = emulator.scenario
        self.emulator, self.piece_s, self.step_s = emulator, history_s / 2, opening.run.step_s
        self.rules, self._opening = rules_of(opening), opening
        on_bus = any(isinstance(each, BusLimit) for each in self.rules.values())
        self.meter = MeterRecord(BUS_COLUMNS if on_bus else ())
        self.limits = SoFar(
            opening.site.ceiling_mw,
            self.step_s,
            emulator.meter_interval_s,
            self._traced(),
            nominal_hz_of(opening),
        )
        self.on_rows: Callable[[MemorySeries], None] = lambda rows: None

    def fork(self) -> "JudgedRun":
        twin = copy.copy(self)
        twin.emulator = self.emulator.fork()
        twin.meter, twin.limits = self.meter.branch(), self.limits.branch()
        return twin

    def advance(self, seconds: float) -> None:
        emulator = self.emulator
        while seconds > 0 and not emulator.finished:
            try:
                emulator.advance(min(seconds, self.piece_s))
            finally:
                self._record()
            seconds -= self.piece_s

    def inject(self, change: Change) -> list[Entry]:
        """Each event is followed by one step. Returns the entries of those that had no effect."""
        emulator, logged = self.emulator, len(self.emulator.plant.log)
        try:  # all are checked first, so that a change is never half made
            opening, in_force = emulator.scenario, emulator.in_force
            for event in change:
                in_force = check_event(parse_event(event), opening, in_force)
        except SpecError as error:
            raise InputError(str(error)) from None
        for event in change:
            emulator.inject(event)
            self.advance(self.step_s)
        return [each for each in emulator.plant.log[logged:] if each.kind in NOT_DONE]

    def failures(self, throughput: float, findings: list[Finding]) -> list[dict[str, Any]]:
        return [each._asdict() for each in failures(self.emulator.plant, throughput, findings)]

    @property
    def job_logs(self) -> dict[str, dict[str, Any]]:
        """What the summary would say of the jobs' logs, if the run ended now."""
        return self.emulator.job_logs_until(self.emulator.time_s)

    def _traced(self) -> Traced:
        return Traced.by(self.job_logs.values(), self._opening)

    def _record(self) -> None:
        self.limits.follow(self._traced())
        series = self.emulator.recorder.series()
        if (new := self.emulator.plant.tick - self.meter.rows) and isinstance(series, MemorySeries):
            rows = series.between(series.rows - new, series.rows)
            self.meter.append(rows.column("grid_mw"))
            for name, record in self.meter.bus.items():
                record.append(rows.column(name))
            self.on_rows(rows)


def judged(figures: dict[str, Any], outlook: dict[str, Any], older: bool = False) -> dict[str, Any]:
    """Return figures that have `failures` and `stores`, with the rest of a summary's verdict.

    An outlook that is `older` than the figures may warn of what has happened since.
    """
    happened = {each["kind"] for each in figures["failures"] if older}
    threats = [each for each in outlook["threats"] if each["kind"] not in happened]
    outlook = outlook | {"threats": threats}
    spent_in_s = {each["where"]: each["in_s"] for each in threats if each["kind"] == "draining"}
    stores = {
        name: store | {"draining": name in spent_in_s, "empty_in_s": spent_in_s.get(name)}
        for name, store in figures["stores"].items()
    }
    verdict = {"holds": not figures["failures"], "sustained": not threats, "outlook": outlook}
    return figures | verdict | {"stores": stores}


class Forecaster:
    """Works out whether the run is sustained, on a thread of its own and as often as is cheap."""

    def __init__(self) -> None:
        self.latest: tuple[int, dict[str, Any]] = 0, {"threats": []}  # its tick, and the outlook
        self._changed_tick, self._quiet_s, self._rested_s = 1, 0.0, 0.0
        self._working, self._took_s, self.passed_tick = False, 0.0, 0
        self.threads: list[Background] = []

    def changed(self, tick: int) -> None:
        self._changed_tick, self._quiet_s = tick, time.monotonic() + max(QUIET_S, self._took_s)

    def is_outdated(self, tick: int, playing: bool) -> bool:
        """A scheduled change at `passed_tick` outdates an outlook, but waits for the next one."""
        return self._is_awaited(tick, playing) or self.latest[0] < self.passed_tick

    def _is_awaited(self, tick: int, playing: bool) -> bool:
        """A run that plays is always a little ahead. One that is paused is judged as it stands."""
        return self.latest[0] < (self._changed_tick if playing else tick)

    def is_due(self, tick: int, playing: bool) -> bool:
        from_s = self._quiet_s if self._is_awaited(tick, playing) else self._rested_s
        return tick > self.latest[0] and not self._working and time.monotonic() >= from_s

    def begin(self, lookahead: Lookahead, tick: int) -> None:
        self._working = True
        self.threads = [Background("outlook", partial(self._work, lookahead, tick))]

    def take(self, tick: int, outlook: dict[str, Any]) -> None:
        self.latest = max(self.latest, (tick, outlook), key=lambda each: each[0])

    def _work(self, lookahead: Lookahead, tick: int) -> None:
        began = time.monotonic()
        try:
            self.take(tick, lookahead.outlook(threads=1))  # the page needs the other cores
        except Exception:
            self._quiet_s = math.inf  # until the next change, or it would fail without a pause
            raise
        finally:
            self._took_s = time.monotonic() - began
            self._rested_s = time.monotonic() + max(EVERY_WALL_S, REST_SHARE * self._took_s)
            self._working = False
