"""Tables that are not text: Parquet and workbooks."""

import io
import warnings
import zipfile
from typing import Any

import pyarrow as pa

from powerctl.traces import names
from powerctl.traces.opening.source import MAX_READINGS, MAX_WHOLE_BYTES, Source, refuse_over
from powerctl.traces.remarks import NoTrace, Remarks, quote, some
from powerctl.traces.tables.layout import HEAD_LINES
from powerctl.traces.tables.table import Columns, Table, from_line, rows_as_text, text_table
from powerctl.traces.trace import TraceError

MAX_SHEET_CELLS = 20_000_000


def parquet_table(source: Source) -> Table:
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(source.whole()) if source.packed else source.path)
    refuse_over(file.metadata.num_rows, MAX_READINGS, "rows")
    kept = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    head = next(file.iter_batches(HEAD_LINES, columns=kept), None)
    if head is None or not kept:
        raise NoTrace("it has no rows of readings. Export it again.")

    def load(values: list[int], labels: list[int]) -> Columns:
        refuse_over(file.metadata.num_rows * len(values + labels), MAX_READINGS, "cells")
        whole = file.read([kept[at] for at in {*values, *labels}])
        return {at: whole[kept[at]] for at in (*values, *labels)}

    sample = [head[name].cast(pa.string()).fill_null("").to_pylist() for name in kept]
    return Table(["" if name.startswith("__index") else name for name in kept], sample, load)


def workbook_table(
    source: Source, wanted: str | None, header_row: int | None, remarks: Remarks
) -> Table:
    texts = _sheets(io.BytesIO(source.whole()), wanted)
    tables = {}
    for title, text in texts.items():
        if header_row and text.count(b"\n") < header_row and len(texts) > 1:
            continue
        try:
            lines = from_line(iter([text]), header_row) if header_row else iter([text])
            tables[title] = text_table(lines, remarks, bool(header_row))
        except NoTrace:
            continue
    timed = {title: each for title, each in tables.items() if any(map(names.is_time, each.names))}
    tables = timed or tables
    if not tables:
        raise NoTrace(f"no rows of readings were found in {some(texts)}. Export it again.")
    if len(tables) > 1:
        raise TraceError(f"several sheets hold tables: {some(tables)}. Name one with --sheet.")
    ((title, table),) = tables.items()
    if len(texts) > 1:
        remarks.note(f"Sheet: {quote(title)}.")
    return table


def _sheets(file: io.BytesIO, wanted: str | None) -> dict[str, bytes]:
    import openpyxl

    try:
        with zipfile.ZipFile(file) as archive, warnings.catch_warnings(action="ignore"):
            refuse_over(sum(each.file_size for each in archive.infolist()), MAX_WHOLE_BYTES)
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            titles = [sheet.title for sheet in sheets]
            chosen = names.matching(wanted or "*", titles)
            if not chosen:
                raise TraceError(f"no sheet is {quote(wanted)}. Set --sheet to {some(titles, 12)}.")
            return {titles[at]: rows_as_text(_sheet_rows(sheets[at])) for at in chosen}
    except TraceError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        fix = "Save it as xlsx or CSV; unpack a zip archive first."
        raise TraceError(f"cannot be read as a workbook ({quote(error)}). {fix}") from None


def _sheet_rows(sheet: Any) -> list[list[Any]]:
    sheet.reset_dimensions()  # some writers record the wrong size
    rows, width = [], 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(list(row))
        width = max(width, len(row))
        refuse_over(len(rows) * max(width, 1), MAX_SHEET_CELLS, "cells a sheet")
    return [row + [None] * (width - len(row)) for row in rows]
