"""The two cooling designs side by side, each as the sum of the buildings that have it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from dash import html

from powerctl.dashboard.figures import Span, blank, span_of, strip_chart
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes, card, graph
from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.charts import signals
from powerctl.report.panels import SHARE_RANGE, Figure, Panel

DESIGNS = {"aalc": "Air-assisted liquid (AALC)", "facility": "Facility liquid"}
CHOICES: dict[str, str] = {}
TIME_CHARTS = [f"{design}-chart" for design in DESIGNS]
PANES = [f"{name}.figure" for name in TIME_CHARTS] + [f"{each}-note.children" for each in DESIGNS]
EVERY_S, FOLLOWS_FILES = 0.5, False
OVER_BUILDINGS: dict[str, Callable[..., Floats]] = {
    "gpu_max_c": np.max,
    "supply_max_c": np.max,
    "fan_share": np.mean,
    "valve_share": np.mean,
    "cooling_mw": np.sum,
}
DRIVES = {
    "aalc": {"fan_share": style.Signal("Sidecar fans", style.CYCLE[0])},
    "facility": {
        "fan_share": style.Signal("Cooler fans", style.CYCLE[0]),
        "valve_share": style.Signal("CDU valves", style.CYCLE[1]),
    },
}


def layout(room: Room) -> list[Any]:
    cards = [
        card(title, graph(f"{design}-chart"), tools=[html.P(id=f"{design}-note", className="note")])
        for design, title in DESIGNS.items()
    ]
    return [html.Div(cards, className="pair")]


def draw(room: Room, snapshot: Snapshot, choices: dict[str, Any]) -> Panes:
    scenario, span = snapshot.scenario, span_of(snapshot, choices["window_s"], choices["zoom"])
    tables = dict(zip(scenario.topology.building_ids, scenario.topology.tables, strict=True))
    modelled = snapshot.last("gpu_max_c") != 0
    panes: Panes = {}
    for design in DESIGNS:
        names = [name for name in tables if scenario.buildings[tables[name]].cooling == design]
        if not (names and modelled):
            words = "No building here has this design." if modelled else "This run has no cooling."
            panes |= {f"{design}-chart.figure": blank(words), f"{design}-note.children": ""}
            continue
        racks = sum(scenario.racks_each[tables[name]] for name in names)
        rack_kw = 1e3 * sum(snapshot.last(f"building.{name}.cooling_mw") for name in names) / racks
        panes[f"{design}-chart.figure"] = _chart(snapshot, design, names, span)
        panes[f"{design}-note.children"] = f"{racks:,} racks, each {rack_kw:,.1f} kW to cool"
    return panes


def _chart(snapshot: Snapshot, design: str, buildings: list[str], span: Span) -> Figure:
    within = snapshot.between(*span)

    def column(name: str) -> Floats:
        if name not in OVER_BUILDINGS:
            return within(name)
        return OVER_BUILDINGS[name]([within(f"building.{each}.{name}") for each in buildings], 0)

    lines = signals(supply_max_c="Supply", dry_bulb_c="Dry bulb", wet_bulb_c="Wet bulb")
    most_mw = 1.15 * within("cooling_mw").max(initial=1e-3)
    panels = [
        Panel("Chips (°C)", signals("gpu_max_c"), 130),
        Panel("Coolant, air (°C)", lines, 160),
        Panel("Drives (0–1)", DRIVES[design], 110, SHARE_RANGE),
        Panel("Power (MW)", signals("cooling_mw"), 110, (0, most_mw)),
    ]
    figure = strip_chart(panels, snapshot, span, column, half_width=True)
    # Both sides reach up to the whole site's hottest, so that they can be compared by eye.
    for axis, name, low_c in (("yaxis", "gpu_max_c", 53), ("yaxis2", "supply_max_c", 15)):
        # To the nearest 5, or the axis would jump about at a round setpoint.
        high_c = 5 * np.round(within(name).max(initial=low_c) / 5) + 7
        figure["layout"][axis]["autorangeoptions"] = {"include": [low_c, high_c]}
    return figure
