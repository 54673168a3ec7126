"""Changes to a table before its columns are chosen: a filter on rows, and days made into rows."""

import re

import numpy as np
import pyarrow as pa

from powerctl.traces import names
from powerctl.traces.cells import dates, numbers
from powerctl.traces.cells.dates import DAY_S, HOUR_S, SERIAL_1970
from powerctl.traces.options import Condition
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables.table import Table, table_of
from powerctl.traces.trace import TraceError

FEWEST_SLOTS = 12
_SLOTS_A_DAY = (24, 48, 96, 144, 288)
_HOUR = frozenset({"he", "hb", "hr", "hour", "std", "stunde", "heure", "hora", "ora", "uur"})
_SLOT = _HOUR | {"h", "hh", "sp", "q", "qh", "period", "interval", "int", "slot", "時", "时", "시"}
_DATE = names.TIME | {"day", "tag", "jour"}
_DEVICES = names.PLACE | names.GPU | names.METER
_CLOCK = re.compile(r"(?i)(?<![\d:])(\d\d?)(?::(\d\d)(?::00)? ?([ap]m)?| ?([ap]m))\b")


def kept_by(condition: Condition, cells: list[str]) -> list[bool]:
    """For each distinct cell, whether its rows stay. A value that no row has is a mistake."""
    found = set(names.matching(condition.values, cells))
    if not found:
        raise TraceError(
            f"no row has {quote(condition.values)} under {quote(condition.column)}. "
            f"Set --where to some of {some(cells, 12)}."
        )
    return [(at in found) == condition.keeps for at in range(len(cells))]


def filtered(table: Table, conditions: list[Condition], remarks: Remarks) -> Table:
    if not conditions:
        return table
    columns = all_columns(table)
    kept = np.ones(len(columns[0]), bool)
    positions = [str(at + 1) for at in range(len(columns))]
    for each in conditions:
        found = names.matching(each.column, table.names) or names.matching(each.column, positions)
        if len(found) != 1:
            raise TraceError(
                f"no one column matches {quote(each.column)}. In --where, give a position from 1, "
                f"or a name: {some(table.names, 12)}."
            )
        cells, codes = numbers.distinct(columns[found[0]])
        texts = [cell.strip(numbers.PADDING) for cell in cells.to_pylist()]
        kept &= np.array(kept_by(each, texts))[codes]
    if not kept.any():
        raise TraceError("no row meets all that --where asks. Leave a condition out.")
    remarks.note(f"Rows: {kept.sum():,} of {len(kept):,}, as --where asks.")
    return table_of(table.names, [each.filter(kept) for each in columns], table.delimiter)


def all_columns(table: Table) -> list[pa.ChunkedArray]:
    loaded = table.load(list(range(len(table.names))), [])
    return [loaded[at] for at in range(len(table.names))]


def with_a_row_a_time(table: Table, remarks: Remarks) -> Table:
    """A table with a row for each day and a column for each time of day, made long."""
    if len(table.names) <= FEWEST_SLOTS:
        return table
    dated = [at for at, name in enumerate(table.names) if _holds_days(name, table.sample[at])]
    timed = any(":" in cells[0] for at, cells in enumerate(table.sample) if at not in dated)
    slots = {} if timed else _slots(table.names, bool(dated))
    if not slots:
        return table
    if not dated:
        raise TraceError(
            f"its columns from {quote(table.names[min(slots)])} on are times of day, but no column "
            "gives each row's date. Add one, with dates such as 2026-01-31."
        )
    columns = [each.cast(pa.string()).fill_null("") for each in all_columns(table)]
    day_texts = [_day(cell.strip(numbers.PADDING)) for cell in columns[dated[0]].to_pylist()]
    columns[dated[0]], is_day = pa.chunked_array([day_texts]), list(map(bool, day_texts))
    remarks.warn("Rows with no date, such as totals, were dropped", count=is_day.count(False))
    columns = [each.filter(is_day) for each in columns]
    days, first = len(columns[0]), table.names[next(iter(slots))]
    cells = pa.chunked_array([chunk for at in slots for chunk in columns[at].chunks])
    slot, day = (each.T.ravel() for each in np.indices((len(slots), days)))
    texts, codes = numbers.distinct(cells)
    filled = np.array([bool(each.strip(numbers.PADDING)) for each in texts.to_pylist()])
    # A blank is no row, so that the hour that a clock change skips is not filled in.
    slot, day = (each[filled[codes][slot * days + day]] for each in (slot, day))
    slot_s = np.array(list(slots.values()))
    if not len(slot) or slot_s[slot].max() > DAY_S - (slot_s[0] == 0):
        raise TraceError(
            "its days have no readings, or more than 24 hours of them, as at a clock change. "
            "Write a row for each time."
        )
    clocks = pa.array([f"{each // HOUR_S:02}:{each % HOUR_S // 60:02}" for each in slot_s])
    # A day's total or peak is no reading of any one time.
    kept = [at for at, name in enumerate(table.names) if at not in slots and _is_label(name)]
    kept = [at for at in kept if at not in dated and not _holds_figures(table, at)]
    remarks.note(
        f"Each row is a day, and the {len(slots)} columns from {quote(first)} on are its times."
    )
    unit = names.unit_of(first) or _stated_unit(table)
    return table_of(
        ["date", "time", *(table.names[at] for at in kept), f"value [{unit}]" if unit else "value"],
        [
            columns[dated[0]].take(day),
            pa.chunked_array([clocks.take(slot)]),
            *(columns[at].take(day) for at in kept),
            cells.take(slot * days + day),
        ],
        table.delimiter,
    )


