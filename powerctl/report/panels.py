"""Panels stacked on one time axis, as a plain Plotly figure dictionary."""

import html
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.thinning import keep_extremes

Figure = dict[str, Any]
Columns = Callable[[str], Floats]
MAX_MARKS = 60
SHARE_RANGE = (-0.04, 1.04)  # of an axis from 0 to 1, with room for a line at either end
_GAP_PX = 26


class Panel(NamedTuple):
    title: str  # with its unit
    lines: dict[str, style.Signal]  # by column
    height_px: int = 140
    range: tuple[float, float] | None = None


def time_chart(
    panels: Sequence[Panel], column: Columns, events: pd.DataFrame | None = None, points: int = 6000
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
        layout |= event_marks(events, float(time_s[0]), float(time_s[-1]))
    return {"data": data, "layout": layout}


def line(x: Floats, y: Floats, signal: style.Signal) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x.tolist(),
        "y": np.round(y, 6).tolist(),
        "name": html.escape(signal.label, quote=False),
        "line": {"color": signal.colour, "dash": signal.dash, "width": 1.3},
        "hovertemplate": "%{y:.5~g}",
    }


def event_marks(events: pd.DataFrame, from_s: float, to_s: float) -> dict[str, Any]:
    """A dotted line for each event, labelled where there is room."""
    shown = events[events["time_s"].between(from_s, to_s)].drop_duplicates(["time_s", "kind"])
    shapes, labels, free_s = [], [], from_s
    for time_s, kind, target, detail in shown.head(MAX_MARKS).itertuples(index=False):
        dotted = {"color": style.GREY, "width": 1, "dash": "dot"}
        shapes.append(
            {
                "type": "line",
                "x0": time_s,
                "x1": time_s,
                "y0": 0,
                "y1": 1,
                "yref": "paper",
                "line": dotted,
            }
        )
        if time_s >= free_s and not kind.endswith("_end"):
            free_s = time_s + (to_s - from_s) * 0.0075 * (len(kind) + 2)
            labels.append({
                "x": time_s, "y": 1, "yref": "paper", "xanchor": "left", "yanchor": "bottom",
                "showarrow": False, "text": html.escape(kind.replace("_", " ")),
                "hovertext": html.escape(f"{target} {detail}".strip() or kind, quote=False),
            })  # fmt: skip
    return {"shapes": shapes, "annotations": labels}
