"""Cells as temperatures, humidities and pressures, with NaN for each missing-value code."""

import re
from typing import NamedTuple

import numpy as np

from powerctl.traces.cells import numbers
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError

# Past these lie the codes: 99.9 and 999 in EPW, −9900 in TMY3, and −99 or 9999 elsewhere.
COLDEST_C, HOTTEST_C = -70.0, 60.0
ELEVATION_M = (-500, 6000)
FOOT_M = 0.3048
PRESSURE_PA = (50_000, 110_000)
MMHG_PA = 133.322
# Units of pressure that the size of the readings does not give away.
_STATED_PA = {
    r"mm ?hg|\bmm\b|torr|millimet": MMHG_PA,
    r"cm ?hg": 10 * MMHG_PA,
    r"\bpsia?\b": 6894.76,
    r"\batm\b": 101_325.0,
    r"\bbar\b": 1e5,
}
_EVIDENCE = ("dry", "dew", "humidity", "pressure")
_UNITS = {
    "c": r"\b(deg ?)?c\b|celsius|tmpc|dwpc",
    "f": r"\b(deg ?)?f\b|fah?r(enheit)?\b|tmpf|dwpf",
    "k": r"\bk\b|kelvin",
}


class Column(NamedTuple):
    name: str  # in plain words, with its unit if it has one
    cells: list[str]
    title: str = ""  # as the file has it


def numbers_of(cells: list[str]) -> Floats:
    """No reading of the weather needs a thousands mark, so a comma is a decimal one."""

    def number(cell: str) -> float:
        try:
            return float((numbers.split(cell) or ("",))[0].replace(",", "."))
        except ValueError:
            return np.nan

    known = {cell: number(cell) for cell in set(cells)}
    values = np.array([known[cell] for cell in cells])
    return np.where(np.abs(values) < 1e20, values, np.nan)


def unit_of(column: Column) -> str | None:
    words = _with_suffix(column)
    return next((unit for unit, pattern in _UNITS.items() if re.search(pattern, words)), None)


def as_celsius(column: Column, unit: str | None) -> Floats:
    values = numbers_of(column.cells)
    return {"f": (values - 32) / 1.8, "k": values - 273.15}.get(unit or "c", values)


def temperatures_c(column: Column, usual_unit: str | None, remarks: Remarks) -> Floats:
    values, unit = numbers_of(column.cells), unit_of(column) or usual_unit
    if unit is None:
        if ((values > 55) & (values < 350) & (values != 99.9) & (values != 99)).any():
            raise TraceError(
                f"'{column.name}' has no unit, and is too hot for °C. If it is in °F or kelvin, "
                "end its name in _f or _k. If it is in tenths of a degree, divide it by ten."
            )
        remarks.warn(
            "Its temperatures have no unit, and were read as °C. If not, end the name in _f."
        )
    values = as_celsius(column, unit)
    return np.where((values > COLDEST_C) & (values <= HOTTEST_C), values, np.nan)


def humidity_shares(column: Column) -> Floats:
    values = numbers_of(column.cells)
    values = np.where((values > 0) & (values <= 110), values, np.nan)
    return np.minimum(values / (1 if np.nanmax(values, initial=0) <= 1.1 else 100), 1.0)


def _with_suffix(column: Column) -> str:
    return f"{column.name} {numbers.suffix_of(column.cells[:20]).strip('°').lower()}"


def may_be_mmhg(column: Column) -> bool:
    """With no unit, 755 is hPa on a mountain, or millimetres of mercury by the sea."""
    if re.search(r"pa\b|pascal|\bmb\b|bar\b|hg|\bmm\b|torr|millimet", _with_suffix(column)):
        return False
    values = numbers_of(column.cells)
    return bool(((values > 500) & (values < 800)).mean() > 0.5)


def pressure_pa(column: Column) -> float | None:
    """The median, in its stated unit or whichever of Pa, hPa, kPa and inHg puts it on Earth."""
    values, words = numbers_of(column.cells), _with_suffix(column)
    stated = (unit_pa for pattern, unit_pa in _STATED_PA.items() if re.search(pattern, words))
    for unit_pa in (*stated, 1, 100, 1000, 3386.4):
        fits = (values * unit_pa > PRESSURE_PA[0]) & (values * unit_pa < PRESSURE_PA[1])
        if fits.mean() > 0.5:
            return float(np.median(values[fits]) * unit_pa)
    return None


def elevation_m(stated: dict[str, str]) -> float | None:
    """From names such as 'elevation' or 'altitude ft', and the text beside each."""
    for name, text in stated.items():
        if re.fullmatch(r"(elev|elevation|altitude)( m| ft)?", name):
            feet = name.endswith("ft") or text.endswith("ft")
            height_m = float(numbers_of([text])[0]) * (FOOT_M if feet else 1)
            return height_m if ELEVATION_M[0] < height_m < ELEVATION_M[1] else None
    return None


def standard_pressure_pa(height_m: float) -> float:
    """p = 101,325 Pa × (1 − 2.25577e-5 Z)^5.2559, with Z in m: the standard atmosphere."""
    return 101_325 * (1 - 2.25577e-5 * height_m) ** 5.2559


def refuse_fahrenheit(columns: dict[str, Column]) -> None:
    """Stop where temperatures with no unit look like °F: a winter would read as a heat wave."""
    read = {role: numbers_of(each.cells) for role, each in columns.items() if role in _EVIDENCE}
    cause = ""
    if "pressure" in read and (np.abs(read["pressure"] - 26) < 6).mean() > 0.5:
        cause = "its pressure is in inches"
    elif read.keys() >= {"dew", "humidity"}:
        dry, dew, share = read["dry"], read["dew"], humidity_shares(columns["humidity"])
        rows = (np.abs(dry) < 130) & (np.abs(dew) < 130) & (share < 0.9)
        as_c, as_f = (
            np.abs(_saturation(to_c(dew[rows])) / _saturation(to_c(dry[rows])) - share[rows])
            for to_c in (lambda c: c, lambda f: (f - 32) / 1.8)
        )
        if rows.any() and np.median(as_f) < 0.02 < 0.05 < np.median(as_c):
            cause = "its humidity and dew point agree only in °F"
    if cause:
        raise TraceError(
            f"{quote(columns['dry'].title)} has no unit, and may be in °F, because {cause}. End "
            "its name in _f or _c."
        )


def _saturation(air_c: Floats) -> Floats:
    """Water's vapour pressure as a multiple of that at 0 °C, by the Magnus formula."""
    return np.exp(17.625 * air_c / (243.04 + air_c))
