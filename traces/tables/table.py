"""A table, whatever holds it. Only the columns that are asked for are loaded."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from csv import writer
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from typing import Any

import pyarrow as pa
from pyarrow import csv

from powerctl.traces.cells.numbers import PADDING
from powerctl.traces.opening.source import MAX_READINGS, refuse_over
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.tables.layout import HEAD_LINES, Layout, cells_of, find_layout, is_comment
from powerctl.traces.trace import TraceError

Columns = dict[int, pa.ChunkedArray]
MAX_RAGGED_SHARE = 0.1


@dataclass
class Table:
    names: list[str]  # empty strings where there is no header
    sample: list[list[str]]  # by column: its first cells
    # Takes the positions of times and readings, and of labels, whose cells repeat.
    load: Callable[[list[int], list[int]], Columns]
    delimiter: str = ""


def text_table(blocks: Iterator[bytes], remarks: Remarks, header_first: bool = False) -> Table:
    """`blocks` are as Source.blocks gives them. The table can be loaded once."""
    first = next(blocks, b"")
    opening = [first, *(block for _, block in zip(range(1), blocks, strict=False))]
    head = b"".join(opening)[:2_000_000] + b"\n" * (len(first) < 2_000_000)
    layout = find_layout(head, header_first)

    def load(values: list[int], labels: list[int]) -> Columns:
        return _load(
            _whole_rows(chain(opening, blocks), layout, remarks), layout, values, labels, remarks
        )

    sample = [list(column) for column in zip(*layout.rows, strict=True)]
    return Table(layout.header or [""] * layout.width, sample, load, layout.delimiter)


def table_of(names: list[str], columns: list[pa.ChunkedArray], delimiter: str) -> Table:
    """Of columns that are in memory already."""

    def first_cells(column: pa.ChunkedArray) -> list[str]:
        cells = column.slice(0, HEAD_LINES).cast(pa.string()).fill_null("").to_pylist()
        return [cell.strip(PADDING) for cell in cells]

    def load(values: list[int], labels: list[int]) -> Columns:
        return {at: columns[at] for at in (*values, *labels)}

    return Table(names, list(map(first_cells, columns)), load, delimiter)


def from_line(blocks: Iterator[bytes], number: int) -> Iterator[bytes]:
    """The text from that line on, counted from 1."""
    left = number - 1
    for block in blocks:
        *skipped, rest = block.split(b"\n", min(left, len(block)))
        left -= len(skipped)
        if rest and not left:
            return chain([rest], blocks)
    raise TraceError(f"it has fewer than {number:,} lines. Lower --header-row.")


def _whole_rows(blocks: Iterable[bytes], layout: Layout, remarks: Remarks) -> Iterator[bytes]:
    """The blocks without the lines above the table, their repeats, or a last line cut short."""
    above, before = list(layout.above), b""
    repeated = [b"\n" + line + b"\n" for line in dict.fromkeys(above[-3:]) if line]
    for block in map(layout.rewrite, blocks):
        if not block.endswith(b"\n") and _is_cut(block, before, layout):
            remarks.warn("The last line is cut short, and was dropped.")
            return
        while above and block:
            block = block[block.find(above[0]) + len(above.pop(0)) :]
        block = b"\n" + block + b"\n"
        for line in repeated:
            block = block.replace(line, b"\n")
        before = block[-20_000:]
        yield block


def rows_as_text(rows: Iterable[Iterable[Any]]) -> bytes:
    """What `text_table` reads, from the rows of a sheet or of records."""

    def cell(value: Any) -> str:
        value = value.total_seconds() if isinstance(value, timedelta) else value
        return "" if value is None else " ".join(str(value).split())

    text = io.StringIO()
    writer(text, delimiter="\t", lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _is_cut(line: bytes, before: bytes, layout: Layout) -> bool:
    """A whole line may lack its line end too, so its last cell is compared with those above."""
    row = cells_of(line, layout.delimiter)
    earlier = (cells_of(each, layout.delimiter) for each in before.split(b"\n")[1:][-50:])
    ends = [each[-1] for each in earlier if len(each) == layout.width and each[-1][:1].isdigit()]
    if len(row) != layout.width or not ends:
        return 0 < len(row) < layout.width and any(map(str.isdigit, "".join(row)))
    tail, *tails = (len(re.sub(r"^\d+", "", cell)) for cell in (row[-1], *ends))
    if row[-1] and not row[-1][0].isdigit():
        return False
    return tail < min(tails) or (tail == 0 and len(row[-1]) < min(map(len, ends)))


def _load(
    blocks: Iterable[bytes], layout: Layout, values: list[int], labels: list[int], remarks: Remarks
) -> Columns:
    ragged: list[str] = []
    ragged_count = rows = 0

    def skip(row: csv.InvalidRow) -> str:
        nonlocal ragged_count
        if not is_comment(row.text) and any(map(str.isdigit, row.text)):
            ragged_count += 1 + row.text.count("\n")
            ragged[:] = ragged or [row.text]
        return "skip"

    types = {str(at): pa.dictionary(pa.int32(), pa.string()) for at in labels}
    types |= {str(at): pa.string() for at in values}
    names = list(map(str, range(layout.width)))
    convert = csv.ConvertOptions(column_types=types, include_columns=list(types))
    parts = []
    for block in blocks:
        if b'"' in block:  # a quote opens a cell only straight after the delimiter
            mark = layout.delimiter.encode()
            block = block.replace(mark + b' "', mark + b'"')
        read = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
        parse = csv.ParseOptions(delimiter=layout.delimiter, invalid_row_handler=skip)
        parts.append(csv.read_csv(pa.BufferReader(block), read, parse, convert))
        rows += parts[-1].num_rows
        refuse_over(rows * len(types), MAX_READINGS, "cells in the columns that are read")
    if ragged_count > max(MAX_RAGGED_SHARE * rows, 2) or (ragged and not rows):
        raise TraceError(
            f"{ragged_count:,} lines do not have the table's {layout.width} columns, such as "
            f"{quote(ragged[0])}. Put each kind of log in a file of its own, or if the table "
            "starts further down, set --header-row."
        )
    if ragged:
        text = f"Lines with another number of columns, such as {quote(ragged[0])}, were dropped"
        remarks.warn(text, count=ragged_count)
    if not rows:
        raise TraceError("it has no whole row of readings. Export it again.")
    whole = pa.concat_tables(parts)
    return {int(name): whole[name] for name in types}
