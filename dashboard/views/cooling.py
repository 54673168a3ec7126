"""The kinds of cooling side by side, each as the sum of the buildings that have it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from dash import html

from powerctl.dashboard.address import Choices
from powerctl.dashboard.designs import DESIGNS, buildings_with, heat_trouble, states_of
from powerctl.dashboard.figures import (
    Span,
    blank,
    half_px,
    no_chart,
    span_of,
    strip_chart,
    unpacked,
)
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes, card, graph
from powerctl.models.cooling.events import Fault
from powerctl.models.core.arrays import Floats, Records
from powerctl.report import style
from powerctl.report.charts import signals
from powerctl.report.panels import SHARE_RANGE, Figure, Panel
from powerctl.report.timeline import Line

TITLE = "Cooling"
CONTROLS: dict[str, str] = {}
TIME_CHARTS = [f"{design}-chart" for design in DESIGNS]
PANES = [f"{name}.figure" for name in TIME_CHARTS]
EVERY_S, ALWAYS = 0.5, False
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
    "air": {
        "fan_share": style.Signal("Server fans", style.CYCLE[0]),
        "valve_share": style.Signal("Coil valves", style.CYCLE[1]),
    },
}


def layout(room: Room) -> list[Any]:
    def notes(design: str) -> html.P:
        parts = [html.B(id=f"{design}-trouble", className="bad"), html.Span(id=f"{design}-note")]
        return html.P(parts, className="note")

    cards = [
        card(title, notes(each), graph(f"{each}-chart"), id=f"{each}-card", hidden=each == "air")
        for each, title in DESIGNS.items()
    ]
    return [html.Div(cards, className="pair")]


def draw(room: Room, snapshot: Snapshot, choices: Choices) -> Panes:
    scenario, span = snapshot.scenario, span_of(snapshot, choices)
    empty = no_chart(snapshot, span)
    if not (empty or snapshot.last("gpu_max_c")):
        empty = blank("This run has no cooling.")
    built = {keys.cooling for keys in scenario.buildings.values()} & set(DESIGNS)
    shown = built or {"aalc"}  # whose card then says that there is no cooling
    width_px = choices.width_px if len(shown) == 1 else half_px(choices)
    panes: Panes = {f"{each}-card.hidden": each not in shown for each in DESIGNS}
    for design in DESIGNS:
        buildings, trouble = buildings_with(design, scenario), heat_trouble(snapshot, design)
        figure, words = dict(empty or blank("No building here has this design.")), ""
        if buildings and not empty:
            racks = sum(scenario.racks_each[table] for table in buildings.values())
            power_mw = sum(snapshot.last(f"building.{name}.cooling_mw") for name in buildings)
            figure = _chart(snapshot, design, buildings, span, width_px)
            words = f"{racks:,} racks. Cooling draws {1e3 * power_mw / racks:,.1f} kW a rack."
            if snapshot.site and design != "aalc":
                words += _plant(states_of(design, scenario, snapshot.site), design, snapshot)
        panes |= {f"{design}-chart.figure": figure, f"{design}-note.textContent": words}
        panes[f"{design}-trouble.textContent"] = trouble and f"{trouble}. "
    _share_axes([panes[pane] for pane in PANES])
    return panes


def _plant(buildings: Records, design: str, snapshot: Snapshot) -> str:
    """What the lines of the fans and the power alone would leave unexplained."""
    chilled_kw = buildings["chilled_w"].max() / 1e3
    words = f" Chillers take up to {chilled_kw:,.0f} kW of heat a rack." * bool(chilled_kw >= 0.5)
    if ((buildings["cooler_drive"] == 0) & (buildings["chilled_w"] > 0)).any():
        words += " The air is warmer than the returning water, so the coolers are bypassed."
    words += " The coolers' pads are wet." * bool((buildings["cooler_drive"] > 1).any())
    setpoint_c = buildings["supply_setpoint_c"].max()
    if design == "facility" and setpoint_c > snapshot.scenario.cooling.supply_c + 0.05:
        words += f" A high dew point or a command has raised the setpoint to {setpoint_c:.1f} °C."
        if chilled_kw >= 0.5:
            words += " Warmer water takes less chilling."
    return words


def _chart(
    snapshot: Snapshot, design: str, buildings: dict[str, str], span: Span, width_px: float
) -> Figure:
    within, scenario = snapshot.between(*span), snapshot.scenario
    throttle_c = min(scenario.platform_of(table).throttle_c for table in buildings.values())

    def column(name: str) -> Floats:
        if name == "throttle_c":
            return np.full(len(within("time_s")), throttle_c)
        if name not in OVER_BUILDINGS:
            return within(name)
        return OVER_BUILDINGS[name]([within(f"building.{each}.{name}") for each in buildings], 0)

    chips = signals("gpu_max_c")
    if snapshot.every_step:  # telemetry does not tell the platform
        chips["throttle_c"] = style.Signal("Throttles", style.VERMILION, "dash")
    supply = "Rack inlet" if design == "air" else "Supply"
    lines = signals(supply_max_c=supply, dry_bulb_c="Dry bulb", wet_bulb_c="Wet bulb")
    most_mw = 1.15 * np.nanmax(within("cooling_mw"), initial=1e-3)
    panels = [
        Panel("Chips (°C)", chips, 130),
        Panel("Air (°C)" if design == "air" else "Coolant, air (°C)", lines, 160),
        Panel("Drives (0–1)", DRIVES[design], 110, SHARE_RANGE),
        Panel("Power (MW)", signals("cooling_mw"), 110, (0, most_mw)),
    ]
    own = {*buildings, *buildings.values()}
    marks = [each for each in snapshot.marks if _concerns(each, design, own, snapshot)]
    return strip_chart(panels, snapshot, span, width_px, column, marks)


def _concerns(line: Line, design: str, own: set[str], snapshot: Snapshot) -> bool:
    """Whether a line is about these buildings, or about the site or a job as a whole."""
    topology = snapshot.scenario.topology
    places = {each.partition("/")[0] for each in line.targets}
    if places & {*topology.building_ids, *topology.tables}:
        return bool(places & own)
    kind = line.kind.removesuffix("_end")
    faults = [each for each in snapshot.as_written.events if each.kind == kind and not each.target]
    return not faults or any(
        not isinstance(each, Fault) or design in each.equipment() for each in faults
    )


def _share_axes(figures: list[Figure]) -> None:
    """All charts get the same temperatures, so that they can be compared by eye."""
    drawn = [each for each in figures if each["data"]]
    for axis, name in (("y", "yaxis"), ("y2", "yaxis2")) if drawn else ():
        lines = (line for each in drawn for line in each["data"] if line["yaxis"] == axis)
        values_c = np.concatenate([unpacked(line["y"]) for line in lines])
        # In steps of 5, or the axis would jump about.
        ends_c = 5 * np.floor(np.nanmin(values_c) / 5) - 1, 5 * np.ceil(np.nanmax(values_c) / 5) + 4
        for each in drawn:
            each["layout"][name]["range"] = list(map(float, ends_c))
