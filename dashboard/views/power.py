"""Load, meter and ceiling, each store's part, and caps and throughput by job."""

from typing import Any

from dash import html

from powerctl.dashboard.address import Choices
from powerctl.dashboard.figures import span_of, strip_chart
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes, graph
from powerctl.report.charts import power_panels, with_gaps

TITLE = "Power"
CONTROLS: dict[str, str] = {}
PANES, TIME_CHARTS = ["power-chart.figure"], ["power-chart"]
EVERY_S, ALWAYS = 0.0, False


def layout(room: Room) -> list[Any]:
    return [html.Section(graph("power-chart"), className="card")]


def draw(room: Room, snapshot: Snapshot, choices: Choices) -> Panes:
    span, panels = span_of(snapshot, choices), power_panels(snapshot.scenario, snapshot.metered)
    column = with_gaps(snapshot.between(*span), snapshot.as_written, snapshot.lines)
    return {"power-chart.figure": strip_chart(panels, snapshot, span, choices.width_px, column)}
