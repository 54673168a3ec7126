"""One job's racks and replicas: which are out, why, and when they come back."""

import math
from collections import Counter
from typing import Any

import numpy as np

from powerctl.models.core.arrays import Flags, Ints, Record
from powerctl.models.core.device import Shared
from powerctl.models.core.racks import BURN_IN
from powerctl.models.loads.fleet.events import Faults
from powerctl.models.loads.fleet.goodput import OUTAGES, TimeAccount
from powerctl.models.loads.fleet.pool import Pool
from powerctl.models.loads.job import set_fibre_delay
from powerctl.models.loads.progress import CHECKPOINT, COMPUTE


class Recovery:
    """A job's racks, split evenly among its replicas. A job without `replicas` is one replica."""

    def __init__(self, shared: Shared, pool: Pool, index: int, name: str) -> None:
        self._shared, self._pool, self.name = shared, pool, name
        self.keys = shared.spec.jobs[name]
        self.account = TimeAccount(shared.devices["jobs"].state.jobs, index)
        self.racks: Ints = np.flatnonzero(pool.owner == index)  # by position in the job
        size = len(self.racks)
        replicas = (self.keys.replicas or 1) if self.keys.synchronised else size
        self.replica = np.arange(size) * replicas // size  # by position in the job
        self.gpus = float(pool.working_gpus[self.racks].sum())
        self.faults: Any = self.keys.mtbi_gpu_h and Faults(shared.spec, name, self.gpus)
        self.interruptions: Counter[str] = Counter()
        self.restarts = 0
        # By replica.
        self.up = np.ones(replicas, np.bool_)
        self._short = np.zeros(replicas, np.bool_)  # of racks
        self._ready_tick = np.zeros(replicas, np.int64)
        self._outage = np.zeros(replicas, np.int64)  # an index into OUTAGES
        self._share = np.bincount(self.replica) / size
        self.job["racks"], self.job["working_share"] = size, 1.0
        set_fibre_delay(shared.spec, self.keys, self.job, pool.building[self.racks])

    @property
    def job(self) -> Record:
        return self.account.job

    @property
    def active(self) -> bool:
        return bool(self.job["scheduled"] and not self.job["ended"])

    @property
    def next_tick(self) -> float:
        """The tick at which the next replica is ready to come back."""
        coming = self._ready_tick[~self.up & ~self._short & ~self.job["ended"]]
        return min(coming.tolist(), default=math.inf)

    def replicas_on(self, racks: Flags) -> Flags:
        return np.bincount(self.replica, racks[self.racks]) > 0

    def follow_checkpoints(self) -> None:
        shared = self._shared
        self.account.follow_checkpoints(shared.tick, shared.spec.run.ticks(self.keys.checkpoint_s))

    def interrupt(self, cause: str, hit: Flags, out_s: float | None = None) -> str:
        """Take the `hit` replicas out, or restart the job. Returns what came of it, for the log."""
        self.interruptions[cause] += 1
        wide = self.keys.synchronised and hit.sum() > 1
        if wide or not (self.up & ~hit).any():
            self.restarts += 1
            if self.keys.serves:  # what it has served stays served
                self.account.save()
            lost_s = self.account.roll_back()
            self._halt("restart", out_s)
            redo = f", and has {lost_s:,.0f} s of work to redo"
            return f"the job restarts{'' if self.keys.serves else redo}"
        if (self.up & hit).any():
            self._repeat_step()
        self._take_out(hit, "rejoin", self.keys.rejoin_s if out_s is None else out_s)
        return f"{self.up.sum():,} of {len(self.up):,} replicas go on"

    def stand_down(self, racks: Flags, outage: str) -> None:
        """Give up some racks as planned, which loses no work."""
        hit = self.replicas_on(racks)
        if not (self.active and hit.any()):
            return
        if (self.up & ~hit).any():
            self._take_out(hit, outage, self.keys.rejoin_s)
        else:
            self.account.save()
            self._halt(outage, None)

    def move_to_spares(self, leaving: Ints, spares: Ints) -> None:
        """Put spares in the places of some racks, which are given in the job's own order."""
        self.racks[np.isin(self.racks, leaving)] = spares
        self._pool.swap(leaving, spares)
        set_fibre_delay(self._shared.spec, self.keys, self.job, self._pool.building[self.racks])

    def recover(self) -> None:
        """Replace racks that are out, and bring back the replicas that are whole and ready."""
        if self.job["ended"]:
            return
        shared, short, any_up = self._shared, self._take_spares(), self.up.any()
        if self.active:
            delay_s = self.keys.rejoin_s if any_up else self.keys.restart_s
            self._take_out(self._short & ~short, None, delay_s)
            lacking = short & ~self._short & ~self.replicas_on(shared.racks.is_out(BURN_IN))
            if lacking.any():
                what = "the job waits" if short.all() else f"{lacking.sum():,} of its replicas wait"
                shared.note("no_spares", self.name, f"{what} for racks")
        up = ~short & (self._ready_tick <= shared.tick)
        if self.active and (up & ~self.up).any():
            detail = f"{up.sum():,} of {len(up):,} replicas" if len(up) > 1 else ""
            shared.note("replica_rejoin" if any_up else "job_restart", self.name, detail)
        self.up, self._short = up, short
        self._account()

    def _take_spares(self) -> Flags:
        """Give spares to each replica that they make whole. Returns the replicas still short."""
        pool = self._pool
        unusable = ~pool.usable()
        short = self.replicas_on(unusable)
        spare = pool.spare()
        for replica in np.flatnonzero(short):
            if not spare.any():
                break
            leaving = self.racks[(self.replica == replica) & unusable[self.racks]]
            if (spares := pool.stand_ins(leaving, spare)) is not None:
                self.move_to_spares(leaving, spares)
                short[replica] = spare[spares] = False
        return short

    def _account(self) -> None:
        outage = np.where(self._short, OUTAGES.index("waiting"), self._outage)
        outage[self.replicas_on(self._shared.racks.is_out(BURN_IN))] = OUTAGES.index("burn_in")
        out = np.bincount(outage, self._share * ~self.up, len(OUTAGES))
        self.account.set_out(dict(zip(OUTAGES, out.tolist(), strict=True)))
        self.job["working_share"] = self.up[self.replica].mean()

    def _take_out(self, hit: Flags, outage: str | None, out_s: float) -> None:
        ready_tick = self._shared.tick + self._shared.spec.run.ticks(out_s)
        self.up[hit] = False
        self._ready_tick[hit] = np.maximum(self._ready_tick[hit], ready_tick)
        if outage:
            self._outage[hit] = OUTAGES.index(outage)

    def _halt(self, outage: str, out_s: float | None) -> None:
        job, keys = self.job, self.keys
        self._take_out(np.ones_like(self.up), outage, keys.restart_s if out_s is None else out_s)
        job["envelope"] = job["since_checkpoint_s"] = 0.0
        job["stagger_s"] = keys.restart_stagger_s
        self._begin_step()

    def _repeat_step(self) -> None:
        if self.job["phase"] != CHECKPOINT:
            self.account.repeat_step()
            self._begin_step()

    def _begin_step(self) -> None:
        job = self.job
        if job["phase"] != COMPUTE or job["envelope"] == 0:  # else there is no edge to overshoot on
            job["phase_age_s"] = 0.0
        job["phase"], job["left_s"] = COMPUTE, job["compute_s"] * job["step_scale"]
