"""The closed loop. Every front end drives this one emulator."""

import math
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from powerctl.controllers.base import Controller, ControllerError
from powerctl.controllers.loading import BuiltIn, make_controller
from powerctl.engine.agenda import Agenda
from powerctl.engine.live_keys import LiveKeys
from powerctl.engine.playback import playback
from powerctl.engine.result import Result
from powerctl.engine.shapes import load_shapes
from powerctl.engine.supervision import Supervisor
from powerctl.engine.weather import load_air
from powerctl.errors import InputError
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import SpecError
from powerctl.models.core.signals import Telemetry
from powerctl.models.plant.log import Entry
from powerctl.models.plant.plant import Plant
from powerctl.results.recorder import Recorder
from powerctl.results.summary import summarize
from powerctl.scenario.model import MAX_EVENTS, Scenario, SetKey
from powerctl.scenario.validation import check_event, parse_event, value_of, with_live_key

JOB_RANK, END_RANK, BEGIN_RANK = range(3)  # the order within a tick; controllers come last


class Emulator:
    """A site that runs for as long as it is told, up to `run.duration_s`.

    `controller` replaces the scenario's. With `history_s` only that much of the series is kept,
    and grid limits and the stores' figures cover only that. With `stream_to` the series goes to
    that Parquet file as it is made.
    """

    def __init__(
        self,
        scenario: Scenario,
        controller: Controller | None = None,
        *,
        history_s: float | None = None,
        stream_to: Path | None = None,
    ) -> None:
        if not isinstance(scenario, Scenario):
            raise InputError(f"{scenario!r:.80} is not a scenario. Make one with powerctl.load.")
        self._opening = self.in_force = scenario  # `in_force` follows the `set` events
        self._playback, beside_playback = playback(scenario)
        controller = beside_playback if controller is None else controller
        self._own_controller = controller is not None
        self._supervisor = self._supervise(controller)
        shapes, self.trace_notes = load_shapes(scenario)
        air, self.weather_warnings = load_air(scenario)
        self.plant = Plant(scenario, shapes, air)
        self._supervisor.open(self.plant, scenario.controller.initial_cap_w)
        keep_rows = None if history_s is None else scenario.run.period_ticks(history_s)
        self.recorder = Recorder(self.plant.columns, keep_rows, stream_to)
        self.wall_s = 0.0
        self._steps, self._owed_steps = scenario.run.steps, 0.0
        self._controlled_tick = -1
        self._journal: list[Event] = []
        self._agenda, self._live_keys = Agenda(), LiveKeys()
        for name, job in scenario.jobs.items():
            for at_s, act in (
                (job.start_s, self.plant.start_job),
                (job.stop_s, self.plant.stop_job),
            ):
                if at_s is not None:
                    self._agenda.add(scenario.run.ticks(at_s), JOB_RANK, partial(act, name))
        for event in scenario.events:
            self._schedule(event)

    @property
    def time_s(self) -> float:
        return self.plant.time_s

    @property
    def finished(self) -> bool:
        return self.plant.tick >= self._steps

    @property
    def scenario(self) -> Scenario:
        """The scenario with every injected event in it. Running it repeats this run."""
        return self._opening.model_copy(update={"events": list(self._journal)})

    @property
    def meter_interval_s(self) -> float:
        """The finest detail at the meter: the step, or that of a trace which is the whole load."""
        traced = (n["resolution_s"] for n in self.trace_notes.values() if n["scope"] == "site")
        return max([self._opening.run.step_s, *traced])

    @property
    def controller_name(self) -> str:
        return self._supervisor.name

    def advance(self, seconds: float) -> None:
        """Run on by `seconds`, or to the end. A fraction of a step is carried to the next call."""
        if not seconds >= 0:
            raise InputError(f"advance({seconds}): time only runs forward. Pass 0 or more seconds.")
        plant, began = self.plant, time.perf_counter()
        self._owed_steps += min(seconds / plant.spec.run.step_s, self._steps)
        steps = round(self._owed_steps)
        self._owed_steps -= steps
        end_tick = min(plant.tick + steps, self._steps)
        try:
            while plant.tick < end_tick:
                stop_tick = min(end_tick, self.act())
                self.recorder.commit(plant.advance(self.recorder.room(int(stop_tick) - plant.tick)))
        finally:
            self.wall_s += time.perf_counter() - began

    def inject(self, event: Event | Mapping[str, Any]) -> None:
        """Add an event, given as in a scenario's `[[events]]`. Without `at_s` it begins now."""
        try:
            parsed = parse_event(event)
            check_event(parsed, self.in_force)
            if (
                parsed.at_s is not None
                and self._opening.run.ticks(parsed.at_s) < self._first_free_tick()
            ):
                raise SpecError("at_s", f"the run is at {self.time_s:g} s. Leave it out for now.")
            if len(self._journal) >= MAX_EVENTS:
                raise SpecError("kind", f"the run has its {MAX_EVENTS:,} events. Start a new one.")
        except SpecError as error:
            raise InputError(f"event: {error}") from None
        self._schedule(parsed)

    def telemetry(self) -> Telemetry:
        """What a controller would see now."""
        return self.plant.telemetry()

    def series(self, last_s: float = math.inf) -> pd.DataFrame:
        """The latest rows that are still in memory."""
        return self.recorder.latest(last_s / self._opening.run.step_s)

    def result(self) -> Result:
        """The run so far. One that streams to a file cannot go on after this."""
        began = time.perf_counter()
        series = self.recorder.series()
        self.wall_s += time.perf_counter() - began  # writing the last block is recording too
        events = pd.DataFrame(self.plant.log, columns=Entry._fields).astype({"time_s": float})
        return Result(self.scenario, summarize(self, series), events, series)

    def _supervise(self, controller: Controller | None) -> Supervisor:
        settings = self.in_force.controller
        name = type(controller).__name__
        if controller is None:
            name = Path(settings.kind).name
            try:
                controller = make_controller(settings)
            except ControllerError as error:
                raise InputError(f"{self._opening.source}: controller.kind: {error}") from error
        elif isinstance(controller, type) or not callable(getattr(controller, "step", None)):
            raise InputError("controller: pass an instance that has a step(telemetry) method.")
        return Supervisor(controller, name, self._opening.run.period_ticks(settings.period_s))

    def act(self) -> float:
        """Do what is due at this tick, once. Returns the next tick at which something is."""
        plant, tick = self.plant, self.plant.tick
        for action in self._agenda.due(tick):
            plant.close_frame()
            action()
        fresh, self._controlled_tick = tick != self._controlled_tick, tick
        past = tick % self._supervisor.period_ticks
        if past == 0 and fresh:
            plant.close_frame()
            self._supervisor.step(plant)
        next_tick: float = tick - past + self._supervisor.period_ticks
        if self._playback:
            next_tick = min(next_tick, self._playback.play(plant))
        return min(next_tick, self._agenda.next_tick)

    def _schedule(self, event: Event) -> None:
        run = self._opening.run
        if event.at_s is None:
            event = event.model_copy(update={"at_s": run.seconds(self._first_free_tick())})
        self._journal.append(event)
        self._agenda.add(run.ticks(event.at_s or 0), BEGIN_RANK, partial(self._begin, event))

    def _first_free_tick(self) -> int:
        """Events come before controllers in a tick, so one sent by a controller takes the next."""
        return self.plant.tick + (self._controlled_tick == self.plant.tick)

    def _begin(self, event: Event) -> None:
        keys = event.model_dump(exclude={"kind", "at_s", "target"}, exclude_defaults=True)
        if isinstance(event, SetKey):
            keys = {keys.pop("key"): keys.pop("value")} | keys
        detail = ", ".join(f"{name}={value}".removesuffix(".0") for name, value in keys.items())
        if event.needs_racks and self.plant.state.workload.site_job >= 0:
            self.plant.note("event_skipped", event.target, event.kind)
            return
        self.plant.note(event.kind, event.target, detail)
        if isinstance(event, SetKey):
            before = value_of(self.in_force, event.key)
            if not self._set(event.key, event.value):
                return
            self._live_keys.begin(event, before)
        else:
            event.begin(self.plant)
        if event.lasts_s is not None:
            end_tick = self.plant.tick + self._opening.run.period_ticks(event.lasts_s)
            self._agenda.add(end_tick, END_RANK, partial(self._end, event))

    def _end(self, event: Event) -> None:
        self.plant.note(f"{event.kind}_end", event.target, getattr(event, "key", ""))
        if isinstance(event, SetKey):
            self._set(event.key, self._live_keys.end(event))
        else:
            event.end(self.plant)

    def _set(self, dotted: str, value: Any) -> bool:
        kind = self.in_force.controller.kind
        try:
            self.in_force = with_live_key(self.in_force, dotted, value, trusted=True)
        except SpecError as error:  # valid when it was scheduled, but not after what came since
            self.plant.note("set_refused", None, error.problem)
            return False
        self.plant.retune(self.in_force)
        if not self._own_controller:
            self._retune_controller(kind)
        return True

    def _retune_controller(self, kind_before: str) -> None:
        if self.in_force.controller.kind != kind_before:
            self._supervisor = self._supervise(None)
        elif isinstance(controller := self._supervisor.controller, BuiltIn):
            controller.settings = self.in_force.controller
