"""Runs a site on just as a longer run would go, where it has little room.

Windows of steady training and single checkpoints show trends. They do not show a controller that
begins to hunt, or a checkpoint that falls in a recharge or meets another job's step badly.
"""

from powerctl.outlook.allowance import LONGEST_S, affordable_s
from powerctl.outlook.future import Future
from powerctl.outlook.threats import Threat, failures

LITTLE_ROOM_SHARE = 0.85
"""A site has little room once its load is this share of the ceiling, or of what trips a breaker.
The three-band controller holds a capped load at a little more than this."""
WORK_SHARE, LEAST_S = 1 / 3, 300.0
"""This watch may take that share of a default run's work. If that buys less than LEAST_S, it would
add little to the windows, and is left out."""


def failures_left_alone(untouched: Future, watched: Future) -> list[Threat]:
    """`untouched` stands at the end of the run, and `watched` is the fork that found no threat."""
    until_s = min(WORK_SHARE * affordable_s(watched.plant.spec), LONGEST_S)
    if watched.highest_share < LITTLE_ROOM_SHARE or until_s < LEAST_S:
        return []
    untouched.resume_checkpoints()
    while not (found := failures(untouched)) and untouched.elapsed_s < until_s:
        untouched.run.advance(untouched.window_s)
    return sorted(found, key=lambda each: each.in_s)
