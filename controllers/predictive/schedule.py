"""What each job will be doing through the horizon, from its state and the notices."""

from typing import NamedTuple

import numpy as np

from powerctl.controllers.predictive.jobs import JobModels
from powerctl.models.core.arrays import Flags, Floats
from powerctl.models.core.signals import Notice, Telemetry

LEAST_BLOCK_S = 0.2
OVERDUE_SHARE = 0.4
"""A start or a stop that is overdue may come at any time in this share of its notice. A plan that
expected it at once would go on filling or emptying the store."""
STAIRS, STAIR_PERIODS = 3, 2
"""A limit lets the meter take its whole move at once, and again a window later. Such stairs, timed
from a change, need less of the store than a slope does. This many on each side get blocks of their
own, of that many control periods. Stairs further off save little, and make the program larger."""
SHARP_RAMP_S = 1.0
"""A start or a stop that is slower than this, and than every mean that the meter is judged on, puts
only a share of its step in any one edge."""


class Schedule(NamedTuple):
    """The horizon in blocks. Every array but the first two is by [block, job]."""

    times_s: Floats  # the blocks' ends, from now
    ceiling_mw: Floats  # the lowest around each of those times
    may_run: Flags
    may_rest: Flags  # both hold while a job changes, or when nobody knows which it will do
    running: Floats  # the share of the block for which it is expected to run
    sharp: Floats  # the share of its fall to idle that may come in one edge

    @property
    def block_s(self) -> Floats:
        return np.diff(self.times_s)


def at_ends(by_block: np.ndarray) -> np.ndarray:
    """Return, for each end of a block, the larger of the blocks on its two sides."""
    padded = np.concatenate([by_block[:1], by_block, by_block[-1:]])
    return np.maximum(padded[:-1], padded[1:])


def build_schedule(
    telemetry: Telemetry,
    jobs: JobModels,
    block_s: float,
    blocks: int,
    guard_s: float,
    window_s: float | None,
) -> Schedule:
    """Blocks end on multiples of `block_s`, and `guard_s` before and after each change.

    With the `window_s` of a grid limit, they also end at the stairs around the next change.
    """
    regular_s = block_s * np.arange(1, blocks + 1) - (telemetry.time_s + 1e-6) % block_s + 1e-6
    notices = [_doubted(each, telemetry, guard_s) for each in telemetry.notices]
    changes = [_in_doubt_s(each, guard_s) for each in notices]
    cut_s = telemetry.next_ceiling_in_s - np.array([telemetry.next_ceiling_ramp_s, 0]) - guard_s
    # Until an overdue change is expected, a block must not count on the room that it will make.
    overdue_s = [_expected_s(each) for each in notices if each.in_s == 0]
    marks_s = np.array([*cut_s, *overdue_s, *(at_s for span in changes for at_s in span)])
    if window_s and changes:
        marks_s = np.append(marks_s, _stairs_s(*changes[0], window_s, STAIR_PERIODS * guard_s))
    marks_s = marks_s[(marks_s > 0) & (marks_s < regular_s[-1])]
    times_s = np.unique(np.concatenate([[0.0], regular_s, marks_s]))
    times_s = times_s[np.append(True, np.diff(times_s) > LEAST_BLOCK_S)]
    begin_s, end_s = times_s[:-1], times_s[1:]

    def share_of_blocks(from_s: float, to_s: float) -> Floats:
        inside_s = np.minimum(end_s, to_s) - np.maximum(begin_s, from_s)
        return np.maximum(inside_s, 0.0) / (end_s - begin_s)

    states = np.array([job.state for job in telemetry.jobs.values()])
    running = np.tile(states == "running", (len(end_s), 1)).astype(float)
    either = np.tile(np.isin(states, ("paused", "stalled")), (len(end_s), 1))
    sharp, held = either.astype(float), either[0].copy()
    means_s = (each.average_s for each in telemetry.layout.limits.values())
    sharp_s = max(SHARP_RAMP_S, telemetry.layout.ceiling_window_s, *means_s)
    for notice, span in zip(notices, changes, strict=True):
        job = jobs.names.index(notice.job)
        expected_s = _expected_s(notice)
        if notice.kind == "checkpoint":
            running[:, job] *= 1 - share_of_blocks(expected_s, expected_s + notice.duration_s)
        else:
            after = share_of_blocks(expected_s + notice.duration_s / 2, np.inf)
            if notice.kind == "start":
                running[:, job] = after * (not held[job])
            else:
                was_running = running[:, job] if notice.in_s >= 0 else 1.0
                running[:, job] = was_running * (1 - after)
        ramp_s = 0.0 if notice.kind == "checkpoint" else notice.duration_s
        within = share_of_blocks(*span) * (end_s - begin_s) > LEAST_BLOCK_S - 1e-6
        either[within, job] = True
        in_one_edge = sharp_s / max(ramp_s, sharp_s)
        sharp[within, job] = np.maximum(sharp[within, job], in_one_edge)
    unannounced = (running > 0) & jobs.rests_unannounced
    may_rest = either | (running < 1) | unannounced
    ceiling_mw = _ceiling_mw(telemetry, times_s + guard_s + LEAST_BLOCK_S)
    return Schedule(
        times_s,
        ceiling_mw,
        either | (running > 0),
        may_rest,
        running,
        np.maximum(sharp, unannounced),
    )


def _doubted(notice: Notice, telemetry: Telemetry, guard_s: float) -> Notice:
    """An overdue change is never expected before the next plan can have acted."""
    if notice.in_s != 0:
        return notice
    if notice.kind == "checkpoint":  # which is overdue until its step ends
        return notice._replace(spread_s=max(notice.spread_s, 2 * guard_s))
    spread_s = OVERDUE_SHARE * telemetry.layout.job_shapes[notice.job].notice_s
    return notice._replace(spread_s=max(spread_s, 4 * guard_s))


def _expected_s(notice: Notice) -> float:
    """A checkpoint is expected at its latest, so that the store has the charge to wait for it."""
    return notice.in_s + notice.spread_s / (1 if notice.kind == "checkpoint" else 2)


def _stairs_s(begin_s: float, end_s: float, window_s: float, stair_s: float) -> Floats:
    """Return when each stair begins and ends, before and after the stretch of a change."""
    apart_s = window_s * np.arange(STAIRS)
    begins_s = np.append(begin_s - stair_s - apart_s, end_s + apart_s)
    return np.append(begins_s, begins_s + stair_s)


def _in_doubt_s(notice: Notice, guard_s: float) -> tuple[float, float]:
    """Return the stretch in which the job may be running or not."""
    return notice.in_s - guard_s, notice.in_s + notice.spread_s + notice.duration_s + guard_s


def _ceiling_mw(telemetry: Telemetry, times_s: Floats) -> Floats:
    """An announced cut is followed along its ramp. A rise counts only once it has come."""
    end_s, low_mw = (
        telemetry.next_ceiling_in_s,
        min(telemetry.next_ceiling_mw, telemetry.ceiling_mw),
    )
    begin_s = end_s - max(telemetry.next_ceiling_ramp_s, 1e-6)
    return np.interp(times_s, [begin_s, end_s], [telemetry.ceiling_mw, low_mw])
