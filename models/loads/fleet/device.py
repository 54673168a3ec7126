"""The fleet as a device: it reviews its jobs and trains when a rack may have gone or come back."""

import math
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags
from powerctl.models.core.commands import Commands
from powerctl.models.core.device import Device, Fields
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import Name, Parameters, SpecError, key
from powerctl.models.core.queue import Rank
from powerctl.models.core.racks import BURN_IN, FULL_POWER, IN_REPAIR, NO_SUPPLY, SERVICED
from powerctl.models.core.spec import MAX_JOBS, Spec
from powerctl.models.loads.fleet.events import BurnIn, Interruption
from powerctl.models.loads.fleet.goodput import LOSSES
from powerctl.models.loads.fleet.maintenance import Maintenance, Train
from powerctl.models.loads.fleet.pool import Pool, Repair
from powerctl.models.loads.fleet.recovery import Recovery
from powerctl.models.loads.fleet.settings import RADIUS_OF_CAUSE, FleetKeys, Radius


class Fault(NamedTuple):
    job: int
    cause: str
    position: int  # of the rack in the job


class Fleet(Device):
    name, events = "fleet", (Interruption, BurnIn)

    class Tables(Parameters):
        fleet: FleetKeys = FleetKeys()
        maintenance: dict[Name, Maintenance] = key({}, max_length=MAX_JOBS)

    @classmethod
    def check_keys(cls, spec: Spec) -> None:
        for name, keys in spec.maintenance.items():
            try:
                spec.topology.find(keys.target)
            except SpecError as error:
                raise SpecError(f"maintenance.{name}.target", error.problem) from None

    def build(self, spec: Spec) -> None:
        self.pool = Pool(self.shared)
        self.jobs = [Recovery(self.shared, self.pool, *each) for each in enumerate(spec.jobs)]
        self.trains = [Train(self.shared, self.pool, name) for name in spec.maintenance]
        self._burn_ins: list[tuple[BurnIn, Flags]] = []  # with the racks that each took
        self._reviews: set[float] = {math.inf}  # the ticks at which one is queued
        self._seen = self._situation()  # as the last review left it
        self._review_at(0)
        for index in range(len(self.jobs)):
            self._queue_fault(index)

    def in_force(self, spec: Spec, events: Sequence[BurnIn], commands: Commands) -> list[BurnIn]:
        return list(events)

    def follow(self, setting: list[BurnIn]) -> None:
        """A burn-in of a job keeps the racks that the job had as it began."""
        taken = {id(event): racks for event, racks in self._burn_ins}
        if list(taken) == list(map(id, setting)):
            return
        self.setting = setting
        self._burn_ins = [(each, taken.get(id(each), self._racks_of(each))) for each in setting]
        self.racks.mark(BURN_IN, slice(None), False)
        for event, racks in self._burn_ins:
            self.racks.mark(BURN_IN, racks)
            for job in self.jobs if id(event) not in taken else ():
                job.stand_down(racks, "burn_in")
        self._review()

    def observe(self) -> None:
        """A rack that dropped counts even if its supply is back before the review."""
        self.pool.dropped |= self.racks.is_out(NO_SUPPLY)
        for job in self.jobs:
            job.follow_checkpoints()
        if self._seen != self._situation():
            self._review_at(self.shared.tick)

    def _situation(self) -> tuple[bytes, ...]:
        jobs = self.shared.devices["jobs"].state.jobs
        return self.racks.out.tobytes(), jobs["scheduled"].tobytes(), jobs["ended"].tobytes()

    def handle(self, item: Repair | Fault | Interruption | None) -> None:
        if isinstance(item, Repair):
            self.pool.repair(*item)
        elif isinstance(item, Fault):
            if (job := self.jobs[item.job]).active:
                self._strike(job, item.position, item.cause, RADIUS_OF_CAUSE[item.cause], None)
            self._queue_fault(item.job)
            self._review_at(self.shared.tick)
        elif isinstance(item, Interruption):
            racks = self._racks_of(item)
            hit = [job for job in self.jobs if job.active and racks[job.racks].any()]
            if not hit:
                self.shared.note("interruption_missed", item.target, "no job runs there now")
            for job in hit:
                position = int(racks[job.racks].argmax())
                self._strike(job, position, "forced", item.radius, item.duration_s)
            self._review()
        else:
            self._reviews.discard(self.shared.tick)
            self._review()

    def _review_at(self, tick: float) -> None:
        if tick not in self._reviews:
            self._reviews.add(tick)
            self.shared.queue.add(int(tick), Rank.FLEET, self.name)

    def _queue_fault(self, index: int) -> None:
        if (job := self.jobs[index]).faults and not job.job["ended"]:
            tick, cause, position = job.faults.draw(len(job.racks))
            self.shared.queue.add(tick, Rank.FAULT, self.name, Fault(index, cause, position))

    def _racks_of(self, event: Event) -> Flags:
        spec = self.spec
        if event.target in spec.jobs:
            return self.pool.owner == spec.find_jobs(event.target)[0]
        return spec.topology.racks_under(event.target)

    def _strike(self, job: Recovery, at: int, cause: str, radius: Radius, out_s: Any) -> None:
        """Hit the rack at a position in a job. `out_s`, unless None, replaces the recovery time."""
        rack = int(job.racks[at])
        if radius in ("gpu", "rack"):
            self.pool.fail(rack, whole=radius == "rack")
        hit = np.full(len(job.up), radius == "job" and job.keys.synchronised)
        hit[job.replica[at]] = True
        job.follow_checkpoints()
        outcome = job.interrupt(cause, hit, out_s)
        where = "" if radius == "job" else f" ({radius} in {self.spec.topology.row_of(rack)})"
        self.shared.note("job_interrupted", job.name, f"{cause}{where}: {outcome}")

    def _review(self) -> None:
        """Interrupt the jobs that lost power, bring back what can be, and move the trains on."""
        for train in self.trains:
            train.release()
        for job in self.jobs:
            job.follow_checkpoints()
            self._lose_power(job)
        self.pool.dropped[:] = False
        for job in self.jobs:  # they have the first call on spares
            job.recover()
        for train in self.trains:
            train.go_on(self.jobs)
        for job in self.jobs if self.trains else ():
            job.recover()
        self._assign_racks()
        self._seen = self._situation()
        self._review_at(min(map(attrgetter("next_tick"), (*self.jobs, *self.trains))))

    def _lose_power(self, job: Recovery) -> None:
        lost = self.pool.lost_power()
        hit = job.replicas_on(lost) & job.up
        if job.active and hit.any():
            rack = job.racks[lost[job.racks] & job.up[job.replica]][0]
            cause = self.pool.why_lost(rack)
            self.shared.note("job_interrupted", job.name, f"{cause}: {job.interrupt(cause, hit)}")

    def _assign_racks(self) -> None:
        """A dropped replica's racks stay in their job, idle. A burn-in waits for other work."""
        pool, racks = self.pool, self.racks
        burning = racks.is_out(BURN_IN) & ~racks.is_out(SERVICED | IN_REPAIR)
        racks.job[:] = np.where(burning, FULL_POWER, pool.owner)
        racks.working_gpus[:] = pool.working_gpus
        for job in self.jobs:
            if job.up.any():
                racks.working_gpus[job.racks[~job.up[job.replica]]] = 0
        racks.working_gpus[burning] = (pool.installed_gpus - pool.failed_gpus)[burning]

    def figures(self) -> Fields:
        return _goodput_figures(self.jobs) | {
            "jobs": {job.name: _goodput_figures([job]) for job in self.jobs},
            "fleet": {
                "spare_racks": int(self.pool.spare().sum()),
                "racks_in_repair": int(self.racks.is_out(IN_REPAIR).sum()),
                "gpus_in_repair": int(self.pool.failed_gpus.sum()),
                "maintenance": {train.name: train.figures() for train in self.trains},
            },
        }


def _goodput_figures(jobs: list[Recovery]) -> dict[str, Any]:
    """Jobs count by rated power. Goodput and its losses add up to 1, once a job has begun."""
    scheduled_s = sum(float(job.job["rated_w"] * job.job["scheduled_s"]) for job in jobs) or 1.0
    kept_s = sum(float(job.job["rated_w"] * job.job["trained_s"]) for job in jobs)
    losses = dict.fromkeys(LOSSES, 0.0)
    causes: Counter[str] = Counter()
    for job in jobs:
        causes += job.interruptions
        for cause, lost_s in job.account.losses_s().items():
            losses[cause] += float(job.job["rated_w"]) * lost_s / scheduled_s
    return {
        "gpus_working": int(sum(job.gpus for job in jobs)),
        "goodput": min(kept_s / scheduled_s, 1.0),
        "goodput_losses": losses,
        "interruptions": causes.total(),
        "interruption_causes": dict(causes.most_common()),
    }
