"""A cap table's columns, with a row for each cap, as text and as numbers."""

import re
import unicodedata
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.cells.numbers import Floats, NumberReader
from powerctl.traces.columns.cap_roles import CapRole, caps_across, role_of
from powerctl.traces.columns.labels import counts_rows
from powerctl.traces.opening.source import refuse_over
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables.reshaping import all_columns
from powerctl.traces.tables.table import Table, table_of
from powerctl.traces.trace import TraceError

MAX_CELLS = 2_000_000
_SUMMARIES = ("total", "totals", "grand total", "sum", "average", "avg", "mean")
_RATIO = re.compile(r"(?<=\d) ?([^\W\d]+/[^\W\d]+)$")  # a unit such as 'it/s'


class Sheet:
    def __init__(self, table: Table, decimal: str | None, remarks: Remarks) -> None:
        columns = all_columns(table)
        refuse_over(len(columns) * len(columns[0]), MAX_CELLS, "cells")
        texts = (each.cast(pa.string()).fill_null("").to_pylist() for each in columns)
        rows = [row for row in zip(*map(_one_spelling, texts), strict=True) if any(row)]
        header, rows = _with_a_row_a_cap(table, rows, remarks)
        kept = [row for row in rows if next(filter(None, row)).lower() not in _SUMMARIES]
        remarks.warn("Rows of totals or averages were left out", count=len(rows) - len(kept))
        if not kept:
            raise TraceError("it has no row for any cap. Export it again.")
        self.names = [name or f"unnamed {at + 1}" for at, name in enumerate(header)]
        self.cells = [list(column) for column in zip(*kept, strict=True)]
        self.table = table_of(self.names, [pa.chunked_array([e]) for e in self.cells], "")
        self.roles = [self._role(at) for at in range(len(header))]
        for name, cells in zip(self.names, self.cells, strict=True):
            if not any(cells) and role_of(name) in ("throughput", "step time", "power"):
                remarks.warn("A column with no figures was left out.", name)
            kind, has_value = names.label_kind(name), "value" in map(str.lower, self.names)
            if (kind == "unit" or (kind == "metric" and has_value)) and len(set(cells)) > 1:
                raise TraceError(
                    f"its rows hold different quantities: {some(dict.fromkeys(cells))} under "
                    f"{quote(name)}. Keep those of the speed with --where."
                )
        sample = (cell for each in self.cells for cell in each[:300])
        self._reader = NumberReader(decimal, sample, table.delimiter, remarks)

    def _role(self, at: int) -> CapRole:
        if counts_rows(self.names[at], self.cells[at]) or not any(self.cells[at]):
            return "other"
        role = role_of(self.names[at], self.suffix(at))
        if self.is_numeric(at) or role in ("workload", "setting", "repeat", "unknown"):
            return role
        return "unknown" if role == "gpus" else "other"

    def _split(self, at: int) -> list[tuple[str, str]]:
        """Each cell's digits and unit. Both are empty where it holds no number."""
        return [
            (cell[: ratio.start()], ratio[1])
            if (ratio := _RATIO.search(cell))
            else numbers.split(cell) or ("", "")
            for cell in self.cells[at]
        ]

    def is_numeric(self, at: int) -> bool:
        filled = sum(not numbers.is_blank(cell) for cell in self.cells[at])
        return 2 * sum(bool(digits) for digits, _ in self._split(at)) > filled

    def suffix(self, at: int) -> str:
        return next((unit for _, unit in self._split(at) if unit), "")

    def having(self, *roles: CapRole) -> list[int]:
        return [at for at, role in enumerate(self.roles) if role in roles]

    def titles(self, columns: list[int]) -> str:
        return some((self.names[at] for at in columns), 12)

    def unit(self, at: int) -> str | None:
        """Of power. No GPU is capped in megawatts, whatever the letter case."""
        unit = names.unit_of(self.suffix(at)) or names.unit_of(self.names[at])
        return "mW" if unit in (names.MILLI_OR_MEGA, "MW") else unit

    def values(self, at: int) -> Floats:
        """In the unit of `suffix`. NaN where a cell holds no number."""
        digits, units = zip(*self._split(at), strict=True)
        values = self._reader.read(pa.chunked_array([digits]), self.names[at]).values
        values = np.where((np.abs(values) < 1e30) & (np.abs(values) > 1e-30), values, np.nan)
        sizes = {unit: _size(unit) for each, unit in zip(digits, units, strict=True) if each}
        if len(sizes) < 2:
            return values
        if len(sizes) == 2 and "" in sizes and (_size(self.suffix(at)) or "%" in sizes):
            return values
        if not all(sizes.values()):
            raise TraceError(
                f"the cells of {quote(self.names[at])} have different units: {some(sizes)}. "
                "Write them all in one."
            )
        return values * [sizes.get(unit, np.nan) for unit in units] / sizes[self.suffix(at)]


def _one_spelling(cells: list[str]) -> list[str]:
    """'Llama' and 'llama.' are one workload, but 'mW' and 'MW' after a number are two units."""
    cells = [
        " ".join(unicodedata.normalize("NFKC", e).split()).strip(numbers.PADDING) for e in cells
    ]
    keys = [cell if numbers.split(cell) else cell.casefold().rstrip(".") for cell in cells]
    usual = dict(pair for pair, _ in reversed(Counter(zip(keys, cells, strict=True)).most_common()))
    return [usual[key] for key in keys]


def _size(unit: str) -> float:
    seconds = names.SECONDS.get(names.time_unit_of(unit) or "", 0.0) * ("/" not in unit)
    return names.WATTS.get(names.unit_of(unit) or "", seconds)


def _with_a_row_a_cap(
    table: Table, rows: list[tuple[str, ...]], remarks: Remarks
) -> tuple[list[str], list[tuple[str, ...]]]:
    """A table with a column for each cap, made long."""
    header, across = table.names, caps_across(table)
    if not across:
        return header, rows
    if not any(header):
        header, rows = list(rows[0]), rows[1:]
    kept = [at for at in range(len(header)) if at not in across]
    by_cap: dict[str, dict[str, int]] = defaultdict(dict)
    for at, (cap, quantity) in across.items():
        if by_cap[cap].setdefault(quantity, at) != at:
            raise TraceError(f"two columns are {quote(header[at])}. Write a row for each repeat.")
    quantities = list(dict.fromkeys(quantity for _, quantity in across.values()))
    remarks.note(f"The columns hold the caps {some(by_cap, 12)}.")
    labels = ["workload" if role_of(header[at]) == "cap" else header[at] for at in kept]
    return [*labels, "cap", *quantities], [
        (*(row[at] for at in kept), cap, *(row[own[e]] if e in own else "" for e in quantities))
        for row in rows
        for cap, own in by_cap.items()
    ]
