"""An emulator that runs in a thread of its own, paced by the wall clock."""

import logging
import threading
import time
import uuid
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from powerctl.controllers.base import ControllerError
from powerctl.dashboard.futures import Question, WhatIf
from powerctl.dashboard.in_force import InForce, ending, in_force_of
from powerctl.dashboard.judge import EVERY_WALL_S, REST_SHARE, Change, Forecaster, JudgedRun, judged
from powerctl.dashboard.snapshot import Snapshot, Verdict, planned_columns, site_state, verdict_of
from powerctl.engine.emulator import Emulator
from powerctl.engine.result import Result
from powerctl.errors import InputError, writing
from powerctl.limits.assessment import Finding
from powerctl.limits.meter_record import WHOLE_METER, MeterRecord
from powerctl.models.core.clock import MAX_STEPS
from powerctl.models.core.device import Entry
from powerctl.models.core.parameters import YEAR_S
from powerctl.models.plant.devices import EVENTS
from powerctl.report.timeline import Line, Timeline
from powerctl.results import wording
from powerctl.results.verdict import store_states
from powerctl.scenario.bodies import Rules
from powerctl.scenario.model import Scenario
from powerctl.scenario.schema import kind_of

HISTORY_ROWS = 60_000  # ten minutes at the default step
HISTORY_CELLS = 24_000_000
PIECE_WALL_S = 0.02  # the longest that a click should wait for the emulator
SPEED_WINDOW_S = 2.0
# The entries of the log that outdate an outlook.
CHANGES = {"job_start", "job_stop", *map(kind_of, EVENTS)}
CLOSING_WALL_S = 5.0  # how long to wait for a thread, in case a user's controller hangs in it


