"""Tells a file's format from its content, and reads the formats that are not tables."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from powerctl.traces import containers, formats, stamped
from powerctl.traces.channel import Channel, Log
from powerctl.traces.options import TraceOptions, flag
from powerctl.traces.remarks import NoTrace, Remarks, quote
from powerctl.traces.source import Source
from powerctl.traces.table import text_table
from powerctl.traces.tabular import choose_metrics, read_table
from powerctl.traces.trace import TraceError

MLPERF_MARK = b":::MLLOG"
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV",
    b"BZh": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip",
    b"\x1f\x8b": "gzipped twice. Unpack it once",
}
_TABLE_OPTIONS = ("time_column", "device_column", "time_unit", "date_order", "decimal")


def read_log(source: Source, options: TraceOptions, remarks: Remarks) -> Log:
    for mark, problem in _UNREAD.items():
        if source.start.startswith(mark):
            raise TraceError(f"it is {problem}.")
    if source.start.startswith(b"PK\x03\x04"):
        return read_table(
            containers.workbook_table(source, options.sheet, remarks), options, remarks
        )
    _unused(options, remarks, "sheet")
    if source.start.startswith(b"PAR1"):
        return read_table(containers.parquet_table(source), options, remarks)
    opening = source.opening()
    if MLPERF_MARK in opening:
        _unused(options, remarks, "power_column", *_TABLE_OPTIONS)
        return _mlperf(source, remarks)
    if not re.match(rb'\s*(```\w*\s*)?(\[\s*)?\{\s*["}]', opening):
        blocks = source.blocks()
        blocks = stamped.with_time_column(blocks) if stamped.has_stamp_lines(opening) else blocks
        return read_table(text_table(blocks, remarks), options, remarks)
    value = containers.parse_json(re.sub(rb"(?m)^```\w*$", b"", source.whole(as_text=True)))
    if series := _series_in(value):
        _unused(options, remarks, *_TABLE_OPTIONS)
        return _prometheus(series, options, remarks)
    return read_table(containers.records_table(value, remarks), options, remarks)


def _unused(options: TraceOptions, remarks: Remarks, *fields: str) -> None:
    for name in fields:
        if getattr(options, name) is not None:
            remarks.warn(f"{flag(name)} does not apply to this format, and was not used.")


def _mlperf(source: Source, remarks: Remarks) -> Log:
    readings, damaged = [], 0
    for block in source.blocks():
        if b'"conversion_eff"' in block:
            remarks.note("The log's conversion_eff is not applied: the readings are as measured.")
        for line in block.splitlines():
            if b'"power_reading"' in line:
                try:
                    entry = json.loads(line.partition(MLPERF_MARK)[2])
                    readings.append((float(entry["time_ms"]) / 1e3, _number(entry["value"])))
                except (ValueError, KeyError, TypeError, OverflowError):
                    damaged += 1
    remarks.warn("Lines that are damaged or cut short were dropped", count=damaged)
    if not readings:
        raise NoTrace("this MLPerf log has no power_reading entries. Give a node's power log.")
    return Log(formats.MLPERF, [_channel("power_reading", {}, readings)])


def _number(value: Any) -> float:
    try:
        return float(value)
    except (ValueError, TypeError, OverflowError):
        return np.nan


def _channel(quantity: str, labels: dict[str, str], readings: list[tuple[float, float]]) -> Channel:
    time_s, values = np.array(readings, float).reshape(-1, 2).T
    timed = np.abs(time_s) < 1e12
    return Channel(quantity, "power", labels, time_s[timed], values[timed])


def _series_in(value: Any) -> list[Any]:
    """The series of a range query: from the API's reply, a part of it, or several replies."""
    if isinstance(value, list):
        return [series for each in value if isinstance(each, dict) for series in _series_in(each)]
    if not isinstance(value, dict):
        return []
    if value.get("status") == "error":
        raise TraceError(f"Prometheus answered {quote(value.get('error'))}. Fix the query.")
    if "resultType" in value and (value["resultType"] != "matrix" or not value.get("result")):
        raise TraceError(
            "the query gave no range of readings. Use query_range, over the job's time."
        )
    if "metric" in value and "values" in value:
        return [value]
    return _series_in(value.get("data", value.get("result")))


def _prometheus(series: list[Any], options: TraceOptions, remarks: Remarks) -> Log:
    channels = []
    for each in series:
        try:
            labels = {key: str(text) for key, text in each["metric"].items()}
            readings = [(float(time_s), _number(value)) for time_s, value in each["values"]]
        except (ValueError, TypeError, AttributeError, OverflowError):
            raise TraceError(
                "a series is not labels with [time, value] pairs. Export it again."
            ) from None
        channels.append(_channel(labels.pop("__name__", "value"), labels, readings))
    format = formats.detect([channel.quantity for channel in channels])
    models = [channel.labels.get("modelName", "") for channel in channels]
    return Log(
        replace(format, name="prometheus"),
        choose_metrics(channels, format, options, remarks),
        models=models,
    )
