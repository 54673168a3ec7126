"""The plant as Python sees it: steps in, rows out, with sensors and actuators at its edge."""

import math
from typing import TYPE_CHECKING, Any

import numba
import numpy as np

from powerctl.models import stepping
from powerctl.models.actuators import Actuators
from powerctl.models.compiled import Floats
from powerctl.models.cooling.operation import Operation
from powerctl.models.cooling.weather import Air
from powerctl.models.layout import describe
from powerctl.models.log import Entry, Watcher
from powerctl.models.sensors import Poller
from powerctl.models.series import column_names
from powerctl.models.settling import settle
from powerctl.models.signals import Command, Telemetry
from powerctl.models.spec import PlantSpec
from powerctl.models.state import build_state, retuned, stored_j
from powerctl.models.telemetry import TelemetryReader
from powerctl.models.workload.fleet.life import Fleet
from powerctl.models.workload.measured import MeasuredShape

if TYPE_CHECKING:
    from powerctl.models.electrical.events import Ceiling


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
        self.ceiling_orders: list[Ceiling] = []  # those in force; the last one counts
        self.tick = 0
        self._clock = self.state.clock[0]
        self._watcher = Watcher(spec, self.state)
        self._reader = TelemetryReader(self)
        self._no_rows = np.zeros((0, len(self.columns)))
        # Working out the state's type on each call would cost more than a small site's frame.
        types = (numba.typeof(self.state), numba.typeof(self._no_rows), numba.boolean)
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
        steps = int(min(poll_tick, self.actuators.next_tick, self.fleet.next_tick) - self.tick)
        taken = self._run(rows[:steps], close=False)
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
        moved = spec.site.ceiling_mw != self.spec.site.ceiling_mw
        self.spec, self.state = spec, retuned(self.state, spec)
        self.poller.keys = spec.sensors
        self.cooling.retune()
        self.racks_changed(rewired=True)
        if moved and not self.ceiling_orders:
            self.move_ceiling(spec.site.ceiling_mw)

    def start_job(self, name: str) -> None:
        self.state.workload.jobs["scheduled"][self.spec.find_jobs(name)] = True
        self.note("job_start", name)

    def stop_job(self, name: str) -> None:
        self.state.workload.jobs["ended"][self.spec.find_jobs(name)] = True
        self.fleet.wake()
        self.log += self._watcher.news(self.time_s)

    def move_ceiling(
        self, to_mw: float, notice_s: float = 0, ramp_s: float = 0, grace_s: float = 0
    ) -> None:
        ticks = self.spec.run.ticks
        start = self.tick + ticks(notice_s)
        from_w = self.ceiling_outlook()[0] * 1e6
        self.state.meter.ceiling[0] = (
            from_w,
            to_mw * 1e6,
            start,
            ticks(ramp_s),
            start + ticks(grace_s),
        )

    def ceiling_outlook(self) -> tuple[float, float, float]:
        """The ceiling in MW, where it is heading, and the seconds until it is there."""
        from_w, to_w, start, ramp, _ = self.state.meter.ceiling.item(0)
        if self.tick >= start + ramp:
            return to_w / 1e6, to_w / 1e6, 0.0
        along = max(self.tick - start + 1, 0) / (ramp + 1)
        left_s = self.spec.run.seconds(start + ramp - self.tick)
        return (from_w + along * (to_w - from_w)) / 1e6, to_w / 1e6, left_s

    def energy_balance_error(self) -> float:
        """What came through the meter against every use, loss and change in store, relative."""
        totals = self.state.meter.totals[0]
        used_j = sum(totals[f"{use}_j"] for use in ("it", "cooling", "network", "loss"))
        lost_j = sum(totals[f"{store}_loss_j"] for store in self.layout.stores)
        gained_j = stored_j(self.state) - self._opening_j
        scale_j = max(used_j + lost_j, abs(totals["grid_j"]), 1.0)
        return float(abs(totals["grid_j"] - used_j - lost_j - gained_j) / scale_j)

    def _run(self, rows: Floats, close: bool) -> int:
        taken: int = self._kernel(self.state, rows, close)
        self.tick += taken
        if self._clock["notable"] and not self._clock["frame_steps"]:
            self._clock["notable"] = False
            self.fleet.notice()
            self.log += [Entry(self.time_s, *each) for each in self.cooling.news()]
            self.log += self._watcher.news(self.time_s)
        return taken
