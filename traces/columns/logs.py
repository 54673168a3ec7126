"""Tells a file's format from its content, and hands it to its reader."""

import re

from powerctl.traces.columns import mlperf, prometheus
from powerctl.traces.columns.channel import Log
from powerctl.traces.columns.tabular import read_table
from powerctl.traces.opening.source import Source
from powerctl.traces.options import TraceOptions, flag
from powerctl.traces.remarks import Remarks
from powerctl.traces.tables import containers, stamped
from powerctl.traces.tables.table import text_table

_TABLE_OPTIONS = ("time_column", "time_unit", "date_order", "decimal")


def read_log(source: Source, options: TraceOptions, remarks: Remarks) -> Log:
    if source.zipped:
        return read_table(
            containers.workbook_table(source, options.sheet, remarks), options, remarks
        )
    _unused(options, remarks, "sheet")
    if source.start.startswith(b"PAR1"):
        return read_table(containers.parquet_table(source), options, remarks)
    opening = source.opening()
    if mlperf.MARK in opening:
        _unused(options, remarks, "power_column", "device_column", *_TABLE_OPTIONS)
        return mlperf.read_mlperf(source, remarks)
    if not re.match(rb'\s*(```\w*\s*)?(\[\s*)?\{\s*["}]', opening):
        blocks = source.blocks()
        blocks = stamped.with_time_column(blocks) if stamped.has_stamp_lines(opening) else blocks
        return read_table(text_table(blocks, remarks), options, remarks)
    value = containers.parse_json(re.sub(rb"(?m)^```\w*$", b"", source.whole(as_text=True)))
    if series := prometheus.series_in(value):
        _unused(options, remarks, *_TABLE_OPTIONS)
        return prometheus.read_series(series, options, remarks)
    return read_table(containers.records_table(value, remarks), options, remarks)


def _unused(options: TraceOptions, remarks: Remarks, *fields: str) -> None:
    for name in fields:
        if getattr(options, name) is not None:
            remarks.warn(f"{flag(name)} does not apply to this format, and was not used.")
