"""The table in a file, whatever holds it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from powerctl.traces.opening.source import MAX_WHOLE_BYTES, Source, refuse_over
from powerctl.traces.options import TraceOptions, flag
from powerctl.traces.remarks import Remarks
from powerctl.traces.tables import containers, pairs, records, stamped
from powerctl.traces.tables.table import Table, from_line, text_table

JSON = re.compile(rb'\s*((?://|#).*\n\s*)*(```\w*\s*)?(\[\s*)*\{\s*["}]')


def table_in(
    source: Source,
    options: TraceOptions,
    remarks: Remarks,
    reshape: Callable[[Any], Any] = lambda value: value,
) -> Table:
    """`reshape` is applied to JSON, before it is made a table."""
    if table := in_container(source, options, remarks):
        return table
    if JSON.match(source.opening()):
        value = json_in(source.whole(as_text=True), options, remarks)
        return records.json_table(reshape(value), remarks)
    return in_text(*text_of(source, options), options, remarks)


def in_container(source: Source, options: TraceOptions, remarks: Remarks) -> Table | None:
    """Of a workbook or a Parquet file. None for text."""
    if source.zipped:
        return containers.workbook_table(source, options.sheet, options.header_row, remarks)
    warn_unused(options, remarks, "sheet")
    if not source.start.startswith(b"PAR1"):
        return None
    warn_unused(options, remarks, "header_row")
    return containers.parquet_table(source)


def text_of(source: Source, options: TraceOptions) -> tuple[Iterator[bytes], bytes]:
    """The blocks from the header row on, and their opening."""
    if not options.header_row:
        return source.blocks(), source.opening()
    opening = next(from_line(source.blocks(), options.header_row))[: 1 << 16]
    return from_line(source.blocks(), options.header_row), opening


def in_text(
    blocks: Iterator[bytes], opening: bytes, options: TraceOptions, remarks: Remarks
) -> Table:
    if pairs.has_pairs(opening) and not options.header_row:
        return records.records_table(pairs.records_of(blocks), remarks)
    return text_table(stamped.with_time_column(blocks, opening), remarks, bool(options.header_row))


def json_in(text: bytes, options: TraceOptions, remarks: Remarks) -> Any:
    refuse_over(len(text), MAX_WHOLE_BYTES)
    warn_unused(options, remarks, "header_row")
    return records.parse_json(re.sub(rb"(?m)^(```\w*|[ \t]*(//|#).*)$", b"", text), remarks)


def warn_unused(options: TraceOptions, remarks: Remarks, *fields: str) -> None:
    for name in fields:
        if getattr(options, name) is not None:
            remarks.warn(f"{flag(name)} does not apply to this format, and was not used.")
