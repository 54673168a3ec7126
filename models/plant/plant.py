"""The plant as Python sees it: steps in, rows out, with sensors and actuators at its edge."""

import math
from typing import Any

import numba
import numpy as np

from powerctl.models.cooling.operation import Operation
from powerctl.models.cooling.weather import Air
from powerctl.models.core.compiled import Floats
from powerctl.models.core.signals import Command, Telemetry
from powerctl.models.loads.fleet.life import Fleet
from powerctl.models.loads.measured import MeasuredShape
from powerctl.models.plant import loop as stepping
from powerctl.models.plant import threads as crew
from powerctl.models.plant.actuators import Actuators
from powerctl.models.plant.layout import describe
from powerctl.models.plant.log import Entry, Watcher
from powerctl.models.plant.sensors import Poller
from powerctl.models.plant.series import column_names
from powerctl.models.plant.settling import settle
from powerctl.models.plant.spec import PlantSpec
from powerctl.models.plant.state import build_state, retuned, stored_j
from powerctl.models.plant.telemetry import TelemetryReader
from powerctl.models.plant.warm_up import fill_cache
from powerctl.models.sources.ceiling import CeilingPlan


class Plant:
    def __init__(
        self,
        spec: PlantSpec,
        shapes: dict[str, MeasuredShape] | None = None,
        air: Air | None = None,
    ) -> None:
        self.spec = spec
        self.state = build_state(spec, shapes or {}, air)
        self.cooling = Operation(self)
        self.columns = column_names(spec)
        self.layout = describe(spec, self.state)
        self.poller = Poller(spec, self.state)
        self.actuators = Actuators(self)
        self.log: list[Entry] = []
        self.ceiling = CeilingPlan(self.state.meter.ceiling, spec.run, spec.site.ceiling_mw)
        self.tick = 0
        self.threads = crew.thread_count(spec.rack_count, len(spec.topology.tables))
        self._clock = self.state.clock[0]
        self._watcher = Watcher(spec, self.state)
        self._reader = TelemetryReader(self)
        self._no_rows = np.zeros((0, len(self.columns)))
        fill_cache()
        # Working out the state's type on each call would cost more than a small site's frame.
        types = (
            numba.typeof(self.state),
            numba.typeof(self._no_rows),
            numba.boolean,
            numba.boolean,
        )
        self._kernel: Any = stepping.advance.compile(types)  # type: ignore[attr-defined]
        self.fleet = Fleet(self)
        self._opening_j = stored_j(self.state)
        self.open_at(Command())

    @property
    def time_s(self) -> float:
        return self.spec.run.seconds(self.tick)

    def open_at(self, command: Command) -> None:
        """Before the first step: put a command in force at once, and settle under it."""
        self.actuators.apply(command)
        self.actuators.deliver(math.inf)
        self.state.workload.caps["lowest_share"] = 1.0
        self.poller.open(*settle(self.spec, self.state, self._derive_loads))

    def _derive_loads(self) -> None:
        self._clock["pace_stale"] = True
        self._run(self._no_rows, close=False)

    def advance(self, rows: Floats) -> int:
        """Take up to one step for each of `rows`, and fill it. Returns how many it took."""
        self.actuators.deliver(self.tick)
        if self.fleet.next_tick <= self.tick:
            self.close_frame()
            self.fleet.act()
        poll_tick = (self.tick // self.poller.every_ticks + 1) * self.poller.every_ticks
        due = self.actuators.next_tick, self.fleet.next_tick, self.ceiling.next_tick
        taken = self._run(rows[: int(min(poll_tick, *due) - self.tick)], close=False)
        if self.tick == self.ceiling.next_tick:
            self.ceiling.act(self.tick)
        if self.tick == poll_tick:
            self.poller.poll(self.tick)
        return taken

    def close_frame(self) -> None:
        """Make this tick a frame boundary. Do so before changing any state from outside."""
        if self._clock["frame_steps"]:
            self._run(self._no_rows, close=True)

    def refresh(self) -> None:
        """Between frames: derive the racks' power and loads now, not at the next step."""
        if self._clock["pace_stale"]:
            self._run(self._no_rows, close=False)

    def telemetry(self) -> Telemetry:
        return self._reader.read()

    def note(self, kind: str, target: str | None = None, detail: str = "") -> None:
        self.log.append(Entry(self.time_s, kind, target or "", detail))

    def racks_changed(self, rewired: bool = False) -> None:
        """Call after changing a rack's power, cap or GPUs; `rewired` if its job changed too."""
        self._clock["pace_stale"] = True
        self.fleet.wake()
        if rewired:
            self.layout = describe(self.spec, self.state)

    def retune(self, spec: PlantSpec) -> None:
        """Take on new values of the live keys."""
        self.spec, self.state = spec, retuned(self.state, spec)
        self.poller.keys = spec.sensors
        self.cooling.retune()
        self.racks_changed(rewired=True)
        self.ceiling.set_base(spec.site.ceiling_mw, self.tick)

    def start_job(self, name: str) -> None:
        self.state.workload.jobs["scheduled"][self.spec.find_jobs(name)] = True
        self.note("job_start", name)

    def stop_job(self, name: str) -> None:
        self.state.workload.jobs["ended"][self.spec.find_jobs(name)] = True
        self.fleet.wake()
        self.log += self._watcher.news(self.time_s)

    def energy_balance_error(self) -> float:
        """What came through the meter against every use, loss and change in store, relative."""
        totals = self.state.meter.totals[0]
        used_j = sum(totals[f"{use}_j"] for use in ("it", "cooling", "network", "loss"))
        lost_j = sum(totals[f"{store}_loss_j"] for store in self.layout.stores)
        gained_j = stored_j(self.state) - self._opening_j
        scale_j = max(used_j + lost_j, abs(totals["grid_j"]), 1.0)
        return float(abs(totals["grid_j"] - used_j - lost_j - gained_j) / scale_j)

    def _run(self, rows: Floats, close: bool) -> int:
        state = self.state
        if self.threads > 1 and len(rows) * len(state.racks.job) >= crew.RACK_STEPS_A_CALL:
            with crew.assisted(state.board, self.threads, self._kernel, state, rows, False):
                taken: int = self._kernel(state, rows, close, 0)
        else:
            taken = self._kernel(state, rows, close, 0)
        self.tick += taken
        if self._clock["notable"] and not self._clock["frame_steps"]:
            self._clock["notable"] = False
            self.fleet.notice()
            self.log += [Entry(self.time_s, *each) for each in self.cooling.news()]
            self.log += self._watcher.news(self.time_s)
        return taken
