"""The worst rows and racks, the one-line diagram and the rack map, from the site down to a row."""

from typing import Any

import numpy as np
from dash import html

from powerctl.dashboard.actions import Press, Reply
from powerctl.dashboard.address import Choices
from powerctl.dashboard.figures import span_of, strip_chart
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.views import measures, ranking
from powerctl.dashboard.views.one_line import one_line, own_loads
from powerctl.dashboard.views.rack_map import rack_map
from powerctl.dashboard.widgets import Panes, card, field, graph, segments, select
from powerctl.models.core.topology import BUILDING, ROW, Topology
from powerctl.report.charts import named_lines
from powerctl.report.panels import Panel

TITLE = "Site"
CONTROLS = {"measure": "measure", "focus": "focus"}
PANES = ["one-line.figure", "rack-map.figure", "focus.options"]
TIME_CHARTS = ["one-line"]  # for a run that is not live, it charts the buildings
EVERY_S, ALWAYS = 0.0, False
NOT_LIVE = "Only a live run has the state of each breaker and rack, and not on a site trace."


def layout(room: Room) -> list[Any]:
    tools = [
        field("Show", select("focus", [])),
        html.A("Up", id="focus-up", title="To the device that feeds this one", className="button"),
        segments("Colour by", "measure", measures.LABELS),
    ]
    beneath, hint = (html.P(id=name, className="note") for name in ("one-line-note", "map-note"))
    diagram, racks = graph("one-line", "go-to-device"), graph("rack-map", "go-to-rack")
    return [
        ranking.layout(),
        card("One-line diagram", diagram, beneath, tools=tools, id="one-line-card"),
        card("Racks", racks, tools=[hint], id="racks-card"),
    ]


def draw(room: Room, snapshot: Snapshot, choices: Choices) -> Panes:
    topology, site = snapshot.scenario.topology, snapshot.site
    panes: Panes = {"racks-card.hidden": site is None, "ranking.hidden": site is None}
    panes["time-tools.hidden"] = site is not None
    if site is None:
        lines = named_lines("building", list(topology.building_ids), "power_mw")
        span = span_of(snapshot, choices)
        figure = strip_chart([Panel("Buildings (MW)", lines)], snapshot, span, choices.width_px)
        return panes | {"one-line.figure": figure, "one-line-note.textContent": NOT_LIVE}
    asked, name = choices.address.get("focus", "site"), choices.one_of("measure", measures.LABELS)
    focus, measure = _device(topology, asked), measures.measure(name, site, snapshot.scenario)
    faults = _faulty_devices(snapshot)
    key = ["Orange has no power", f"pink {measure.alarm_words}" * bool(measure.alarm_words)]
    key.append("a dashed outline has an event in force" * bool(faults))
    gone = f"This site has no {asked}, so all of it is shown. " * (asked != topology.ids[focus])
    return panes | ranking.draw(site, snapshot.scenario, focus, choices) | {
        "one-line.figure": one_line(snapshot, site, measure, focus, choices.width_px),
        "one-line-note.textContent": gone + own_loads(snapshot, site, focus),
        "rack-map.figure": rack_map(topology, site, measure, focus, faults, choices.width_px),
        "map-note.textContent": f"Click to go there. {'; '.join(filter(None, key))}.",
        "focus.options": [*topology.ids, *[asked] * bool(gone)],
        "focus.value": asked,
        "measure.value": name,
        "focus-up.href": choices.link(focus=topology.ids[max(topology.parent[focus], 0)]),
        "focus-up.aria-disabled": str(focus == 0).lower(),
    }  # fmt: skip


def _go_to_device(room: Room, press: Press) -> Reply:
    topology = room.snapshot(press.source).scenario.topology
    return Reply(go={"focus": topology.ids[int(press.argument)]})


def _go_to_rack(room: Room, press: Press) -> Reply:
    """From the whole site it goes to the rack's building, and from there to its row."""
    topology, rack = room.snapshot(press.source).scenario.topology, int(press.argument)
    kind = ROW if _device(topology, press.typed.get("focus")) else BUILDING
    feeds = (topology.first_rack < rack) & (rack <= topology.last_rack) & (topology.kind == kind)
    return Reply(go={"focus": topology.ids[np.flatnonzero(feeds)[0]]})


ACTIONS = {"go-to-device": _go_to_device, "go-to-rack": _go_to_rack}


def _device(topology: Topology, name: str | None) -> int:
    """The site, if the name belonged to another scenario."""
    return topology.ids.index(name) if name in topology.ids else 0


def _faulty_devices(snapshot: Snapshot) -> list[int]:
    topology = snapshot.scenario.topology
    orders = snapshot.in_force.orders if snapshot.in_force else []
    targets = {each.event.target for each in orders if not each.scheduled} - {None, "site"}
    known = sorted(filter(None, targets & {*topology.ids, *topology.tables}))
    return [device for name in known for device in topology.find(name)]
