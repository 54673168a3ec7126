"""GPU power caps, from a command to the racks after `gpu.cap_delay_s`."""

import math
from collections.abc import Mapping

import numpy as np

from powerctl.models.core.arrays import Flags, Floats, Ints
from powerctl.models.core.commands import Checker, CommandError
from powerctl.models.core.device import Device, Fields
from powerctl.models.core.parameters import Parameters
from powerctl.models.core.queue import Rank
from powerctl.models.core.signals import KEEP, Command
from powerctl.models.core.spec import Spec
from powerctl.models.loads.gpu import Gpu


class Caps(Device):
    name = "caps"

    class Tables(Parameters):
        gpu: Gpu = Gpu()

    def build(self, spec: Spec) -> None:
        racks, used = self.racks, spec.platforms_used().values()
        self._min_w = np.array([each.gpu_min_w for each in used])[racks.platform]
        self._max_w, self._commanded_w = racks.cap_w.copy(), racks.cap_w.copy()
        # A spare takes over the caps of the rack that it replaces, those on the way included.
        self._takes_from = np.arange(len(racks.job))

    def layout(self) -> Fields:
        return {"rack_cap_min_w": self._min_w, "rack_cap_max_w": self._max_w}

    def check(self, command: Command, checker: Checker) -> None:
        for field, unit_w in (("gpu_cap_w", 1.0), ("gpu_cap_share", self._max_w)):
            if (caps := getattr(command, field)) is KEEP:
                continue
            if command.gpu_cap_w is not KEEP and command.gpu_cap_share is not KEEP:
                raise CommandError("gpu_cap_w and gpu_cap_share set the same caps. Give one.")
            low, high = self._min_w / unit_w, self._max_w / unit_w
            if isinstance(caps, Mapping):
                for name, cap in checker.by_name(field, caps, "job", self.spec.jobs).items():
                    if (own := self._racks_of(name)).any():
                        checker.number(f"{field}.{name}", cap, low[own].min(), high[own].max())
            elif isinstance(caps, list | tuple) or np.ndim(caps) > 0:
                if len(caps) != len(low):
                    sizes = f"{len(caps):,} racks; the site has {len(low):,}"
                    raise CommandError(f"{field} lists {sizes}.")
                plain = isinstance(caps, np.ndarray) and caps.ndim == 1 and caps.dtype.kind in "fi"
                doubtful = ~((caps >= low) & (caps <= high)) if plain else low > 0
                for rack in np.flatnonzero(doubtful):
                    checker.number(f"{field}.{rack}", caps[rack], low[rack], high[rack])
            elif caps is not None:
                checker.number(field, caps, low.min(), high.max())

    def send(self, command: Command, at_once: bool) -> None:
        """Put the caps of a checked command on their way."""
        caps, unit_w = command.gpu_cap_share, self._max_w
        if caps is KEEP:
            caps, unit_w = command.gpu_cap_w, np.ones(len(unit_w))  # type: ignore[assignment]
        if caps is KEEP:
            return
        before_w = self.commanded_w
        caps_w = before_w.copy()
        for name, cap in caps.items() if isinstance(caps, Mapping) else [(None, caps)]:
            own = slice(None) if name is None else self._racks_of(name)
            caps_w[own] = math.inf if cap is None else np.asarray(cap, float) * unit_w[own]
        caps_w = np.minimum(np.maximum(caps_w, self._min_w), self._max_w)
        if not np.array_equal(caps_w, before_w):
            self._commanded_w[self._takes_from] = caps_w
            if at_once:
                return self.handle(self._commanded_w)
            due_tick = self.shared.tick + self.spec.run.ticks(self.spec.gpu.cap_delay_s)
            self.shared.queue.add(due_tick, Rank.CAPS, self.name, self._commanded_w.copy())

    @property
    def commanded_w(self) -> Floats:
        """By rack, the cap that will be in force once every command on its way has arrived."""
        return self._commanded_w[self._takes_from]

    def handle(self, item: Floats) -> None:
        self.racks.cap_w[:] = item[self._takes_from]

    def swap(self, racks: Ints, spares: Ints) -> None:
        for by_rack in (self._takes_from, self.racks.cap_w):
            by_rack[racks], by_rack[spares] = by_rack[spares], by_rack[racks]

    def _racks_of(self, job: str) -> Flags:
        return self.racks.job == self.spec.find_jobs(job)[0]
