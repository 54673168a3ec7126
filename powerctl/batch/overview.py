"""The page that compares a batch's items."""

from collections.abc import Sequence
from html import escape
from typing import Any
from urllib.parse import quote

from powerctl.batch import wording
from powerctl.batch.results import Batch, Row
from powerctl.batch.wording import verdict
from powerctl.engine.folder import REPORT
from powerctl.limits.wording import with_units
from powerctl.report import html, style
from powerctl.report.narrow import names_above_rows
from powerctl.report.panels import Figure
from powerctl.results.wording import amount, cautions

MAX_CHART_ITEMS, ITEMS_A_CHART = 200, 25  # so that each chart fits a sheet of paper
MAX_LABEL = 48
MAX_LIMIT_COLUMNS = 3
ROW_PX = 26
# Summary key, label, colour, marker, and which of the three panels.
_MARKS = (
    ("grid_mean_mw", "Mean", style.BLUE, "circle", "x"),
    ("grid_peak_mw", "Peak", style.SKY, "triangle-right", "x"),
    ("ceiling_mw", "Ceiling", style.VERMILION, "line-ns-open", "x"),
    ("over_ceiling_s", "Time over the ceiling", style.ORANGE, "square", "x2"),
    ("throughput", "Throughput", style.GREEN, "diamond", "x3"),
)
_TONES = {"does not hold": "bad", "failed": "bad", "holds": "good"}
_NARROW = {
    "margin": {"l": 12, "r": 16, "t": 70, "b": 60},
    "legend": {"maxheight": 70, "font": {"size": 11}},
    "yaxis": {"tickfont": {"size": 10}},
    "xaxis": {"nticks": 7, "tickfont": {"size": 9}},
    "xaxis2": {"title": {"text": "Over the<br>ceiling (s)"}, "nticks": 4, "tickfont": {"size": 9}},
    "xaxis3": {"title": {"text": "Through-<br>put"}, "nticks": 4, "tickfont": {"size": 9}},
}


def overview_html(batch: Batch) -> str:
    rows, tones = sorted(batch.rows, key=rank), set(map(tone, batch.rows))
    parts = [
        html.tag("p", batch.title, "lead"),
        html.tag("h1", wording.headline(batch), "good" if tones == {"good"} else ""),
    ]
    lead = (
        "Items that do not hold come first. Mean and peak are at the meter, or at an island's "
        "generators. Each name opens its report; results.csv has every figure."
    )
    if done := [row for row in rows if row.summary]:
        shown = done[:MAX_CHART_ITEMS]
        charts = (
            html.chart(comparison_chart(shown[at : at + ITEMS_A_CHART], shown))
            for at in range(0, len(shown), ITEMS_A_CHART)
        )
        cut = f"The first {MAX_CHART_ITEMS} complete items." * (len(done) > len(shown))
        parts.append(html.section("Side by side", cut, *charts))
    parts.append(html.section("Items", lead, _table(rows)))
    warned = [
        f"{row.name}: {each}" for row in rows if row.summary for each in cautions(row.summary)
    ]
    if warned:
        parts.append(html.section("Warnings", "", html.bullets(warned)))
    parts.append(html.tag("footer", "powerctl. An emulation, not a measurement."))
    return html.document(f"{batch.title}: powerctl", parts)


def tone(row: Row) -> str:
    return _TONES.get(verdict(row), "warn")


def rank(row: Row) -> int:
    """The worst is lowest."""
    return ("bad", "warn", "good").index(tone(row))


