"""An emulator that runs in a thread of its own, paced by the wall clock."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from powerctl.controllers.base import ControllerError
from powerctl.dashboard.judge import Forecaster, Judge, verdict_so_far
from powerctl.dashboard.snapshot import Snapshot, entries_table, site_state
from powerctl.engine.emulator import Emulator
from powerctl.engine.result import Result
from powerctl.errors import InputError
from powerctl.limits.assessment import slowest_trace_s
from powerctl.models.core.clock import MAX_STEPS
from powerctl.models.core.device import Entry
from powerctl.models.core.parameters import YEAR_S
from powerctl.results import wording
from powerctl.results.verdict import failures
from powerctl.scenario.model import Scenario

HISTORY_ROWS = 60_000  # ten minutes at the default step
HISTORY_CELLS = 24_000_000
LOG_ENTRIES = 500
PIECE_WALL_S = 0.02  # the longest that a click should wait for the emulator
SPEED_WINDOW_S = 2.0


class LiveRun:
    """It goes on past `run.duration_s`, for as long as a run can be."""

    def __init__(self, scenario: Scenario, speed: float = 1.0, playing: bool = True) -> None:
        self.opening, self.speed, self.playing = scenario, speed, playing
        self.id, self.fault = uuid.uuid4().hex, ""
        step_s = scenario.run.step_s
        rows = min(HISTORY_ROWS, HISTORY_CELLS // len(scenario.columns()))
        self._emulator = _long_lasting_emulator(scenario, rows * step_s)
        trace_s = slowest_trace_s(self._emulator.trace_notes.values())
        self._judge = Judge(scenario, rows * step_s, self._emulator.meter_interval_s, trace_s)
        self._forecaster = Forecaster()
        self._actions: deque[Entry] = deque(maxlen=LOG_ENTRIES)
        self._marks: deque[tuple[float, float]] = deque()  # wall time, emulated time
        self._changes = 0
        for job, note in self._emulator.trace_notes.items():
            limit = f", limit {wording.amount(note['limit_w'])} W" if note["limit_w"] else ""
            self._note("trace", f"{job}: {note['format']} at {note['scope']} scope{limit}")
            if note["scaling"]:
                self._note("trace", f"{job}: {note['scaling']}")
        for warning in self._emulator.warnings():
            self._note("warning", warning)
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_pace, name="emulator", daemon=True)
        self._thread.start()

    @property
    def in_force(self) -> Scenario:
        return self._emulator.in_force

    @property
    def ceiling_mw(self) -> float:
        """Where the ceiling is, or is heading."""
        with self._lock:
            return self._emulator.telemetry().next_ceiling_mw

    @property
    def mean_cap_w(self) -> float:
        with self._lock:
            return float(self._emulator.plant.state.racks.cap_w.mean())

    def close(self) -> None:
        self._closing.set()
        self._thread.join(5)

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

    def inject(self, *events: Mapping[str, Any]) -> None:
        """Each is followed by one step, so that it shows at once in a paused run too."""
        with self._lock:
            for event in events:
                self._refuse_if_ended()
                self._emulator.inject(event)
                if (event.get("at_s") or 0) > self._emulator.time_s:
                    self._note("scheduled", f"{event['kind']} at {event['at_s']:,g} s")
                self.advance(self.opening.run.step_s)

    def advance(self, seconds: float) -> None:
        with self._lock:
            emulator = self._emulator
            try:
                emulator.advance(seconds)
            except ControllerError as error:
                emulator.plant.note("controller_error", emulator.controller_name, str(error))
                self.fault = str(error)
            except Exception as error:  # a dead thread must not pass for a steady site
                self.fault = f"The emulator failed at {emulator.time_s:,g} s: {error!r}."
            self.playing &= not (self.fault or emulator.finished)

    def result(self) -> Result:
        """Its scenario has every event so far, and ends where the run stands."""
        with self._lock:
            result = self._emulator.result()
            end_s = self._emulator.time_s or self.opening.run.duration_s
            result.scenario = _lasting(result.scenario, end_s)
            if not (whole := result.series.rows == self._emulator.plant.tick):
                self._judge_whole_run(result)
        result.summary["status"] = "interrupted" if self.fault else "complete"
        if not whole:
            kept = wording.span(result.series.rows * self.opening.run.step_s)
            result.summary["warnings"].append(
                f"The dashboard kept only the last {kept} of the series. Run this run's scenario "
                "for the charts and stores of the whole."
            )
        return result

    def snapshot(self) -> Snapshot:
        with self._lock:
            emulator, plant, judge = self._emulator, self._emulator.plant, self._judge
            stamp = f"{self.id} {plant.tick} {self._changes} {self.playing} {judge.looked_at_s}"
            stamp += f" {self._forecaster.at_s}"
            series = emulator.recorder.series()
            figures: dict[str, Any] = plant.figures() | {"limits": judge.findings}
            figures["meter_interval_s"] = emulator.meter_interval_s
            for job, note in emulator.trace_notes.items():
                figures["jobs"][job]["trace"] = note
            return Snapshot(
                stamp=stamp,
                scenario=emulator.in_force,
                series=series,
                events=entries_table(plant.log[-LOG_ENTRIES:]),
                figures=figures,
                verdict=verdict_so_far(plant, self._forecaster.outlook, figures, self.fault),
                pace=self._pace(),
                site=None if plant.metered else site_state(plant),
                written=emulator.scenario,
                actions=entries_table(self._actions),
            )

    def _judge_whole_run(self, result: Result) -> None:
        """The limits' worst readings may lie in the part of the series that is gone."""
        self._judge.look(result.series, self._emulator.time_s)
        summary, limits = result.summary, self._judge.findings
        failed = failures(self._emulator.plant, summary["throughput"], limits)
        summary |= {"limits": limits, "holds": not failed}
        summary["failures"] = [each._asdict() for each in failed]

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
                series, time_s = emulator.recorder.series(), emulator.time_s
                if self._forecaster.is_due(time_s) and not self.fault:
                    self._forecaster.begin(emulator.lookahead(), time_s)
            if self._judge.is_due(time_s):
                self._judge.look(series, time_s)

    def _longest_piece_s(self) -> float:
        fastest = self._emulator.time_s / max(self._emulator.wall_s, 1e-9)
        return min(max(PIECE_WALL_S * fastest, self.opening.run.step_s), self._judge.every_s)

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

    def _note(self, kind: str, detail: str = "") -> None:
        self._actions.append(Entry(self._emulator.time_s, kind, "", detail))
        self._changes += 1
        self._marks.clear()

    def _refuse_if_ended(self) -> None:
        if self.fault or self._emulator.finished:
            why = self.fault or "It is as long as its step and its weather allow."
            raise InputError(f"The run has stopped. {why} Reset to start again.")


def _long_lasting_emulator(scenario: Scenario, history_s: float) -> Emulator:
    longest_s = min(MAX_STEPS * scenario.run.step_s, YEAR_S)
    try:
        return Emulator(_lasting(scenario, longest_s), history_s=history_s)
    except InputError:
        if scenario.weather.file is None:
            raise
        return Emulator(scenario, history_s=history_s)  # the file is shorter than that


def _lasting(scenario: Scenario, duration_s: float) -> Scenario:
    run = scenario.run.model_copy(update={"duration_s": duration_s})
    return scenario.model_copy(update={"run": run})
