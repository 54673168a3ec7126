"""What the scheduler tells controllers: how each job's load moves, and what it is about to do."""

from collections.abc import Iterator

import numpy as np

from powerctl.models.core.arrays import Record
from powerctl.models.core.device import Device, Fields
from powerctl.models.core.queue import Rank
from powerctl.models.core.signals import Change, JobShape, Notice
from powerctl.models.loads.job import Job
from powerctl.models.loads.opening import gpu_shares
from powerctl.models.loads.progress import CHECKPOINT, walks_phases

MOST_CHECKPOINTS = 4
"""Of one job's checkpoints, only the next few are announced."""
JUST_BEGUN_S = 1e-6  # since a time of 0 says that a change is overdue
_FLAGS: dict[Change, str] = {"start": "scheduled", "stop": "ended"}


class Scheduler(Device):
    name = "scheduler"

    def layout(self) -> Fields:
        workload, shapes = self.shared.devices["jobs"].state, {}
        for (name, keys), job in zip(self.spec.jobs.items(), workload.jobs, strict=True):
            platform = workload.platforms[job["platform"]]
            level = np.array(job["trace_peak"] if job["trace_count"] else 1.0)
            shapes[name] = JobShape(
                idle_share=float(platform["idle_w"] / platform["limit_w"]),
                peak_share=float(gpu_shares(job, platform, level)),
                overshoot_share=0.0 if job["trace_count"] else float(job["overshoot_share"]),
                overshoot_s=float(job["overshoot_s"]),
                swings=bool(keys.synchronised or job["trace_count"]),
                checkpoints=keys.checkpoint_every_s is not None and bool(walks_phases(job)),
                notice_s=keys.notice_s,
            )
        return {"job_shapes": shapes, "cap_delay_s": self.spec.gpu.cap_delay_s}

    def read(self, polled: Fields) -> Fields:
        notices: list[Notice] = []
        for index, (name, keys) in enumerate(self.spec.jobs.items()):
            if keys.notice_s:
                notices += self._notices(index, name, keys)
        return {"notices": sorted(notices, key=lambda each: each.in_s)} if notices else {}

    def _notices(self, index: int, name: str, keys: Job) -> Iterator[Notice]:
        """A notice stays, with its true time, for as long as its change is under way."""
        job = self.shared.devices["jobs"].state.jobs[index]
        until_s = {
            due.item[1]: self.spec.run.seconds(due.tick - self.shared.tick)
            for due in self.shared.queue.records
            if due.rank == Rank.JOB and due.owner == "jobs" and due.item[0] == index
        }
        coming = []
        for (kind, flag), at_s in zip(_FLAGS.items(), (keys.start_s, keys.stop_s), strict=True):
            if flag in until_s:
                coming.append(Notice(name, kind, until_s[flag], keys.ramp_s, 0.0))
            elif job[flag] and at_s is not None:
                begun_s = self.spec.run.seconds(self.spec.run.ticks(at_s) - self.shared.tick)
                if -keys.ramp_s - self.spec.run.step_s <= begun_s <= 0:
                    yield Notice(name, kind, min(begun_s, -JUST_BEGUN_S), keys.ramp_s, 0.0)
        if walks_phases(job) and not (job["ended"] or job["paused"] or job["stalled"]):
            writing = job["phase"] == CHECKPOINT
            if writing:
                begun_s = -max(float(job["phase_age_s"]), JUST_BEGUN_S)
                yield Notice(name, "checkpoint", begun_s, keys.checkpoint_stall_s, 0.0)
            # A job that has yet to start, and will not, has no checkpoint ahead.
            idle_s = 0.0 if job["scheduled"] else until_s.get("scheduled", float("inf"))
            coming += [
                each
                for each in _checkpoints(name, job, idle_s + writing * float(job["left_s"]))
                if each.in_s < until_s.get("ended", float("inf"))
            ]
        late_s = keys.notice_error_share * keys.notice_s
        for each in coming:
            if each.in_s <= keys.notice_s:
                yield each._replace(in_s=max(each.in_s + late_s, 0.0))


def _checkpoints(name: str, job: Record, from_s: float) -> Iterator[Notice]:
    """A checkpoint waits for the end of the training step in which it falls due."""
    every_s, write_s = float(job["checkpoint_every_s"]), float(job["checkpoint_s"])
    step_s = float(job["compute_s"] * job["stretch"] + job["communicate_s"])
    step_s *= 1 + float(job["jitter_share"])
    left_s = max(every_s - job["since_checkpoint_s"], job["warning_s"] - job["warned_s"], 0.0)
    for count in range(MOST_CHECKPOINTS if every_s else 1):
        in_s = from_s + float(left_s) + count * (every_s + write_s)
        yield Notice(name, "checkpoint", in_s, write_s, (count + 1) * step_s)
