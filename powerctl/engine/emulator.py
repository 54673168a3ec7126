"""The closed loop. Every front end drives this one emulator."""

import copy
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import cloudpickle
import pandas as pd

from powerctl.controllers.base import Controller
from powerctl.controllers.predictive.plan import Plan
from powerctl.engine.background import stop_if_cancelled
from powerctl.engine.looking_ahead import Lookahead
from powerctl.engine.playback import playback
from powerctl.engine.requests import repeats_after_s
from powerctl.engine.result import Result
from powerctl.engine.shapes import load_shapes, trace_figures, trace_warnings
from powerctl.engine.supervision import Supervisor
from powerctl.engine.time_of_day import load_on_one_clock
from powerctl.engine.weather import air_through, read_record
from powerctl.errors import InputError
from powerctl.limits.assessment import limits_for_controllers
from powerctl.models.core.clock import NEVER_TICK
from powerctl.models.core.commands import CommandError
from powerctl.models.core.device import Entry
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import SpecError
from powerctl.models.core.queue import Rank
from powerctl.models.core.signals import Command, Telemetry
from powerctl.models.plant.plant import Plant
from powerctl.results.breakers import breaker_table
from powerctl.results.caveats import run_warnings
from powerctl.results.recorder import Recorder
from powerctl.results.summary import RunFacts, summarize
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import MAX_EVENTS, Scenario
from powerctl.scenario.validation import check_event, parse_event

STEPPED = "The saved scenario leaves out the commands given to step(), so it will not repeat them."