class LiveRun:
    """It goes on past `run.duration_s`, for as long as a run can be."""

    def __init__(self, scenario: Scenario, speed: float = 1.0, playing: bool = True) -> None:
        self.opening, self.speed, self.playing = scenario, speed, playing
        self.id, self.fault = uuid.uuid4().hex, ""
        self.what_if: WhatIf | None = None
        history_s = (
            min(HISTORY_ROWS, HISTORY_CELLS // len(scenario.columns())) * scenario.run.step_s
        )
        self._emulator = _long_lasting_emulator(scenario, history_s)
        self._run, self._forecaster = JudgedRun(self._emulator, history_s), Forecaster()
        self._findings: list[Finding] = []
        self._assessed_rows, self._assess_from_s = -1, 0.0
        self._timeline, self._logged, self._changes = Timeline(), 0, 0
        self._marks: deque[tuple[float, float]] = deque()  # wall time, emulated time
        for job, note in self._emulator.trace_notes.items():
            limit = f", limit {wording.amount(note['limit_w'])} W" if note["limit_w"] else ""
            self._note("trace", f"{job}: {note['format']} at {note['scope']} scope{limit}")
            if note["scaling"]:
                self._note("trace", f"{job}: {note['scaling']}")
        self._warned: list[Line] = []
        self._follow_warnings()
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._run_thread, name="emulator", daemon=True)
        self._thread.start()

    @property
    def in_force(self) -> InForce:
        with self._lock:
            return in_force_of(self._emulator, self.opening)

    @property
    def warnings(self) -> list[str]:
        return [each.detail for each in self._warned]

    def close(self) -> None:
        self._closing.set()
        asked = self.what_if
        self.forget_what_if()
        self._thread.join(CLOSING_WALL_S)  # first, because it may yet begin an outlook
        for thread in (*self._forecaster.threads, *(asked.threads if asked else ())):
            thread.cancel()
            thread.join(CLOSING_WALL_S)

    def play(self, playing: bool) -> None:
        with self._lock:
            self._refuse_if_ended()
            self.playing = playing
            self._note("play" if playing else "pause")

    def set_speed(self, speed: float, label: str) -> None:
        with self._lock:
            self.speed = speed
            self._note("speed", label)

    def step(self, seconds: float) -> None:
        with self._lock:
            self._refuse_if_ended()
            self.playing = False
            self._note("step", wording.span(seconds))
            self.advance(seconds)

    def inject(self, *change: Mapping[str, Any]) -> list[Entry]:
        """Returns the log's entries for those events that had no effect."""
        with self._lock:
            self._refuse_if_ended()
            try:
                undone = self._run.inject(change)
            except ControllerError as error:
                self._stop(error)
                raise InputError(f"The run has stopped. {self.fault}") from None
            self._forecaster.changed(self._emulator.plant.tick)
            for event in change:
                if (event.get("at_s") or 0) >= self._emulator.time_s:
                    self._note("scheduled", f"{event['kind']} at {event['at_s']:,g} s")
            return undone

    def end(self, number: int) -> list[Entry]:
        """End an active event, or take back a scheduled one, by its number among the orders."""
        with self._lock:
            in_force = self.in_force
            order = next((each for each in in_force.orders if each.number == number), None)
            if order is None:
                raise InputError("That event has already ended.")
            if not order.scheduled:
                return self.inject(*ending(order.event, in_force))
            self._emulator.cancel(order.event)
            self._note("cancelled", f"{order.event.kind} at {order.event.at_s:,g} s")
            return []

    def advance(self, seconds: float) -> None:
        with self._lock:
            plant = self._emulator.plant
            logged = len(plant.log)
            try:
                self._run.advance(seconds)
            except Exception as error:  # a dead thread must not pass for a steady site
                self._stop(error)
            if any(each.kind.removesuffix("_end") in CHANGES for each in plant.log[logged:]):
                self._forecaster.passed_tick = plant.tick
            self.playing &= not self._emulator.finished

    def ask(self, question: Question, change: Change) -> None:
        """Start to work out the futures with and without a change."""
        with self._lock:
            self._refuse_if_ended()
            asked = WhatIf(self._run, question, change)
        self.forget_what_if()
        self.what_if = asked

    def forget_what_if(self) -> None:
        if asked := self.what_if:
            asked.cancel()
        self.what_if = None

    def findings(self, rules: Rules) -> list[Finding]:
        """Over the whole run, also for rules that are chosen only now."""
        with self._lock:
            meter = self._run.meter.branch()
        return self._run.limits.look(rules, meter)

    def result(self) -> Result:
        """Its scenario has every event so far, and ends where the run stands."""
        return self._so_far()[0]

    def save(self, folder: Path) -> Verdict:
        result, meter = self._so_far()
        if not result.series.rows:
            raise InputError("The live run has not begun. Press Play or Step first.")
        if result.series.rows < meter.rows:
            with writing(folder):
                folder.mkdir(parents=True, exist_ok=True)
                meter.write(folder / WHOLE_METER)
        result.save(folder)
        return verdict_of(result.summary)

    def snapshot(self) -> Snapshot:
        self._assess(at_once=not self.playing)
        with self._lock:
            emulator, plant = self._emulator, self._emulator.plant
            judged_tick, outlook = self._forecaster.latest
            figures: dict[str, Any] = plant.figures() | {"limits": self._findings}
            figures["failures"] = self._run.failures(figures["throughput"], self._findings)
            figures |= {
                "meter_interval_s": emulator.meter_interval_s,
                "stores": store_states(plant),
            }
            for job, logs in self._run.job_logs.items():
                figures["jobs"][job] |= logs
            self._follow_log()
            lines = self._timeline.lines(figures["failures"], emulator.time_s)
            moment = self.id, plant.tick, self._changes, self.playing
            return Snapshot(
                stamp=f"{moment} {self._assessed_rows} {judged_tick}",
                scenario=emulator.in_force,
                series=emulator.recorder.series(),
                lines=sorted([*self._warned, *lines], key=lambda line: line.time_s),
                figures=figures,
                verdict=self._verdict(judged(figures, outlook, judged_tick < plant.tick)),
                pace=self._pace(),
                site=None if plant.metered else site_state(plant),
                written=emulator.scenario,
                in_force=self.in_force,
                plan=emulator.plan and planned_columns(emulator.plan, plant),
            )

    def _verdict(self, summary: dict[str, Any]) -> Verdict:
        tick = self._emulator.plant.tick
        if self.fault:
            reasons = [f"{self.fault} Reset to start again.", *wording.reasons(summary)]
            return Verdict("bad", "Stopped", reasons)
        if not tick:
            return Verdict("idle", "Not started", ["Press Play or Step."])
        outdated = self._forecaster.is_outdated(tick, self.playing)
        return verdict_of(summary)._replace(looking_ahead=outdated)

    def _so_far(self) -> tuple[Result, MeterRecord]:
        with self._lock:
            emulator, tick, meter = self._emulator, self._emulator.plant.tick, self._run.meter
            result, meter = emulator.result(look_ahead=False), meter.branch()
            result.scenario = _lasting(
                result.scenario, emulator.time_s or self.opening.run.duration_s
            )
            summary, limits = result.summary, self._run.limits.look(self._run.rules, meter)
            for job, logs in self._run.job_logs.items():
                summary["jobs"][job] |= logs
            summary["warnings"] = emulator.warnings(result.scenario)
            summary |= {"limits": limits, "status": "interrupted" if self.fault else "complete"}
            summary["failures"] = self._run.failures(summary["throughput"], limits)
            lookahead, (judged_tick, outlook) = emulator.lookahead(), self._forecaster.latest
        if judged_tick != tick:  # the run goes on meanwhile
            outlook = lookahead.outlook()
            self._forecaster.take(tick, outlook)
        result.summary = judged(summary, outlook)
        if result.series.rows < tick:
            kept = wording.span(result.series.rows * self.opening.run.step_s)
            summary["warnings"].append(
                f"The dashboard kept only the last {kept} of the series. Run this run's scenario "
                "for the charts, the stores and any cost at a changing price."
            )
        return result, meter

    def _assess(self, at_once: bool, rest_s: float = 0.0) -> None:
        """While the run plays, the limits get only a share of the time."""
        began, rows = time.monotonic(), self._run.meter.rows
        if rows > self._assessed_rows and (at_once or began >= self._assess_from_s + rest_s):
            self._findings, self._assessed_rows = self.findings(self._run.rules), rows
            with self._lock:
                self._follow_warnings()
            self._assess_from_s = began + REST_SHARE * (time.monotonic() - began)

    def _run_thread(self) -> None:
        try:
            self._keep_pace()
        except Exception as error:  # or the page would go on saying that the run plays
            with self._lock:
                self._stop(error)

    def _keep_pace(self) -> None:
        owed_s, before = 0.0, time.monotonic()
        # Even when it is behind it lets go of the lock for a moment, or no page would get it.
        while not self._closing.wait(0.001 if owed_s else PIECE_WALL_S):
            with self._lock:
                now, emulator = time.monotonic(), self._emulator
                # After a stall it makes up at most a second, and does not race through the rest.
                owed_s = min(owed_s + (now - before) * self.speed, self.speed) * self.playing
                before = now
                if self.playing:
                    piece_s = min(owed_s, self._longest_piece_s())
                    self.advance(piece_s)
                    owed_s -= piece_s
                    self._mark(now, emulator.time_s)
                busy = self.fault or ((asked := self.what_if) and asked.working)
                if not busy and self._forecaster.is_due(emulator.plant.tick, self.playing):
                    self._forecaster.begin(emulator.lookahead(), emulator.plant.tick)
            self._assess(False, EVERY_WALL_S)  # so that a page which opens later has little to read

    def _longest_piece_s(self) -> float:
        fastest = self._emulator.time_s / max(self._emulator.wall_s, 1e-9)
        return max(PIECE_WALL_S * fastest, self.opening.run.step_s)

    def _mark(self, wall_s: float, time_s: float) -> None:
        self._marks.append((wall_s, time_s))
        window_s = max(SPEED_WINDOW_S, 20 * self.opening.run.step_s / self.speed)
        while self._marks[0][0] < wall_s - window_s:
            self._marks.popleft()

    def _pace(self) -> str:
        if not self.playing:
            return "ended" if self._emulator.finished else "paused"
        if len(self._marks) < 2:
            return "starting"
        wall_s, time_s = np.subtract(self._marks[-1], self._marks[0])
        speed = time_s / wall_s
        return f"{speed:,.{int(speed < 9.95)}f}× real time"

    def _follow_warnings(self) -> None:
        """Each stands at the time when it was first seen, with its figures as they are now."""
        kind, now_s = wording.without_figures, self._emulator.time_s
        seen_s = {kind(each.detail): each.time_s for each in self._warned}
        self._warned = [
            Line(seen_s.get(kind(each), now_s), "warning", "", each)
            for each in self._emulator.warnings()
        ]

    def _follow_log(self) -> None:
        log = self._emulator.plant.log
        self._timeline.add(log[self._logged :])
        self._logged = len(log)

    def _note(self, kind: str, detail: str = "") -> None:
        self._follow_log()
        self._timeline.add([Entry(self._emulator.time_s, kind, "", detail)])
        self._changes += 1
        self._marks.clear()

    def _stop(self, error: Exception) -> None:
        emulator, self.playing = self._emulator, False
        self.fault = f"The emulator failed at {emulator.time_s:,g} s: {error!r}."
        if not isinstance(error, ControllerError):
            logging.getLogger(__name__).error("The emulator failed", exc_info=error)
        else:
            emulator.plant.note("controller_error", emulator.controller_name, str(error))
            self.fault = str(error)
        self._changes += 1

    def _refuse_if_ended(self) -> None:
        if self.fault or self._emulator.finished:
            why = self.fault or "It is as long as its step, its weather and its prices allow."
            raise InputError(f"The run has stopped. {why} Reset to start again.")


def _long_lasting_emulator(scenario: Scenario, history_s: float) -> Emulator:
    longest_s = min(MAX_STEPS * scenario.run.step_s, YEAR_S)
    try:
        return Emulator(_lasting(scenario, longest_s), history_s=history_s)
    except InputError:  # its weather or its prices end sooner, or else this raises again
        return Emulator(scenario, history_s=history_s)


def _lasting(scenario: Scenario, duration_s: float) -> Scenario:
    run = scenario.run.model_copy(update={"duration_s": duration_s})
    return scenario.model_copy(update={"run": run})
