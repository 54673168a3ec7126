"""A sparse linear program, built from whole series of variables at a time."""

import numpy as np
from scipy import optimize, sparse

from powerctl.models.core.arrays import Floats, Ints

Term = tuple[float | Floats, Ints]
"""Coefficients, and each row's variable. With two axes, a row has the sum of several."""
_OVER_A_LIMIT = 1  # the solver's status after too many iterations, or too long


class Unsolved(Exception):
    """The solver found no least value. The message is its own."""

    def __init__(self, message: str, late: bool = False) -> None:
        super().__init__(message)
        self.late = late


class Program:
    def __init__(self) -> None:
        self._columns: list[Floats] = []  # each with rows of the lowest, the highest and the cost
        self._entries: list[tuple[np.ndarray, ...]] = []
        self._low: list[Floats] = []
        self._high: list[Floats] = []
        self._rows = self._count = 0

    def variables(
        self,
        count: int,
        lowest: float | Floats = -np.inf,
        highest: float | Floats = np.inf,
        cost: float | Floats = 0.0,
    ) -> Ints:
        columns = np.empty((3, count))
        columns[0], columns[1], columns[2] = lowest, highest, cost
        self._columns.append(columns)
        self._count += count
        return np.arange(self._count - count, self._count)

    def require(
        self, *terms: Term, low: float | Floats = -np.inf, high: float | Floats = np.inf
    ) -> None:
        """Row by row, low ≤ Σ coefficient × variable ≤ high. One variable stands in every row."""
        lengths = {len(variables) for _, variables in terms}
        count = max(lengths) if all(lengths) else 0
        rows = np.arange(self._rows, self._rows + count)
        for coefficient, variables in terms:
            spread = rows if variables.ndim == 1 else rows[:, None]
            zeros = np.zeros((count, *variables.shape[1:]), np.int64)
            parts = (
                (coefficient + zeros).ravel(),
                (spread + zeros).ravel(),
                (variables + zeros).ravel(),
            )
            self._entries.append(parts)
        self._low.append(low + np.zeros(count))
        self._high.append(high + np.zeros(count))
        self._rows += count

    def least(self, variable: Ints) -> float:
        """The least value of a size, by HiGHS."""
        cost = np.zeros(self._count)
        cost[variable] = 1
        return max(float(self._solved(cost, {}) @ cost), 0.0)

    def solve(self, max_iterations: int, time_limit_s: float | None = None) -> Floats:
        """Return every variable's value where the total cost is least."""
        options = {"maxiter": max_iterations, "time_limit": time_limit_s, "presolve": False}
        return self._solved(np.hstack(self._columns)[2], options)

    def _solved(self, cost: Floats, options: dict) -> Floats:
        values, rows, columns = map(np.concatenate, zip(*self._entries, strict=True))
        low, high = np.concatenate(self._low), np.concatenate(self._high)
        if not (np.isfinite(values).all() and np.isfinite(cost).all() and (low <= high).all()):
            raise Unsolved("some of its figures are not numbers")
        used = values != 0
        entries = values[used].astype(float), (rows[used], columns[used])
        matrix, equal = sparse.csr_array(entries, (self._rows, self._count)), low == high
        under, over = np.isfinite(high) & ~equal, np.isfinite(low) & ~equal
        solved = optimize.linprog(
            cost,
            sparse.vstack([matrix[under], -matrix[over]]),
            np.concatenate([high[under], -low[over]]),
            matrix[equal],
            low[equal],
            np.hstack(self._columns)[:2].T,
            method="highs-ds",
            options=options,
        )
        if not solved.success:
            raise Unsolved(solved.message, late=solved.status == _OVER_A_LIMIT)
        return solved.x
