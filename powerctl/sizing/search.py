"""The smallest or largest number that passes a test which need not be monotonic."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import NoReturn

import numpy as np

MARGIN = 0.05  # an answer is checked to fail when it is this much better
DIGITS = 4  # so that the value printed is the value that was run
WIDE = 20  # past this ratio of its ends, a range is scanned and halved in logarithms
SMALLEST_SHARE = 1e-6  # of the range: where to stop closing in on zero


class _UntriedError(Exception):
    """Stops a rehearsal of a search at the first value whose outcome it has not been given."""


def _stop_at(value: float) -> NoReturn:
    raise _UntriedError(value)


@dataclass
class Search:
    passes: Callable[[float], bool]
    low: float
    high: float
    largest: bool = False
    whole: bool = False  # only integers
    tolerance: float = 0.01
    scan: int = 9  # points that are all tried first, to find a stretch that passes
    whole_scan: bool = True  # or only as far as the first of them that passes
    tried: dict[float, bool] = field(default_factory=dict)
    causes: dict[float, set[str]] = field(default_factory=dict)  # of failures, if `passes` tells

    def run(self) -> float | None:
        """The best value that passes, within the tolerance of one that does not."""
        spaced = np.geomspace if _is_wide(self.low, self.high) else np.linspace
        inner = spaced(self.low, self.high, self.scan)[1:-1]
        values = [self.low, *map(self._rounded, inner), self.high]
        for value in values if self.whole_scan or not self.largest else values[::-1]:
            if self._try(value) and not self.whole_scan:
                break
        best = self._close_in()
        while (middle := next(self._between_causes(past=best), None)) is not None:
            if self._try(middle):
                best = self._close_in()
        return best

    def _close_in(self) -> float | None:
        while (best := self.best) is not None and not self._at_zero(best, beyond := self.beyond):
            middle = best if beyond is None else self._between(best, beyond)
            if middle not in (best, beyond):
                self._try(middle)
            elif not self._try(self._past(best)) or self.best == best:
                break
        return best

    def _between_causes(self, past: float | None = None) -> Iterator[float]:
        """Yield the middles of the gaps between values that fail for unlike causes, the best first.

        One cause may end before the other begins, and the values between them then pass.
        """
        for one, other in pairwise(self._best_first()):
            if past in (one, other):
                return
            ours, theirs = self.causes.get(one), self.causes.get(other)
            unlike = ours and theirs and ours.isdisjoint(theirs) and not self._at_zero(one, other)
            if unlike and (middle := self._between(one, other)) != one:
                yield middle

    def run_for_most(self, worth: Callable[[float], float]) -> float | None:
        """The passing value of the highest worth, which may be in any stretch that passes."""
        self.run()  # which finds the edge, where the most often lies
        while middles := {*self._promising(worth), *self._between_causes()} - set(self.tried):
            for value in sorted(middles):
                self._try(value)
        return max(sorted(each for each in self.tried if self.tried[each]), key=worth, default=None)

    def _promising(self, worth: Callable[[float], float]) -> Iterator[float]:
        """Yield the middles of the gaps beside each passing stretch's ends and its best value."""
        values = sorted(self.tried)
        for passed, group in groupby(values, self.tried.get):
            if not passed:
                continue
            stretch = list(group)
            top = max(stretch, key=worth)
            for value, step in ((stretch[0], -1), (top, -1), (top, 1), (stretch[-1], 1)):
                at = values.index(value) + step
                if 0 <= at < len(values) and not self._at_zero(value, values[at]):
                    yield self._between(value, values[at])

    def after(self, value: float) -> Iterator[float]:
        """Yield what `run` may try after the value that it is trying now, the soonest first.

        What follows a pass comes before what follows a failure, because a run that passes takes
        longer, and so leaves more time for another beside it.
        """
        branches, seen = deque([(self.tried, value)]), {value}
        while branches:
            known, last = branches.popleft()
            for tried in (known | {last: True}, known | {last: False}):
                try:
                    replace(self, passes=_stop_at, tried=tried).run()
                except _UntriedError as untried:
                    if (coming := untried.args[0]) not in seen:
                        seen.add(coming)
                        branches.append((tried, coming))
                        yield coming

    @property
    def best(self) -> float | None:
        return next((value for value in self._best_first() if self.tried[value]), None)

    @property
    def beyond(self) -> float | None:
        """The failing value next to the best one. None where the range ends there."""
        values = self._best_first()
        place = 0 if self.best is None else values.index(self.best)
        return values[place - 1] if place else None

    @property
    def exceptions(self) -> list[float]:
        return self.failing_behind(self.best)

    def failing_behind(self, answer: float | None) -> list[float]:
        """Return the values on the safe side of an answer that fail all the same."""
        values = self._best_first()
        safe = [] if answer is None else values[values.index(answer) :]
        return [value for value in safe if not self.tried[value]]

    def _best_first(self) -> list[float]:
        return sorted(self.tried, reverse=self.largest)

    def _try(self, value: float) -> bool:
        if value not in self.tried and self.low <= value <= self.high:
            self.tried[value] = self.passes(value)
        return self.tried.get(value, False)

    def _at_zero(self, best: float, beyond: float | None) -> bool:
        """No relative tolerance is ever met there."""
        if beyond is None or best * beyond > 0 or self.whole:
            return False
        return abs(best - beyond) <= SMALLEST_SHARE * (self.high - self.low)

    def _between(self, best: float, beyond: float) -> float:
        """`best` itself once they are close enough."""
        if not self.whole and abs(best - beyond) <= self.tolerance * abs(best):
            return best
        low, high = sorted((best, beyond))
        middle = self._rounded(math.sqrt(low * high) if low > 0 else (low + high) / 2)
        return middle if low < middle < high else best

    def _past(self, best: float) -> float:
        past = max(MARGIN * abs(best), 2 * self.whole)  # the next whole number has failed already
        value = best + (past if self.largest else -past)
        return (
            (math.ceil if self.largest else math.floor)(value) if self.whole else _short(value, 9)
        )

    def _rounded(self, value: float) -> float:
        digits = max(DIGITS, 2 - math.floor(math.log10(self.tolerance)))
        return round(value) if self.whole else _short(value, digits)


def _is_wide(low: float, high: float) -> bool:
    return low > 0 and high > WIDE * low


def _short(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
