"""What is due at which tick."""

import heapq
import math
from collections.abc import Callable, Iterator

Action = Callable[[], None]


class Agenda:
    """Actions in order of tick, then rank, then arrival, whenever they were added."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, int, Action]] = []
        self._added = 0

    @property
    def next_tick(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def add(self, tick: int, rank: int, action: Action) -> None:
        self._added += 1
        heapq.heappush(self._heap, (tick, rank, self._added, action))

    def due(self, tick: int) -> Iterator[Action]:
        while self.next_tick <= tick:
            yield heapq.heappop(self._heap)[-1]
