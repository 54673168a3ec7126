"""`powerctl trace`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from powerctl.cli import options, output
from powerctl.cli.trace_options import Combine, Each, grouping, takes_trace_options
from powerctl.errors import InputError
from powerctl.files import refuse_existing, write_text
from powerctl.report import trace_wording
from powerctl.traces import FoundTrace, Trace, TraceError, TraceOptions, find_traces, read_trace

MAX_DEVICE_ROWS = 16


@takes_trace_options
def trace(
    path: Annotated[
        Path, typer.Argument(metavar="TRACE", help="A log, a folder of them, or a weather file.")
    ],
    trace_options: TraceOptions,
    chart: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also draw it, on a page.")
    ] = None,
    combine: Combine = False,
    each: Each = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Show what is read from a power trace, or from a weather file."""
    if chart:
        if chart.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--chart {chart}: the chart is a web page. End its name with .html.")
        refuse_existing(chart, force)
    found = find_traces([path], grouping(combine, each), trace_options)
    entries, drawn = [], {}
    for one in found:
        entry = {"path": str(one.path), "grouping": one.reason or None}
        try:
            read = _read(one.path, trace_options, bool(chart))
        except TraceError as error:
            if len(found) == 1:
                raise
            output.tell(f"Error: {error}")
            entries.append(entry | {"error": str(error)})
            continue
        summary = read.summary() if isinstance(read, Trace) else read
        entries.append(summary | entry)
        if chart and isinstance(read, Trace):
            drawn[str(one.path)] = read
        if not as_json:
            _print(one, read)
        warnings = summary["warnings"]
        output.warn(f"{one.path}: {text}" if len(found) > 1 else text for text in warnings)
    if chart and drawn:
        from powerctl.report.trace_page import trace_page

        write_text(chart, trace_page(drawn))
        output.tell(f"Wrote {chart}")
    if as_json:
        output.print_json(entries if len(found) > 1 else entries[0])
    raise typer.Exit(int(any("error" in entry for entry in entries)))


def _read(path: Path, trace_options: TraceOptions, charted: bool) -> Trace | dict[str, Any]:
    """A power trace, or the summary of a weather file."""
    try:
        return read_trace(path, trace_options)
    except TraceError:
        from powerctl.traces.weather import is_weather, read_weather

        if trace_options.power_column or trace_options.unit or not is_weather(path):
            raise
    summary = read_weather(path).summary()
    if charted or trace_options != TraceOptions():
        summary["warnings"].append("Options and --chart are for power traces, and were not used.")
    return summary


def _print(found: FoundTrace, read: Trace | dict[str, Any]) -> None:
    taken = "one trace" if found.path.is_dir() else "a trace of its own"
    print(f"{found.path}: {taken} ({found.reason})." if found.reason else found.path)
    if not isinstance(read, Trace):
        output.print_table(trace_wording.weather_figures(read))
        print("", *read["notes"], "", sep="\n")
        return
    output.print_table(trace_wording.figures(read))
    print()
    if read.devices > 1:
        output.print_table(trace_wording.swings(read, MAX_DEVICE_ROWS), trace_wording.SWING_HEAD)
        print()
    print(*read.notes, "", sep="\n")
