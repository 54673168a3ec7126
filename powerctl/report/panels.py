"""Panels stacked on one time axis, as a plain Plotly figure dictionary."""

import html
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.thinning import keep_extremes
from powerctl.report.timeline import Line, Timeline, most_telling

Figure = dict[str, Any]
Columns = Callable[[str], Floats]
MAX_MARKS = 60
LETTER_PX = 6.2
SHARE_RANGE = (-0.04, 1.04)  # of an axis from 0 to 1, with room for a line at either end
_GAP_PX = 26


class Panel(NamedTuple):
    title: str  # with its unit
    lines: dict[str, style.Signal]  # by column
    height_px: int = 140
    range: tuple[float, float] | None = None


def time_chart(
    panels: Sequence[Panel],
    column: Columns,
    events: Sequence[Line] | pd.DataFrame | None = None,
    points: int = 6000,
) -> Figure:
    """`column` gives a column of the series by its name."""
    panels = [panel for panel in panels if panel.lines]
    plot_px = sum(panel.height_px + _GAP_PX for panel in panels) - _GAP_PX
    layout, data, top_px = style.base_layout(plot_px + 84), [], plot_px
    time_s = column("time_s")
    for index, panel in enumerate(panels):
        suffix = str(index + 1) if index else ""
        domain = [(top_px - panel.height_px) / plot_px, top_px / plot_px]
        top_px -= panel.height_px + _GAP_PX
        layout[f"yaxis{suffix}"] = style.axis(panel.title, domain=domain, range=panel.range)
        layout[f"legend{suffix}"] = {
            "x": 1.005,
            "y": domain[1],
            "xanchor": "left",
            "yanchor": "top",
        }
        for name, signal in panel.lines.items():
            values = column(name)
            kept = keep_extremes(values, points)
            where = {"yaxis": f"y{suffix}", "legend": f"legend{suffix}", "meta": name}
            data.append(line(time_s[kept], values[kept], signal) | where)
    layout["xaxis"] = style.axis("Time (s)", anchor=f"y{suffix}")
    if len(time_s) > 1:
        layout["xaxis"]["range"] = [float(time_s[0]), float(time_s[-1])]
    layout["hoversubplots"] = "axis"
    if events is not None and len(time_s):
        lines = Timeline.of(events).lines() if isinstance(events, pd.DataFrame) else events
        layout |= event_marks(lines, float(time_s[0]), float(time_s[-1]))
    return {"data": data, "layout": layout}


def line(x: Floats, y: Floats, signal: style.Signal) -> dict[str, Any]:
    """What is not a number is a gap."""
    y, gaps = np.round(y, 6), np.isnan(y)
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x.tolist(),
        "y": (np.where(gaps, np.array(None), y) if gaps.any() else y).tolist(),
        "name": html.escape(signal.label, quote=False),
        "line": {"color": signal.colour, "dash": signal.dash, "width": 1.3},
        "hovertemplate": "%{y:.5~g}",
    }


def event_marks(
    lines: Sequence[Line], from_s: float, to_s: float, width_px: float = 900
) -> dict[str, Any]:
    """A dotted line for each event, labelled where there is room. Failures are labelled first."""
    within = {(each.time_s, each.label): each for each in lines if from_s <= each.time_s <= to_s}
    shown = most_telling(list(within.values()), MAX_MARKS)
    shapes, labels, taken = [], [], list[tuple[float, float]]()
    for each in sorted(shown, key=lambda each: each.tone != "bad"):
        bad, at_s = each.tone == "bad", each.time_s
        dotted = {"color": style.VERMILION if bad else style.GREY, "width": 1 + bad, "dash": "dot"}
        across = {"x0": at_s, "x1": at_s, "y0": 0, "y1": 1, "yref": "paper"}
        shapes.append(across | {"type": "line", "line": dotted})
        length_s = (to_s - from_s) * (len(each.label) + 2) * LETTER_PX / width_px
        start_s = at_s - length_s if at_s + length_s > to_s else at_s
        free = all(start_s + length_s <= first or start_s >= last for first, last in taken)
        if free and start_s >= from_s and not each.kind.endswith("_end"):
            taken.append((start_s, start_s + length_s))
            labels.append({
                "name": "event", "x": at_s, "y": 1, "yref": "paper", "yanchor": "bottom",
                "xanchor": "right" if start_s < at_s else "left", "showarrow": False,
                "text": html.escape(each.label, quote=False),
                "hovertext": html.escape(each.words or each.label, quote=False),
            } | ({"font": {"color": style.VERMILION}} if bad else {}))  # fmt: skip
    return {"shapes": shapes, "annotations": labels}
