"""What each job will be doing through the horizon, from its state and the notices."""

from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.changes import JobChange
from powerctl.controllers.predictive.jobs import JobModels, in_state
from powerctl.models.core.arrays import Flags, Floats
from powerctl.models.core.signals import Telemetry

LEAST_GAP_S = 0.2  # between two ends of blocks
SHARP_RAMP_S = 1.0
"""A start or a stop that is slower than this, and than every mean that the meter is judged on, puts
only a share of its step in any one edge."""


class Schedule(NamedTuple):
    """The horizon in blocks. Every array is by [block, job], but the first two and the last two."""

    times_s: Floats  # the blocks' ends, from now
    ceiling_mw: Floats  # the lowest around each of those times
    may_run: Flags
    may_rest: Flags  # both hold while a job changes, or when nobody knows which it will do
    running: Floats  # the share of the block for which it is expected to run
    sharp: Floats  # the share of its fall to idle that may come in one edge
    most: Floats  # by [end, job]: the largest share of the job that may be running
    least: Floats  # and the smallest

    @property
    def block_s(self) -> Floats:
        return np.diff(self.times_s)

    def shares_at(self, block: int, in_s: float) -> tuple[Floats, Floats]:
        """Return the most and the least of each job that may be running, at a time in a block."""
        along = (in_s - self.times_s[block]) / self.block_s[block]
        most, least = (
            each[block] + along * (each[block + 1] - each[block])
            for each in (self.most, self.least)
        )
        return np.minimum(most, self.may_run[block]), np.maximum(least, ~self.may_rest[block])

    def changing(self, block: int) -> Flags:
        """Return, by job, whether it may both run and rest in a block."""
        return self.may_run[block] & self.may_rest[block]

    def ramps_in(self, block: int) -> bool:
        """Return whether a job may be part of the way through its start or its stop."""
        return bool((np.array([self.most, self.least])[:, block : block + 2] % 1).any())


def at_ends(by_block: np.ndarray) -> np.ndarray:
    """Return, for each end of a block, the larger of the blocks on its two sides."""
    padded = np.concatenate([by_block[:1], by_block, by_block[-1:]])
    return np.maximum(padded[:-1], padded[1:])


def block_ends_s(
    telemetry: Telemetry,
    changes: list[JobChange],
    stairs_s: Floats,
    block_s: float,
    blocks: int,
    period_s: float,
) -> Floats:
    """Blocks end on multiples of `block_s`, around each change or cut, and at each stair."""
    regular_s = block_s * np.arange(1, blocks + 1) - (telemetry.time_s + 1e-6) % block_s + 1e-6
    cut_s = telemetry.next_ceiling_in_s - np.array([telemetry.next_ceiling_ramp_s, 0])
    cut_s -= _cut_lead_s(telemetry, period_s)
    # Until an overdue change is expected, a block must not count on the room that it will make.
    overdue_s = [each.expected_s for each in changes if each.notice.in_s == 0]
    marks_s = np.concatenate([cut_s, overdue_s, stairs_s, *(each.corners_s for each in changes)])
    marks_s = marks_s[(marks_s > 0) & (marks_s < regular_s[-1])]
    times_s = np.unique(np.concatenate([[0.0], regular_s, marks_s]))
    return times_s[np.append(True, np.diff(times_s) > LEAST_GAP_S)]


def build_schedule(
    telemetry: Telemetry,
    jobs: JobModels,
    changes: list[JobChange],
    times_s: Floats,
    period_s: float,
) -> Schedule:
    begin_s, end_s = times_s[:-1], times_s[1:]

    def inside_s(from_s: float, to_s: float) -> Floats:
        return np.maximum(np.minimum(end_s, to_s) - np.maximum(begin_s, from_s), 0.0)

    held = in_state(telemetry, "paused", "stalled")
    running = np.tile(in_state(telemetry, "running"), (len(end_s), 1)).astype(float)
    either = np.tile(held, (len(end_s), 1))
    sharp = either.astype(float)
    means_s = (each.average_s for each in telemetry.layout.limits.values())
    sharp_s = max(SHARP_RAMP_S, telemetry.layout.ceiling_window_s, *means_s)
    for change in changes:
        notice, job = change.notice, change.job
        if notice.kind == "checkpoint":
            rests_s = inside_s(change.expected_s, change.expected_s + notice.duration_s)
            running[:, job] *= 1 - rests_s / (end_s - begin_s)
        elif notice.kind == "start":
            running[:, job] = change.done(times_s) * (not held[job])
        else:
            was_running = running[:, job] if notice.in_s >= 0 else 1.0
            running[:, job] = was_running * (1 - change.done(times_s))
        ramp_s = 0.0 if notice.kind == "checkpoint" else notice.duration_s
        within = inside_s(change.first_s, change.last_s) > LEAST_GAP_S - 1e-6
        either[within, job] = True
        sharp[within, job] = np.maximum(sharp[within, job], sharp_s / max(ramp_s, sharp_s))
    unannounced = (running > 0) & jobs.rests_unannounced
    may_run, may_rest = either | (running > 0), either | (running < 1) | unannounced
    most, least = 1.0 * at_ends(may_run), 1.0 - at_ends(may_rest)
    for change in (each for each in changes if each.even_s):
        near = abs(times_s - np.clip(times_s, change.first_s, change.last_s)) <= LEAST_GAP_S
        most[near, change.job], least[near, change.job] = change.shares(times_s[near])
    ceiling_mw = _ceiling_mw(telemetry, times_s + _cut_lead_s(telemetry, period_s) + LEAST_GAP_S)
    sharp = np.maximum(sharp, unannounced)
    return Schedule(times_s, ceiling_mw, may_run, may_rest, running, sharp, most, least)


def _cut_lead_s(telemetry: Telemetry, period_s: float) -> float:
    """The meter is judged by its trailing mean, so the load must be down a window before a cut."""
    return max(period_s, telemetry.layout.ceiling_window_s)


def _ceiling_mw(telemetry: Telemetry, times_s: Floats) -> Floats:
    """An announced cut is followed along its ramp. A rise counts only once it has come."""
    end_s = telemetry.next_ceiling_in_s
    low_mw = min(telemetry.next_ceiling_mw, telemetry.ceiling_mw)
    begin_s = end_s - max(telemetry.next_ceiling_ramp_s, 1e-6)
    return np.interp(times_s, [begin_s, end_s], [telemetry.ceiling_mw, low_mw])
