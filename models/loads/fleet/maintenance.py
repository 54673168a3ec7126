"""Maintenance trains: one domain at a time, on the spare racks as a buffer."""

import math
from collections import deque
from typing import TYPE_CHECKING, Literal

import numpy as np

from powerctl.models.core.compiled import Ints
from powerctl.models.core.parameters import YEAR_S, Parameters, SpecError, key

if TYPE_CHECKING:
    from powerctl.models.loads.fleet.pool import Pool
    from powerctl.models.loads.fleet.recovery import Recovery
    from powerctl.models.plant.plant import Plant
    from powerctl.models.plant.spec import PlantSpec


class Maintenance(Parameters):
    """A train that takes one domain after another out of service."""

    target: str | None = key(None, "A building or device; default: the site")
    work: Literal["firmware", "upkeep"] = key(
        "firmware", "Racks idle for `firmware`, and are switched off for `upkeep`"
    )
    domain_racks: int = key(8, "Racks taken down together", "assumed", ge=1, le=200_000)
    domain_s: float = key(7200, "Time for each domain", "published", ge=1, le=YEAR_S)
    start_s: float = key(0, "When it sets out", ge=0, le=YEAR_S)
    repeat: bool = key(False, "Begin again after the last domain")


def check_trains(spec: "PlantSpec") -> None:
    for name, keys in spec.maintenance.items():
        try:
            spec.topology.find(keys.target)
        except SpecError as error:
            raise SpecError(f"maintenance.{name}.target", error.problem) from None


class Train:
    def __init__(self, plant: "Plant", pool: "Pool", name: str) -> None:
        self._plant, self._pool, self.name = plant, pool, name
        self._keys = keys = plant.spec.maintenance[name]
        under = plant.spec.topology.racks_under(keys.target)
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
        self.next_tick: float = plant.spec.run.ticks(keys.start_s)
        self._to_do = deque(range(len(self.domains)))
        self._stopped_tick: int | None = None
        self._stopped_ticks = 0

    @property
    def stopped_s(self) -> float:
        plant = self._plant
        since = plant.tick if self._stopped_tick is None else self._stopped_tick
        return plant.spec.run.seconds(self._stopped_ticks + plant.tick - since)

    def release(self) -> None:
        if self.held is None or self._plant.tick < self.next_tick:
            return
        self._pool.serviced[self.held] = self._pool.unplugged[self.held] = False
        self.held, self.done = None, self.done + 1
        self._plant.note("maintenance_end", self.name, f"{self.done:,} domains done")
        if self._keys.repeat and not self._to_do:
            self._to_do.extend(range(len(self.domains)))
        if not self._to_do:
            self.next_tick = math.inf

    def go_on(self, jobs: list["Recovery"]) -> None:
        """Take the first domain that has no other work on it, if spares can stand in for it."""
        if self._plant.tick < self.next_tick and self._stopped_tick is None:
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
        plant, keys = self._plant, self._keys
        self._to_do.remove(number)
        self.held = racks = self.domains[number]
        self._pool.serviced[racks], self._pool.unplugged[racks] = True, keys.work == "upkeep"
        self.next_tick = plant.tick + plant.spec.run.period_ticks(keys.domain_s)
        if self._stopped_tick is not None:
            self._stopped_ticks += plant.tick - self._stopped_tick
            self._stopped_tick = None
        where = f"{len(racks):,} racks from {self._pool.row_of(racks[0])}"
        plant.note("maintenance", self.name, f"{keys.work} on {where}")

    def _stop(self, why: str) -> None:
        """It tries again whenever anything else in the fleet changes."""
        self.next_tick = math.inf
        if self._stopped_tick is None:
            self._stopped_tick = self._plant.tick
            self._plant.note("maintenance_stop", self.name, why)
