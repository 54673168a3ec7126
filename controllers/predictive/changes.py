"""What a notice means to a plan: when a job may change, and how much of it runs meanwhile."""

from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.jobs import JobModels
from powerctl.models.core.arrays import Floats
from powerctl.models.core.signals import Notice, Telemetry

OVERDUE_SHARE = 0.4
"""A start or a stop that is overdue may come at any time in this share of its notice. A plan that
expected it at once would go on filling or emptying the store."""
STAIRS, STAIR_PERIODS = 3, 2
"""A limit lets the meter take its whole move at once, and again a window later. Such stairs, timed
from a change, need less of the store than a slope does. This many on each side get blocks of their
own, of that many control periods. Stairs further off save little, and make the program larger."""


class JobChange(NamedTuple):
    """Times are from now. From `first_s` to `last_s`, the job may be running or not."""

    notice: Notice
    job: int
    first_s: float
    last_s: float
    even_s: float = 0.0  # the length of its ramp, if the load is known to follow that evenly

    @property
    def expected_s(self) -> float:
        """A checkpoint is expected at its latest, so that the store has the charge to wait."""
        notice = self.notice
        return notice.in_s + notice.spread_s / (1 if notice.kind == "checkpoint" else 2)

    @property
    def corners_s(self) -> tuple[float, ...]:
        """The times at which `shares` bend."""
        return self.first_s, self.first_s + self.even_s, self.last_s - self.even_s, self.last_s

    def done(self, times_s: Floats) -> Floats:
        """Return how much of a ramp is expected to be over, as a mean between each two times."""
        since_s, ramp_s = times_s - self.expected_s, self.notice.duration_s
        area_s = np.clip(since_s, 0, ramp_s) ** 2 / max(2 * ramp_s, 1e-9)
        return (np.diff(area_s + np.maximum(since_s - ramp_s, 0)) / np.diff(times_s)).round(6)

    def shares(self, times_s: Floats) -> tuple[Floats, Floats]:
        """Return the most and the least of the job that may be running, along an even ramp."""
        early, late = (
            np.clip((times_s - begin_s) / self.even_s, 0, 1).round(6)
            for begin_s in (self.first_s, self.last_s - self.even_s)
        )
        return (early, late) if self.notice.kind == "start" else (1 - late, 1 - early)

    def stairs_s(self, window_s: float, period_s: float) -> Floats:
        """Return when each stair begins and ends. An even ramp counts as a step at its middle."""
        stair_s, apart_s = STAIR_PERIODS * period_s, window_s * np.arange(STAIRS) - self.even_s / 2
        begins_s = np.append(self.first_s - stair_s - apart_s, self.last_s + apart_s)
        return _next_call_s(np.append(begins_s, begins_s + stair_s), period_s)


class Stairs:
    """Times the meter's stairs from the next change, and from the last once its notice has gone."""

    def __init__(self) -> None:
        self._last_s: Floats = np.zeros(0)  # in the run's own time

    def times_s(
        self, now_s: float, changes: list[JobChange], window_s: float | None, period_s: float
    ) -> Floats:
        """Return when they begin and end, from now. `window_s` is that of the slowest limit."""
        next_s = changes[0].stairs_s(window_s, period_s) if changes and window_s else np.zeros(0)
        if changes and changes[0].notice.in_s < 0:
            self._last_s = now_s + next_s
        return np.append(self._last_s - now_s, next_s)


def changes_of(telemetry: Telemetry, jobs: JobModels, period_s: float) -> list[JobChange]:
    """Return the announced changes, soonest first.

    Each is in doubt from the last call before it may begin, until a period after it must be over.
    """
    changes = []
    for notice in (_doubted(each, telemetry, period_s) for each in telemetry.notices):
        job, over_s = (
            jobs.names.index(notice.job),
            notice.in_s + notice.spread_s + notice.duration_s,
        )
        changes.append(JobChange(notice, job, notice.in_s - period_s, over_s + period_s))
    return [
        each._replace(even_s=each.notice.duration_s)
        if _is_even(each, changes, telemetry, jobs)
        else each._replace(first_s=float(_next_call_s(np.array(each.first_s), period_s)))
        for each in changes
    ]


def _next_call_s(in_s: Floats, period_s: float) -> Floats:
    """Return the first call at or after each time, since only a call can move the setpoint."""
    return np.ceil(in_s / period_s - 1e-6) * period_s


def _doubted(notice: Notice, telemetry: Telemetry, period_s: float) -> Notice:
    """An overdue change is never expected before the next plan can have acted."""
    if notice.in_s != 0:
        return notice
    if notice.kind == "checkpoint":  # which is overdue until its step ends
        return notice._replace(spread_s=max(notice.spread_s, 2 * period_s))
    spread_s = OVERDUE_SHARE * telemetry.layout.job_shapes[notice.job].notice_s
    return notice._replace(spread_s=max(spread_s, 4 * period_s))


def _is_even(
    change: JobChange, changes: list[JobChange], telemetry: Telemetry, jobs: JobModels
) -> bool:
    """Trays and the GPU floor reshape a ramp, and a checkpoint or a pause may cut into one.

    Only grid limits gain from knowing a ramp's course, since the ceiling must fit its top.
    """
    own = (each for each in changes if each.job == change.job and each is not change)
    return bool(telemetry.layout.limits) and not (
        change.notice.kind == "checkpoint"
        or not change.notice.duration_s
        or "capacitor" in telemetry.stores
        or telemetry.layout.gpu_floor
        or jobs.rests_unannounced[change.job]
        or telemetry.jobs[change.notice.job].state in ("paused", "stalled")
        or any(each.first_s <= change.last_s and each.last_s >= change.first_s for each in own)
    )
