"""Cells as numbers: decimal commas, thousands marks, units beside the value, and blanks."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from powerctl.traces import names
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]

PADDING = " \t\"'"
_NUMBER = re.compile(
    r"([-+]?(?:\d{1,3}(?:[ '’]\d{3})+|\d*)[\d.,]*(?<=[\d.,])(?:[eE][-+]?\d+)?)"
    r" ?([^\W\d]{1,10}|%|°\w?)?"
)
_BLANK = re.compile(
    r"(?i)|-+|—|n/?a|nan|null|none|undefined|\[(?!.*\d:\d\d).*\]|<.*>|#.*[!?]|#n/a|err(or)?!?"
)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = {
    mark: re.compile(
        rf"[-+]?(\d*|\d{{1,3}}(\{other}\d{{2,3}})*\{other}\d{{3}})(\{mark}\d*)?([eE].*)?"
    )
    for mark, other in (".,", ",.")
}


class Numbers(NamedTuple):
    values: Floats  # NaN where a cell holds no number
    unit: str | None  # where the cells carry one
    words: list[str]  # cells that are neither numbers nor known blanks


def split(cell: str) -> tuple[str, str] | None:
    """'1 234,5 kW' gives '1234,5' and 'kW'."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    found = _NUMBER.fullmatch(cell.strip(PADDING)) if len(cell) < 64 else None
    if found is None or not any(map(str.isdigit, found[1])):
        return None
    return re.sub("[ '’]", "", found[1]), found[2] or ""


def is_blank(cell: str) -> bool:
    return bool(_BLANK.fullmatch(cell.strip(PADDING)))


def float_or_nan(value: Any) -> float:
    """Of a value in JSON."""
    try:
        return float(value)
    except (ValueError, TypeError, OverflowError):
        return np.nan


def suffix_of(cells: Iterable[str]) -> str:
    """What most of the numbers have after them."""
    counts = Counter(parts[1] for parts in map(split, cells) if parts)
    return counts.most_common(1)[0][0] if counts else ""


def distinct(column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """A column's distinct cells as text, and which of them each row has."""
    if not pa.types.is_dictionary(column.type) or column.null_count:
        column = column.cast(pa.string()).fill_null("").dictionary_encode()
    whole = column.unify_dictionaries().combine_chunks()
    return whole.dictionary.cast(pa.string()), whole.indices.to_numpy()


def is_numeric(column: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(kind(column.type) for kind in kinds)


class NumberReader:
    """Reads the columns of one file, which has one decimal mark."""

    def __init__(
        self, decimal: str | None, sample: Iterable[str], delimiter: str, remarks: Remarks
    ) -> None:
        self.delimiter, self.remarks = delimiter, remarks
        self.given = {"point": ".", "comma": ",", None: None}[decimal]
        self.seen = _evidence(parts[0] for parts in map(split, set(sample)) if parts)

    def read(self, column: pa.ChunkedArray, name: str) -> Numbers:
        if is_numeric(column):
            return Numbers(column.cast(pa.float64(), safe=False).to_numpy(), None, [])
        column = column.cast(pa.string()).fill_null("")
        suffix = suffix_of(column.slice(0, 300).to_pylist())
        mark = self.given or self.seen or ("" if self.delimiter == ";" else ".")
        values = np.concatenate([_read_plain(chunk, suffix, mark) for chunk in column.chunks])
        rest = np.flatnonzero(np.isnan(values))
        cells, codes = distinct(column.take(rest) if len(rest) else pa.chunked_array([[""]]))
        read = self._read_slowly(cells.to_pylist(), name, suffix)
        values[rest] = read.values[codes[: len(rest)]]
        return read._replace(values=values)

    def _read_slowly(self, cells: list[str], name: str, usual: str) -> Numbers:
        """In the unit of the `usual` suffix."""
        parts = [split(cell) or ("", "") for cell in cells]
        mark = self._mark([digits for digits, _ in parts if digits], name)
        units = {suffix: names.unit_of(suffix) for _, suffix in parts if suffix}
        unit = names.unit_of(usual) or next(filter(None, units.values()), None)
        sizes = names.JOULES if unit in names.JOULES else names.WATTS
        scales = {"": 1.0} | {
            suffix: 1.0
            if each == unit
            else sizes.get(each or "", np.nan) / sizes.get(unit or "", np.nan)
            for suffix, each in units.items()
        }
        values = np.array([_value(digits, mark) * scales[suffix] for digits, suffix in parts])
        words = [cells[at].strip() for at in np.flatnonzero(np.isnan(values))]
        return Numbers(values, unit, [word for word in words if not is_blank(word)])

    def _mark(self, numbers: list[str], name: str) -> str:
        if mark := self.given or _evidence(numbers) or self.seen:
            return mark
        doubtful = next(filter(_EITHER.fullmatch, numbers), None)
        if doubtful is None or ("." in doubtful and self.delimiter != ";"):
            return "."
        mark, cause = doubtful[-4], f"{quote(doubtful)} in {quote(name)}"
        # 987 beside 1,234 looks like thousands, and so does a mark that is odd for the delimiter.
        usual = self.delimiter == ";" and mark == ","
        if not usual or any(re.fullmatch(r"\d{3}", each) for each in numbers):
            raise TraceError(
                f"{cause} may have a decimal mark or a thousands mark. "
                "Say which mark is the decimal one, with --decimal point or --decimal comma."
            )
        self.remarks.warn(f"{cause} was read as a decimal. If it is thousands, set --decimal.")
        return mark


def _read_plain(cells: pa.Array, suffix: str, mark: str) -> Floats:
    """The cells that need no thought, at Arrow's speed. The others are NaN."""
    if not mark:
        return np.full(len(cells), np.nan)
    if mark == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    if len(suffix) > 1:
        cells = pc.replace_substring(cells, suffix, "")
    cells = pc.ascii_trim(cells, " " + suffix * (suffix == "W"))
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        plain = pc.match_substring_regex(cells, r"^-?\d+(\.\d+)?$")
        return pc.if_else(plain, cells, "nan").cast(pa.float64()).to_numpy()


def _evidence(numbers: Iterable[str]) -> str | None:
    """The decimal mark, from the numbers that can be read only one way."""
    votes: Counter[str] = Counter()
    for number in numbers:
        marks = [mark for mark, whole in _WHOLE.items() if whole.fullmatch(number)]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and not _EITHER.fullmatch(number):
            votes.update(mark for mark in marks if mark in number)
    return votes.most_common(1)[0][0] if votes else None


def _value(digits: str, mark: str) -> float:
    if not _WHOLE[mark].fullmatch(digits):
        return np.nan
    try:
        return float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
    except ValueError:
        return np.nan
