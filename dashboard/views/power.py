"""Load, meter and ceiling, each store's part, and caps and throughput by job."""

from typing import Any

from dash import html

from powerctl.dashboard.figures import span_of, strip_chart
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes, graph
from powerctl.report.charts import power_panels

CHOICES: dict[str, str] = {}
PANES, TIME_CHARTS = ["power-chart.figure"], ["power-chart"]
EVERY_S, FOLLOWS_FILES = 0.0, False


def layout(room: Room) -> list[Any]:
    return [html.Section(graph("power-chart"), className="card")]


def draw(room: Room, snapshot: Snapshot, choices: dict[str, Any]) -> Panes:
    span = span_of(snapshot, choices["window_s"], choices["zoom"])
    return {"power-chart.figure": strip_chart(power_panels(snapshot.scenario), snapshot, span)}