def _day(cell: str) -> str:
    """A whole day, as text that `dates` reads. Empty for anything else."""
    if re.fullmatch(r"[345]\d{4}([.,]0+)?", cell):  # a spreadsheet's day number
        return str(np.datetime64(int(cell[:5]) - SERIAL_1970, "D"))
    whole = ":" not in cell or re.search(r"[ T]0?0:00(:00(\.0+)?)?Z?$", cell)
    is_day = re.fullmatch(r"20\d\d[01]\d[0-3]\d", cell) or (whole and dates.has_date(cell))
    return cell if is_day else ""


def _holds_days(name: str, cells: list[str]) -> bool:
    if numbers.split(cells[0]) and not names.has(name, _DATE):
        return False
    return 2 * sum(bool(_day(cell)) for cell in cells[:20]) > len(cells[:20])


def _is_label(name: str) -> bool:
    return names.role_of(name) == "unknown" and not names.has(name, names.TOTAL)


def _holds_figures(table: Table, at: int) -> bool:
    cells = table.sample[at]
    figures = any(map(numbers.split, cells)) and len(set(cells)) == len(cells)
    return figures and names.label_kind(table.names[at]) is None


def _stated_unit(table: Table) -> str | None:
    """As in 'Date (kW)'. A day's total is in kWh whether its hours are in kW or in kWh."""
    return next((names.unit_of(name) for name in table.names if names.has(name, names.TIME)), None)


def _slots(header: list[str], daily: bool) -> dict[int, int]:
    """By column, earliest first: its time of day in seconds. Empty where they are no such times."""
    clocks = {at: found for at, name in enumerate(header) if (found := _CLOCK.search(name))}
    slots = _by_clock(clocks) if len(clocks) >= FEWEST_SLOTS else _by_number(header, daily)
    if len(set(slots.values())) < len(slots):
        raise TraceError(
            "its columns are times of day, but some of them repeat. Keep one column for each "
            "time, or write a row for each."
        )
    return dict(sorted(slots.items(), key=lambda each: each[1]))


def _by_number(header: list[str], daily: bool) -> dict[int, int]:
    numbered: dict[tuple[str, ...], dict[int, int]] = {}
    for at, words in enumerate(map(names.words, header)):
        if len(digits := [word for word in words if word.isdecimal()]) == 1:
            numbered.setdefault(names.family(header[at]), {})[at] = int(digits[0][:9])
    family, slots = max(numbered.items(), key=lambda each: len(each[1]), default=((), {}))
    if len(slots) < FEWEST_SLOTS or names.has(name := header[min(slots)], _DEVICES):
        return {}
    first = min(*slots.values(), 1)
    span = max(slots.values()) - first + 1
    # A day with a clock change has an hour more, and a column may be missing.
    count = next((each for each in _SLOTS_A_DAY if abs(span - each) <= each // 24), None)
    count = count or (24 if span < 24 and names.has(name, _HOUR) else None)
    if count is None or not (daily or names.has(name, _HOUR)):
        return {}
    if not (names.has(name, _SLOT) or (names.words(name)[0].isdigit() and family == ("#",))):
        raise TraceError(
            f"each row is a day, so its {len(slots)} columns from {quote(name)} on may be times of "
            "day or devices. Name them as what they are, such as '00:00' or 'Meter 1'."
        )
    return {at: (number - first) * DAY_S // count for at, number in slots.items()}


def _by_clock(clocks: dict[int, re.Match[str]]) -> dict[int, int]:
    slots = {}
    for at, found in clocks.items():
        hour, half = int(found[1]), (found[3] or found[4] or "").lower()
        hour = hour % 12 + 12 * (half == "pm") if half else hour
        slots[at] = hour * HOUR_S + int(found[2] or 0) * 60
    *_, before, last = slots
    if slots[last] == 0 and slots[before] == max(slots.values()):
        slots[last] = DAY_S  # the midnight that ends the day
    return slots
