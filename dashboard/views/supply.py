"""The supply: a one-line diagram from the utility to the buildings, with voltage and frequency."""

from typing import Any

import numpy as np

from powerctl.dashboard.address import Choices
from powerctl.dashboard.figures import span_of, strip_chart
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.views.supply_diagram import supply_diagram
from powerctl.dashboard.widgets import Panes, card, graph, note
from powerctl.report.charts import named_lines, signals, without_dead_hz
from powerctl.report.panels import SHARE_RANGE, Panel

TITLE = "Supply"
CONTROLS: dict[str, str] = {}
PANES, TIME_CHARTS = ["supply-diagram.figure", "supply-chart.figure"], ["supply-chart"]
EVERY_S, ALWAYS = 0.25, False
FLAT_SHARE = 0.01
NOTE = (
    "Every figure is that of the latest step, or for a plant on MQTT its latest reading. Voltage "
    "and frequency are RMS values. In a saved run, a building shows only what it takes from "
    "the mains."
)


def layout(room: Room) -> list[Any]:
    return [
        card("One-line diagram", graph("supply-diagram"), note(NOTE), id="supply-card"),
        card("Through time", graph("supply-chart")),
    ]


def draw(room: Room, snapshot: Snapshot, choices: Choices) -> Panes:
    span = span_of(snapshot, choices)
    column = without_dead_hz(snapshot.between(*span))
    chart = strip_chart(_panels(snapshot), snapshot, span, choices.width_px, column)
    return {
        "supply-diagram.figure": supply_diagram(snapshot, choices.width_px),
        "supply-chart.figure": chart,
    }


def _panels(snapshot: Snapshot) -> list[Panel]:
    """A run from an earlier release, or a plant on MQTT, lacks some of these columns."""
    scenario, buildings = snapshot.scenario, snapshot.scenario.buildings.values()
    ups, standby = (any(getattr(each, name) for each in buildings) for name in ("ups", "standby"))
    if not snapshot.every_step:  # telemetry does not list backup, so it is shown once it has acted
        ups, standby = (
            bool(np.any(snapshot.column(each) > 0)) for each in ("ups_mw", "standby_mw")
        )
    sources = ["grid_mw"] * (not snapshot.is_island)
    sources += ["generation_mw"] * bool(scenario.generators) + ["ups_mw"] * ups
    sources += ["standby_mw"] * standby
    alone = _around(snapshot, sources[0], 0.1) if len(sources) == 1 else None
    panels = [
        Panel("Sources (MW)", signals(*sources), 180, alone),
        Panel("Feeds (MW)", named_lines("feed", list(scenario.feeds), "power_mw"), 130),
        Panel("Voltage (pu)", signals("voltage_pu"), 130, _around(snapshot, "voltage_pu", 0.02)),
        Panel(
            "Frequency (Hz)",
            signals("frequency_hz", *["standby_hz"] * standby),
            130,
            None if standby else _around(snapshot, "frequency_hz", 0.1),
        ),
        Panel("UPS charge (0–1)", signals(*["ups_soc"] * ups), 110, SHARE_RANGE),
    ]
    known = set(snapshot.series.names)
    return [
        each._replace(lines={name: line for name, line in each.lines.items() if name in known})
        for each in panels
    ]


def _around(snapshot: Snapshot, name: str, room: float) -> tuple[float, float] | None:
    """Plotly gives a flat line an axis of ±1, and magnifies one that is nearly flat."""
    if not snapshot.series.rows or name not in snapshot.series.names:
        return None
    values = snapshot.column(name)
    return (values[0] - room, values[0] + room) if np.ptp(values) < FLAT_SHARE * room else None
