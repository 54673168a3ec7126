"""The page that `powerctl trace --chart` writes."""

from itertools import cycle

from powerctl.report import html, style, trace_wording
from powerctl.report.panels import Figure, Panel, line, time_chart
from powerctl.report.thinning import keep_extremes
from powerctl.traces import Trace
from powerctl.traces.period import dominant_period

MAX_LINES = 8
MAX_ROWS = 1000
POINTS = 4000


def trace_page(traces: dict[str, Trace]) -> str:
    body = (part for name, trace in traces.items() for part in _parts(name, trace))
    return html.document(", ".join(traces), body)


def _parts(name: str, trace: Trace) -> list[str]:
    lead = f"The first {MAX_LINES} devices are drawn." if trace.devices > MAX_LINES else ""
    swings = html.table(trace_wording.swings(trace, MAX_ROWS), trace_wording.SWING_HEAD)
    period = dominant_period(trace)
    return [
        html.tag("h1", name),
        html.bullets(trace.warnings, "warn"),
        html.tiles(trace_wording.figures(trace, period.period_s)),
        html.section("Power", lead, html.chart(_chart(trace))),
        html.section("How it was read", "", html.bullets([*trace.notes, *period.remarks])),
        html.section("Swing by device", "", swings) if trace.devices > 1 else "",
    ]


def _chart(trace: Trace) -> Figure:
    unit, size_w = trace_wording.unit_for(trace.peak_w)
    columns = {"time_s": trace.time_s, "sum": trace.power_w / size_w}
    total = Panel(f"Sum ({unit})", {"sum": style.Signal("Sum", style.BLUE)}, 220)
    if trace.devices == 1:
        return time_chart([total], columns.__getitem__, points=POINTS)
    shown = trace.by_device[:MAX_LINES]
    unit, size_w = trace_wording.unit_for(max(each.power_w.max() for each in shown))
    figure = time_chart(
        [total, total._replace(title=f"Devices ({unit})")], columns.__getitem__, points=POINTS
    )
    # Each device has its own times, so their lines take the place of the second panel's.
    where = {key: figure["data"][-1][key] for key in ("yaxis", "legend")}
    del figure["data"][-1]
    for each, colour in zip(shown, cycle(style.CYCLE)):
        kept = keep_extremes(each.power_w, POINTS)
        signal = style.Signal(trace_wording.printable(each.name), colour)
        figure["data"].append(line(each.time_s[kept], each.power_w[kept] / size_w, signal) | where)
    return figure
