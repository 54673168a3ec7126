"""Checks commands, and carries them to the equipment after its delay."""

import math
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from powerctl.models.cooling.operation import SETPOINTS
from powerctl.models.core.compiled import Floats, Ints
from powerctl.models.core.parameters import suggest
from powerctl.models.core.signals import KEEP, Command

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant

# Past this many times its range, a value is in the wrong unit rather than merely saturated.
NONSENSE_FACTOR = 10.0
MAX_LOAD_SHARE = 1.5
_NUMBERS = (int, float, np.integer, np.floating)


class CommandError(ValueError):
    """A command that the plant cannot act on. Nothing of it was applied."""


class Actuators:
    def __init__(self, plant: "Plant") -> None:
        self._plant = plant
        self._commanded_w = plant.state.racks.cap_w.copy()
        self._on_the_way: deque[tuple[int, Floats]] = deque()
        self.clipped: set[str] = set()  # the fields that were ever asked past their range

    @property
    def next_tick(self) -> float:
        return self._on_the_way[0][0] if self._on_the_way else math.inf

    def deliver(self, tick: float) -> None:
        """Put in force the caps that are due by `tick`."""
        while self._on_the_way and self._on_the_way[0][0] <= tick:
            self._plant.close_frame()
            self._plant.state.racks.cap_w[:] = self._on_the_way.popleft()[1]
            self._plant.state.clock["pace_stale"] = True

    def swap_caps(self, racks: Ints, others: Ints) -> None:
        """Racks that trade places trade their caps too, those on the way included."""
        order = np.arange(len(self._commanded_w))
        order[racks], order[others] = others, racks
        cap_w = self._plant.state.racks.cap_w
        cap_w[:], self._commanded_w = cap_w[order], self._commanded_w[order]
        self._on_the_way = deque((tick, caps_w[order]) for tick, caps_w in self._on_the_way)

    def check(self, command: Command, strict: bool = False) -> None:
        """Raise CommandError for nonsense, and if `strict` for any value out of range."""
        if not isinstance(command, Command):
            raise CommandError(f"expected a powerctl.Command, got {type(command).__name__}.")
        layout = self._plant.layout
        if command.gpu_cap_w is not KEEP:
            if command.gpu_cap_share is not KEEP:
                raise CommandError("gpu_cap_w and gpu_cap_share set the same caps. Give one.")
            low_w, high_w = layout.rack_cap_min_w, layout.rack_cap_max_w
            self._check_caps("gpu_cap_w", command.gpu_cap_w, low_w, high_w, strict)
        if command.gpu_cap_share is not KEEP:
            low = layout.rack_cap_min_w / layout.rack_cap_max_w
            self._check_caps("gpu_cap_share", command.gpu_cap_share, low, np.ones(len(low)), strict)
        for field in ("site_storage_mw", "site_storage_measured_mw"):
            value = getattr(command, field)
            if value is not KEEP and value is not None:
                if "site_storage" not in layout.stores:
                    raise CommandError(f"{field} is set, but the scenario has no [site_storage].")
                most_mw = layout.stores["site_storage"].power_mw
                self.check_number(field, value, -most_mw, most_mw, strict)
        if command.job_load_share is not KEEP:
            for name, share in self._by_job("job_load_share", command.job_load_share).items():
                if share is not None:
                    self.check_number(f"job_load_share.{name}", share, 0, MAX_LOAD_SHARE, True)
        for field in SETPOINTS:
            if (value := getattr(command, field)) is not KEEP:
                self._check_setpoints(field, value, strict)

    def apply(self, command: Command) -> None:
        self.check(command)
        plant = self._plant
        if command.gpu_cap_w is not KEEP:
            self._send_caps(command.gpu_cap_w, np.ones(len(self._commanded_w)))
        if command.gpu_cap_share is not KEEP:
            self._send_caps(command.gpu_cap_share, plant.layout.rack_cap_max_w)
        for value, flag, field in (
            (command.site_storage_mw, "commanded", "command_w"),
            (command.site_storage_measured_mw, "outside", "outside_w"),
        ):
            if value is not KEEP:
                store = plant.state.site_store.state
                store[flag], store[field] = value is not None, (value or 0.0) * 1e6
        if command.job_load_share is not KEEP:
            plant.close_frame()
            for name, share in command.job_load_share.items():
                job = plant.state.workload.jobs[plant.spec.find_jobs(name)[0]]
                plant.state.clock["pace_stale"] |= job["outside"] != (share is not None)
                job["outside"], job["outside_level"] = share is not None, share or 0.0
        for field in SETPOINTS:
            if (value := getattr(command, field)) is not KEEP:
                plant.cooling.order(field, value)

    def check_number(self, field: str, value: Any, low: float, high: float, strict: bool) -> None:
        if isinstance(value, bool) or not isinstance(value, _NUMBERS) or not -1e300 < value < 1e300:
            raise CommandError(f"{field} must be a finite number, not {value!r:.60}.")
        number = float(value)
        if low - 1e-9 <= number <= high + 1e-9:
            return
        far_low = low / NONSENSE_FACTOR if low > 0 else low * NONSENSE_FACTOR
        if strict or not far_low <= number <= high * NONSENSE_FACTOR:
            raise CommandError(f"{field} is {number:g}, outside its range of {low:g} to {high:g}.")
        self.clipped.add(field.partition(".")[0])

    def _by_job(self, field: str, value: Any) -> Mapping[str, Any]:
        if not isinstance(value, Mapping):
            raise CommandError(f"{field} must map job names to numbers.")
        for name in value:
            if name not in (jobs := self._plant.layout.jobs):
                fix = suggest(str(name), jobs)
                raise CommandError(f"{field}: no job is named {name!r:.70}. {fix}")
        return value

    def _check_setpoints(self, field: str, value: Any, strict: bool) -> None:
        topology = self._plant.spec.topology
        names = dict.fromkeys((*topology.tables, *topology.building_ids))
        by_place = {field: value}
        if isinstance(value, Mapping):
            for name in value.keys() - names.keys():
                fix = suggest(str(name), names)
                raise CommandError(f"{field}: no building is named {name!r:.70}. {fix}")
            by_place = {f"{field}.{name}": each for name, each in value.items()}
        for place, setpoint_c in by_place.items():
            if setpoint_c is not None:
                self.check_number(place, setpoint_c, *SETPOINTS[field], strict)

    def _check_caps(self, field: str, caps: Any, low: Floats, high: Floats, strict: bool) -> None:
        if isinstance(caps, Mapping):
            for name, cap in self._by_job(field, caps).items():
                own = self._plant.layout.rack_job == self._plant.spec.find_jobs(name)[0]
                if cap is not None and own.any():
                    self.check_number(
                        f"{field}.{name}", cap, low[own].min(), high[own].max(), strict
                    )
        elif isinstance(caps, list | tuple) or np.ndim(caps) > 0:
            if len(caps) != len(low):
                raise CommandError(f"{field} lists {len(caps):,} racks; the site has {len(low):,}.")
            if isinstance(caps, np.ndarray) and caps.ndim == 1 and caps.dtype.kind in "fi":
                doubtful: Any = np.flatnonzero(~((caps >= low) & (caps <= high)))
            else:
                doubtful = range(len(low))
            for rack in doubtful:
                self.check_number(f"{field}.{rack}", caps[rack], low[rack], high[rack], strict)
        elif caps is not None:
            self.check_number(field, caps, low.min(), high.max(), strict)

    def _send_caps(self, caps: Any, unit_w: Floats) -> None:
        plant, layout = self._plant, self._plant.layout
        if isinstance(caps, Mapping):
            caps_w = self._commanded_w.copy()
            for name, cap in caps.items():
                own = layout.rack_job == plant.spec.find_jobs(name)[0]
                caps_w[own] = math.inf if cap is None else cap * unit_w[own]
        else:
            caps_w = np.asarray(math.inf if caps is None else caps, float) * unit_w
        caps_w = np.minimum(np.maximum(caps_w, layout.rack_cap_min_w), layout.rack_cap_max_w)
        if not np.array_equal(caps_w, self._commanded_w):
            self._commanded_w = caps_w
            due_tick = plant.tick + plant.spec.run.ticks(plant.spec.gpu.cap_delay_s)
            self._on_the_way.append((due_tick, caps_w))
