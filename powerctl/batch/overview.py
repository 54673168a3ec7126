"""The page that compares a batch's items."""

from html import escape
from typing import Any
from urllib.parse import quote

from powerctl.batch import wording
from powerctl.batch.results import Batch, Row
from powerctl.engine.folder import REPORT
from powerctl.report import html, style
from powerctl.report.panels import Figure

MAX_CHART_ITEMS = 200
MAX_LABEL = 48
ROW_PX = 24
# Summary key, label, colour, marker, and which of the three panels.
_MARKS = (
    ("grid_mean_mw", "Meter, mean", style.BLUE, "circle", "x"),
    ("grid_peak_mw", "Meter, peak", style.SKY, "triangle-right", "x"),
    ("ceiling_mw", "Ceiling", style.VERMILION, "line-ns-open", "x"),
    ("over_ceiling_s", "Time over the ceiling", style.ORANGE, "square", "x2"),
    ("throughput", "Throughput", style.GREEN, "diamond", "x3"),
)
_TONES = {"holds": "good", "does not hold": "bad", "failed": "bad"}


def overview_html(batch: Batch) -> str:
    tones = {_tone(row) for row in batch.rows}
    parts = [
        html.tag("p", batch.title, "lead"),
        html.tag("h1", wording.headline(batch), "good" if tones == {"good"} else ""),
    ]
    if done := batch.count("complete"):
        lead = f"The first {MAX_CHART_ITEMS} complete items." if done > MAX_CHART_ITEMS else ""
        parts.append(html.section("Side by side", lead, html.chart(comparison_chart(batch))))
    lead = (
        "Mean and peak are at the meter. Each name opens its report; results.csv has every figure."
    )
    parts.append(html.section("Items", lead, _table(batch)))
    warned = [
        (row.name, each) for row in batch.rows if row.summary for each in row.summary["warnings"]
    ]
    if warned:
        parts.append(html.section("Warnings", "", html.table(warned)))
    parts.append(html.tag("footer", "powerctl. An emulation, not a measurement."))
    return html.document(f"{batch.title}: powerctl", parts)


def comparison_chart(batch: Batch) -> Figure:
    """A line for each complete item: the meter against the ceiling, and what that cost."""
    shown = [(row.name, row.summary) for row in batch.rows if row.summary][:MAX_CHART_ITEMS]
    names = [escape(name, quote=False) for name, _ in shown]
    places = list(range(len(shown)))
    data: list[dict[str, Any]] = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": label,
            "x": [summary[key] for _, summary in shown],
            "y": places,
            "xaxis": axis,
            "text": names,
            "cliponaxis": False,
            "marker": {"color": colour, "symbol": symbol, "size": 10, "line": {"width": 0}}
            | ({"size": 14, "line": {"width": 2}} if key == "ceiling_mw" else {}),
            "hovertemplate": "%{text}<br>%{x:.5~g}",
        }
        for key, label, colour, symbol, axis in _MARKS
    ]
    ticks = [escape(_shortened(name), quote=False) for name, _ in shown]
    longest_s = max([1.0, *(summary["over_ceiling_s"] for _, summary in shown)])
    layout = style.base_layout(130 + ROW_PX * len(shown)) | {
        "hovermode": "closest",
        "margin": {"l": 70, "r": 20, "t": 44, "b": 48},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": style.axis("Power (MW)", domain=[0, 0.46]),
        "xaxis2": style.axis("Over the ceiling (s)", domain=[0.52, 0.73], range=[0, longest_s]),
        "xaxis3": style.axis("Throughput (1 is uncapped)", domain=[0.79, 1]),
        "yaxis": style.axis(
            "", tickvals=places, ticktext=ticks, range=[len(shown) - 0.5, -0.5], automargin=True
        ),
    }
    return {"data": data, "layout": layout}


def _shortened(name: str) -> str:
    half = MAX_LABEL // 2
    return name if len(name) <= MAX_LABEL else f"{name[:half]}…{name[-half:]}"


def _tone(row: Row) -> str:
    return _TONES.get(wording.verdict(row), "warn")


def _table(batch: Batch) -> str:
    lines = ["".join(html.tag("th", each) for each in (*wording.HEAD, "Why"))]
    for row in batch.rows:
        name, verdict, *figures = wording.cells(row)
        link = f'<a href="{quote(name)}/{REPORT}">{escape(name)}</a>'
        lines.append(
            (f"<td>{link}</td>" if row.summary else html.tag("td", name))
            + html.tag("td", verdict, _tone(row))
            + "".join(html.tag("td", each) for each in (*figures, wording.remark(row)))
        )
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
