"""Load, meter and ceiling, each store's part, and caps and throughput by job."""

from typing import Any

import numpy as np
from dash import html

from powerctl.dashboard.address import Choices
from powerctl.dashboard.figures import Span, packed, span_of, strip_chart
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes, graph
from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.charts import power_panels, with_gaps
from powerctl.report.panels import Figure

TITLE = "Power"
CONTROLS: dict[str, str] = {}
PANES, TIME_CHARTS = ["power-chart.figure"], ["power-chart"]
EVERY_S, ALWAYS = 0.0, False
AHEAD_SHARE = 0.5  # of the window, which a controller's plan may add to it


def layout(room: Room) -> list[Any]:
    return [html.Section(graph("power-chart"), className="card")]


def draw(room: Room, snapshot: Snapshot, choices: Choices) -> Panes:
    span, panels = span_of(snapshot, choices), power_panels(snapshot.scenario, snapshot.metered)
    column = with_gaps(snapshot.between(*span), snapshot.as_written, snapshot.lines)
    if plan := snapshot.plan if not choices.zoom else None:
        ahead_s = snapshot.last("time_s") + AHEAD_SHARE * (span.to_s - span.from_s)
        span = span._replace(to_s=max(span.to_s, min(ahead_s, float(plan["time_s"][-1]))))
    figure = strip_chart(panels, snapshot, span, choices.width_px, column)
    if snapshot.plan and figure["data"]:
        _draw_plan(figure, snapshot.plan, snapshot.last("time_s"), span)
    return {"power-chart.figure": figure}


def _draw_plan(figure: Figure, plan: dict[str, Floats], now_s: float, span: Span) -> None:
    """Carry each line on, dotted, from the present. A planned power is the mean of its block."""
    if span.to_s <= now_s:
        return
    times_s = plan["time_s"]
    at_s = np.r_[now_s, times_s[(times_s > now_s) & (times_s < span.to_s)], span.to_s]
    at_s = at_s[at_s <= times_s[-1]]
    for trace in [each for each in figure["data"] if each.get("meta") in plan]:
        values, stepped = plan[trace["meta"]], trace["meta"].endswith("_mw")
        blocks = np.maximum(np.searchsorted(times_s, at_s, "right") - 1, 0)
        ahead = values[blocks] if stepped else np.interp(at_s, times_s, values)
        look = trace["line"] | {"dash": "dot", "shape": "hv" if stepped else "linear"}
        words = {"name": f"{trace['name']}, planned", "meta": f"plan.{trace['meta']}"}
        points = {"x": packed(at_s, "f8"), "y": packed(ahead, "f8")}
        figure["data"].append(trace | words | points | {"line": look, "showlegend": False})
    area = {"type": "rect", "x0": now_s, "x1": span.to_s, "y0": 0, "y1": 1, "yref": "paper"}
    label = {"text": "Plan", "textposition": "top center"}
    figure["layout"]["shapes"].append(
        area | {"fillcolor": style.GRID, "line": {"width": 0}, "layer": "below", "label": label}
    )
