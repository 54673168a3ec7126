"""When each reading was taken, on the file's own clock."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from powerctl.traces.cells import dates
from powerctl.traces.cells.dates import DAY_S, HOUR_S, SERIAL_1970
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.cells.spellings import plain_column
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.weather.values import Column, numbers_of

TYPICAL_YEAR, TYPICAL_LEAP_YEAR = 2001, 2004
YEARS_S = (-5.3e9, 7.2e9)  # 1802 to 2198, within what pandas and datetime hold
READ_AS_UTC = "so a run.start_time with no offset is read as UTC."
_ZONE = re.compile(r"(?<=\d:\d\d)(\.\d+)? ?(Z|UTC|GMT)? ?([-+]\d\d:?(\d\d)?)?$", re.IGNORECASE)
_OFFSET = re.compile(r"(?<=\d:\d\d)(?:\.\d+)? ?([-+])(\d\d):?(\d\d)?$")
_UNIX = re.compile(r"1\d{9}(\d{3})*(\.\d+)?")
_DIGITS = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d):?([0-2]\d)([0-5]\d)?(?:00)?")
# 24:00, as a spreadsheet saves it.
_HOUR_24 = re.compile(r"^\S*(1900|00)\S* (0?0:00(:00)?|12:00(:00)? AM)$")


def read_times(columns: dict[str, Column], format: str, remarks: Remarks) -> tuple[Floats, bool]:
    """Seconds since 1970, NaN where unreadable, and whether the file gives dates at all."""
    if {"month", "day", "hour"} <= columns.keys():
        day_s, clock_s = _days_s(columns), _clock_s(columns, format)
    elif stamps := columns.get("date") or columns.get("time"):
        day_s, clock_s = _stamps_s(stamps, remarks), np.zeros(len(stamps.cells))
        if not (np.abs(day_s) > 2 * DAY_S).any():
            return _after_midnights(day_s), False
        if "date" in columns and columns.keys() & {"time", "hour"} and not np.nansum(day_s % DAY_S):
            clock_s = _clock_s(columns, format)
    elif "seconds" in columns:
        return numbers_of(columns["seconds"].cells), False
    else:
        return _after_midnights(numbers_of(columns["hour"].cells) * HOUR_S), False
    day_s = np.where((day_s > YEARS_S[0]) & (day_s < YEARS_S[1]), day_s, np.nan)
    clock_s = np.where(np.abs(clock_s) <= 2 * DAY_S, clock_s, np.nan)
    return _with_hour_24(_in_one_year(day_s, format != "csv") + clock_s), True


def _with_hour_24(time_s: Floats) -> Floats:
    """Some files write it as 00:00, under the date of the day that it ends."""
    steps_s = np.diff(time_s, prepend=time_s[0])
    return time_s + DAY_S * ((time_s % DAY_S == 0) & (steps_s == HOUR_S - DAY_S))


def _after_midnights(time_s: Floats) -> Floats:
    """Times of day start again each midnight."""
    if np.nanmax(time_s, initial=0) > DAY_S:
        return time_s
    return time_s + DAY_S * np.cumsum(np.diff(time_s, prepend=time_s[0]) < -DAY_S / 2)


def _days_s(columns: dict[str, Column]) -> Floats:
    month, day = (numbers_of(columns[part].cells) for part in ("month", "day"))
    leap = ((month == 2) & (day == 29)).any()
    year = np.full(len(day), TYPICAL_LEAP_YEAR if leap else TYPICAL_YEAR, float)
    if "year" in columns and not (given := numbers_of(columns["year"].cells)).max() < 1800:
        year = given
    return _seconds(year, month, day)


def _seconds(year: Floats, month: Floats, day: Floats) -> Floats:
    year = np.where((year > 1800) & (year < 2200), year, np.nan)
    digits = pd.Series(year * 10000 + month * 100 + day).map("{:.0f}".format)
    days = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
    return (days - pd.Timestamp("1970-01-01")).dt.total_seconds().to_numpy(copy=True)


def _clock_s(columns: dict[str, Column], format: str) -> Floats:
    cells = (columns.get("hour") or columns["time"]).cells
    if any(":" in cell for cell in cells[:20]):
        cells = plain_column(pa.chunked_array([cells])).to_pylist()
        cells = [_HOUR_24.sub("24:00", _ZONE.sub("", cell)) for cell in cells]
        return dates.read_stamps(pa.chunked_array([cells]), None).time_s
    hour = numbers_of(cells)
    if np.nanmax(hour, initial=0) <= 1 and (hour % 1 > 0).any():  # a spreadsheet's part of a day
        return np.round(hour * 1440) * 60
    if np.nanmax(hour, initial=0) >= 100 and not (hour % 5 > 0).any():  # 1430 for 14:30
        hour = hour // 100 + hour % 100 / 60
    hour = np.where(hour > 24, np.nan, hour)
    minute = numbers_of(columns["minute"].cells) if "minute" in columns else 0 * hour
    if format == "epw":  # its hour 1 ends at 01:00, and an hourly file's minute means nothing
        hourly = (minute == minute[0]).all()
        # Minute 0 closes its hour in some files, in place of 60, and opens it in others.
        closes = (minute[:-1] == 0) & (np.diff(hour) != 0)
        minute = np.where(minute == 0, 60, minute) if closes.any() else minute
        minute = 0 * hour if hourly else minute - 60
    return hour * HOUR_S + minute * 60


def _stamps_s(column: Column, remarks: Remarks) -> Floats:
    found = [_DIGITS.fullmatch(cell) for cell in column.cells]
    if all(found[:20]):
        stamps = ["{}-{}-{} {}:{}".format(*each.groups("00")) if each else "" for each in found]
        column = column._replace(cells=stamps)
    number = numbers_of(column.cells)
    if np.isfinite(number).mean() > 0.5 and not 19e6 < (middle := np.nanmedian(number)) < 21e6:
        if 20_000 < middle < 80_000 and np.nanmedian(np.abs(np.diff(number))) <= 1:
            return np.round((number - SERIAL_1970) * 1440) * 60
        if middle > 1e8:
            remarks.warn(f"Its times are Unix times, {READ_AS_UTC}")
            return number / 1000 ** round(np.log10(middle / 1e9) / 3)
        return np.full(len(number), np.nan)  # seconds or hours: only the column's name can say
    if _is_in_utc(column):
        remarks.warn(f"Its times are in UTC, {READ_AS_UTC}")
    column = column._replace(cells=plain_column(pa.chunked_array([column.cells])).to_pylist())
    cells = pa.chunked_array([[_ZONE.sub("", cell) for cell in column.cells]])
    orders = ("dmy", "mdy") if "." in column.cells[0][:6] else ("mdy", "dmy")
    first, second = (dates.read_stamps(cells, order).time_s for order in orders)

    def faults(time_s: Floats) -> tuple[int, int]:
        return int(np.isnan(time_s).sum()), int((np.abs(np.diff(time_s)) > 2 * DAY_S).sum())

    if faults(first) == faults(second) and not np.array_equal(first, second, equal_nan=True):
        way = "month" if orders[0] == "mdy" else "day"
        remarks.warn(f"{quote(column.cells[0])} was read with the {way} first.")
    return min(first, second, key=faults) - _summer_time_s(column.cells, remarks)


def utc_offset_s(column: Column) -> float | None:
    """Return how far the clock that `read_times` gives is ahead of UTC, if the times say so."""
    if offsets_s := [each for each in _offsets_s(column.cells) if each is not None]:
        return min(offsets_s) if abs(min(offsets_s)) < DAY_S else None
    return 0.0 if _is_in_utc(column) or _UNIX.fullmatch(column.cells[0]) else None


def _is_in_utc(column: Column) -> bool:
    return bool(re.search(r"\d ?(Z|UTC|GMT|\+00:?00)$", column.cells[0])) or "utc" in column.name


def _offsets_s(cells: list[str]) -> list[float | None]:
    return [
        each and int(f"{each[1]}1") * (int(each[2]) * HOUR_S + int(each[3] or 0) * 60)
        for each in map(_OFFSET.search, cells)
    ]


def _summer_time_s(cells: list[str], remarks: Remarks) -> Floats | float:
    """How far each row's offset from UTC is ahead of the file's lowest, its standard time."""
    offsets_s = _offsets_s(cells)
    if len(given := {each for each in offsets_s if each is not None}) < 2:
        return 0.0
    lowest_s = min(given)
    remarks.warn(
        f"Its offset from UTC changes, so all times were put at UTC{lowest_s / HOUR_S:+g}."
    )
    return np.array([0.0 if each is None else each - lowest_s for each in offsets_s])


def _in_one_year(time_s: Floats, may_be_typical: bool) -> Floats:
    """A typical year takes each month from another year, and most have no 29 February."""
    stamps = pd.DatetimeIndex(pd.to_datetime(time_s, unit="s", errors="coerce"))
    month, day = stamps.month.to_numpy(float), stamps.day.to_numpy(float)
    jumps = np.abs(np.diff(time_s)) > 300 * DAY_S
    leap = ((month == 2) & (day == 29)).any()
    skips_leap_day = not leap and (stamps.is_leap_year & (month == 3)).any() and (month == 2).any()
    if not (jumps.any() and (np.diff(month)[jumps] % 12 <= 1).all()) and not (
        may_be_typical and skips_leap_day
    ):
        return time_s
    year = (TYPICAL_LEAP_YEAR if leap else TYPICAL_YEAR) + np.cumsum(np.diff(month, prepend=0) < 0)
    return _seconds(year, month, day) + time_s % DAY_S
