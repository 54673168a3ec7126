"""Follows a polled figure through the ceiling's window, whose mean lags the load."""

import math
from collections import deque
from itertools import islice

from powerctl.models.core.signals import Telemetry


def poll_began_s(telemetry: Telemetry) -> float:
    """Return when the site's latest poll began. The layout and the caps may be newer than that."""
    return float(telemetry.time_s - telemetry.device_age_s[0] - telemetry.poll_s)


class Trailing:
    """One value for each poll. Its mean is over the polls that the ceiling's window covers."""

    def __init__(self) -> None:
        self._values: deque[float] = deque()
        self._polls = 1.0

    def add(self, value: float, telemetry: Telemetry) -> None:
        self._polls = max(telemetry.layout.ceiling_window_s / telemetry.poll_s, 1.0)
        self._values.append(value)
        while len(self._values) > math.ceil(self._polls - 1e-9) + 1:
            self._values.popleft()

    def clear(self) -> None:
        self._values.clear()

    def is_full(self) -> bool:
        """A long window that ends early in a poll reaches back over one more."""
        return len(self._values) >= self._polls + (self._polls > 1) - 1e-9

    def mean(self) -> float:
        """The oldest value stands for any polls before it."""
        whole = min(int(self._polls), len(self._values))
        before = self._values[-min(whole + 1, len(self._values))]
        total = sum(islice(reversed(self._values), whole)) + (self._polls - whole) * before
        return total / self._polls
