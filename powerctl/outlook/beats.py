"""Jobs whose steps have nearly the same length, so that they drift slowly in and out of step.

Their swings add up while they are in step. Jitter makes that last longer at some times than at
others, so the hardest stretch may come only after many beats.
"""

import math
from collections.abc import Iterable
from itertools import combinations, compress
from typing import NamedTuple

from powerctl.models.core.spec import Spec

NEAR_SHARE = 0.125  # of the longer period; a beat then lasts for seven steps or more


class Beat(NamedTuple):
    jobs: tuple[str, str]
    every_s: float  # T₁ T₂ ÷ |T₁ − T₂|, which is infinite for equal periods

    @property
    def words(self) -> str:
        return (
            f"Jobs {' and '.join(self.jobs)} have steps of nearly the same length, so they drift "
            "in and out of step. A rare long stretch in step may ask more of the site than was "
            "seen, so confirm with a run of some hours."
        )


def slowest_beat(spec: Spec, working: Iterable[bool] | None = None) -> Beat | None:
    """Equal periods count only if the jobs start apart. Otherwise a run opens with them in step."""
    jobs = spec.jobs.items() if working is None else compress(spec.jobs.items(), working)
    stepping = {name: each for name, each in jobs if each.steps}
    beats = []
    for (one, first), (other, second) in combinations(stepping.items(), 2):
        gap_s = abs(first.period_s - second.period_s)
        if 0 < gap_s <= NEAR_SHARE * max(first.period_s, second.period_s):
            beats.append(Beat((one, other), first.period_s * second.period_s / gap_s))
        elif not gap_s and (first.start_s or 0) != (second.start_s or 0):
            beats.append(Beat((one, other), math.inf))
    return max(beats, key=lambda each: each.every_s, default=None)
