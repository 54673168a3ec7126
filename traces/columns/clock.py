"""Finds a table's time column, and reads it as seconds."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from powerctl.traces import names
from powerctl.traces.cells import dates, numbers
from powerctl.traces.cells.dates import DAY_S, HOUR_S, SERIAL_1970, Stamps
from powerctl.traces.cells.numbers import Floats, NumberReader
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables.table import Columns, Table
from powerctl.traces.trace import TraceError

EPOCH_S = (6e8, 4.2e9)  # 1989 to 2103
SERIAL_DAYS = (36526, 55000)  # a spreadsheet's 2000 to 2050


class Clock(NamedTuple):
    column: int
    date: int | None = None  # a column of dates that goes with it

    @property
    def columns(self) -> list[int]:
        return [at for at in self if at is not None]


def find_clocks(table: Table, given: list[int]) -> list[Clock]:
    """The columns that could be the time, best first."""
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
        "or give the time between a device's rows with --interval-s."
    )


def _kind(name: str, cells: list[str]) -> str | None:
    cells = [cell for cell in cells if not numbers.is_blank(cell)][:40]

    def most(flags: list[bool]) -> bool:
        return 2 * sum(flags) > len(cells)

    if most([dates.has_date(cell) for cell in cells]):
        whole_days = all(":" not in cell or cell.endswith(" 00:00:00") for cell in cells)
        return "date" if whole_days and len(cells[0]) not in range(15, 18) else "stamp"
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
    if unit := _epoch_unit(middle):
        return unit
    days = SERIAL_DAYS[0] < middle < SERIAL_DAYS[1] and np.ptp(values) < 400 and (values % 1).any()
    steps = np.diff(np.unique(values[:1000]))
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


def _is_round(value: float) -> bool:
    return round(value) > 0 and abs(value - round(value)) < 0.005


def _unwrapped(time_s: Floats, period_s: float) -> Floats:
    """Times of day go on past midnight."""
    known = np.isfinite(time_s)
    steps = np.diff(time_s[known], prepend=time_s[known][:1])
    turns = (steps < -period_s / 2).astype(int) - (steps > period_s * 0.9)
    time_s[known] += np.cumsum(turns) * period_s
    return time_s
