"""A weather file, as readings in order of time."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from powerctl.traces import names
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.opening.source import Source, naming
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import TraceError
from powerctl.traces.weather import roles, series, values
from powerctl.traces.weather.calendar import read_times, utc_offset_s
from powerctl.traces.weather.choosing import TITLES, choose_columns
from powerctl.traces.weather.sheet import Sheet, read_sheet
from powerctl.traces.weather.values import Column

MAX_BYTES = 60_000_000
PRESSURE_SPREAD = 0.05  # more than the weather moves a station's median
_TEMPERATURES = ("dry", "wet", "dew")
_FIXED = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d:?\d\d)$|^\d{10,}$")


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
    elevation_m: float | None = None  # where the file states it
    notes: tuple[str, ...] = ()  # how it was read
    utc_offset_s: float | None = None  # of its clock, where its times say so

    def summary(self) -> dict[str, Any]:
        """What `powerctl trace --json` prints."""
        span_s = float(np.ptp(self.time_s))
        return {
            "format": self.format,
            "kind": "weather",
            "readings": len(self.time_s),
            "duration_s": span_s,
            "interval_s": float(np.median(np.diff(self.time_s))),
            "dry_bulb_min_c": float(self.dry_c.min()),
            "dry_bulb_mean_c": float(np.trapezoid(self.dry_c, self.time_s) / span_s),
            "dry_bulb_max_c": float(self.dry_c.max()),
            "pressure_pa": self.pressure_pa,
            "elevation_m": self.elevation_m,
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }


def read_weather(path: str | os.PathLike[str]) -> WeatherFile:
    """Raises TraceError, with a message that names the file."""
    remarks, file = Remarks(), Path(path)
    with naming(file):
        return _from_sheet(_sheet_in(file, remarks), remarks)


def is_weather(path: Path) -> bool:
    """Whether its names say so. A power log may have a column of temperatures too."""
    try:
        with naming(path):
            header = _sheet_in(path, Remarks()).header
    except TraceError:
        return False
    found = {name: roles.role_of(name) for name in header}
    if {"wet", "dew"} & set(found.values()):
        return True
    if any(names.role_of(e) in ("power", "energy") or names.has(e, names.GPU) for e in header):
        return False
    outdoors = any(roles.says_outdoors(name) for name in header if found[name] == "dry")
    return outdoors or "humidity" in found.values() or "other" not in found.values()


def _sheet_in(file: Path, remarks: Remarks) -> Sheet:
    if not file.is_file():
        raise TraceError("it is not a file. Name an EPW, TMY3 or CSV file.")
    source = Source(file, remarks)
    if source.zipped:
        raise TraceError("it is a zip file or a workbook. Unpack it, or save it as CSV.")
    text = source.whole(as_text=True, most_bytes=MAX_BYTES).decode(errors="replace")
    return read_sheet(text, remarks)


def _from_sheet(sheet: Sheet, remarks: Remarks) -> WeatherFile:
    columns = choose_columns(sheet, remarks)
    time_s, dated = read_times(columns, sheet.format, remarks)
    unit, absent = values.unit_of(columns["dry"]), np.full(len(time_s), np.nan)
    if unit is None:
        values.refuse_fahrenheit(columns)
    dry_c, wet_c, dew_c = (
        values.temperatures_c(columns[role], unit, remarks) if role in columns else absent
        for role in ("dry", "wet", "dew")
    )
    humidity = values.humidity_shares(columns["humidity"]) if "humidity" in columns else absent
    first = next(columns[role] for role in roles.TIMES if role in columns)
    # An offset, or UTC in the name, says that the clock makes no unmarked change.
    fixed = re.search(r"utc|gmt|standard", first.name) or _FIXED.search(first.cells[0])
    if dated and sheet.format == "csv" and not fixed:
        time_s = series.on_one_clock(time_s, remarks)
    kept = series.in_order(time_s, dry_c, first.cells, remarks)
    kept = series.with_temperatures(kept, time_s, dry_c, remarks)
    filled_c = series.filled(time_s[kept], dry_c[kept], remarks)
    own = {each.name: each.cells[0] for role, each in columns.items() if role == "elevation"}
    elevation_m = values.elevation_m(own | sheet.details)
    pressure_pa = _pressure_pa(columns.get("pressure"), elevation_m, remarks)
    return WeatherFile(
        sheet.format,
        dated,
        time_s[kept],
        filled_c,
        wet_c[kept],
        dew_c[kept],
        humidity[kept],
        pressure_pa,
        remarks.warnings,
        elevation_m,
        (*_described(columns, unit), *remarks.notes),
        utc_offset_s(first) if dated else None,
    )


def _described(columns: dict[str, Column], dry_unit: str | None) -> Iterator[str]:
    times = [each.title for role, each in columns.items() if role not in (*TITLES, "elevation")]
    yield f"Time: {some(times, 8)}."
    for role in (role for role in TITLES if role in columns):
        unit = values.unit_of(columns[role]) or dry_unit
        said = {"c": ", in °C", "f": ", in °F", "k": ", in kelvin", None: ", taken as °C"}[unit]
        yield f"{TITLES[role]}: {quote(columns[role].title)}{said * (role in _TEMPERATURES)}."


def _pressure_pa(
    column: Column | None, elevation_m: float | None, remarks: Remarks
) -> float | None:
    """At the station. Some files give none, or give the pressure at sea level in its place."""
    logged_pa = values.pressure_pa(column) if column else None
    least_pa = (1 - PRESSURE_SPREAD) * values.standard_pressure_pa(elevation_m or 0)
    if column and logged_pa and logged_pa < least_pa and values.may_be_mmhg(column):
        remarks.warn(
            f"{quote(column.title)} has no unit, and was read as hPa. If it is in millimetres of "
            "mercury, end its name in _mmhg."
        )
    if elevation_m is None:
        return logged_pa
    standard_pa = values.standard_pressure_pa(elevation_m)
    if logged_pa is None:
        remarks.note(f"Pressure: that of the standard atmosphere at {elevation_m:,.0f} m.")
    elif logged_pa > (1 + PRESSURE_SPREAD) * standard_pa:
        remarks.warn(
            f"Its pressure of {logged_pa:,.0f} Pa is too high for its elevation of "
            f"{elevation_m:,.0f} m, so the standard atmosphere's {standard_pa:,.0f} Pa was used."
        )
    else:
        return logged_pa
    return standard_pa