class Emulator:
    """A site that runs for as long as it is told, up to `run.duration_s`.

    `controller` replaces the scenario's. With `history_s` only that much of the series is kept,
    and grid limits and the stores' figures cover only that. With `stream_to` the series goes to
    that Parquet file as it is made. The input files are read now, unless `inputs` has them.
    """

    def __init__(
        self,
        scenario: Scenario,
        controller: Controller | None = None,
        *,
        history_s: float | None = None,
        stream_to: Path | None = None,
        inputs: InputFiles | None = None,
    ) -> None:
        if not isinstance(scenario, Scenario):
            raise InputError(f"{scenario!r:.80} is not a scenario. Make one with powerctl.load.")
        self._opening = scenario
        self.inputs = inputs = inputs or InputFiles.read(scenario)
        self._playback, beside_playback = playback(scenario, inputs)
        controller = beside_playback if controller is None else controller
        self._supervisor = Supervisor(scenario, controller, inputs)
        shapes, self.trace_notes = inputs.opened(scenario, load_shapes, "jobs")
        record = inputs.opened(scenario, read_record, "weather") if scenario.weather.file else None
        air = air_through(record, scenario) if record else None
        self.weather_warnings = record.warnings if record else []
        self._rates, demands, self._timed_warnings = load_on_one_clock(scenario, inputs, record)
        self._repeats_s = repeats_after_s(scenario, demands)
        self._requests_s = {
            name: each.interval_s for name, each in demands.items() if scenario.jobs[name].requests
        }
        self.plant = Plant(scenario, shapes, air, limits_for_controllers(scenario), demands)
        self._supervisor.open(self.plant)
        keep_rows = None if history_s is None else scenario.run.period_ticks(history_s)
        self.recorder = Recorder(list(self.plant.columns), keep_rows, stream_to, scenario.run.steps)
        self.wall_s, self._owed_steps, self._steps = 0.0, 0.0, scenario.run.steps
        self._controlled_tick, self._stepped = -1, False
        self._journal: list[Event] = []
        if self._playback:
            self.plant.queue.add(0, Rank.PLAYBACK, "playback")
        for event in scenario.events:
            self._schedule(event)

    @property
    def time_s(self) -> float:
        return self.plant.time_s

    @property
    def in_force(self) -> Scenario:
        """The scenario with its live keys as they stand."""
        return cast(Scenario, self.plant.spec)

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
    def job_logs(self) -> dict[str, dict[str, Any]]:
        """By job that follows a log of power or of requests, what the summary says of that log."""
        return self.job_logs_until(self._opening.run.duration_s)

    def job_logs_until(self, duration_s: float) -> dict[str, dict[str, Any]]:
        logs = {name: {"requests_interval_s": each} for name, each in self._requests_s.items()}
        return logs | {
            name: {"trace": trace_figures(note, duration_s)}
            for name, note in self.trace_notes.items()
        }

    @property
    def controller_name(self) -> str:
        return self._supervisor.name

    @property
    def plan(self) -> Plan | None:
        """The predictive controller's latest plan. It is None under any other, or in a fallback."""
        plan = getattr(self._supervisor.controller, "plan", None)
        return plan if isinstance(plan, Plan) else None

    def advance(self, seconds: float) -> None:
        """Run on by `seconds`, or to the end. A fraction of a step is carried to the next call."""
        if not seconds >= 0:
            raise InputError(f"advance({seconds}): time only runs forward. Pass 0 or more seconds.")
        self._owed_steps += min(seconds / self._opening.run.step_s, self._steps)
        steps = round(self._owed_steps)
        self._owed_steps -= steps
        self._run(steps)

    def step(self, command: Command | None = None) -> Telemetry:
        """Apply a command, run one control period, and return what a controller would see then.

        The scenario's own controller still acts, just before the command. To be the only
        controller, set `controller.kind` to "none".
        """
        if self.finished:
            raise InputError(f"step: the run ended at {self.time_s:g} s. Raise run.duration_s.")
        if command is not None:
            try:
                self.plant.check(command)
            except CommandError as error:
                raise InputError(f"step: {error}") from None
            self.act()
            self.plant.apply(command)
            self._stepped = True
        self._run(self._supervisor.period_ticks)
        if not self.finished:
            self.act(Rank.BEGIN)
        return self.telemetry()

    def fork(self) -> "Emulator":
        """Return an independent copy, with a copy of the controller, that goes on as this would.

        A copy of a run that streams to a file writes to none, and has only the latest rows.
        """
        return copy.deepcopy(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Emulator":
        """Records that never change are shared, so a copy's cost does not grow with the run."""
        plant = self.plant
        scenarios = self._opening, plant.scenario, plant.spec
        memo |= {id(each): each for each in (*scenarios, plant.spec.topology, plant.layout)}
        jobs = plant.state.jobs
        memo |= {id(each): each for each in (plant.inputs, jobs.traces, jobs.demands)}
        memo |= {id(each): each.copy() for each in (self._journal, plant.log, plant.queue.records)}
        memo[id(self)] = twin = object.__new__(type(self))
        try:
            vars(twin).update(copy.deepcopy(vars(self), memo))
        except TypeError as error:
            fix = "Give it a __deepcopy__ method that leaves that part out."
            what = f"controller {self.controller_name} cannot be copied ({error})."
            raise InputError(f"{what} {fix}") from error
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain pickle cannot save a controller whose class came from a file, or holds a lambda."""
        return _unpickled, (cloudpickle.dumps(vars(self)),)

    def inject(self, event: Event | Mapping[str, Any]) -> None:
        """Add an event, given as in a scenario's `[[events]]`. Without `at_s` it begins now."""
        try:
            parsed = parse_event(event)
            check_event(parsed, self._opening, self.in_force)
            at_tick = math.inf if parsed.at_s is None else self._opening.run.ticks(parsed.at_s)
            if at_tick < self._first_free_tick():
                raise SpecError("at_s", f"the run is at {self.time_s:g} s. Leave it out for now.")
            if len(self._journal) >= MAX_EVENTS:
                raise SpecError("kind", f"the run has its {MAX_EVENTS:,} events. Start a new one.")
        except SpecError as error:
            raise InputError(f"event: {error}") from None
        self._schedule(parsed)

    def cancel(self, event: Event) -> None:
        """Take back an event that has yet to begin. The run is then as if it had never had it."""
        self.plant.queue.drop(lambda due: due.rank == Rank.BEGIN and due.item is event)
        self._journal = [each for each in self._journal if each is not event]

    def telemetry(self) -> Telemetry:
        """What a controller would see now."""
        return self.plant.telemetry()

    def series(self, last_s: float = math.inf) -> pd.DataFrame:
        """The latest rows that are still in memory."""
        return self.recorder.latest(last_s / self._opening.run.step_s)

    def warnings(self, scenario: Scenario | None = None) -> list[str]:
        """What a reader should know before trusting the run so far, as a run of that scenario."""
        found = trace_warnings(self.trace_notes, scenario.run.duration_s if scenario else math.inf)
        found += self.weather_warnings + [STEPPED] * self._stepped + self._timed_warnings
        duration_s = (scenario or self._opening).run.duration_s
        found += [words for words, after_s in self._repeats_s.items() if after_s < duration_s]
        found += self._supervisor.warnings
        return found + run_warnings(self.plant, scenario or self.scenario)

    def lookahead(self) -> Lookahead:
        """Return a copy of the run as it stands, whose `outlook` says whether it is sustained."""
        return Lookahead(self, self._supervisor.controller, self._stepped)

    def drop_the_end(self) -> None:
        """Let the run go on past `run.duration_s`. Where its weather ends, the last of it holds."""
        self._steps, self._owed_steps = NEVER_TICK, 0.0

    def run_past_the_end(self, controller: Controller, history_s: float) -> None:
        """Let a fork go on without end under a controller, with a fresh series of that length."""
        self.drop_the_end()
        self._supervisor.controller = controller
        self.recorder = Recorder(
            self.recorder.names, self._opening.run.period_ticks(history_s), None
        )

    def result(self, look_ahead: bool = True) -> Result:
        """The run so far. One that streams to a file cannot go on after this.

        Without `look_ahead` no fork is run, and `sustained` and `outlook` are None.
        """
        began = time.perf_counter()
        series = self.recorder.series()
        self.wall_s += time.perf_counter() - began  # writing the last block is recording too
        events = pd.DataFrame(self.plant.log, columns=Entry._fields).astype({"time_s": float})
        scenario, logs = self.scenario, self.job_logs
        facts = RunFacts(
            scenario, self.controller_name, self.meter_interval_s, self.wall_s, logs, self._rates
        )
        outlook = self.lookahead().outlook() if look_ahead else None
        summary = summarize(self.plant, facts, series, self.warnings(), outlook)
        return Result(scenario, summary, events, series, breaker_table(self.plant), self.inputs)

    def act(self, last_rank: int = Rank.PLAYBACK) -> None:
        """Do what is due at this tick, up to a rank. By default that includes the controller."""
        plant, queue = self.plant, self.plant.queue
        if last_rank >= Rank.CONTROL:
            self._controlled_tick = plant.tick
        while due := queue.pop(plant.tick, last_rank):
            if due.rank == Rank.CONTROL:
                self._supervisor.step(plant)
            elif due.rank == Rank.PLAYBACK and self._playback:
                queue.add(self._playback.play(plant), Rank.PLAYBACK, due.owner)
            else:
                plant.handle(due)
                self._supervisor.follow(plant)

    def _run(self, steps: int) -> None:
        plant, began = self.plant, time.perf_counter()
        end_tick = min(plant.tick + steps, self._steps)
        try:
            while plant.tick < end_tick:
                stop_if_cancelled()
                self.act(Rank.FLEET)
                stop_tick = int(min(end_tick, plant.queue.next_tick))
                self.recorder.commit(plant.advance(self.recorder.room(stop_tick - plant.tick)))
            self.act(Rank.NOTICE)  # so that telemetry has the poll and the ceiling of this tick
        finally:
            self.wall_s += time.perf_counter() - began

    def _schedule(self, event: Event) -> None:
        run = self._opening.run
        if event.at_s is None:
            event = event.model_copy(update={"at_s": run.seconds(self._first_free_tick())})
        self._journal.append(event)
        self.plant.schedule(event)

    def _first_free_tick(self) -> int:
        """Events come before controllers in a tick, so one sent by a controller takes the next."""
        return self.plant.tick + (self._controlled_tick == self.plant.tick)


def _unpickled(data: bytes) -> Emulator:
    emulator = object.__new__(Emulator)
    vars(emulator).update(cloudpickle.loads(data))
    return emulator
