"""A weather file, as readings in order of time."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from powerctl.traces.cells.dates import DAY_S, HOUR_S
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.opening.source import Source, naming
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError
from powerctl.traces.weather import values
from powerctl.traces.weather.calendar import read_times
from powerctl.traces.weather.sheet import Sheet, read_sheet

MAX_BYTES = 60_000_000
MAX_MISSING_SHARE = 0.25
MAX_GAP_S = 7 * DAY_S


@dataclass(frozen=True, eq=False)
class WeatherFile:
    """The dry bulb is whole. The three measures of moisture are NaN where the file lacks them."""

    format: str
    dated: bool
    time_s: Floats  # rising; if `dated`, since 1970 on the file's own clock
    dry_c: Floats
    wet_c: Floats
    dew_c: Floats
    humidity_share: Floats
    pressure_pa: float | None
    warnings: tuple[str, ...]


def read_weather(path: str | os.PathLike[str]) -> WeatherFile:
    """Raises TraceError, with a message that names the file."""
    remarks, file = Remarks(), Path(path)
    with naming(file):
        if not file.is_file():
            raise TraceError("it is not a file. Name an EPW, TMY3 or CSV file.")
        source = Source(file, remarks)
        if source.zipped:
            raise TraceError("it is a zip file or a workbook. Unpack it, or save it as CSV.")
        text = source.whole(as_text=True, most_bytes=MAX_BYTES).decode(errors="replace")
        return _from_sheet(read_sheet(text), remarks)


def _from_sheet(sheet: Sheet, remarks: Remarks) -> WeatherFile:
    columns = sheet.columns
    time_s, dated = read_times(sheet, remarks)
    kept = _in_order(time_s, sheet, remarks)
    unit, absent = values.unit_of(columns["dry"]), np.full(len(time_s), np.nan)
    dry_c, wet_c, dew_c = (
        values.temperatures_c(columns[role], unit, remarks) if role in columns else absent
        for role in ("dry", "wet", "dew")
    )
    humidity = values.humidity_shares(columns["humidity"]) if "humidity" in columns else absent
    return WeatherFile(
        sheet.format,
        dated,
        time_s[kept],
        _filled(time_s[kept], dry_c[kept], remarks),
        wet_c[kept],
        dew_c[kept],
        humidity[kept],
        values.pressure_pa(columns["pressure"]) if "pressure" in columns else None,
        remarks.warnings,
    )


def _in_order(time_s: Floats, sheet: Sheet, remarks: Remarks) -> np.ndarray:
    """Indices of the rows that have a time, one for each time."""
    timed = np.flatnonzero(np.isfinite(time_s))
    kept = timed[np.unique(time_s[timed], return_index=True)[1]]
    if len(timed) < (1 - MAX_MISSING_SHARE) * len(time_s) or len(kept) < max(len(timed) * 0.4, 2):
        columns = sheet.columns
        cells = next(
            columns[role] for role in ("date", "time", "hour", "seconds") if role in columns
        ).cells
        raise TraceError(
            f"its times, such as {quote(cells[np.argmax(np.isnan(time_s))])}, cannot be read or "
            "repeat. Write them as 2026-07-15 14:00, or name their column time_s or time_h."
        )
    remarks.warn("Rows with no readable time were dropped", count=len(time_s) - len(timed))
    remarks.warn("Rows that repeat a time were dropped", count=len(timed) - len(kept))
    return kept


def _filled(time_s: Floats, dry_c: Floats, remarks: Remarks) -> Floats:
    known = np.isfinite(dry_c)
    if known.mean() < 1 - MAX_MISSING_SHARE:
        raise TraceError(
            f"{(~known).sum():,} of its {len(known):,} dry-bulb temperatures are missing or "
            "impossible. Check that column and the unit in its name."
        )
    gap_s = np.diff([time_s[0], *time_s[known], time_s[-1]]).max()
    if gap_s > MAX_GAP_S:
        raise TraceError(f"it has a gap of {gap_s / DAY_S:,.0f} days. Fill it, or cut the file.")
    remarks.warn("Missing dry-bulb temperatures were interpolated", count=int((~known).sum()))
    if gap_s > max(1.5 * np.median(np.diff(time_s)), 3 * HOUR_S):
        remarks.warn(
            f"Its longest gap, of {gap_s / HOUR_S:,.0f} h, was bridged by a straight line."
        )
    return np.interp(time_s, time_s[known], dry_c[known])
