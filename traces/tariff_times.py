"""When each row of a tariff applies."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from powerctl.traces import names
from powerctl.traces.cells import dates, numbers
from powerctl.traces.cells.clock_changes import is_regular, typical_step
from powerctl.traces.cells.dates import DAY_S, HOUR_S
from powerctl.traces.cells.numbers import Floats, NumberReader
from powerctl.traces.cells.spellings import plain_column
from powerctl.traces.columns.clock import Clock, find_clocks, read_clock
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables.table import Columns, Table
from powerctl.traces.trace import TraceError

_END = re.compile(
    r"\b(hour|interval|period|time|date)?end(e|ed|s|ing)?(time|date|utc)*\b|\b(until|till|bis|fin)\b"
    r"|^he$|^((valid|time|date|datetime|period|interval|hour) )*to( (time|date|utc|gmt|local))*$"
)
_START = re.compile(r"\b(start\w*|begin\w*|from|von)\b")
_HOUR = re.compile(
    r"((delivery|start|end|from|to) ?)?(hour|hr|he|stunde)"
    r"( ?(end(ing)?|beginning|start(ing)?|of day))?"
)
_TIME = r"(\d:\d\d(?:\.\d+)?(?: ?[AaPp][Mm])?)"
_SIGNED = r" ?(?:UTC|GMT)? ?[-+]{hours}:?(?:\d\d)?(?: [A-Z]{{3,5}})?"
_NOT_UTC = _TIME + _SIGNED.format(hours=r"(?:0?[1-9]|[12]\d)") + "$"
_ANY_OFFSET = _TIME + "(?:" + _SIGNED.format(hours=r"\d\d?") + "| ?Z| UTC)$"
_RANGE = re.compile(r"(\d\d?:\d\d[^-–—~]*?) ?(?:[-–—~]|to|bis) ?(\d\d?:\d\d.*)")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?")
_SUNDAY = 3  # in days from the start of 1970


class Times(NamedTuple):
    time_s: Floats
    local: bool
    daily: bool
    ending: bool  # each time is the end of its row


def _plain(name: str) -> str:
    return " ".join(names.words(name))


def _is_end(name: str) -> bool:
    return bool(_END.search(_plain(name))) and not _START.search(_plain(name))


def find_clock(table: Table) -> tuple[Clock, list[int]]:
    """Return the time, and the column of hours of the day. That may be the time itself."""
    hours = [
        at
        for at, name in enumerate(table.names)
        if _HOUR.fullmatch(_plain(name))
        and all(re.fullmatch(r"\d+([.,]\d+)?", cell) for cell in table.sample[at])
    ]
    hour = sorted(hours, key=lambda at: _is_end(table.names[at]))[:1]
    for at, cells in enumerate(table.sample):
        days = all(":" not in cell or cell.endswith(" 00:00:00") for cell in cells)
        if hour and days and dates.has_date(cells[0]):
            return Clock(at), hour
    clocks = []
    with suppress(TraceError):
        clocks = [each for each in find_clocks(table, [], None) if each.column not in hours]
    if hour and not clocks:
        return Clock(hour[0]), hour
    if not clocks:
        raise TraceError(
            f"no time column was found among {some(table.names, 8)}. Name one `time`, and write "
            "it as 2026-07-15 14:00, or as 14:00 for a tariff that is the same every day."
        )
    for is_meant in (lambda name: not _is_end(name), lambda name: "utc" not in name.lower()):
        clocks = [each for each in clocks if is_meant(table.names[each.column])] or clocks
    return clocks[0], []


def read_times(
    clock: Clock,
    hours: list[int],
    table: Table,
    loaded: Columns,
    reader: NumberReader,
    remarks: Remarks,
) -> Times:
    name, cells = table.names[clock.column], table.sample[clock.column]
    if hours == [clock.column]:
        return _undated_hours(name, reader.read(loaded[clock.column], "").values, remarks)
    column = loaded[clock.column]
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        loaded = {**loaded, clock.column: _on_the_wall_clock(column)}
    time_s, local = read_clock(clock, table, loaded, reader, TraceOptions(), remarks)
    for at in hours:
        hour = reader.read(loaded[at], "").values
        return Times(time_s + HOUR_S * hour, local, False, _are_ends(table.names[at], hour))
    daily = clock.date is None and dates.is_clock(cells[0])
    ranges = [found for cell in cells if (found := _RANGE.fullmatch(cell.strip()))]
    ranged = len({found[2] for found in ranges}) > 1  # an offset from UTC stays the same
    if daily and ranged:
        _refuse_gaps([found[1] for found in ranges], [found[2] for found in ranges])
    elif daily and not _is_end(name):
        for title, ends in zip(table.names, table.sample, strict=True):
            if _is_end(title) and all(map(dates.is_clock, ends)):
                _refuse_gaps(cells, ends)
    elif not daily and (ranged or _has_dated_ranges(cells)):
        _warn_of_gaps(time_s, column, -1, remarks)
    elif not daily and not _is_end(name):
        for at, title in enumerate(table.names):
            same_clock = ("utc" in title.lower()) == ("utc" in name.lower())
            if _is_end(title) and same_clock and all(map(_CLOCK.search, table.sample[at])):
                _warn_of_gaps(time_s, table.load([at], [])[at], 0, remarks)
    return Times(time_s, local, daily, _is_end(name) and not ranged)


def _on_the_wall_clock(stamps: pa.ChunkedArray) -> pa.ChunkedArray:
    """A run starts at a local time, so offsets are dropped unless they all say UTC.

    That takes the end off a range such as 07:00-22:00 too.
    """
    stamps = pc.utf8_trim(plain_column(stamps), numbers.PADDING)
    if pc.any(pc.match_substring_regex(stamps, _NOT_UTC)).as_py():
        return pc.replace_substring_regex(stamps, _ANY_OFFSET, r"\1")
    return stamps


def _are_ends(name: str, hour: Floats) -> bool:
    """Markets count the hours of a day from 1 to 24, by their ends."""
    return _is_end(name) or bool(np.nanmin(hour) > 0 and np.nanmax(hour) >= 24)


def _undated_hours(name: str, hour: Floats, remarks: Remarks) -> Times:
    """They may be the hours of every day, or count from the start of the run."""
    known = np.unique(hour[np.isfinite(hour)])
    elapsed = Times(hour * HOUR_S, False, False, _is_end(name))
    if len(known) < 2 or known[-1] > 24:
        return elapsed
    steps = np.diff(known)
    even, span = np.ptp(steps) < 0.02, np.ptp(known) + steps[0]
    whole_day = even and abs(span - 24) < 0.02
    if not whole_day and (np.ptp(known) == 24 or (even and steps[0] <= 1 and known[0] <= 1)):
        remarks.warn(
            f"{quote(name)} was taken as hours from the start of the run. For times of day, write "
            "them as 07:00."
        )
        return elapsed
    if not whole_day:
        remarks.warn(
            f"{quote(name)} was taken as the hour of each day. For hours from the start of the "
            "run, name it time_h."
        )
    return Times(hour * HOUR_S, False, True, _are_ends(name, hour))


def _refuse_gaps(starts: list[str], ends: list[str]) -> None:
    """Each row holds until the next, so the ranges of a day must meet."""
    start_s, end_s = (
        dates.read_stamps(_on_the_wall_clock(pa.chunked_array([cells])), None).time_s % DAY_S
        for cells in (starts, ends)
    )
    edges_s = np.unique(start_s[np.isfinite(start_s)])
    if len(edges_s) < 2:
        return
    next_s = edges_s[np.searchsorted(edges_s, start_s, "right") % len(edges_s)]
    apart = (next_s - end_s) % DAY_S > 60  # 06:59 meets 07:00
    for at in np.flatnonzero(apart & np.isfinite(start_s))[:1]:
        raise TraceError(
            f"the row from {quote(starts[at])} ends at {quote(ends[at])}, where the next does not "
            "start. Give each time of the day one row."
        )


def _has_dated_ranges(cells: list[str]) -> bool:
    """An offset from UTC looks like the end of a range, but a clock has only two of them."""
    return len({found[2] for cell in cells if (found := _RANGE.search(cell))}) > 2


def _warn_of_gaps(start_s: Floats, ends: pa.ChunkedArray, which: int, remarks: Remarks) -> None:
    """Dated rows should meet too. `which` picks the end from the times of day in each cell."""
    found = (_CLOCK.findall(cell or "") for cell in ends.cast(pa.string()).to_pylist())
    clocks = pa.chunked_array([[each[which] if each else "" for each in found]], pa.string())
    end_s, edges_s = dates.read_stamps(clocks, None).time_s, np.unique(start_s[start_s >= 0])
    next_s = np.r_[edges_s, np.nan, np.nan][np.searchsorted(edges_s, start_s, "right")]
    apart_s = (next_s - end_s) % DAY_S
    clock_change = (next_s // DAY_S % 7 == _SUNDAY) & np.isin(apart_s, (HOUR_S, DAY_S - HOUR_S))
    remarks.warn(
        "Rows that do not end where the next starts were taken to hold until then",
        count=((apart_s > 60) & ~clock_change).sum(),
    )


def starts_of(times: Times, remarks: Remarks) -> tuple[Floats, float]:
    """Return when each row starts, and when the last one ends."""
    time_s = times.time_s % DAY_S if times.daily else times.time_s
    timed = np.isfinite(time_s)
    marks_s = np.unique(time_s[timed])
    step_s = typical_step(marks_s)
    if not times.ending:
        return time_s, marks_s[-1] + step_s
    first_s = marks_s[-1] if times.daily else marks_s[0] - step_s
    if not times.daily and len(marks_s) > 2 and not is_regular(marks_s):
        # A tariff's periods come round each day, so a later day shows where the first began.
        length_s = (DAY_S - (marks_s - marks_s[0]) % DAY_S).min()
        first_s = marks_s[0] - length_s
        remarks.warn(f"Its first row has no start, and was taken to last {length_s / HOUR_S:g} h.")
    before_s = np.r_[first_s, marks_s][np.searchsorted(marks_s, time_s)]
    return np.where(timed, before_s, np.nan), marks_s[-1]
