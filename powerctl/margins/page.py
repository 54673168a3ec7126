"""The page of margins, with each loop's Bode and step plots."""

from typing import Any

import numpy as np

from powerctl.margins.loop import Loop
from powerctl.margins.wording import HEAD, Margins, left_out, rows, troubled
from powerctl.report import html, style
from powerctl.report.panels import Figure, line
from powerctl.report.thinning import keep_extremes

LOWEST_PHASE_DEG = -360


def margins_html(
    name: str, loops: dict[str, Loop], absent: dict[str, str], margins: Margins
) -> str:
    unstable = troubled(margins)
    headline = (
        f"Not stable: {', '.join(unstable)}." if unstable else "Every modelled loop is stable."
    )
    lead = "Small-signal models at the opening load, with sampling and delays but no saturation."
    parts = [
        html.tag("p", name, "lead"),
        html.tag("h1", headline, "bad" if unstable else "good"),
        html.section(
            "Margins", lead, html.table(rows(margins), HEAD), html.bullets(left_out(absent), "lead")
        ),
    ]
    for each, loop in loops.items():
        charts = html.chart(bode_chart(loop, margins[each])), html.chart(step_chart(loop))
        parts.append(html.section(loop.title, loop.note, *charts))
    return html.document(f"{name}: margins", parts)


def bode_chart(loop: Loop, margins: dict[str, Any]) -> Figure:
    hertz, response = loop.bode
    gain_db = 20 * np.log10(np.maximum(abs(response), 1e-6))
    phase_deg = np.degrees(np.unwrap(np.angle(response)))
    data = [
        line(hertz, gain_db, style.Signal("Open-loop gain", style.BLUE)),
        line(hertz, phase_deg, style.Signal("Open-loop phase", style.GREEN)) | {"yaxis": "y2"},
    ]
    for label, colour, at_hz, ends, axis in (
        ("Gain margin", style.VERMILION, margins["oscillation_hz"], (0, gain_db), "y"),
        ("Phase margin", style.ORANGE, margins["crossover_hz"], (-180, phase_deg), "y2"),
    ):
        if at_hz:
            span = np.array([ends[0], np.interp(at_hz, hertz, ends[1])])
            mark = line(np.full(2, at_hz), span, style.Signal(label, colour))
            data.append(mark | {"yaxis": axis, "mode": "lines+markers"})
    phases = [LOWEST_PHASE_DEG, max(float(phase_deg.max()), 0)]
    layout = style.base_layout(420) | {
        "xaxis": style.axis("Frequency (Hz)", type="log", dtick=1, anchor="y2", exponentformat="e"),
        "yaxis": style.axis("Gain (dB)", domain=[0.54, 1]),
        "yaxis2": style.axis("Phase (deg)", domain=[0, 0.46], range=phases, dtick=90),
    }
    return {"data": data, "layout": layout}


def step_chart(loop: Loop) -> Figure:
    time_s, values = loop.step()
    values = np.clip(np.nan_to_num(values), -1e6, 1e6)  # an unstable loop's may overflow
    kept = keep_extremes(values, 2000)
    layout = style.base_layout(280) | {
        "title": {"text": loop.response.title, "font": {"size": 14}},
        "xaxis": style.axis("Time (s)"),
        "yaxis": style.axis("Per unit of the step", rangemode="tozero"),
    }
    trace = line(time_s[kept], values[kept], style.Signal("Linear model", style.BLUE))
    return {"data": [trace], "layout": layout}
