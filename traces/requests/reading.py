"""A request log, as demand over time."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from powerctl.traces.cells.clock_changes import typical_step
from powerctl.traces.cells.dates import DAY_S
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.clock import EPOCH_S
from powerctl.traces.opening.source import Source, naming
from powerctl.traces.options import RequestOptions, TraceOptions
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.requests import choosing, spans
from powerctl.traces.requests.rows import Rows, read_rows
from powerctl.traces.tables.finding import table_in
from powerctl.traces.tables.reshaping import filtered
from powerctl.traces.trace import TraceError

MAX_INTERVALS = 10_000_000
SHORT_LOG_S = 600  # a shorter log is counted by the second, and a longer one by the minute
PAUSE = 50  # mean times between rows; requests at random leave no such pause
_ROUNDING_S = 1e-6  # of a Unix time, as a float
_MEANINGS = {
    "row": "one request",
    "count": "the count of the interval that it starts",
    "counter": "the reading of a running count",
    "per_s": "a rate in requests a second",
    "per_min": "a rate in requests a minute",
    "per_h": "a rate in requests an hour",
}


@dataclass(frozen=True, eq=False)
class Demand:
    """Mean rates between edges. Each rate times its interval adds up to the log's own total."""

    edges_s: Floats  # from 0, evenly, but the last interval takes up what is left over
    requests_per_s: Floats
    prompt_tokens_per_s: Floats | None
    generated_tokens_per_s: Floats | None
    start_s: float | None  # since 1970, where the log has dates; on its own clock if it has no zone
    request_unit: str  # what a row holds, as in RequestOptions
    notes: tuple[str, ...]  # how it was read
    warnings: tuple[str, ...]
    in_utc: bool = False  # whether `start_s` is, as where the log's times have a zone

    def total(self, per_s: Floats | None) -> float | None:
        return None if per_s is None else round(float(per_s @ np.diff(self.edges_s)), 3)

    def summary(self) -> dict[str, Any]:
        """What `powerctl trace --json` prints."""
        return {
            "kind": "requests",
            "request_unit": self.request_unit,
            "duration_s": float(self.edges_s[-1]),
            "interval_s": float(self.edges_s[1]),
            "requests": self.total(self.requests_per_s),
            "mean_per_s": float(np.average(self.requests_per_s, weights=np.diff(self.edges_s))),
            "peak_per_s": float(self.requests_per_s.max()),
            "prompt_tokens": self.total(self.prompt_tokens_per_s),
            "generated_tokens": self.total(self.generated_tokens_per_s),
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }


def read_requests(
    path: str | os.PathLike[str],
    options: RequestOptions | None = None,
    table_options: TraceOptions | None = None,
) -> Demand:
    """Of `table_options`, those of the times, `sheet`, `header_row`, `decimal` and `where` apply.

    Raises TraceError, with a message that names the file.
    """
    remarks, file, general = Remarks(), Path(path), table_options or TraceOptions()
    with naming(file):
        reshape = partial(choosing.as_records, remarks=remarks)
        table = table_in(Source(file, remarks), general, remarks, reshape)
        table = filtered(table, general.conditions(), remarks)
        table.names = [name or f"column {at + 1}" for at, name in enumerate(table.names)]
        options = options or RequestOptions()
        return _demand(read_rows(table, options, general, remarks), options, remarks)


def _demand(rows: Rows, options: RequestOptions, remarks: Remarks) -> Demand:
    _check_pauses(np.unique(rows.time_s), remarks)
    binned = _of_requests if rows.units[0] == "row" else _of_intervals
    edges_s, amounts = binned(rows, options, remarks)
    remarks.note(f"Each row is {_MEANINGS[rows.units[0]]}.")
    rates = amounts / np.diff(edges_s)
    return Demand(
        (edges_s - edges_s[0]).round(6),
        rates[0],
        rates[1] if rows.names[1] else None,
        rates[2] if rows.names[2] else None,
        float(edges_s[0]) if edges_s[0] > EPOCH_S[0] else None,
        rows.units[0],
        tuple(remarks.notes),
        remarks.warnings,
        rows.in_utc,
    )


def _check_pauses(time_s: Floats, remarks: Remarks) -> None:
    steps = np.diff(time_s)
    longest_s, rest_s = steps.max(), np.ptp(time_s) - steps.max()
    if longest_s > max(DAY_S, 99 * rest_s) and len(steps) > 1:
        raise TraceError(
            f"it has no row for {longest_s / DAY_S:,.0f} days, which is nearly all of it. Drop the "
            "rows whose times are wrong, or give each period a file."
        )
    if longest_s > max(60, PAUSE * rest_s / len(steps)) and len(steps) > 1:
        remarks.warn(f"It has no row for {longest_s:,.0f} s. Check that none is lost there.")


def _edges(start_s: float, end_s: float, step_s: float) -> Floats:
    count = max(round((end_s - start_s) / step_s), 1)
    if count > MAX_INTERVALS:
        raise TraceError(f"it makes over {MAX_INTERVALS:,} intervals. Raise --demand-step-s.")
    return np.r_[start_s + step_s * np.arange(count), end_s]


def _of_requests(rows: Rows, options: RequestOptions, remarks: Remarks) -> tuple[Floats, Floats]:
    """The edges of the intervals, and how much of each quantity came in each."""
    start_s, end_s = rows.time_s.min(), rows.time_s.max()
    step_s = options.demand_step_s or (60 if end_s - start_s >= SHORT_LOG_S else 1)
    # Times in whole seconds or minutes stand for all of that second or minute.
    tick_s = next((e for e in (3600, 60, 1) if not (rows.time_s % e).any()), 0)
    edges_s = _edges(start_s, end_s + tick_s, max(step_s, tick_s))
    interval = np.searchsorted(edges_s[1:-1], rows.time_s + _ROUNDING_S, "right")
    amounts = np.zeros((3, len(edges_s) - 1))
    for at, values in enumerate(rows.values):
        if (known := np.isfinite(values)).any():
            text = f"Requests with no {quote(rows.names[at])} were given the others' mean"
            remarks.warn(text, count=(~known).sum())
            values = np.where(known, values, values[known].mean())
            amounts[at] = np.bincount(interval, values, len(edges_s) - 1)
    return edges_s, amounts


def _of_intervals(rows: Rows, options: RequestOptions, remarks: Remarks) -> tuple[Floats, Floats]:
    series = spans.like_series(rows, remarks)
    if not options.request_unit:
        spans.find_counters(rows, series, remarks)
    step_s = typical_step(rows.time_s[max(series, key=len)]) or typical_step(np.unique(rows.time_s))
    parts = [spans.of_series(rows, each, step_s, remarks) for each in series]
    end_s = max(each.edges_s[-1] for each in parts)
    edges_s = _edges(rows.time_s.min(), end_s, options.demand_step_s or step_s)
    sums = np.zeros((3, len(edges_s)))
    for part in parts:
        sums += [np.interp(edges_s, part.edges_s, each) for each in part.sums]
    return edges_s, np.diff(sums)
