"""The fleet as the plant sees it: asleep until `next_tick`, and then one `act`."""

from typing import TYPE_CHECKING

import numpy as np

from powerctl.models.core.compiled import Flags
from powerctl.models.core.events import Event
from powerctl.models.core.racks import FULL_POWER
from powerctl.models.loads.fleet.maintenance import Train
from powerctl.models.loads.fleet.pool import Pool
from powerctl.models.loads.fleet.recovery import Recovery
from powerctl.models.loads.fleet.settings import RADIUS_OF_CAUSE, Radius

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant


class Fleet:
    def __init__(self, plant: "Plant") -> None:
        self._plant = plant
        self.pool = Pool(plant)
        self.jobs = [Recovery(plant, self.pool, *each) for each in enumerate(plant.spec.jobs)]
        self.trains = [Train(plant, self.pool, name) for name in plant.spec.maintenance]
        self.next_tick: float = 0
        self._burn_ins: list[tuple[Event, Flags]] = []
        self._dropped = np.zeros_like(self.pool.dark)

    def wake(self) -> None:
        """Act before the next step: a rack may have lost or regained its power."""
        self.next_tick = self._plant.tick

    def notice(self) -> None:
        """After a notable frame. A rack that dropped counts even if its power is back at once."""
        self._dropped |= self._plant.state.tree.starved
        for job in self.jobs:
            job.follow_checkpoints()
        self.wake()

    def act(self) -> None:
        """Do all that is due. The frame must be closed."""
        pool = self.pool
        pool.finish_repairs()
        for train in self.trains:
            train.release()
        pool.switch_racks()
        for job in self.jobs:
            job.follow_checkpoints()
            self._lose_power(job)
            for cause, seat in job.faults.due(self._plant.tick, len(job.racks)):
                if job.active:
                    self.strike(job, seat, cause, RADIUS_OF_CAUSE[cause])
        self._dropped[:] = False
        self._recover()  # first, since jobs have the first call on spares
        for train in self.trains:
            train.go_on(self.jobs)
        if self.trains:
            self._recover()
        pool.switch_racks()
        self._set_racks()
        ticks = [job.next_tick for job in self.jobs] + [train.next_tick for train in self.trains]
        self.next_tick = min(pool.next_tick, *ticks)

    def strike(
        self, job: Recovery, seat: int, cause: str, radius: Radius, out_s: float | None = None
    ) -> None:
        """A fault in the rack that fills one of a job's seats."""
        rack = int(job.racks[seat])
        if radius == "gpu":
            self.pool.fail_gpu(rack)
        elif radius == "rack":
            self.pool.fail_rack(rack)
        hit = np.full(len(job.up), radius == "job" and job.keys.synchronised)
        hit[job.replica[seat]] = True
        job.follow_checkpoints()
        outcome = job.interrupt(cause, hit, out_s)
        where = "" if radius == "job" else f" ({radius} in {self.pool.row_of(rack)})"
        self._plant.note("job_interrupted", job.name, f"{cause}{where}: {outcome}")

    def begin_burn_in(self, order: Event, racks: Flags) -> None:
        self._burn_ins.append((order, racks))
        self.pool.burn_ins[racks] += 1
        for job in self.jobs:
            job.stand_down(racks, "burn_in")
        self.act()

    def end_burn_in(self, order: Event) -> None:
        _, racks = self._burn_ins.pop([each is order for each, _ in self._burn_ins].index(True))
        self.pool.burn_ins[racks] -= 1
        self.act()

    def _lose_power(self, job: Recovery) -> None:
        lost = self.pool.dark | self._dropped
        hit = job.replicas_on(lost)
        if job.active and (hit & job.up).any():
            cause = self._why_dark(job.racks[lost[job.racks] & job.up[job.replica]][0])
            outcome = job.interrupt(cause, hit & job.up)
            self._plant.note("job_interrupted", job.name, f"{cause}: {outcome}")

    def _why_dark(self, rack: int) -> str:
        tree = self._plant.state.tree
        if tree.dead[(tree.first_rack <= rack) & (rack < tree.last_rack)].any():
            return "breaker_trip"
        return "utility_loss" if self._dropped[rack] or tree.starved[rack] else "thermal_shutdown"

    def _recover(self) -> None:
        for job in self.jobs:
            job.recover()

    def _set_racks(self) -> None:
        """The racks of a replica that is out stay in their job, with no GPU working."""
        pool, racks = self.pool, self._plant.state.racks
        burning, working_gpus = pool.burning(), pool.working_gpus.copy()
        for job in self.jobs:
            if job.up.any():
                working_gpus[job.racks[~job.up[job.replica]]] = 0
        working_gpus[burning] = (pool.installed_gpus - pool.failed_gpus)[burning]
        job_of_rack = np.where(burning, FULL_POWER, pool.owner)
        if (job_of_rack != racks.job).any() or (working_gpus != racks.working_gpus).any():
            racks.job[:], racks.working_gpus[:] = job_of_rack, working_gpus
            self._plant.racks_changed(rewired=True)
