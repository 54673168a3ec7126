"""A table of energy prices or of carbon intensities. Each row holds until the next."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from powerctl.traces import names
from powerctl.traces.cells import dates, numbers
from powerctl.traces.cells.clock_changes import typical_step
from powerctl.traces.cells.dates import DAY_S, HOUR_S
from powerctl.traces.cells.numbers import Floats, NumberReader
from powerctl.traces.columns.clock import EPOCH_S, Clock, find_clocks, read_clock
from powerctl.traces.columns.tabular import check_times
from powerctl.traces.opening.source import Source, naming
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables.finding import table_in
from powerctl.traces.tables.table import Table
from powerctl.traces.trace import TraceError

Quantity = Literal["energy", "carbon"]
MAX_MISSING_SHARE = 0.25
KG_PER_LB = 0.45359237
_CARBON = r"carbon|co2|co₂|emission|intensity|\bmoer\b"
_NAMED = {
    "energy": rf"^(?!.*({_CARBON})).*(pri[cx]|preis|precio|lmp|tariff|cost|rrp|[km]wh)",
    "carbon": rf"^(?!.*(price|cost|%|percent)).*({_CARBON})",
}
# Of what a name's unit counts, in currency or in kg.
_AMOUNTS = {
    "energy": {r"\b(c|ct|cents?|p|pence|[oø]re)\b|¢": 0.01},
    "carbon": {
        r"\bkg": 1.0,
        r"\bg(co|\b|ram)": 1e-3,
        r"\blbs?": KG_PER_LB,
        r"\bt(co|\b|onne)": 1e3,
    },
}
_USUAL = {"energy": "a price for each MWh", "carbon": "kg for each MWh"}
_EXAMPLE = {"energy": "price_per_mwh or price_per_kwh", "carbon": "carbon_g_per_kwh"}
_LOCAL_OFFSET = r"(\d:\d\d(?:\.\d+)?) ?[-+](?:0[1-9]|1\d):?(?:\d\d)?$"
_CURRENCY = r"[$€£¥]"
_ENDING = re.compile(r"(?i)end(ing)?\b|^he$")


@dataclass(frozen=True, eq=False)
class Tariff:
    """Values between edges, in currency or in kg for each MWh."""

    edges_s: Floats
    per_mwh: Floats
    # The edges count from 1970 on a wall clock or in UTC, from midnight, or from the first row.
    clock: Literal["local", "utc", "daily", "elapsed"]
    warnings: tuple[str, ...]


def read_tariff(
    path: str | os.PathLike[str], quantity: Quantity, column: str | None = None
) -> Tariff:
    """Raises TraceError, with a message that names the file."""
    remarks, file, options = Remarks(), Path(path), TraceOptions()
    with naming(file):
        table = table_in(Source(file, remarks), options, remarks)
        table.names = [name or f"column {at + 1}" for at, name in enumerate(table.names)]
        clock, hours = _clock(table)
        at = _column(table, quantity, column, [*clock.columns, *hours])
        loaded = table.load([*clock.columns, *hours, at], [])
        sample = (cell for cells in table.sample[:200] for cell in cells[:100])
        reader = NumberReader(None, sample, table.delimiter, remarks)
        # A run starts at a local time, so a stamp with a local offset is read as the wall clock.
        if pa.types.is_string(loaded[clock.column].type):
            stamps = loaded[clock.column]
            loaded[clock.column] = pc.replace_substring_regex(stamps, _LOCAL_OFFSET, r"\1")
        time_s, local = read_clock(clock, table, loaded, reader, options, remarks)
        for each in hours:
            time_s = time_s + HOUR_S * _from_zero(reader.read(loaded[each], "").values)
        cells = loaded[at]
        if not numbers.is_numeric(cells):
            cells = pc.replace_substring_regex(cells.cast(pa.string()), _CURRENCY, "")
        values = reader.read(cells, table.names[at]).values
        values = np.where(np.abs(values) < 1e12, values, np.nan)
        if quantity == "carbon":
            values[values < 0] = np.nan
        check_times(time_s, np.isfinite(values), loaded[clock.column], remarks)
        values *= _scale(table.names[at], quantity, remarks)
        ending = not hours and bool(_ENDING.search(table.names[clock.column]))
        daily = clock.date is None and dates.is_clock(table.sample[clock.column][0])
        return _tariff(time_s, values, local, daily, ending, remarks)


def _clock(table: Table) -> tuple[Clock, list[int]]:
    """Return the time, and the column of whole hours that goes with it where it is only a date."""
    try:
        clocks = find_clocks(table, [], None)
    except TraceError:
        raise TraceError(
            f"no time column was found among {some(table.names, 8)}. Name one `time`, and write "
            "it as 2026-07-15 14:00, or as 14:00 for a tariff that is the same every day."
        ) from None
    for is_meant in (lambda name: not _ENDING.search(name), lambda name: "utc" not in name.lower()):
        clocks = [each for each in clocks if is_meant(table.names[each.column])] or clocks
    hours = [
        at
        for at, name in enumerate(table.names)
        if re.fullmatch(r"(?i)(delivery.?)?(hour|hr|he)(.?(ending|beginning))?", name)
        and all(cell.isdigit() for cell in table.sample[at])
    ][:1]
    for at, cells in enumerate(table.sample):
        if hours and dates.has_date(cells[0]) and ":" not in cells[0]:
            return Clock(at), hours
    return clocks[0], []


def _from_zero(hour: Floats) -> Floats:
    """Markets count the hours of a day from 1 to 24, by their ends."""
    return hour - (np.nanmin(hour) >= 1 and np.nanmax(hour) >= 24)


def _column(table: Table, quantity: Quantity, given: str | None, times: list[int]) -> int:
    numeric = [
        at
        for at, cells in enumerate(table.sample)
        if at not in times and any(numbers.split(re.sub(_CURRENCY, "", cell)) for cell in cells)
    ]
    if given is not None:
        found = [at for at in names.matching(given, table.names) if at in numeric]
    else:
        found = [at for at in numeric if re.search(_NAMED[quantity], table.names[at].lower())]
        other = _NAMED["carbon" if quantity == "energy" else "energy"]
        found = found or [at for at in numeric if not re.search(other, table.names[at].lower())]
    if len(found) != 1:
        cause = "several columns could be meant" if found else "no column of numbers fits"
        choices = some((table.names[at] for at in found or numeric), 8) or "none"
        raise TraceError(f"{cause}. Name one with prices.{quantity}_column. It has {choices}.")
    return found[0]


def _scale(name: str, quantity: Quantity, remarks: Remarks) -> float:
    """Return what takes the unit in a column's name to currency or kg for each MWh."""
    text = name.lower().replace("_", " ")
    per = 1e3 if "kwh" in text else 1.0 if "mwh" in text else None
    stated = (each for pattern, each in _AMOUNTS[quantity].items() if re.search(pattern, text))
    amount = next(stated, 1.0 if quantity == "energy" else None)
    if per is None or amount is None:
        remarks.warn(
            f"{quote(name)} states no whole unit, and was taken as {_USUAL[quantity]}. To say "
            f"what it is, name it as in {_EXAMPLE[quantity]}."
        )
        return 1.0
    return per * amount


