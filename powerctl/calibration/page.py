"""The page of a calibration: what was fitted, and measured against modelled."""

from itertools import cycle

from powerctl.calibration import wording
from powerctl.calibration.findings import Chart, Findings
from powerctl.report import html, style
from powerctl.report.panels import Figure, line
from powerctl.report.thinning import keep_extremes

POINTS = 6000
_LOOKS = {
    "measured": (style.GREY, "solid"),
    "modelled": (style.BLUE, "solid"),
    "range": (style.SKY, "dot"),
    "before": (style.ORANGE, "dash"),
}


def calibration_html(name: str, found: Findings) -> str:
    parts = [
        html.tag("p", name, "lead"),
        html.tag("h1", wording.headline(found)),
        html.bullets(found.warnings, "warn"),
    ]
    if found.fits:
        lead = "Each range is what the measurements leave open."
        table = html.table(wording.fit_rows(found), wording.FIT_HEAD)
        parts.append(html.section("Fitted keys", lead, table))
    if found.checks:
        lead = "An error in percent is modelled ÷ measured − 1."
        table = html.table(wording.check_rows(found), wording.CHECK_HEAD)
        parts.append(html.section("Error on unseen data", lead, table))
    if found.undetermined:
        lead = "These keys stay as the scenario had them."
        parts.append(
            html.section("Not determined", lead, html.bullets(wording.undetermined(found)))
        )
    parts += (
        html.section(each.title, each.lead, html.chart(_figure(each))) for each in found.charts
    )
    parts.append(html.section("How the data was read", "", html.bullets(found.notes)))
    return html.document(f"{name}: calibration", parts)


def _figure(chart: Chart) -> Figure:
    data, colours = [], cycle(style.CYCLE)
    for label, x, y, role in chart.lines:
        if role == "points":
            colour, size = (next(colours), 8) if len(x) < 40 else (style.GREY, 3)
            look = {"mode": "markers", "marker": {"color": colour, "size": size}}
            data.append(line(x, y, style.Signal(label, colour)) | look)
        else:
            kept = keep_extremes(y, POINTS)
            data.append(line(x[kept], y[kept], style.Signal(label, *_LOOKS[role])))
    axes = {"xaxis": style.axis(chart.x_title), "yaxis": style.axis(chart.y_title)}
    return {"data": data, "layout": style.base_layout(320) | axes | {"hovermode": "closest"}}
