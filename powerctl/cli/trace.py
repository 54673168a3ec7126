"""`powerctl trace`."""

from pathlib import Path
from typing import Annotated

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
    path: Annotated[Path, typer.Argument(metavar="TRACE", help="A log, or a folder of them.")],
    trace_options: TraceOptions,
    chart: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also draw it, on a page.")
    ] = None,
    combine: Combine = False,
    each: Each = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Show what is read from a power trace."""
    if chart:
        if chart.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--chart {chart}: the chart is a web page. End its name with .html.")
        refuse_existing(chart, force)
    found = find_traces([path], grouping(combine, each), trace_options)
    entries, drawn = [], {}
    for one in found:
        entry = {"path": str(one.path), "grouping": one.reason or None}
        try:
            read = read_trace(one.path, trace_options)
        except TraceError as error:
            if len(found) == 1:
                raise
            output.tell(f"Error: {error}")
            entries.append(entry | {"error": str(error)})
            continue
        entries.append(read.summary() | entry)
        if chart:
            drawn[str(one.path)] = read
        if not as_json:
            _print(one, read)
        output.warn(f"{one.path}: {text}" if len(found) > 1 else text for text in read.warnings)
    if chart and drawn:
        from powerctl.report.trace_page import trace_page

        write_text(chart, trace_page(drawn))
        output.tell(f"Wrote {chart}")
    if as_json:
        output.print_json(entries if len(found) > 1 else entries[0])
    raise typer.Exit(int(any("error" in entry for entry in entries)))


def _print(found: FoundTrace, read: Trace) -> None:
    taken = "one trace" if found.path.is_dir() else "a trace of its own"
    print(f"{found.path}: {taken} ({found.reason})." if found.reason else found.path)
    output.print_table(trace_wording.figures(read))
    print()
    if read.devices > 1:
        output.print_table(trace_wording.swings(read, MAX_DEVICE_ROWS), trace_wording.SWING_HEAD)
        print()
    print(*read.notes, "", sep="\n")
