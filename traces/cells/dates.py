"""Dates and times of day, written as text, in seconds."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from powerctl.traces.cells.numbers import PADDING, Floats
from powerctl.traces.cells.spellings import plain_cell, plain_column
from powerctl.traces.remarks import quote
from powerctl.traces.trace import TraceError

HOUR_S, DAY_S = 3600, 86400
SERIAL_1970 = 25569  # in a spreadsheet's days
_DATE = r"(?P<a>\d{4}|\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d?)"
_CLOCK = (
    r"(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d?))?(?:[.,:](?P<f>\d+))? ?(?P<half>[AaPp][Mm])?"
    r" ?(?P<zone>[A-Za-z]{1,5})? ?(?:(?P<sign>[-+])(?P<zh>\d\d?):?(?P<zm>\d\d)?)?(?: [A-Z]{3,5})?"
)
_STAMP = rf"^(?:{_DATE})?[Tt_ ,-]*(?:{_CLOCK})?$"
_COMPACT = (
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[Tt_ -]?(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)($|[Tt_ -])", r"\1-\2-\3\4"),
    (r"^(\d{4}-\d\d-\d\d)[Tt_ -](\d\d)[-.](\d\d)[-.](\d\d)", r"\1 \2:\3:\4"),
)
_MONTH = r"(?i)(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ .,]+\d"
# As date, date -R and syslog write it: 'Thu May 14 10:00:00 UTC 2026', 'Thu, 14 May 2026 10:00:00'.
WORDY_STAMP = (
    r"(?:[A-Z][a-z]{2},? )?(?:[A-Z][a-z]{2} +\d\d?,?|\d\d? [A-Z][a-z]{2})(?: \d{4})?"
    r" \d\d?:\d\d:\d\d(?:\.\d+)?(?: [AP]M)?(?: UTC| [A-Z]{2,4}T| [-+]\d{4})?(?: (?:19|20)\d\d\b)?"
)
_LOOKS = re.compile(rf"^{_DATE}|^\d{{8}}[Tt_ -]\d\d|{_MONTH[4:]}.*\d\d", re.IGNORECASE)


class Stamps(NamedTuple):
    time_s: Floats  # NaN where a cell cannot be read
    local: bool  # on a wall clock with no offset, which may change for summer time


def has_date(cell: str) -> bool:
    cell = plain_cell(cell)
    return bool(_LOOKS.search(cell)) and cell.count(".") < 3 + cell.count(":")


def is_clock(cell: str) -> bool:
    """A time of day with no date."""
    return ":" in (cell := plain_cell(cell)) and bool(re.fullmatch(_CLOCK, cell))


def is_stamp(text: str) -> bool:
    """A date with its time, or Unix seconds, and nothing else: what `date` prints."""
    text = plain_cell(text)
    if re.fullmatch(r"1\d{9}(\d{3}|[.,]\d+)?", text) or re.fullmatch(WORDY_STAMP, text):
        return True
    return ":" in text and bool(re.fullmatch(_STAMP, text))


def read_formatted(column: pa.ChunkedArray, format: str) -> Stamps:
    """By strptime's codes."""
    import pandas as pd

    cells = column.cast(pa.string()).to_pandas().str.strip(PADDING)
    try:
        with warnings.catch_warnings(action="ignore"):
            stamps = pd.to_datetime(cells, format=format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise TraceError(
            f"--time-format {quote(format)} cannot be used ({quote(error)}). Write it in "
            "strptime's codes, like '%d/%m/%Y %H:%M'."
        ) from None
    return Stamps(seconds_of(pa.array(stamps)), "%z" not in format.lower())


def read_stamps(column: pa.ChunkedArray, order: str | None) -> Stamps:
    """Seconds since 1970, or since midnight where there is no date. A range gives its start."""
    column = plain_column(column)
    chunks = [
        pc.utf8_trim(chunk.cast(pa.string()), PADDING) for chunk in column.slice(0, 200).chunks
    ]
    first = next(
        (cell for chunk in chunks for cell in chunk.to_pylist() if has_date(cell or "")), ""
    )
    if re.search(_MONTH, first):
        return _with_month_names(column)
    orders = _orders(first, order)
    tried = [[_read(chunk, each) for chunk in column.chunks] for each in orders]
    readings = [np.concatenate([part.time_s for part in parts]) for parts in tried]
    unread = [np.isnan(each).sum() for each in readings]
    best, *others = (each for each, n in zip(readings, unread, strict=True) if n == min(unread))
    shifts = ((each - best)[np.isfinite(each - best)] for each in others)
    if any(np.ptp(each) > 1 if len(each) else np.isfinite(best).any() for each in shifts):
        raise TraceError(
            f"the day and the month of {quote(first)} could be either way round. "
            "Set --date-order to dmy, mdy or ymd."
        )
    return Stamps(best, all(part.local for part in tried[0]))


def _orders(first: str, given: str | None) -> list[str]:
    found = re.match(_DATE, first)
    if found is None or len(found["a"]) == 4:
        return ["ymd"]
    if given:
        return [given]
    if "." in found[0]:
        return ["dmy"]
    return ["dmy", "mdy"] if len(found["c"]) == 4 else ["dmy", "mdy", "ymd"]


def _read(cells: pa.Array, order: str) -> Stamps:
    cells = pc.ascii_trim(cells.cast(pa.string()), PADDING)
    if order == "ymd":  # Arrow's ISO parser is many times faster than the pattern
        iso = pc.replace_substring(cells, "/", "-")
        for zone in (None, "UTC"):
            try:
                iso.slice(0, 1).cast(pa.timestamp("us", zone))
                return Stamps(seconds_of(iso.cast(pa.timestamp("us", zone))), zone is None)
            except pa.ArrowInvalid:
                continue
    for pattern, replacement in _COMPACT:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return _from_parts(pc.extract_regex(pc.utf8_normalize(cells, "NFKC"), _STAMP), order)


def seconds_of(column: pa.Array | pa.ChunkedArray) -> Floats:
    """Of Arrow's timestamps and durations."""
    per_s = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
    return column.cast(pa.int64()).to_numpy(zero_copy_only=False) / per_s


def _from_parts(parts: pa.StructArray, order: str) -> Stamps:
    def text(name: str) -> pa.Array:
        return pc.struct_field(parts, name).fill_null("")

    def given(name: str) -> np.ndarray:
        return pc.not_equal(text(name), "").to_numpy(zero_copy_only=False)

    def starts(name: str, letter: str) -> np.ndarray:
        return pc.starts_with(text(name), letter, ignore_case=True).to_numpy(zero_copy_only=False)

    def number(name: str, prefix: str = "0") -> Floats:
        return pc.binary_join_element_wise(prefix, text(name), "").cast(pa.float64()).to_numpy()

    dated, hour, minute, second = given("a"), number("h"), number("m"), number("s")
    hour = np.where(given("half"), hour % 12 + 12 * starts("half", "p"), hour)
    clock_s = hour * 3600 + minute * 60 + second
    # A spreadsheet shows a time with a fraction as minutes and seconds: 27:36.4.
    clock_s = np.where(given("f") & ~given("s"), clock_s / 60, clock_s) + number("f", "0.")
    offset_s = (number("zh") * 3600 + number("zm") * 60) * np.where(starts("sign", "-"), -1, 1)
    date = dict(zip(order, map(number, "abc"), strict=True))
    time_s = np.where(dated, _days(date["y"], date["m"], date["d"]) * DAY_S, 0) + clock_s - offset_s
    valid = (dated if dated.any() else given("h")) & (minute < 60) & (second < 61)
    fixed = given("sign") | starts("zone", "z") | starts("zone", "utc")
    return Stamps(np.where(valid & ~(dated & (hour > 24)), time_s, np.nan), not fixed.any())


def _days(year: Floats, month: Floats, day: Floats) -> Floats:
    months = ((np.where(year < 100, year + 2000, year) - 1970) * 12 + month - 1).astype(int)
    first, after = ((months + n).astype("M8[M]").astype("M8[D]").astype(float) for n in (0, 1))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= after - first)
    return np.where(valid, first + day - 1, np.nan)


def _with_month_names(column: pa.ChunkedArray) -> Stamps:
    import pandas as pd

    # A zone's name is dropped, because EST or IST means different things in different places.
    cells = column.cast(pa.string()).to_pandas().str.strip(PADDING)
    cells = cells.str.replace(r" (?:UTC|[A-Z]{2,4}T)\b", "", regex=True)
    cells = cells.where(cells.str.contains(r"[A-Za-z]{3}.*\d"))
    with warnings.catch_warnings(action="ignore"):
        stamps = pd.to_datetime(cells, format="mixed", errors="coerce", utc=True)
    return Stamps(seconds_of(pa.array(stamps)), not cells.str.contains(r":\d\d ?[-+]\d").any())
