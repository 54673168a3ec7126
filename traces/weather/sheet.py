"""Finds a weather file's table: by the names of its columns, or else by an EPW's own marks."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, field

from powerctl.traces.cells import numbers
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError
from powerctl.traces.weather import roles
from powerctl.traces.weather.roles import Row, plain

HEAD_LINES = 100
# The fields of an EPW's rows that are read, under names that `roles` knows.
_EPW_HEADER = [
    "Year", "Month", "Day", "Hour", "Minute", "Source flags",
    "Dry bulb (C)", "Dew point (C)", "Relative humidity (%)", "Station pressure (Pa)",
]  # fmt: skip
_EPW_LINES = re.compile(
    r"(?i)design conditions|typical/extreme|ground temperatures$|holidays/|comments \d|data periods"
)
_QUOTED = re.compile(r'(?<![^,;|\t\n])"[^"\n]*(?:\n[^"\n]{0,200}){0,3}"(?![^,;|\t\n])')
_EPW_ELEVATION, _TMY3_ELEVATION = 9, 6  # places in the first line
_DETAIL_ROWS = 5  # a table of the station's details has no more


@dataclass
class Sheet:
    format: str
    header: Row
    rows: list[Row]
    details: dict[str, str] = field(default_factory=dict)  # from above the table, by plain name

    def cells(self, at: int) -> Row:
        return [row[at] if at < len(row) else "" for row in self.rows]


def read_sheet(text: str, remarks: Remarks) -> Sheet:
    if '"' in text:  # a quoted cell may hold a line break
        text = _QUOTED.sub(lambda found: found[0].replace("\n", " "), text)
    lines = [line for line in text.split("\n") if line.strip(' \t,;|"')]
    for delimiter in "\t;|, ":  # the comma is late, because it may be a decimal mark in the others
        head = _split(lines[:HEAD_LINES], delimiter)
        if (at := _header_position(head)) is not None:
            return _named(head[:at], head[at], _split(lines[at + 1 :], delimiter))
        location = next(filter(_is_location, head), None)
        flagged = any(_is_epw_row(row) and re.fullmatch(r"[?*A-Z]\S{9,}", row[5]) for row in head)
        if (location or flagged) and any(map(_is_epw_row, head)):
            if not location:
                remarks.warn("It has no LOCATION line, and was read as an EPW by its rows' flags.")
            rows = _split(lines, delimiter)
            kept = list(filter(_is_epw_row, rows))
            broken = sum(row[0].isdigit() for row in rows if row) - len(kept)
            remarks.warn("Rows that are cut short or damaged were dropped", count=max(broken, 0))
            stated = (location or [])[_EPW_ELEVATION:]
            return Sheet("epw", _EPW_HEADER, kept, {"elevation": stated[0]} if stated else {})
    raise TraceError(
        "it has no EPW's LOCATION line and rows, and no line names a time and a temperature. "
        "Give a CSV file the header time,dry_bulb_c,wet_bulb_c."
    )


def _split(lines: Row, delimiter: str) -> list[Row]:
    def cells(line: str) -> Row:
        if '"' in line:
            with suppress(csv.Error):
                return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return line.split(None if delimiter == " " else delimiter)

    return [[cell.strip(numbers.PADDING) for cell in cells(line)] or [""] for line in lines]


def _is_location(row: Row) -> bool:
    """A CSV file's first column may be called Location too, but has no latitude in its line."""
    return row[0].upper() == "LOCATION" and len(row) > 7 and all(map(numbers.split, row[6:8]))


def _is_epw_row(row: Row) -> bool:
    """A date and a time in five whole numbers, then the flags, then the readings."""
    whole = (re.fullmatch(r"\d{1,4}([.,]0+)?", cell) for cell in row[:5])
    return len(row) > len(_EPW_HEADER) and all(whole)


def _header_position(head: list[Row]) -> int | None:
    """Of the lines that name a time and a temperature, the one with most readings under it."""
    under: dict[int, int] = {}
    at, dry = None, []
    for position, row in enumerate(head):
        if at is not None and row == head[at]:
            continue
        if roles.is_header(row) and not (_EPW_LINES.match(row[0]) or _is_location(row)):
            at, under[position] = position, 0
            dry = [each for each, name in enumerate(row) if roles.role_of(name) == "dry"]
        elif at is not None:
            under[at] += any(numbers.split(row[each]) for each in dry if each < len(row))
    best = max(reversed(under), key=under.__getitem__, default=None)
    # Words in a sentence may name both, when it is split at its spaces.
    if best is not None and not under[best] and any(map(_is_location, head)):
        return None
    if sum(count > _DETAIL_ROWS for count in under.values()) > 1:
        raise TraceError("it holds several tables of temperatures. Give each a file of its own.")
    return best


def _named(above: list[Row], header: Row, rows: list[Row]) -> Sheet:
    rows = [row for row in rows if row != header and not row[0].startswith("#")]
    if rows and _is_units(rows[0], header):
        units = rows.pop(0) + [""] * len(header)
        header = [f"{name} {unit}".strip() for name, unit in zip(header, units, strict=False)]
    for row in rows:
        if any(row[len(header) :]):
            raise TraceError(
                f"its header has {len(header)} columns, but the row of {quote(row[0])} has "
                f"{len(row)}. Name every column, and quote any number with a comma in it."
            )
        if not any(map(str.isdigit, row[0])) and roles.is_header(row):
            raise TraceError("its header changes part way. Give each part a file of its own.")
    details = _details(above)
    if not any(plain(name).startswith("etrn") for name in header):
        return Sheet("csv", header, rows, details)
    if above and len(above[-1]) > _TMY3_ELEVATION:
        details.setdefault("elevation", above[-1][_TMY3_ELEVATION])
    return Sheet("tmy3", header, rows, details)


def _is_units(row: Row, header: Row) -> bool:
    cells = (cell for name, cell in zip(header, row, strict=False) if roles.role_of(name) == "dry")
    unit = r"(deg(rees?)? ?)?([cfk]|celsius|fahrenheit|kelvin)"
    return any(re.fullmatch(unit, plain(cell)) for cell in cells)


def _details(above: list[Row]) -> dict[str, str]:
    """From a line of names over a line of values, or from lines such as 'Elevation (m): 250'."""
    details = {}
    for row, following in zip(above, [*above[1:], []], strict=False):
        cells = list(filter(None, row))
        if len(cells) == 1 and ":" in cells[0]:
            cells = cells[0].split(":", 1)
        if len(cells) == 2:
            details[plain(cells[0])] = cells[1].strip()
        elif len(row) == len(following):
            details |= dict(zip(map(plain, row), following, strict=True))
    return details
