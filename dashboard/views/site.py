"""The one-line diagram and the rack map, from the whole site down to one row."""

from typing import Any

import numpy as np
from dash import Dash, Input, Output, State, ctx, no_update

from powerctl.dashboard.figures import span_of, strip_chart
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.views import measures
from powerctl.dashboard.views.one_line import one_line
from powerctl.dashboard.views.rack_map import rack_map
from powerctl.dashboard.widgets import Panes, button, card, field, graph, note, segments, select
from powerctl.models.core.topology import BUILDING, ROW, Topology
from powerctl.report.charts import named_lines
from powerctl.report.panels import Panel

CHOICES = {"measure": "measure.value", "focus": "focus.value"}
PANES = ["one-line.figure", "rack-map.figure", "focus.options", "focus-up.disabled"]
PANES += ["one-line.style", "racks-card.hidden"]
TIME_CHARTS = ["one-line"]  # for a run that is not live, it charts the buildings
EVERY_S, FOLLOWS_FILES = 0.0, False


def layout(room: Room) -> list[Any]:
    tools = [
        field("Show", select("focus", ["site"], "site")),
        button("Up", "focus-up", "To the device that feeds this one"),
        segments("Colour by", "measure", measures.LABELS, "loading"),
    ]
    hint = note("Click a breaker or a rack to go there. Orange has no power.")
    not_live = note(
        "Only a live run has the state of each breaker and rack, and not on a site trace."
    )
    return [
        card("One-line diagram", graph("one-line"), not_live, tools=tools, id="one-line-card"),
        card("Racks", graph("rack-map"), tools=[hint], id="racks-card"),
    ]


def draw(room: Room, snapshot: Snapshot, choices: dict[str, Any]) -> Panes:
    topology, site = snapshot.scenario.topology, snapshot.site
    if site is None:
        lines = named_lines("building", list(topology.building_ids), "power_mw")
        span = span_of(snapshot, choices["window_s"], choices["zoom"])
        return {
            "one-line.figure": strip_chart([Panel("Buildings (MW)", lines)], snapshot, span),
            "racks-card.hidden": True,
        }
    focus = _device(topology, choices["focus"])
    measure = measures.measure(choices["measure"], site, snapshot.scenario)
    diagram = one_line(snapshot, site, measure, focus)
    low, high = diagram["layout"]["yaxis"]["range"]
    near = (topology.kind <= BUILDING) | (topology.building == topology.building[focus])
    return {
        "one-line.figure": diagram,
        "one-line.style": {"minHeight": f"{8.2 + 3.1 * (high - low):.1f}rem"},
        "racks-card.hidden": False,
        "rack-map.figure": rack_map(topology, site, measure, focus),
        "focus.options": [topology.ids[each] for each in np.flatnonzero(near)],
        "focus-up.disabled": focus == 0,
    }


def connect(app: Dash, room: Room) -> None:
    @app.callback(
        Output("focus", "value", allow_duplicate=True),
        Input("focus", "options"),
        State("focus", "value"),
        prevent_initial_call=True,
    )
    def leave_a_device_that_is_gone(options: list[str], name: str | None) -> Any:
        return no_update if name in options else "site"

    @app.callback(
        Output("focus", "value"),
        Output("focus", "options", allow_duplicate=True),  # a value that is no option is dropped
        Input("one-line", "clickData"),
        Input("rack-map", "clickData"),
        Input("focus-up", "n_clicks"),
        State("focus", "value"),
        State("focus", "options"),
        State("source", "data"),
        prevent_initial_call=True,
    )
    def move(breaker: Any, rack: Any, _up: int, name: str, options: list[str], key: str) -> Any:
        topology = room.source(key).snapshot().scenario.topology
        focus = _device(topology, name)
        clicked = {"one-line": breaker, "rack-map": rack}.get(ctx.triggered_id)
        if clicked is None:
            device = max(topology.parent[focus], 0)
        elif (device := clicked["points"][0].get("customdata")) is None:
            return no_update, no_update
        elif ctx.triggered_id == "rack-map":
            feeds = (topology.first_rack < device) & (device <= topology.last_rack)
            device = np.flatnonzero(feeds & (topology.kind == (ROW if focus else BUILDING)))[0]
        return topology.ids[device], list(dict.fromkeys([*options, topology.ids[device]]))


def _device(topology: Topology, name: str | None) -> int:
    """The site, if the name belonged to an earlier scenario."""
    return topology.ids.index(name) if name in topology.ids else 0
