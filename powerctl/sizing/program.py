"""A sparse linear program, built from whole series of variables at a time."""

import numpy as np
from scipy import optimize, sparse

from powerctl.models.core.arrays import Floats, Ints

Term = tuple[float, Ints]  # a coefficient, and each row's variable


class Unsolved(Exception):
    """The solver found no least value. The message is its own."""


class Program:
    def __init__(self) -> None:
        self._lowest: list[float] = []
        self._entries: list[tuple[Floats, Ints, Ints]] = []
        self._low: list[Floats] = []
        self._high: list[Floats] = []
        self._rows = 0

    def variables(self, count: int, lowest: float = -np.inf) -> Ints:
        self._lowest += [lowest] * count
        return np.arange(len(self._lowest) - count, len(self._lowest))

    def require(
        self, *terms: Term, low: float | Floats = -np.inf, high: float | Floats = np.inf
    ) -> None:
        """Row by row, low ≤ Σ coefficient × variable ≤ high. One variable stands in every row."""
        series = np.broadcast_arrays(*(variables for _, variables in terms))
        count = len(series[0])
        rows = self._rows + np.arange(count)
        for (coefficient, _), variables in zip(terms, series, strict=True):
            self._entries.append((np.full(count, coefficient), rows, variables))
        self._low.append(np.broadcast_to(low, count))
        self._high.append(np.broadcast_to(high, count))
        self._rows += count

    def least(self, variable: Ints) -> float:
        """The least value of a size, by HiGHS."""
        values, rows, columns = map(np.concatenate, zip(*self._entries, strict=True))
        matrix = sparse.csr_array((values, (rows, columns)), (self._rows, len(self._lowest)))
        low, high = np.concatenate(self._low), np.concatenate(self._high)
        equal = low == high
        under, over = np.isfinite(high) & ~equal, np.isfinite(low) & ~equal
        cost = np.zeros(len(self._lowest))
        cost[variable] = 1
        solved = optimize.linprog(
            cost,
            sparse.vstack([matrix[under], -matrix[over]]),
            np.concatenate([high[under], -low[over]]),
            matrix[equal],
            low[equal],
            [(lowest, None) for lowest in self._lowest],
            method="highs-ds",
        )
        if not solved.success:
            raise Unsolved(solved.message)
        return max(float(solved.fun), 0.0)
