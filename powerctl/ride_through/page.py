"""The report of a ride-through study."""

from collections.abc import Sequence

import numpy as np

from powerctl.report import html, style
from powerctl.report.panels import Figure, line
from powerctl.report.thinning import keep_extremes
from powerctl.ride_through import wording
from powerctl.ride_through.bench import Response
from powerctl.ride_through.code import Band
from powerctl.ride_through.envelope import DURATIONS_S
from powerctl.ride_through.fitting import LEAST_AFTER_S, predicted
from powerctl.ride_through.perc1 import Perc1
from powerctl.ride_through.study import Study

SHORTEST_S, POINTS = 0.008, 1200
MARKS = {"pass": (style.GREEN, "circle"), "fail": (style.VERMILION, "x")}


def report_html(study: Study) -> str:
    figures, perc1 = study.figures, study.figures["perc1"]
    parts = [
        html.tag("p", f"{study.scenario.name}, against {study.code.body}", "lead"),
        html.tag("h1", wording.headline(figures), "good" if figures["passes"] else "bad"),
        html.bullets([*wording.findings(figures), *figures["warnings"]]),
        html.section(
            "The site against the code",
            "The code asks the site to ride through any dip or swell inside its envelope. The "
            "site's line is the longest dip after which its draw is back in time. It was tried up "
            f"to {DURATIONS_S[-1]:g} s, and should lie on or to the right of the envelope.",
            html.chart(envelope_chart(study)),
        ),
        html.section(
            "Cases",
            f"The site draws {figures['load_mw']:,.4g} MW as the cases begin. What it drops is "
            "measured against the undisturbed site, whose swing can take it above that figure. "
            "Current is a share of its highest in normal operation.",
            html.table(wording.rows(figures), wording.HEAD),
        ),
        html.section(
            "PERC1",
            wording.fit_error(perc1),
            html.tiles((name, f"{each:g}") for name, each in perc1["parameters"].items()),
        ),
    ]
    for case, response in zip(figures["cases"], study.responses, strict=True):
        model = study.fit.model if any(each is response for each in study.fit.tried_on) else None
        chart = html.chart(response_chart(response, case["recovered_s"], model))
        title = f"{case['name']}: {case['verdict']}"
        parts.append(html.section(title, "", html.bullets(case["gave_way"], "lead"), chart))
    sources = html.bullets(wording.sources(study.code), "lead")
    parts.append(html.section("Method and sources", wording.METHOD, sources))
    return html.document(f"{study.scenario.name}: ride-through", parts)


def envelope_chart(study: Study) -> Figure:
    bands, data = study.code.voltage, list[Figure]()
    last_s = 1.5 * max(DURATIONS_S[-1], *(each.duration_s for each in bands))
    for swells in (False, True):
        if side := [each for each in bands if (each.voltage_pu >= 1) == swells]:
            corners = _staircase(side)
            edge = line(corners[0], corners[1], style.Signal("The code's envelope", style.GREY))
            data.append(edge | {"showlegend": not data, "legendgroup": "code"})
    own = study.figures["envelope"]
    time_s = np.maximum([each["duration_s"] for each in own], SHORTEST_S)
    site = style.Signal("The site recovers in time", style.BLUE, "dot")
    voltage_pu = np.array([each["voltage_pu"] for each in own])
    data.append(line(time_s, voltage_pu, site) | {"mode": "lines+markers"})
    for verdict, (colour, symbol) in MARKS.items():
        judged = zip(bands, study.figures["cases"], strict=False)
        points = [(b.duration_s, b.voltage_pu) for b, case in judged if case["verdict"] == verdict]
        if points:
            length_s, depth_pu = np.array(points).T
            trace = line(length_s, depth_pu, style.Signal(f"Cases that {verdict}", colour))
            marker = {"size": 11, "symbol": symbol, "color": colour}
            data.append(trace | {"mode": "markers", "marker": marker})
    span = np.log10([0.9 * SHORTEST_S, last_s]).tolist()
    layout = style.base_layout(420) | {
        "hovermode": "closest",
        "xaxis": style.axis("Length of the dip (s)", type="log", dtick=1, range=span),
        "yaxis": style.axis("Voltage at the meter (pu)"),
    }
    return {"data": data, "layout": layout}


def _staircase(bands: Sequence[Band]) -> np.ndarray:
    """Each band holds from the end of the one that is further from 1 pu."""
    points, from_s = [], SHORTEST_S
    for band in sorted(bands, key=lambda each: -abs(each.voltage_pu - 1)):
        if band.duration_s > from_s:
            points += [(from_s, band.voltage_pu), (band.duration_s, band.voltage_pu)]
            from_s = band.duration_s
    return np.array(points).T


def response_chart(response: Response, recovered_s: float | None, model: Perc1 | None) -> Figure:
    after_s = np.inf if recovered_s is None else max(1.5 * recovered_s, LEAST_AFTER_S)
    shown = response.time_s < response.disturbance.end_s + after_s
    curves = [
        (response.usual_mw, style.Signal("Undisturbed", style.GREY)),
        (response.mw, style.SIGNALS["grid_mw"]),
    ]
    if model:
        fitted_mw = predicted(model, response) * response.usual_mw
        curves.append((fitted_mw, style.Signal("PERC1", style.ORANGE, "dash")))
    data = []
    for mw, signal in curves:
        kept = keep_extremes(mw[shown], POINTS)
        data.append(line(response.time_s[kept], mw[kept], signal))
    layout = style.base_layout(230) | {
        "xaxis": style.axis("Time since it began (s)"),
        "yaxis": style.axis("Power (MW)", rangemode="tozero"),
        "shapes": [
            {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": style.GRID}
            | {"x0": start_s, "x1": start_s + response.disturbance.duration_s, "line": {"width": 0}}
            for start_s in response.disturbance.starts_s
        ],
    }
    return {"data": data, "layout": layout}
