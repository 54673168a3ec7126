"""Counts, counters and rates for each interval, as running sums over time."""

from typing import NamedTuple

import numpy as np

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.cells.numbers import Floats, Ints
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.requests.rows import IF_ROWS, PERIODS_S, Rows
from powerctl.traces.trace import TraceError

LEAST_RISES = 8  # a count that rises this often and never falls may be a counter


class Spans(NamedTuple):
    """Between two edges, what came is spread evenly."""

    edges_s: Floats
    sums: Floats  # by quantity and edge: all that came before it


def like_series(rows: Rows, remarks: Remarks) -> list[Ints]:
    """The rows of each series, in order. Rows that share a time must be of like things to add."""
    time_s = rows.time_s
    key, count, used = np.zeros(len(time_s), np.int64), len(np.unique(time_s)), []
    for name, column in rows.labels.items():
        cells, codes = numbers.distinct(column)
        finer = np.unique(key * len(cells) + codes, return_inverse=True)[1]
        parted = len(np.unique(time_s + 1j * finer))
        if parted == count or 2 * finer.max() >= len(time_s) + 1:
            continue
        key, count = finer, parted
        used.append(quote(name))
        for cell in cells.to_pylist():
            if names.TOTAL.issuperset(names.words(cell) or "?") or names.statistic_role(cell):
                raise TraceError(
                    f"the rows with {quote(cell)} under {quote(name)} cannot be added to the "
                    "others. Keep one kind with --where."
                )
    if used:
        remarks.warn(f"Rows of one time were added, over {' and '.join(used)}. --where keeps some.")
    order = np.lexsort((time_s, key))
    return np.split(order, np.flatnonzero(np.diff(key[order])) + 1)


def find_counters(rows: Rows, series: list[Ints], remarks: Remarks) -> None:
    """A counter falls only when it is reset. A total for each interval falls as often as not."""
    for at, name in enumerate(rows.names):
        own = (rows.values[at, each] for each in series)
        steps = np.concatenate([np.diff(each[np.isfinite(each)]) for each in own])
        rises, falls = (steps > 0).sum(), (steps < 0).sum()
        if rows.units[at] != "count" or not rises or falls > 0.1 * rises:
            continue
        if names.has(name, names.ENERGY_COUNTER) or rows.units[0] == "counter":
            rows.units[at] = "counter"
            remarks.warn(
                f"{quote(name)} rises, and was read as a counter. If not, set --request-unit."
            )
        elif rises >= LEAST_RISES:
            raise TraceError(
                f"{quote(name)} keeps rising, so it may be a running count or each interval's. "
                "Set --request-unit to counter or count."
            )


def of_series(rows: Rows, own: Ints, step_s: float, remarks: Remarks) -> Spans:
    again = np.r_[False, np.diff(rows.time_s[own]) == 0]
    if np.diff(np.nan_to_num(rows.values[:, own], nan=-1))[:, again[1:]].any():
        raise TraceError(
            "rows with one time have different figures, and no column tells them apart. Keep one "
            f"series with --where. {IF_ROWS}"
        )
    remarks.warn("Rows that are there twice were counted once", count=again.sum())
    own, unit = own[~again], rows.units[0]
    edges_s = rows.time_s[own]
    if unit != "counter":  # the last row has an interval too
        edges_s = np.r_[edges_s, edges_s[-1] + step_s]
    amounts = [
        _amounts(values[own], each, edges_s, remarks)[: len(edges_s) - 1]
        for values, each in zip(rows.values, rows.units, strict=True)
    ]
    sums = np.cumsum(np.pad(amounts, ((0, 0), (1, 0))), axis=1)
    after = np.flatnonzero(np.diff(edges_s) > 1.5 * step_s) + 1
    if unit != "count":
        remarks.warn("Gaps between rows were filled at an even rate", count=len(after))
        return Spans(edges_s, sums)
    # A query that groups by time gives no row where nothing came.
    remarks.warn("Gaps between rows were taken to have no requests", count=len(after))
    edges_s = np.insert(edges_s, after, edges_s[after - 1] + step_s)
    return Spans(edges_s, np.insert(sums, after, sums[:, after], axis=1))


def _amounts(values: Floats, unit: str, edges_s: Floats, remarks: Remarks) -> Floats:
    known, at_s = np.isfinite(values), edges_s[: len(values)]
    if unit == "counter" and len(values) > 2:
        # A reading that dips and comes back is a failed poll, and not a reset.
        known[1:-1] &= ~((values[1:-1] < values[:-2]) & (values[2:] >= values[:-2]))
    if not known.any():
        return np.zeros(len(values))
    remarks.warn("Missing figures were filled from either side", count=(~known).sum())
    if unit == "counter":
        steps = np.diff(values[known])
        remarks.warn("Resets of a counter were taken to start it from 0", count=(steps < 0).sum())
        sums = np.cumsum(np.r_[0, np.where(steps < 0, values[known][1:], steps)])
        return np.r_[np.diff(np.interp(at_s, at_s[known], sums)), 0]
    values = np.interp(at_s, at_s[known], values[known])
    if unit == "count":
        return values
    return values * np.r_[np.diff(edges_s), 0][: len(values)] / PERIODS_S[unit]