def _tariff(
    time_s: Floats, values: Floats, local: bool, daily: bool, ending: bool, remarks: Remarks
) -> Tariff:
    timed = np.isfinite(time_s)
    known = timed & np.isfinite(values)
    if known.sum() < max(2, (1 - MAX_MISSING_SHARE) * timed.sum()):
        raise TraceError(
            f"only {known.sum():,} of its {timed.sum():,} rows have a value. Fill them in, or "
            "give a constant in place of the file."
        )
    remarks.warn("Rows with no value took that of the row before", count=(timed & ~known).sum())
    step_s = typical_step(np.unique(time_s[timed]))
    if daily:  # it may open at any hour, and its last row holds through midnight
        time_s = (time_s - ending * step_s) % DAY_S
    starts_s, values = _once_each(time_s[known], values[known], remarks)
    if daily:
        edges_s = np.r_[0, starts_s, DAY_S]
        return Tariff(edges_s, np.r_[values[-1], values], "daily", remarks.warnings)
    edges_s = np.r_[starts_s, time_s[timed].max() + step_s] - ending * step_s
    if (gap_s := np.diff(edges_s).max()) > max(4 * step_s, DAY_S):
        remarks.warn(f"One row holds for {gap_s / HOUR_S:,.0f} h. Check that none is lost there.")
    if edges_s[0] < EPOCH_S[0]:
        return Tariff(edges_s - edges_s[0], values, "elapsed", remarks.warnings)
    return Tariff(edges_s, values, "local" if local else "utc", remarks.warnings)


def _once_each(time_s: Floats, values: Floats, remarks: Remarks) -> tuple[Floats, Floats]:
    """A wall clock repeats an hour each autumn. More than that is a file of several places."""
    starts_s, back, counts = np.unique(time_s, return_inverse=True, return_counts=True)
    means = np.bincount(back, values) / counts
    clashes = len(np.unique(back[~np.isclose(values, means[back])]))
    if len(starts_s) < 2 or clashes > max(0.05 * len(starts_s), 1):
        raise TraceError(
            "its rows give unlike values for the same times, as several zones or markets do. "
            "Keep the rows of one, and give each row its full date and time."
        )
    remarks.warn("Times that come twice were given the mean of their values", count=clashes)
    return starts_s, means
