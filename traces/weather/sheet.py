"""Finds a weather file's columns, by their place in an EPW and by their names elsewhere."""

import csv
import re
from typing import NamedTuple

from powerctl.traces.cells import numbers
from powerctl.traces.trace import TraceError

Row = list[str]
HEAD_LINES = 100
EPW_COLUMNS = {
    "year": 0, "month": 1, "day": 2, "hour": 3, "minute": 4,
    "dry": 6, "dew": 7, "humidity": 8, "pressure": 9,
}  # fmt: skip
# Matched against a name in lower case, with single spaces between its words. The first role wins.
_ROLES = {
    "other": r".*\b(source|uncert|flag|quality|soil|ground|sky|apparent|feels|min|max|sea)\b",
    "wet": r".*wet ?bulb|(t ?)?wb\b|t ?wet|temp wet",
    "dew": r".*dew|dwp[cft]|d2m|td\b",
    "humidity": r".*(rel(ative)? ?hum|\brh\b|rhum|relh)|humidity(?! ratio)",
    "pressure": r"(?!.*vapou?r).*pres",
    "dry": r".*(dry ?bulb|temp)|(t ?)?db\b|t ?(air|dry|2m|amb|out)|tmp[cf]|oat\b|t( [cfk])?$",
    "seconds": r"(elapsed |time )?(s|secs?|seconds)$",
    "hour": r"(elapsed |time )?(h|hr|hours?)( of year)?$",
    "date": r"(local )?(date|time ?stamp|valid\b)",
    "time": r"(local )?time",
    "year": r"(year|yr)$",
    "month": r"(month|mo)$",
    "day": r"(day|dy)$",
    "minute": r"minute$",
}


class Column(NamedTuple):
    name: str  # in plain words, with its unit if it has one
    cells: Row


class Sheet(NamedTuple):
    format: str
    columns: dict[str, Column]  # by role


def plain(name: str) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).replace("℃", " c").replace("℉", " f")
    return " ".join(re.findall(r"[a-z0-9]+", name.lower()))


def read_sheet(text: str) -> Sheet:
    lines = [line for line in text.split("\n") if line.strip(' \t,;|"')]
    for delimiter in "\t;|, ":  # the comma is late, because it may be a decimal mark in the others
        head = _split(lines[:HEAD_LINES], delimiter)
        if any(map(_is_epw, head)):
            rows = list(filter(_is_epw, _split(lines, delimiter)))
            return Sheet("epw", _columns(rows, EPW_COLUMNS, ["c"] * 10))
        for at, row in enumerate(head):
            places = _places(row)
            if "dry" in places and places.keys() & {"date", "time", "hour", "seconds"}:
                rows = _split(lines[at + 1 :], delimiter)
                if rows and _is_units(rows[0], places):
                    units = rows.pop(0) + [""] * len(row)
                    row = [f"{name} {unit}" for name, unit in zip(row, units, strict=False)]
                kind = "tmy3" if any(plain(name).startswith("etrn") for name in row) else "csv"
                return Sheet(kind, _columns(_readings(rows, row), places, row))
    raise TraceError(
        "it is not an EPW file, and no line names a time and a temperature. Give a CSV file the "
        "header time,dry_bulb_c,wet_bulb_c."
    )


def _split(lines: Row, delimiter: str) -> list[Row]:
    def cells(line: str) -> Row:
        if '"' not in line:
            return line.split(None if delimiter == " " else delimiter)
        return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))

    return [[cell.strip(numbers.PADDING) for cell in cells(line)] for line in lines]


def _is_epw(row: Row) -> bool:
    """A date and a time in five whole numbers, then the flags, then some thirty readings."""
    return len(row) > 25 and all(re.fullmatch(r"\d{1,4}([.,]0+)?", cell) for cell in row[:5])


def _places(header: Row) -> dict[str, int]:
    places: dict[str, int] = {}
    for at, name in enumerate(map(plain, header[:1000])):
        role = next((role for role, pattern in _ROLES.items() if re.match(pattern, name)), "other")
        if role == "dry" and "dry" in name and "dry" not in plain(header[places.get(role, at)]):
            del places[role]
        places.setdefault(role, at)
    places.pop("other", None)
    return places


def _is_units(row: Row, places: dict[str, int]) -> bool:
    cell = row[places["dry"]] if len(row) > places["dry"] else ""
    return bool(re.fullmatch(r"(deg(rees?)? ?)?([cfk]|celsius|fahrenheit|kelvin)", plain(cell)))


def _readings(rows: list[Row], header: Row) -> list[Row]:
    rows = [row for row in rows if row != header and not row[0].startswith("#")]
    for row in rows:
        if any(row[len(header) :]):
            raise TraceError(
                f"its header has {len(header)} columns, but the row of {row[0]!r:.40} has "
                f"{len(row)}. Name every column, and quote any number with a comma in it."
            )
    return rows


def _columns(rows: list[Row], places: dict[str, int], names: Row) -> dict[str, Column]:
    if len(rows) < 2:
        raise TraceError("it has fewer than two readings. Export it again.")
    return {
        role: Column(plain(names[at]), [row[at] if at < len(row) else "" for row in rows])
        for role, at in places.items()
    }
