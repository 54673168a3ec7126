"""The report of a sensitivity study: a tornado chart, the spread of the samples, and the table."""

from html import escape
from typing import Any

from powerctl.report import html, style
from powerctl.report.narrow import names_above_rows
from powerctl.report.panels import Figure
from powerctl.uncertainty import wording
from powerctl.uncertainty.wording import Answer

REPORT = "report.html"
MAX_BARS, ROW_PX = 20, 28


def page_html(name: str, answer: Answer, sampled: list[float]) -> str:
    rows, figure = wording.moving(answer), answer["figure"]
    parts = [
        html.tag("p", name, "lead"),
        html.tag("h1", wording.headline(answer)),
        html.tag("p", answer["advice"]),
        html.bullets(answer["warnings"], "warn"),
    ]
    if bars := [row for row in rows if row["effect"]][:MAX_BARS]:
        lead = f"{wording.scope(answer)} Each bar runs from the scenario's own figure."
        parts.append(html.section("One at a time", lead, html.chart(_tornado(answer, bars))))
    if answer["samples"]:
        chart = html.chart(_histogram(answer, sampled)) if sampled else ""
        table = html.table(wording.sample_rows(answer))
        parts.append(html.section("All together", "samples.csv has every sample.", table, chart))
    if rows:
        lead = "An end at which the site's verdict changes is marked."
        table = html.table((wording.cells(answer, row) for row in rows), wording.HEAD)
        parts.append(html.section(f"What moves {figure}", lead, table))
    if idle := [row["key"] for row in answer["keys"] if row not in rows]:
        lead = "They may still matter for another figure, or together."
        parts.append(html.section("No effect by themselves", lead, html.tag("p", ", ".join(idle))))
    footer = "powerctl. The ranges are plausible ones, not measured odds."
    return html.document(f"{name}: sensitivity", [*parts, html.tag("footer", footer)])


def _tornado(answer: Answer, rows: list[dict[str, Any]]) -> Figure:
    base, places = answer["base"], list(range(len(rows)))
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"At its {end} end",
            "base": base,
            "x": [None if row[f"at_{end}"] is None else row[f"at_{end}"] - base for row in rows],
            "y": places,
            "marker": {"color": colour},
            "hovertext": [
                f"At {wording.shown(row[end])}: {wording.figure_text(answer, row[f'at_{end}'])}"
                for row in rows
            ],
            "hoverinfo": "text",
        }
        for end, colour in (("low", style.BLUE), ("high", style.ORANGE))
    ]
    labels = [escape(f"{row['key']}{_range(row)}", quote=False) for row in rows]
    layout = style.base_layout(110 + ROW_PX * len(rows)) | {
        "barmode": "group",  # both ends may move the figure the same way
        "hovermode": "closest",
        "xaxis": style.axis(escape(answer["figure"], quote=False), zeroline=False),
        "yaxis": style.axis(
            "",
            tickvals=places,
            ticktext=labels,
            range=[len(rows) - 0.5, -0.5],
            automargin=True,
            zeroline=False,
        ),
        "shapes": [_upright(base, "The scenario", style.INK)],
    }
    layout["meta"] = {"phone": names_above_rows(layout)}
    return {"data": data, "layout": layout}


def _range(row: dict[str, Any]) -> str:
    if isinstance(row["low"], list):
        return ""
    return f" ({wording.shown(row['low'])} to {wording.shown(row['high'])})"


def _histogram(answer: Answer, values: list[float]) -> Figure:
    bars = {"type": "histogram", "x": values, "name": "Samples", "marker": {"color": style.SKY}}
    spread = answer["samples"]
    layout = style.base_layout(280) | {
        "hovermode": "closest",
        "bargap": 0.05,
        "xaxis": style.axis(escape(answer["figure"], quote=False)),
        "yaxis": style.axis("Samples"),
        "shapes": [
            _upright(answer["base"], "The scenario", style.INK),
            _upright(spread["p5"], "5th percentile", style.BLUE, "dash"),
            _upright(spread["p95"], "95th percentile", style.ORANGE, "dash"),
        ],
    }
    return {"data": [bars | {"nbinsx": 30}], "layout": layout}


def _upright(value: float, name: str, colour: str, dash: str = "solid") -> dict[str, Any]:
    across = {"type": "line", "x0": value, "x1": value, "yref": "paper", "y0": 0, "y1": 1}
    return across | {"line": {"color": colour, "dash": dash}, "name": name, "showlegend": True}
