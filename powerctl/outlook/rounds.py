"""Logs that are too long for the windows, and how the site's other cycles meet them.

A second log or a job's checkpoints meet each pass of the longest log differently. A *round* is the
number of passes after which they meet it again as they first did, or nearly so.
A training step that is as long as such a log is treated like one.
"""

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.outlook.allowance import FAR_OFF_S, LONGEST_S, playable_s
from powerctl.outlook.future import MOST_WINDOW_S, Future, worked_so_far

MOST_ROUND_SHARE = 1 / 3  # of the time that the judge may play
IN_STEP_SHARE, NEAR_SHARE, LEAST_NEAR_PASSES = 0.002, 0.05, 3
"""A cycle has come round if it is within the first share of itself. The second will do for a round
of that many passes, which shows more of the ways in which they meet."""
LEAST_CYCLE_S = 60.0  # a pass holds so many shorter cycles that they meet it in every way
MEET_DIFFERENTLY = (
    "A long log or training step meets the other jobs' logs or checkpoints differently in each "
    "pass. Only some hours of that were watched, so confirm with a run of a day."
)


def passes_s(future: Future) -> Floats:
    """Return, by job, the work after which its load repeats."""
    jobs = future.plant.state.jobs.jobs
    steps_s = (jobs["compute_s"] + jobs["communicate_s"]) * jobs["synchronised"] * future.working
    return np.where(jobs["trace_count"] > 0, future.traced_s, steps_s * (steps_s <= LONGEST_S))


def has_long_log(future: Future) -> bool:
    """Return whether a window cannot hold two passes of some job's log."""
    return bool(2 * passes_s(future).max() > MOST_WINDOW_S)


def passes_a_round(future: Future) -> int | None:
    """Return None if every pass is like the last."""
    if not has_long_log(future):
        return None
    pass_s, others_s = _cycles_s(future)
    most_s = min(MOST_ROUND_SHARE * playable_s(future.plant.spec), FAR_OFF_S)
    counts = np.arange(1, max(most_s // pass_s, 1) + 1)
    turns = np.outer(counts * pass_s, 1 / others_s)
    off = abs(turns - turns.round()).max(axis=1, initial=0.0)
    if off[0] <= IN_STEP_SHARE:
        return None
    if (near := off <= np.where(counts < LEAST_NEAR_PASSES, IN_STEP_SHARE, NEAR_SHARE)).any():
        return int(counts[near.argmax()])
    longer = len(counts) // 2
    return int(counts[longer + off[longer:].argmin()])


def _cycles_s(future: Future) -> tuple[float, Floats]:
    """Return the times of the longest log's pass and the other slow cycles, at the fork's pace."""
    jobs, work_s = future.plant.state.jobs.jobs, passes_s(future)
    done_s, running_s = (worked_so_far(jobs) - future.worked_s)[:, : len(jobs)]
    times_s = work_s * np.divide(running_s, done_s, out=np.ones(len(jobs)), where=done_s > 0)
    longest = work_s.argmax()
    others_s = np.r_[np.delete(times_s, longest), [e.every_s for e in future.checkpoints()]]
    return float(times_s[longest]), others_s[others_s >= LEAST_CYCLE_S]
