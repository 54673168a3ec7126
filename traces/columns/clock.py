"""Finds a table's time column, and reads it as seconds."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from powerctl.traces import names
from powerctl.traces.cells import dates, numbers
from powerctl.traces.cells.dates import DAY_S, HOUR_S, SERIAL_1970, Stamps
from powerctl.traces.cells.numbers import Floats, NumberReader
from powerctl.traces.cells.spellings import plain_cell
from powerctl.traces.columns import request_roles
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables.table import Columns, Table
from powerctl.traces.trace import TraceError

EPOCH_S = (6e8, 4.2e9)  # 1989 to 2103
RECENT_S = (1.1e9, 2.2e9)  # 2005 to 2039
_METER_MINUTES = (2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440, 10080)
_NO_EPOCH = frozenset({"boot", "uptime", "monotonic", "elapsed"})
_NO_SUMMER_TIME = frozenset({"utc", "gmt"})
_NO_COLONS = re.compile(r".{8}[Tt_ -]\d\d[-.]?\d\d[-.]?\d\dZ?$")  # a time, after a date
SERIAL_DAYS = (36526, 55000)  # a spreadsheet's 2000 to 2050


class Clock(NamedTuple):
    column: int
    date: int | None = None  # a column of dates that goes with it

    @property
    def columns(self) -> list[int]:
        return [at for at in self if at is not None]


def find_clocks(table: Table, given: list[int], format: str | None) -> list[Clock]:
    """The columns that could be the time, best first."""
    if format:
        return [Clock(*given[:2][::-1])] if given else [_written_as(table, format)]
    kinds = [_kind(*each) for each in zip(table.names, table.sample, strict=True)]
    if len(given) == 2:
        return [Clock(*(given if kinds[given[1]] == "date" else given[::-1]))]
    days = [at for at, kind in enumerate(kinds) if kind == "date"]

    def clock(at: int) -> Clock:
        paired = kinds[at] == "clock" and days
        return Clock(at, min(days, key=lambda day: abs(day - at + 0.5)) if paired else None)

    def rank(at: int) -> tuple[int, bool]:
        return -len(set(table.sample[at])), kinds[at] == "number"

    if given:
        return [clock(given[0])]
    for wanted in (("stamp", "clock", "number"), ("date",), ("guess",)):
        if found := [at for at, kind in enumerate(kinds) if kind in wanted]:
            return [clock(at) for at in sorted(found, key=rank)]
    raise TraceError(
        f"no time column was found among {some(table.names, 8)}. Name it with --time-column, "
        "with --time-format if it is written in an unusual way, or give the time between a "
        "device's rows with --interval-s."
    )


def _written_as(table: Table, format: str) -> Clock:
    for at, cells in enumerate(table.sample[:200]):
        if np.isfinite(dates.read_formatted(pa.chunked_array([cells]), format).time_s).mean() > 0.5:
            return Clock(at)
    raise TraceError(
        f"no column is written as {quote(format)}; the first row is "
        f"{some((cells[0] for cells in table.sample), 6)}. Correct --time-format, or if the date "
        "and the time are two columns, name both with --time-column."
    )


def _kind(name: str, cells: list[str]) -> str | None:
    cells = [cell for cell in cells if not numbers.is_blank(cell)][:40]

    def most(flags: list[bool]) -> bool:
        return 2 * sum(flags) > len(cells)

    if most([dates.has_date(cell) for cell in cells]):
        cells = list(map(plain_cell, cells))
        whole_days = all(":" not in cell or cell.endswith(" 00:00:00") for cell in cells)
        return "date" if whole_days and not _NO_COLONS.search(cells[0]) else "stamp"
    if most([dates.is_clock(cell) for cell in cells]):
        return "clock"
    values = [_rough(parts[0]) for parts in map(numbers.split, cells) if parts]
    if not most([True] * len(values)):
        return None
    if all(
        19900101 <= each <= 21001231 and each % 1 == 0 for each in values
    ) and not names.time_unit_of(name):
        return "date" if name.startswith("column ") or names.is_time(name) else None
    if names.is_time(name):
        return "number"
    rising = values == sorted(values) and values[0] < values[-1]
    unnamed = name.startswith("column ") and _epoch_unit(values[0])
    return "guess" if rising and (unnamed or names.has(name, names.TIME)) else None


def is_dated(name: str, cells: list[str]) -> bool:
    """Whether it holds dates, times of day or Unix times."""
    kind = _kind("time", cells)
    if kind != "number":
        return kind is not None
    first = next(filter(None, map(numbers.split, cells)))
    named = names.has(name, names.TIME) or request_roles.role_of(name) in ("arrival", "end")
    return named and _epoch_unit(_rough(first[0])) is not None


def _rough(digits: str) -> float:
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return float("".join(filter(str.isdigit, digits)))


def _epoch_unit(value: float) -> str | None:
    units = ("s", "ms", "us", "ns")
    return next((u for u in units if EPOCH_S[0] < value * names.SECONDS[u] < EPOCH_S[1]), None)


def read_clock(
    clock: Clock,
    table: Table,
    columns: Columns,
    reader: NumberReader,
    options: TraceOptions,
    remarks: Remarks,
) -> Stamps:
    column, name = columns[clock.column], table.names[clock.column]
    cells = table.sample[clock.column]
    kind = _kind("time", cells)
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        return Stamps(dates.seconds_of(column), getattr(column.type, "tz", "none") is None)
    if options.time_format:
        if clock.date is not None:
            parts = (columns[at].cast(pa.string()) for at in clock.columns[::-1])
            column = pc.binary_join_element_wise(*(pc.utf8_trim(e, " ") for e in parts), " ")
        stamps = dates.read_formatted(column, options.time_format)
        dated = re.search("%[dejxcU]", options.time_format)
        return stamps if dated else Stamps(_unwrapped(stamps.time_s % DAY_S, DAY_S), False)
    compact = all(len(cell) == 14 and cell.isdigit() and cell[:2] == "20" for cell in cells)
    if (kind == "number" and not compact) or (kind == "date" and options.time_unit):
        values = reader.read(column, name).values
        values = np.where(np.abs(values) < 1e20, values, np.nan)
        unit = options.time_unit or names.time_unit_of(f"{name} {numbers.suffix_of(cells)}")
        unit = unit or _guess_unit(values, name, remarks)
        if unit == "d":  # a spreadsheet keeps no more than milliseconds
            return Stamps(np.round((values - SERIAL_1970) * DAY_S, 3), True)
        return Stamps(values * names.SECONDS[unit], False)
    stamps = dates.read_stamps(column, options.date_order)
    if names.has(name, _NO_SUMMER_TIME):
        stamps = stamps._replace(local=False)
    if clock.date is not None:
        days = dates.read_stamps(columns[clock.date], options.date_order)
        return Stamps(days.time_s + stamps.time_s, stamps.local)
    if kind == "clock":
        in_minutes = cells[0].count(":") == 1 and not cells[0][-2:].isdigit()
        return Stamps(_unwrapped(stamps.time_s, HOUR_S if in_minutes else DAY_S), False)
    return stamps


def _guess_unit(values: Floats, name: str, remarks: Remarks) -> str:
    values = values[np.isfinite(values)]
    middle = float(np.median(values[:1000])) if len(values) else 0.0
    steps = np.diff(np.unique(values[:1000]))
    if (unit := _epoch_unit(middle)) and not names.has(name, _NO_EPOCH):
        _check_epoch(middle, steps, unit, name, remarks)
        return unit
    days = SERIAL_DAYS[0] < middle < SERIAL_DAYS[1] and np.ptp(values) < 400 and (values % 1).any()
    step = float(np.median(steps)) if len(steps) else 1.0
    if days and _is_round(step * DAY_S) and not _is_round(step * 1000):
        remarks.warn(
            f"The times in {quote(name)} were taken as a spreadsheet's days. If not, set "
            "--time-unit."
        )
        return "d"
    if days or (step >= 50 and step % 60):
        raise TraceError(
            f"the unit of the times in {quote(name)} is not stated. "
            "Set --time-unit to s, ms, us, ns, min or h, or to d for a spreadsheet's days."
        )
    remarks.warn(f"The times in {quote(name)} were taken as seconds. If not, set --time-unit.")
    return "s"


def _check_epoch(middle: float, steps: Floats, unit: str, name: str, remarks: Remarks) -> None:
    """A count since boot can be as large as a Unix time, in a unit a thousand times as long."""
    epoch_s = middle * names.SECONDS[unit]
    step_s = float(np.quantile(steps, 0.9)) * names.SECONDS[unit] if len(steps) else 0.0
    recent = RECENT_S[0] < epoch_s < RECENT_S[1]
    # Meters log by whole minutes. 100 s or 1,000 s is a logger's 0.1 s or 1 s, in the wrong unit.
    by_minutes = any(abs(step_s / (60 * each) - 1) < 0.02 for each in _METER_MINUTES)
    slow = step_s > 95 and not by_minutes
    year = 1970 + int(epoch_s / (365.25 * DAY_S))
    what = f"as Unix time in {unit}, {quote(name)} is in {year}, with {step_s:,.6g} s between rows"
    if (slow and _is_decimal(step_s)) or (not recent and (slow or unit != "s")):
        raise TraceError(
            f"{what}, so it may count from boot in a smaller unit. Set --time-unit to the one "
            "that the logger used: s, ms, us or ns."
        )
    if slow or not recent:
        remarks.warn(f"Read {what}. If it counts from boot, set --time-unit.")


def _is_decimal(value: float) -> bool:
    leading = value / 10 ** np.floor(np.log10(value))
    return any(abs(leading / each - 1) < 0.05 for each in (1, 1.5, 2, 2.5, 3, 5, 10))


def _is_round(value: float) -> bool:
    return round(value) > 0 and abs(value - round(value)) < 0.005


def _unwrapped(time_s: Floats, period_s: float) -> Floats:
    """Times of day go on past midnight."""
    known = np.isfinite(time_s)
    steps = np.diff(time_s[known], prepend=time_s[known][:1])
    turns = (steps < -period_s / 2).astype(int) - (steps > period_s * 0.9)
    time_s[known] += np.cumsum(turns) * period_s
    return time_s
