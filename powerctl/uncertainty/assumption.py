"""One assumption: a key, or a few that move together, and the range over which they move."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from powerctl.models.core.platforms import MAX_SPEED_POINTS

WIDE = 20  # past this ratio of its ends, a range of ours is crossed by ratios
DIGITS = 6
Standing = Literal["assumed", "published", "fitted", "given"]
Table = list[list[float]]


class Span(NamedTuple):
    """A key's value at each end. They may be numbers, switches or speed tables."""

    key: str
    low: Any
    high: Any
    whole: bool = False
    by_ratios: bool = False

    def at(self, share: float) -> Any:
        """Return the value at a share of the way. Equal shares are equally likely."""
        low, high = self.low, self.high
        if share in (0, 1) or isinstance(low, bool):
            return high if share >= 0.5 else low
        if isinstance(low, list):
            return _between_tables(low, high, share)
        if self.whole:
            return min(int(low + share * (high - low + 1)), high)
        value = low * (high / low) ** share if self.by_ratios else low + share * (high - low)
        return min(max(float(f"{value:.{DIGITS}g}"), min(low, high)), max(low, high))


@dataclass(frozen=True)
class Assumption:
    """It goes by the key of its first span. `reach` is the part of the way that it may go."""

    spans: tuple[Span, ...]
    value: Any  # in the scenario
    standing: Standing
    reach: tuple[float, float] = (0.0, 1.0)
    named: bool = False  # by the user

    @property
    def key(self) -> str:
        return self.spans[0].key

    def at(self, share: float) -> dict[str, Any]:
        """Return its keys at a share of the way through its reach."""
        first, last = self.reach
        along = last if share == 1 else first + share * (last - first)
        return {span.key: span.at(along) for span in self.spans}

    def within(self, first: float, last: float) -> "Assumption":
        return replace(self, reach=(first, last))


def is_wide(low: Any, high: Any) -> bool:
    return not isinstance(low, list | bool) and 0 < WIDE * min(low, high) < max(low, high)


def _between_tables(low: Table, high: Table, share: float) -> Table:
    """Blend two speed curves at the caps of both. A blend of rising curves rises too."""
    first = max(low[0][0], high[0][0])
    caps = np.array(sorted({cap for cap, _ in (*low, *high) if cap >= first}))
    if len(caps) > MAX_SPEED_POINTS:
        caps = np.linspace(first, 1, MAX_SPEED_POINTS)
    slow, fast = (PchipInterpolator(*np.array(table).T)(caps) for table in (low, high))
    speeds = np.maximum.accumulate((slow + share * (fast - slow)).round(DIGITS))
    return np.column_stack([caps, speeds]).tolist()