def limit_readings(rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    """By limit, with its unit, and then by item: the worst reading of those that come closest."""
    readings: dict[str, dict[str, float]] = {}
    shares: dict[str, float] = {}
    for row in rows:
        for each in row.summary["limits"] if row.summary else ():
            finding = with_units(each)
            if finding["measured"] is not None:
                name = f"{finding['name']} ({finding['unit']})"
                readings.setdefault(name, {})[row.name] = finding["measured"]
                used = 1 - finding["margin"] / (finding["allowed"] or 1)
                shares[name] = max(shares.get(name, 0.0), used)
    closest = sorted(shares, key=shares.__getitem__, reverse=True)[:MAX_LIMIT_COLUMNS]
    return {name: readings[name] for name in closest}


def cells(row: Row, limits: dict[str, dict[str, float]]) -> list[str]:
    """Under `head`."""
    name, _, *figures = wording.cells(row)
    readings = (amount(each[name]) if name in each else "" for each in limits.values())
    return [name, verdict(row), *figures, *readings, wording.remark(row)]


def head(limits: dict[str, dict[str, float]]) -> list[str]:
    return [*wording.HEAD, *limits, "Why"]


def comparison_chart(rows: Sequence[Row], among: Sequence[Row]) -> Figure:
    """A line for each complete item: the meter against the ceiling, and what that cost.

    The axes take in all of `among`, so that several charts of one batch share their scales.
    """
    shown = [(row, row.summary) for row in rows if row.summary]
    places = list(range(len(shown)))
    data: list[dict[str, Any]] = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": label,
            "x": [wording.figure(summary, key) for _, summary in shown],
            "y": places,
            "xaxis": axis,
            "text": [f"{escape(row.name, quote=False)}: {verdict(row)}" for row, _ in shown],
            "cliponaxis": False,
            "marker": {"color": colour, "symbol": symbol, "size": 10, "line": {"width": 0}}
            | ({"size": 14, "line": {"width": 2}} if key == "ceiling_mw" else {}),
            "hovertemplate": "%{text}<br>%{x:.5~g}",
        }
        for key, label, colour, symbol, axis in _MARKS
    ]

    def axis(name: str, title: str, domain: list[float], *also: float) -> dict[str, Any]:
        keys = [mark[0] for mark in _MARKS if mark[-1] == name]
        summaries = (row.summary for row in among if row.summary)
        values = [*also, *(wording.figure(each, key) for each in summaries for key in keys)]
        ends = [min(values, default=0), max(values, default=1)]
        return style.axis(title, domain=domain, autorangeoptions={"include": ends}, tickangle=0)

    ticks = ["✕ " * (tone(row) == "bad") + _shortened(row.name) for row, _ in shown]
    layout = style.base_layout(150 + ROW_PX * len(shown)) | {
        "hovermode": "closest",
        "margin": {"l": 70, "r": 20, "t": 44, "b": 48},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": axis("x", "Power (MW)", [0, 0.46]),
        "xaxis2": axis("x2", "Over the ceiling (s)", [0.52, 0.73], 0, 1),
        "xaxis3": axis("x3", "Throughput (1 is uncapped)", [0.79, 1], 0.99, 1),
        "yaxis": style.axis(
            "", tickvals=places, ticktext=ticks, range=[len(shown) - 0.5, -1], automargin=True
        ),
        "shapes": [_band(at) for at, (row, _) in enumerate(shown) if tone(row) == "bad"],
    }
    layout["meta"] = {"narrow": _NARROW, "phone": names_above_rows(layout)}
    return {"data": data, "layout": layout}


def _band(place: int) -> dict[str, Any]:
    across = {"xref": "paper", "x0": 0, "x1": 1, "y0": place - 0.5, "y1": place + 0.5}
    look = {"fillcolor": style.VERMILION, "opacity": 0.1, "line": {"width": 0}, "layer": "below"}
    return {"type": "rect"} | across | look


def _shortened(name: str) -> str:
    half = MAX_LABEL // 2
    return escape(name if len(name) <= MAX_LABEL else f"{name[:half]}…{name[-half:]}", quote=False)


def _table(rows: Sequence[Row]) -> str:
    limits = limit_readings(rows)
    lines = []
    for row in rows:
        name, words, *figures = cells(row, limits)
        link = f'<a href="{quote(name)}/{REPORT}">{escape(name)}</a>'
        lines.append(
            (f"<td>{link}</td>" if row.summary else html.tag("td", name))
            + html.tag("td", words, tone(row))
            + "".join(html.tag("td", each) for each in figures)
        )
    return html.table_of(lines, head(limits))
