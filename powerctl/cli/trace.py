"""`powerctl trace`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from powerctl.cli import options, output
from powerctl.cli.trace_options import (
    Combine,
    Each,
    grouping,
    takes_cap_options,
    takes_request_options,
    takes_trace_options,
)
from powerctl.errors import InputError
from powerctl.files import refuse_existing, write_text
from powerctl.report import trace_wording
from powerctl.traces import FoundTrace, Trace, TraceError, TraceOptions, find_traces, read_trace
from powerctl.traces.options import CapOptions, RequestOptions, flag

MAX_DEVICE_ROWS = 16
_OF_TABLES = ("sheet", "header_row", "decimal", "where")
_OF_TIMES = ("time_column", "time_unit", "time_format", "date_order")


@takes_request_options
@takes_cap_options
@takes_trace_options
def trace(
    path: Annotated[
        Path, typer.Argument(metavar="TRACE", help="A file, or a folder of power logs.")
    ],
    trace_options: TraceOptions,
    cap_options: CapOptions,
    request_options: RequestOptions,
    chart: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also draw it, on a page.")
    ] = None,
    combine: Combine = False,
    each: Each = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Show what is read from a power trace, a weather file, a cap table or a request log."""
    if chart:
        if chart.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--chart {chart}: the chart is a web page. End its name with .html.")
        refuse_existing(chart, force)
    found = find_traces([path], grouping(combine, each), trace_options)
    entries, drawn = [], {}
    for one in found:
        entry = {"path": str(one.path), "grouping": one.reason or None}
        try:
            read = _read(one.path, trace_options, cap_options, request_options, bool(chart))
        except TraceError as error:
            if len(found) == 1:
                raise
            output.tell(f"Error: {error}")
            entries.append(entry | {"error": str(error)})
            continue
        summary = _summary(read) if isinstance(read, Trace) else read
        entries.append(summary | entry)
        if chart and isinstance(read, Trace):
            drawn[str(one.path)] = read
        if not as_json:
            _print(one, read, summary)
        warnings = summary["warnings"]
        output.warn(f"{one.path}: {text}" if len(found) > 1 else text for text in warnings)
    if chart and drawn:
        from powerctl.report.trace_page import trace_page

        write_text(chart, trace_page(drawn))
        output.tell(f"Wrote {chart}")
    if as_json:
        output.print_json(entries if len(found) > 1 else entries[0])
    raise typer.Exit(int(any("error" in entry for entry in entries)))


def _read(
    path: Path,
    trace_options: TraceOptions,
    cap_options: CapOptions,
    request_options: RequestOptions,
    charted: bool,
) -> Trace | dict[str, Any]:
    """A power trace, or the summary of another kind of file. A kind's own options ask for it."""
    from powerctl.traces.columns.kinds import IsCapTable, IsRequestLog

    is_caps, is_requests = cap_options != CapOptions(), request_options != RequestOptions()
    if is_caps and is_requests:
        raise InputError("Options for a cap table and for a request log were given. Keep one kind.")
    if not (is_caps or is_requests):
        try:
            return read_trace(path, trace_options)
        except TraceError as error:
            from powerctl.traces.weather import is_weather

            is_caps, is_requests = isinstance(error, IsCapTable), isinstance(error, IsRequestLog)
            wants_power = trace_options.power_column or trace_options.unit or path.is_dir()
            if wants_power or not (is_caps or is_requests or is_weather(path)):
                raise
    from powerctl.traces import caps, requests, weather

    used: tuple[str, ...] = ()
    if is_caps:
        summary, used = caps.read_caps(path, cap_options, trace_options).summary(), _OF_TABLES
    elif is_requests:
        summary = requests.read_requests(path, request_options, trace_options).summary()
        used = _OF_TABLES + _OF_TIMES
    else:
        summary = weather.read_weather(path).summary()
    given = (name for name, value in vars(trace_options).items() if value is not None)
    if unused := [flag(name) for name in given if name not in used] + ["--chart"] * charted:
        text = f"These options are for power traces, and were not used: {', '.join(unused)}."
        summary["warnings"] = [*summary["warnings"], text]
    return summary


def _summary(trace: Trace) -> dict[str, Any]:
    from powerctl.traces.period import dominant_period

    period = dominant_period(trace)
    return trace.summary() | {"period_s": period.period_s, "notes": [*trace.notes, *period.remarks]}


def _print(found: FoundTrace, read: Trace | dict[str, Any], summary: dict[str, Any]) -> None:
    taken = "one trace" if found.path.is_dir() else "a trace of its own"
    print(f"{found.path}: {taken} ({found.reason})." if found.reason else found.path)
    if not isinstance(read, Trace):
        output.print_table(trace_wording.FIGURES[read["kind"]](read))
        if read["kind"] == "caps":
            print()
            output.print_table(trace_wording.sweeps(read), trace_wording.SWEEP_HEAD)
        print("", *read["notes"], "", sep="\n")
        return
    output.print_table(trace_wording.figures(read, summary["period_s"]))
    print()
    if read.devices > 1:
        output.print_table(trace_wording.swings(read, MAX_DEVICE_ROWS), trace_wording.SWING_HEAD)
        print()
    print(*summary["notes"], "", sep="\n")
