"""Chooses one column for each role, and says why the others are left out."""

import re
from collections import defaultdict

import numpy as np

from powerctl.traces.cells import numbers
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import TraceError
from powerctl.traces.weather import roles, values
from powerctl.traces.weather.sheet import Sheet
from powerctl.traces.weather.values import Column

TITLES = {
    "dry": "Dry bulb",
    "wet": "Wet bulb",
    "dew": "Dew point",
    "humidity": "Relative humidity",
    "pressure": "Pressure",
}
SAME_K = 0.6  # one reading in °F and in °C, each rounded


def choose_columns(sheet: Sheet, remarks: Remarks) -> dict[str, Column]:
    """By role."""
    if len(sheet.rows) < 2:
        raise TraceError("it has fewer than two readings. Export it again.")
    header, places = sheet.header, defaultdict(list)
    for at, name in enumerate(header[:1000]):
        places[roles.role_of(name)].append(at)
    unread = [header[at] for at in places.pop("other", []) if header[at]]
    _refuse_stations(sheet, places.pop("station", []))
    unit = _stated_unit(sheet, places.pop("unit", []))
    columns = {}
    for role, found in places.items():
        if role not in roles.MEASURES:
            columns[role] = _column(sheet, found[0])
            unread += [header[at] for at in found[1:]]
        elif (chosen := _measure(sheet, role, found, remarks)) is not None:
            columns[role] = _column(sheet, chosen, unit if role in ("dry", "wet", "dew") else "")
    if unread:
        remarks.note(f"Left out: {some(unread, 12)} (not needed).")
    return columns


def _column(sheet: Sheet, at: int, unit: str = "") -> Column:
    name = roles.plain(sheet.header[at])
    column = Column(name, sheet.cells(at), sheet.header[at])
    unit = roles.plain(sheet.details.get(f"{name} units", unit))
    return column._replace(name=f"{name} {unit}") if unit and not values.unit_of(column) else column


def _stated_unit(sheet: Sheet, places: list[int]) -> str:
    """In a column of its own."""
    stated = {cell for at in places for cell in map(roles.plain, set(sheet.cells(at)))}
    stated = {cell for cell in stated if re.fullmatch(r"(deg )?[cfk]|celsius|fahrenheit", cell)}
    if len(stated) > 1:
        raise TraceError(f"its rows are in {some(sorted(stated))}. Write them all in one unit.")
    return stated.pop() if stated else ""


def _refuse_stations(sheet: Sheet, places: list[int]) -> None:
    for at in places:
        found = list(filter(None, dict.fromkeys(sheet.cells(at))))
        if roles.plain(sheet.header[at]).startswith(("lat", "lon")):  # resurveys move a station
            degrees = values.numbers_of(found)
            found = found if np.ptp(np.nan_to_num(degrees) if found else [0]) > 0.05 else []
        if len(found) > 1:
            raise TraceError(
                f"it holds several stations: {some(found)} under {quote(sheet.header[at])}. Keep "
                "the rows of one, or if they are all one place, remove that column."
            )


def _measure(sheet: Sheet, role: str, found: list[int], remarks: Remarks) -> int | None:
    header, title = sheet.header, TITLES[role].lower()

    def narrowed(before: list[int], after: list[int], reason: str) -> list[int]:
        if dropped := [header[at] for at in before if at not in after]:
            remarks.note(f"Left out: {some(dropped, 12)} ({reason}).")
        return after

    outdoors = [at for at in found if roles.is_outdoors(header[at]) or role == "pressure"]
    if role == "dry" and not outdoors:
        raise TraceError(
            f"{some(header[at] for at in found)} is not the outdoor air's temperature. Give a "
            "file that has that, in a column such as dry_bulb_c."
        )
    found = narrowed(found, outdoors, "not the outdoor air")
    filled = [at for at in found if any(map(numbers.split, set(sheet.cells(at))))]
    found = narrowed(found, filled or found[:1], "no readings")
    found = narrowed(found, roles.most_meant(header, found), f"another is named as the {title}")
    if len(found) > 1 and not _agree(role, [_column(sheet, at) for at in found]):
        raise TraceError(
            f"{some((header[at] for at in found), 8)} could each be the outdoor {title}. Put "
            "'outdoor' in the name of the one to read, or remove the others."
        )
    return next(iter(narrowed(found, found[:1], "the same readings again")), None)


def _agree(role: str, columns: list[Column]) -> bool:
    if role == "pressure":
        found_pa = [each for each in map(values.pressure_pa, columns) if each]
        return len(found_pa) == len(columns) and bool(np.ptp(found_pa) < 1000)
    first, *others = (values.as_celsius(each, values.unit_of(each)) for each in columns)
    return not any((np.abs(each - first) > SAME_K).mean() > 0.01 for each in others)
