"""Tells a file's format from its content, and hands it to its reader."""

from collections.abc import Iterator
from dataclasses import replace

from powerctl.traces.columns import mlperf, prometheus
from powerctl.traces.columns.channel import Log
from powerctl.traces.columns.tabular import read_table
from powerctl.traces.opening.source import Source
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import NoTrace, Remarks, quote
from powerctl.traces.tables import finding, prefixed, records
from powerctl.traces.tables.finding import JSON, warn_unused
from powerctl.traces.trace import TraceError

_TABLE_OPTIONS = ("time_column", "time_unit", "time_format", "date_order", "decimal")
SOURCE_LABEL = "host"


def read_log(source: Source, options: TraceOptions, remarks: Remarks) -> Log:
    if table := finding.in_container(source, options, remarks):
        return read_table(table, options, remarks)
    if JSON.match(source.opening()):
        return _read_json(source.whole(as_text=True), options, remarks)
    blocks, opening = finding.text_of(source, options)
    if prefix := prefixed.find_prefix(opening):
        texts, strays = prefixed.by_source(blocks, prefix)
        remarks.warn("Lines that name no rank or host were dropped", count=strays)
        return _read_sources(texts, options, remarks)
    return _read_text(blocks, opening, options, remarks)


def _read_text(
    blocks: Iterator[bytes], opening: bytes, options: TraceOptions, remarks: Remarks
) -> Log:
    if mlperf.MARK in opening:
        warn_unused(options, remarks, "power_column", "device_column", "where", *_TABLE_OPTIONS)
        return mlperf.read_mlperf(blocks, remarks)
    return read_table(finding.in_text(blocks, opening, options, remarks), options, remarks)


def _read_json(text: bytes, options: TraceOptions, remarks: Remarks) -> Log:
    value = finding.json_in(text, options, remarks)
    if series := prometheus.series_in(value, remarks):
        warn_unused(options, remarks, *_TABLE_OPTIONS)
        return prometheus.read_series(series, options, remarks)
    return read_table(records.json_table(value, remarks), options, remarks)


def _read_sources(texts: dict[str, bytes], options: TraceOptions, remarks: Remarks) -> Log:
    """Each rank or host wrote a log of its own, and its name becomes a label."""
    logs = {}
    for name, text in texts.items():
        try:
            if JSON.match(text):
                logs[name] = _read_json(text, options, remarks)
            else:
                end = text.rfind(b"\n") + 1
                blocks = filter(None, (text[:end], text[end:]))
                logs[name] = _read_text(blocks, text[: 1 << 16], options, remarks)
        except NoTrace:
            remarks.warn("A rank or host with no readings was left out.", name)
        except TraceError as error:
            raise TraceError(f"the lines of {quote(name)}: {error}") from None
    if not logs:
        raise NoTrace("no rank or host in it has rows of readings. Give a table after each prefix.")
    remarks.note("The rank or host before each line tells whose reading it is.")
    channels = [
        replace(each, labels=each.labels | {_free_key(each.labels): name})
        for name, log in logs.items()
        for each in log.channels
    ]
    models = [model for log in logs.values() for model in log.models]
    return replace(next(iter(logs.values())), channels=channels, models=models, one_clock=False)


def _free_key(labels: dict[str, str]) -> str:
    return f"{SOURCE_LABEL} name" if SOURCE_LABEL in labels else SOURCE_LABEL
