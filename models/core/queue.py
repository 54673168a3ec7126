"""The one queue of everything that is due at a later tick."""

import heapq
import math
from collections.abc import Callable
from typing import Any, NamedTuple


class Rank:
    """The order within a tick.

    Sensors report first. Then notices run out, jobs start and stop, and events end and begin.
    Controllers act on all that. Last come delayed caps, random faults and the fleet's review.
    """

    SENSORS, ARRIVAL, NOTICE, JOB, END, BEGIN, CONTROL, PLAYBACK, CAPS, FAULT, FLEET = range(11)


class Due(NamedTuple):
    """A record in the queue. `owner` names the device that handles it. `item` never changes."""

    tick: int
    rank: int
    number: int
    owner: str
    item: Any


class Queue:
    """Records come out by tick, then by rank, and then in the order in which they were added."""

    def __init__(self) -> None:
        self.records: list[Due] = []
        self._added = 0

    @property
    def next_tick(self) -> float:
        """The tick at which the plant must stop. A poll's arrival can wait for the next stop."""
        waits = self.records and self.records[0].rank == Rank.ARRIVAL
        return min(self.records[1:3] if waits else self.records[:1], default=[math.inf])[0]

    def add(self, tick: int, rank: int, owner: str, item: Any = None) -> None:
        self._added += 1
        heapq.heappush(self.records, Due(tick, rank, self._added, owner, item))

    def drop(self, unwanted: Callable[[Due], bool]) -> None:
        self.records[:] = sorted(each for each in self.records if not unwanted(each))

    def pop(self, tick: int, last_rank: int) -> Due | None:
        """Remove and return the first record, if it is due by that tick and rank."""
        if self.records and self.records[0][:2] <= (tick, last_rank):
            return heapq.heappop(self.records)
        return None
