"""Watches the jobs for steps that came with no notice, and remembers when each last changed."""

import numpy as np

from powerctl.controllers.predictive.forecast import FloorReach
from powerctl.controllers.predictive.jobs import JobModels
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Telemetry

ON_TIME_S = 3.0
"""A change that comes no more than this and a control period early is no surprise."""
POLLS_TO_SEE = 2
"""A surprise is over once this many polls could have shown the load after it."""
_STEPS = {"finished": "stopped", "paused": "paused", "stalled": "stalled"}


class Surprises:
    def __init__(self) -> None:
        self._states: dict[str, str] = {}
        self._due_s: dict[tuple[str, str], float] = {}  # by job and kind: the announced time
        self._may_rest_until_s: dict[str, float] = {}
        self._changed_s: dict[str, float] = {}  # when it last began or ceased to run
        self._reason, self._until_s = "", -np.inf

    def take(self, telemetry: Telemetry, jobs: JobModels, period_s: float) -> str | None:
        """Return why the load cannot be foreseen now, if it cannot."""
        now_s, floor = telemetry.time_s, telemetry.layout.gpu_floor
        late_s = telemetry.poll_s + telemetry.device_age_s.min() + period_s
        for notice in telemetry.notices:
            if notice.in_s < 0:
                until_s = now_s + notice.in_s + notice.duration_s
                self._rest_until(notice.job, until_s + period_s)
        begun = {(each.job, each.kind) for each in telemetry.notices if each.in_s < 0}
        for index, (name, job) in enumerate(telemetry.jobs.items()):
            was, step = self._states.get(name, job.state), None
            if was != job.state:
                self._changed_s[name] = now_s - period_s
                kind = "stop" if job.state == "finished" else "start" if was == "waiting" else ""
                if not self._was_due(name, kind, now_s, period_s):
                    step = "started" if was == "waiting" else _STEPS.get(job.state, "resumed")
                # Its first polls show it resting, and the floor's firmware holds it back.
                rise_s = floor.share * jobs.limit_w[index] / floor.ramp_up_w_per_s if floor else 0
                self._rest_until(name, now_s + rise_s)
            elif (name, "checkpoint") in begun and (name, "checkpoint") in self._due_s:
                on_time = self._was_due(name, "checkpoint", now_s, period_s)
                step = None if on_time else "began a checkpoint"
            elif job.state == "running" and job.rest_share > 0:
                expected = now_s - late_s <= self._may_rest_until_s.get(name, -np.inf)
                step = None if expected else "rested"
            self._states[name] = job.state
            if step:
                self._reason = f"job {name} {step} with no notice"
                self._until_s = now_s + POLLS_TO_SEE * telemetry.poll_s
        self._due_s = {
            (each.job, each.kind): now_s + each.in_s
            for each in reversed(telemetry.notices)
            if each.in_s >= 0 and (each.job, each.kind) not in begun
        }
        for (name, _), due_s in self._due_s.items():
            if due_s <= now_s + period_s:  # it may come and go between two calls
                self._rest_until(name, now_s + period_s)
        return self._reason if now_s < self._until_s else None

    def reach(self, telemetry: Telemetry, jobs: JobModels, times_s: Floats) -> FloorReach | None:
        """Return what the floor's firmware allows, as it rises after a start and falls again."""
        if (floor := telemetry.layout.gpu_floor) is None:
            return None
        highest = np.zeros((2, len(times_s), len(jobs.names)))
        for index, (name, job) in enumerate(telemetry.jobs.items()):
            changed_s = self._changed_s.get(name, -np.inf) - telemetry.time_s
            own = {each.kind: each for each in telemetry.notices if each.job == name}
            start_s, stop_s = (
                (changed_s, np.inf) if job.state == "running" else (-np.inf, changed_s)
            )
            if job.state == "waiting":
                start_s, stop_s = own["start"].in_s if "start" in own else np.inf, np.inf
            if "stop" in own:
                stop_s = own["stop"].in_s + own["stop"].duration_s
            per_w = 1 / jobs.limit_w[index]
            risen = (
                jobs.idle[index] + np.maximum(times_s - start_s, 0) * floor.ramp_up_w_per_s * per_w
            )
            fallen = (
                np.maximum(times_s - stop_s - floor.hold_s, 0) * floor.ramp_down_w_per_s * per_w
            )
            highest[0, :, index] = np.maximum(np.minimum(risen, floor.share - fallen), 0)
            highest[1, :, index] = np.where(risen < floor.share, risen, 1.0)
        return FloorReach(*highest)

    def _was_due(self, job: str, kind: str, now_s: float, period_s: float) -> bool:
        return self._due_s.get((job, kind), np.inf) <= now_s + ON_TIME_S + period_s

    def _rest_until(self, job: str, until_s: float) -> None:
        self._may_rest_until_s[job] = max(self._may_rest_until_s.get(job, -np.inf), until_s)
