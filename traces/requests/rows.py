"""A request log's rows as numbers, and what each one stands for."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.cells.clock_changes import is_regular, typical_step, without_clock_changes
from powerctl.traces.cells.numbers import Floats, NumberReader
from powerctl.traces.columns.clock import is_dated, read_clock
from powerctl.traces.columns.request_roles import period_s, role_of
from powerctl.traces.columns.tabular import check_times
from powerctl.traces.options import RequestOptions, TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.requests.choosing import arrival_clock, chosen, having, titles
from powerctl.traces.tables.table import Table
from powerctl.traces.trace import TraceError

PERIODS_S = {"per_s": 1.0, "per_min": 60.0, "per_h": 3600.0}
IF_ROWS = "If each row is one request, set --request-unit row."
_QUANTITIES = ("Requests", "Prompt tokens", "Generated tokens")


@dataclass
class Rows:
    time_s: Floats
    values: Floats  # by quantity and row: requests, prompt tokens and generated tokens
    names: list[str]  # of each quantity's column; empty where it has none
    units: list[str]  # of each quantity, as in RequestOptions
    labels: dict[str, pa.ChunkedArray]  # what may tell series apart
    in_utc: bool  # or else on a wall clock whose zone is not known


def read_rows(
    table: Table, options: RequestOptions, general: TraceOptions, remarks: Remarks
) -> Rows:
    clock, ids = arrival_clock(table, general, remarks), having(table, "id")[:1]
    by_row = options.request_unit == "row" or (ids and not options.request_column)
    columns = [
        [] if by_row else chosen(table, options, "request_column", "count", "rate"),
        chosen(table, options, "prompt_column", "prompt"),
        chosen(table, options, "generated_column", "generated"),
    ]
    powers = [name for name in table.names if names.role_of(name) == "power"]
    if powers and not (by_row or any(columns)):
        raise TraceError(f"it is a log of power ({some(powers)}), and not of requests. {IF_ROWS}")
    used = [*clock.columns, *(at for each in columns for at in each)]
    others = [at for at in range(len(table.names)) if at not in used]
    labels = [at for at in (others if columns[0] else ids) if _may_label(table, at)]
    loaded = table.load(used, labels)
    sample = (cell for cells in table.sample[:200] for cell in cells[:100])
    reader = NumberReader(general.decimal, sample, table.delimiter, remarks)
    time_s, local = read_clock(clock, table, loaded, reader, general, remarks)
    values = np.full((3, len(time_s)), np.nan)
    for row, own in enumerate(columns):
        for at in own:
            counted = row or role_of(table.names[at]) == "count"
            cells = _whole(loaded[at], table.sample[at]) if counted else loaded[at]
            read = reader.read(cells, table.names[at]).values
            read = np.where((read >= 0) & (read < 1e18), read, np.nan)
            values[row] = read if at == own[0] else values[row] + read
        if own and np.isnan(values[row]).all():
            raise TraceError(f"{titles(table, own)} holds no counts. Name another column.")
    written = pc.match_substring_regex(loaded[clock.column].cast(pa.string()), r"\w")
    held = written.fill_null(False).to_numpy() | np.isfinite(values).any(axis=0)
    check_times(time_s, held, loaded[clock.column], remarks)
    timed = np.isfinite(time_s)
    time_s = time_s[timed]
    if len(time_s) < 2 or not np.ptp(time_s):
        raise TraceError("it has no rows at two different times. Set --time-column to another.")
    rows = Rows(
        _on_one_clock(time_s, remarks) if local else time_s,
        values[:, timed],
        [table.names[own[0]] if own else "" for own in columns],
        [],
        {table.names[at]: loaded[at].filter(timed) for at in labels},
        not local,
    )
    unit = options.request_unit or _request_unit(rows, remarks)
    if unit == "row":
        _check_time_unit(table, clock.column, time_s, general)
        rows.values[0], others, columns[0] = 1, others + columns[0], []
    elif not columns[0]:
        raise TraceError("no column of requests was found. Name it with --request-column.")
    rows.units = [unit, *(_token_unit(name, unit) for name in rows.names[1:])]
    remarks.note(f"Time: {titles(table, clock.columns[::-1])}.")
    for quantity, own in zip(_QUANTITIES, columns, strict=True):
        if own:
            remarks.note(f"{quantity}: {titles(table, own)}.")
    if others:
        remarks.note(f"Left out: {titles(table, others)} (not taken as requests or tokens).")
    return rows


def _check_time_unit(table: Table, at: int, time_s: Floats, general: TraceOptions) -> None:
    """A meter may be read every 3,000 s, but requests that come so are timed in milliseconds."""
    name, cells = table.names[at], table.sample[at]
    stated = general.time_unit or names.time_unit_of(f"{name} {numbers.suffix_of(cells)}")
    if not (stated or is_dated("time", cells)) and typical_step(np.unique(time_s)) >= 50:
        raise TraceError(
            f"the unit of the times in {quote(name)} is not stated. Set --time-unit to s, ms or us."
        )


def _may_label(table: Table, at: int) -> bool:
    name = table.names[at]
    named = names.label_kind(name) or names.has(name, frozenset({"status", "code", "id", "uuid"}))
    return bool(named or role_of(name) == "id") or not any(map(numbers.split, table.sample[at]))


def _whole(column: pa.ChunkedArray, cells: list[str]) -> pa.ChunkedArray:
    """Counts are whole, so 1,234 beside 987 has a thousands mark."""
    cells = [cell for cell in cells if not numbers.is_blank(cell)]
    grouped = all(re.fullmatch(r"\d{1,3}([.,]\d{3})*", cell) for cell in cells)
    if not (grouped and any(map(str.isdigit, cells))):
        return column
    return pc.replace_substring_regex(column.cast(pa.string()), r"[.,](\d{3})", r"\1")


def _on_one_clock(time_s: Floats, remarks: Remarks) -> Floats:
    """A clock change shows only in the order of the rows, so shuffled ones are left alone."""
    steps = np.diff(time_s)
    way = -1 if (steps < 0).sum() > 4 * (steps > 0).sum() else 1
    if (way * steps < -max(600, typical_step(time_s))).sum() > 1 + np.ptp(time_s) / 3e7:
        return time_s
    return without_clock_changes(time_s[::way], remarks)[::way]


def _request_unit(rows: Rows, remarks: Remarks) -> str:
    name, regular = rows.names[0], is_regular(rows.time_s)
    ones = (rows.values[0] == 1).all() and not (regular and np.diff(np.sort(rows.time_s)).all())
    if name and role_of(name) != "rate" and not ones:
        if regular:
            _check_window(name, typical_step(np.unique(rows.time_s)), remarks)
        return "count"
    # A benchmark writes the rate that it aims at beside each request.
    if role_of(name) == "rate" and (regular or not any(rows.names[1:])):
        if (seconds := period_s(name)) is None:
            remarks.warn(f"{quote(name)} was taken as a second's. If not, set --request-unit.")
        unit = next((u for u, each in PERIODS_S.items() if each == (seconds or 1)), None)
        if unit is None:
            raise TraceError(f"{quote(name)} is no rate that is known. Set --request-unit.")
        return unit
    for title, column in rows.labels.items():
        cells, codes = numbers.distinct(column)
        if role_of(title) == "id":
            counts = np.bincount(codes, minlength=len(cells)) * [
                not numbers.is_blank(e) for e in cells.to_pylist()
            ]
            if (again := (counts[counts > 1] - 1).sum()) > 0.1 * len(codes):
                raise TraceError(
                    f"{quote(title)} repeats, as in {some([cells[counts.argmax()]])}, so a request "
                    f"may have several rows. Keep one kind of row with --where. {IF_ROWS}"
                )
            remarks.warn(f"Rows that repeat a {quote(title)} each counted", count=again)
            return "row"
    sizes = np.unique(rows.time_s, return_counts=True)[1]
    if regular and len(sizes) > 4 and np.mean(sizes == np.median(sizes)) > 0.9:
        raise TraceError(
            "its rows come at an even pace, so each may stand for an interval, but no column of "
            f"requests was found. Name it with --request-column. {IF_ROWS}"
        )
    return "row"


def _check_window(name: str, step_s: float, remarks: Remarks) -> None:
    """A count over the last 5 minutes, logged each minute, holds each request five times."""
    for window_s in names.split_windows(name)[1][:1]:
        what = f"{quote(name)} may count over {window_s:,g} s, but its rows are {step_s:,g} s apart"
        if window_s > 1.2 * step_s:
            raise TraceError(f"{what}. Give it as a rate, or set --request-unit to what it holds.")
        if window_s < step_s / 1.2:
            remarks.warn(f"{what}. Each was taken as all the requests until the next row.")


def _token_unit(name: str, request_unit: str) -> str:
    stated = (unit for unit, seconds in PERIODS_S.items() if seconds == period_s(name))
    return next(stated, "count" if request_unit in PERIODS_S else request_unit)
