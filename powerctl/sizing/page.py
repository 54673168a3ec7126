"""The report of a search: its answer, what binds, and the values that it tried."""

import math
from pathlib import Path
from typing import Any

from powerctl.errors import writing
from powerctl.files import write_text
from powerctl.report import html, style
from powerctl.report.panels import Figure
from powerctl.sizing.wording import CASES_HEAD, Answer, case_rows

REPORT, RUN_REPORT = "report.html", "run.html"
_CURVES = {"throughput": "Throughput (1 is uncapped)", "work_gpus": "Work, as uncapped GPUs"}


def write_report(
    folder: Path, name: str, answer: Answer, lines: tuple[str, list[tuple[str, str]]]
) -> None:
    """Write report.html. That of a run which was just saved in the folder becomes run.html."""
    headline, rows = lines
    parts = [
        html.tag("p", name, "lead"),
        html.tag("h1", headline, "good" if answer["cases"] else "bad"),
        html.table([*rows, ("Runs", answer["runs"])]),
        html.bullets(answer["warnings"]),
    ]
    if "key" in answer:
        marks = _marks(answer, "value")
        charts = (_chart(answer["key"], answer["tried"], marks, each) for each in _CURVES)
        lead = "Each point is one value that was run."
    else:
        searched = answer["searched"].items()
        charts = (
            _chart(key, tried, _marks(answer, key.partition(".")[2])) for key, tried in searched
        )
        lead = "Power was searched with ample energy, and then energy at that power."
    if answer["confidence"]:
        lead += " These are the runs of the plain answer's search, as the scenario stands."
    if drawn := list(map(html.chart, charts)):
        parts.append(html.section("The search", lead, *drawn))
    if len(cases := case_rows(answer)) > 1:
        parts.append(html.section("Cases", "", html.table(cases, CASES_HEAD[: len(cases[0])])))
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if "key" in answer and answer["cases"] and (folder / REPORT).exists():
            (folder / REPORT).replace(folder / RUN_REPORT)
            parts.append(f'<p><a href="{RUN_REPORT}">The report of the run at this answer</a></p>')
    write_text(folder / REPORT, html.document(f"{name}: size", parts))


def _marks(answer: Answer, size: str) -> list[dict[str, Any]]:
    """Return a line across the chart at the answer, and one at the plain answer if it has one."""
    plain = answer["confidence"] and answer["confidence"]["plain"][size]
    across = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "showlegend": True}
    return [
        across | {"x0": at, "x1": at, "name": name, "line": {"color": style.BLUE, "dash": dash}}
        for name, at, dash in (("Answer", answer[size], "dash"), ("Plain answer", plain, "dot"))
        if at is not None
    ]


def _chart(
    key: str, tried: list[dict[str, Any]], marks: list[dict[str, Any]], figure: str = ""
) -> Figure:
    """Draw a figure against the key. Without a figure, it shows only which values hold."""
    data = []
    for holds, label, colour, symbol in (
        (True, "Holds", style.GREEN, "circle"),
        (False, "Fails", style.VERMILION, "x"),
    ):
        own = [each for each in tried if each["holds"] == holds]
        points = {
            "x": [each["value"] for each in own],
            "y": [each.get(figure, label) for each in own],
        }
        marker = {"color": colour, "symbol": symbol, "size": 9}
        data.append(
            points | {"type": "scatter", "mode": "markers", "name": label, "marker": marker}
        )
    wide = tried[-1]["value"] > 20 * tried[0]["value"] > 0
    layout: dict[str, Any] = style.base_layout(300 if figure else 190) | {
        "hovermode": "closest",
        "shapes": marks,
        "xaxis": style.axis(key, type="log" if wide else "linear", exponentformat="none"),
        "yaxis": style.axis(_CURVES.get(figure, "")),
    }
    if wide:  # or Plotly labels 20 and 50 as 2 and 5
        layout["xaxis"]["minorloglabels"] = "complete"
    heights = [each[figure] for each in tried if each.get(figure)]
    if heights and math.isclose(min(heights), max(heights)):  # or it is scaled to 1 on each side
        layout["yaxis"]["range"] = [0, 1.1 * heights[0]]
    return {"data": data, "layout": layout}
