"""Messages on their way from the network thread to the plant, in bounded memory."""

import threading
import time
from collections import Counter, deque
from collections.abc import Collection
from typing import NamedTuple

MESSAGES_A_TOPIC = 1000
LARGEST_A_TOPIC = 8  # a topic's queue holds this many messages of the largest size
MAX_TOPIC_LETTERS = 100


class Mail(NamedTuple):
    topic: str
    payload: bytes  # empty if it was too large to keep
    size: int
    retained: bool
    arrived_s: float  # by time.perf_counter


class Inbox:
    """Each known topic has its own allowance, so a flood on one cannot crowd out another."""

    def __init__(self, topics: Collection[str], max_bytes: int) -> None:
        self.max_bytes, self._topics = max_bytes, topics
        self._mail: deque[tuple[Mail, str, float]] = deque()
        self._used: dict[str, float] = dict.fromkeys([*topics, "command/+"], 0.0)
        self._dropped: Counter[str] = Counter()
        self._changed = threading.Condition()

    def put(self, topic: str, payload: bytes, retained: bool) -> None:
        kept = payload if len(payload) <= self.max_bytes else b""
        mail = Mail(topic[:MAX_TOPIC_LETTERS], kept, len(payload), retained, time.perf_counter())
        queue = topic if topic in self._topics else "command/+"
        share = max(1 / MESSAGES_A_TOPIC, len(kept) / (LARGEST_A_TOPIC * self.max_bytes))
        with self._changed:
            if self._used[queue] + share > 1 + 1e-9:
                self._dropped[queue] += 1
                return
            self._used[queue] += share
            self._mail.append((mail, queue, share))
            self._changed.notify()

    def get(self, wait_s: float) -> Mail | None:
        with self._changed:
            if not self._mail and wait_s > 0:
                self._changed.wait(wait_s)
            if not self._mail:
                return None
            mail, queue, share = self._mail.popleft()
            self._used[queue] -= share
            return mail

    def take_dropped(self) -> Counter[str]:
        """By topic, how many found no room since the last call."""
        with self._changed:
            dropped, self._dropped = self._dropped, Counter()
            return dropped
