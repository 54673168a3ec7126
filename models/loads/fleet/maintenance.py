"""Maintenance trains: one domain at a time, on the spare racks as a buffer."""

import math
from collections import deque
from typing import Literal

import numpy as np

from powerctl.models.core.arrays import Ints
from powerctl.models.core.device import Shared
from powerctl.models.core.parameters import YEAR_S, Parameters, Source, assumed, key, published
from powerctl.models.core.racks import SERVICED, UNPLUGGED
from powerctl.models.loads.fleet.pool import Pool
from powerctl.models.loads.fleet.recovery import Recovery
from powerctl.words import count_of


class Maintenance(Parameters):
    """A train that takes one domain after another out of service."""

    target: str | None = key(None)
    """A building or device; default: the site."""
    work: Literal["firmware", "upkeep"] = key("firmware")
    """Racks idle for `firmware`, and are switched off for `upkeep`."""
    domain_racks: int = assumed(8, (2, 32), ge=1, le=200_000)
    """Racks taken down together."""
    domain_s: float = published(7200, Source.PROMETHEUS, ge=1, le=YEAR_S)
    """Time for each domain."""
    start_s: float = key(0, ge=0, le=YEAR_S)
    """When it sets out."""
    repeat: bool = key(False)
    """Begin again after the last domain."""


class Train:
    def __init__(self, shared: Shared, pool: Pool, name: str) -> None:
        self._shared, self._pool, self.name = shared, pool, name
        self._keys = keys = shared.spec.maintenance[name]
        under = shared.spec.topology.racks_under(keys.target)
        self.domains = [
            racks[first : first + keys.domain_racks]
            for racks in (
                np.flatnonzero(under & (pool.building == each))
                for each in np.unique(pool.building[under])
            )
            for first in range(0, len(racks), keys.domain_racks)
        ]
        self.held: Ints | None = None
        self.done = 0
        self.next_tick: float = shared.spec.run.ticks(keys.start_s)
        self._to_do = deque(range(len(self.domains)))
        self._stopped_tick: int | None = None
        self._stopped_ticks = 0

    def figures(self) -> dict[str, float]:
        waiting_ticks = 0 if self._stopped_tick is None else self._shared.tick - self._stopped_tick
        stopped_s = self._shared.spec.run.seconds(self._stopped_ticks + waiting_ticks)
        return {"domains": len(self.domains), "domains_done": self.done, "stopped_s": stopped_s}

    def release(self) -> None:
        if self.held is None or self._shared.tick < self.next_tick:
            return
        self._shared.racks.mark(SERVICED | UNPLUGGED, self.held, False)
        self.held, self.done = None, self.done + 1
        self._shared.note("maintenance_end", self.name, f"{self.done:,} domains done")
        if self._keys.repeat and not self._to_do:
            self._to_do.extend(range(len(self.domains)))
        if not self._to_do:
            self.next_tick = math.inf

    def go_on(self, jobs: list[Recovery]) -> None:
        """Take the first domain that has no other work on it, if spares can stand in for it."""
        if self._shared.tick < self.next_tick and self._stopped_tick is None:
            return
        pool = self._pool
        usable = pool.usable()
        number = next((each for each in self._to_do if usable[self.domains[each]].all()), None)
        if number is None:
            self._stop("other work holds every domain that is left")
            return
        inside = np.zeros_like(usable)
        inside[self.domains[number]] = True
        leaving = [job.racks[inside[job.racks] & ~job.job["ended"]] for job in jobs]
        spares = pool.stand_ins(np.concatenate(leaving), pool.spare() & ~inside)
        if spares is None:
            self._stop("the buffer of spare racks is used up")
            return
        for job, racks in zip(jobs, leaving, strict=True):
            if len(racks):
                job.stand_down(inside, "maintenance")
                job.move_to_spares(racks, spares[: len(racks)])
                spares = spares[len(racks) :]
        self._hold(number)

    def _hold(self, number: int) -> None:
        shared, keys = self._shared, self._keys
        self._to_do.remove(number)
        self.held = racks = self.domains[number]
        shared.racks.mark(SERVICED | UNPLUGGED * (keys.work == "upkeep"), racks)
        self.next_tick = shared.tick + shared.spec.run.period_ticks(keys.domain_s)
        if self._stopped_tick is not None:
            self._stopped_ticks += shared.tick - self._stopped_tick
            self._stopped_tick = None
        where = f"{count_of(len(racks), 'rack')} from {shared.spec.topology.row_of(racks[0])}"
        shared.note("maintenance", self.name, f"{keys.work} on {where}")

    def _stop(self, why: str) -> None:
        """Stop the train. It tries again whenever anything else in the fleet changes."""
        self.next_tick = math.inf
        if self._stopped_tick is None:
            self._stopped_tick = self._shared.tick
            self._shared.note("maintenance_stop", self.name, why)
