"""A table of energy prices or of carbon intensities. Each row holds until the next."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.cells.clock_changes import typical_step
from powerctl.traces.cells.dates import DAY_S, HOUR_S
from powerctl.traces.cells.numbers import Floats, NumberReader
from powerctl.traces.columns.clock import EPOCH_S
from powerctl.traces.columns.tabular import check_times
from powerctl.traces.opening.source import Source, naming
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables.finding import table_in
from powerctl.traces.tables.table import Table
from powerctl.traces.tariff_times import Times, find_clock, read_times, starts_of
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
    "energy": {
        r"(?<!zone )(?<!node )(?<!area )(?<!tariff )\b[cp]\b|¢|(?<!per)(?<!re)cents?(\b|per|kwh)"
        r"|\b(eur?o?|usd?)?cts?(\b|per|kwh)|\b(usc|eurc|ceur|gbx|[cp](per)?kwh)\b|pence|penny"
        r"|\b([oøö]re|oere)(\b|per|kwh)|c[eé]ntim|centavo|centesim|rappen|\bpais[ae]|\bgrosz": 0.01,
        r"\bmills?\b": 0.001,
    },
    "carbon": {
        r"\bkg": 1.0,
        r"\bg(co|\b|ram)": 1e-3,
        r"\blbs?": KG_PER_LB,
        r"\bt(co|\b|onne)": 1e3,
    },
}
_USUAL = {"energy": "a price for each MWh", "carbon": "kg for each MWh"}
_EXAMPLE = {"energy": "price_per_mwh or price_per_kwh", "carbon": "carbon_g_per_kwh"}
_CURRENCY = r"[$€£¥]"
DEAREST_PER_KWH = 3.0  # in dollars, euros or pounds
_SMALL_CURRENCY = r"[¥₹₩]|\b(jpy|yen|krw|won|inr|rs|huf|czk|sek|nok|dkk|isk|rub|twd|thb|php|zar)\b"
_FLAG_ADVICE = re.compile(r"(?<=\. )[A-Z][^.]* --[a-z]{2}.*?\.(?= |$)")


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
    with naming(file), _advising():
        table = table_in(Source(file, remarks), options, remarks)
        table.names = [name or f"column {at + 1}" for at, name in enumerate(table.names)]
        clock, hours = find_clock(table)
        at = _column(table, quantity, column, [*clock.columns, *hours])
        loaded = table.load(sorted({*clock.columns, *hours, at}), [])
        sample = (cell for cells in table.sample[:200] for cell in cells[:100])
        reader = NumberReader(None, sample, table.delimiter, remarks)
        times = read_times(clock, hours, table, loaded, reader, remarks)
        cells = loaded[at]
        if not numbers.is_numeric(cells):
            cells = pc.replace_substring_regex(cells.cast(pa.string()), _CURRENCY, "")
        values = reader.read(cells, table.names[at]).values
        values = np.where(np.abs(values) < 1e12, values, np.nan)
        if quantity == "carbon":
            values[values < 0] = np.nan
        check_times(times.time_s, np.isfinite(values), loaded[clock.column], remarks)
        name = f"{table.names[at]} {numbers.suffix_of(table.sample[at])}".strip()
        return _tariff(times, values * _scale(name, values, quantity, remarks), remarks)


def _without_flags(message: str) -> str:
    """The table reader's advice names flags of `powerctl trace`, which a tariff does not have."""

    def advice(found: re.Match[str]) -> str:
        if re.search("--(time|date)", found[0]):
            return "Write times as 2026-07-15 14:00, as 14:00, or as seconds in a column time_s."
        return "To be sure of it, save the table alone as CSV, with one header and decimal points."

    return _FLAG_ADVICE.sub(advice, message)


@contextmanager
def _advising() -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise TraceError(_without_flags(str(error))) from None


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


def _scale(name: str, values: Floats, quantity: Quantity, remarks: Remarks) -> float:
    """Return what takes the unit in a column's name to currency or kg for each MWh."""
    text = unicodedata.normalize("NFC", name).replace("_", " ").replace("GBp", "pence")
    per = 1e3 if "kwh" in text.lower() else 1.0 if "mwh" in text.lower() else None
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    text = f"{text}, {apart}".lower()  # both 'EURct' and 'centsPerKwh'
    stated = (each for pattern, each in _AMOUNTS[quantity].items() if re.search(pattern, text))
    amount = next(stated, 1.0 if quantity == "energy" else None)
    if per is None or amount is None:
        remarks.warn(
            f"{quote(name)} states no whole unit, and was taken as {_USUAL[quantity]}. To say "
            f"what it is, name it as in {_EXAMPLE[quantity]}."
        )
        return 1.0
    whole = quantity == "energy" and per * amount == 1e3 and not re.search(_SMALL_CURRENCY, text)
    if whole and (values > DEAREST_PER_KWH).mean() > 0.5:
        remarks.warn(
            f"{quote(name)} was read in whole units of currency, and is then very dear. If it is "
            "in hundredths, name it price_cents_per_kwh."
        )
    return per * amount


def _tariff(times: Times, values: Floats, remarks: Remarks) -> Tariff:
    timed = np.isfinite(times.time_s)
    known = timed & np.isfinite(values)
    if known.sum() < max(2, (1 - MAX_MISSING_SHARE) * timed.sum()):
        raise TraceError(
            f"only {known.sum():,} of its {timed.sum():,} rows have a value. Fill them in, or "
            "give a constant in place of the file."
        )
    remarks.warn("Rows with no value took that of the row before", count=(timed & ~known).sum())
    time_s, end_s = starts_of(times, remarks)
    starts_s, values = _once_each(time_s[known], values[known], remarks)
    if times.daily:  # it may open at any hour, and its last row holds through midnight
        edges_s = np.r_[0, starts_s, DAY_S]
        return Tariff(edges_s, np.r_[values[-1], values], "daily", _warnings(remarks))
    edges_s, step_s = np.r_[starts_s, end_s], typical_step(np.unique(time_s[timed]))
    if (gap_s := np.diff(edges_s).max()) > max(4 * step_s, DAY_S):
        remarks.warn(f"One row holds for {gap_s / HOUR_S:,.0f} h. Check that none is lost there.")
    if edges_s[0] < EPOCH_S[0]:
        return Tariff(edges_s - edges_s[0], values, "elapsed", _warnings(remarks))
    return Tariff(edges_s, values, "local" if times.local else "utc", _warnings(remarks))


def _warnings(remarks: Remarks) -> tuple[str, ...]:
    return tuple(map(_without_flags, remarks.warnings))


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
