"""The thermal charts of a run."""

from powerctl.report import html, style
from powerctl.report.charts import MAX_NAMED_LINES, named_lines, signals
from powerctl.report.panels import SHARE_RANGE, Figure, Panel, time_chart
from powerctl.report.timeline import run_lines
from powerctl.results.record import RunRecord
from powerctl.scenario.model import Scenario


def _by_building(scenario: Scenario, column: str, *designs: str) -> dict[str, style.Signal]:
    """A building keeps its colour from panel to panel. The first of each table comes first."""
    topology = scenario.topology
    tables = dict(zip(topology.building_ids, topology.tables, strict=True))
    firsts = {topology.building_ids[topology.tables.index(table)] for table in scenario.buildings}
    names = sorted(tables, key=lambda name: name not in firsts)[:MAX_NAMED_LINES]
    lines = named_lines("building", names, column).items()
    return {
        series: signal
        for series, signal in lines
        if scenario.buildings[tables[signal.label]].cooling in designs
    }


def thermal_panels(scenario: Scenario) -> list[Panel]:
    """The first three are the site's; the rest are by building."""
    both = ("aalc", "facility")
    several = len(scenario.topology.tables) > 1
    temperatures = signals("gpu_max_c", "supply_max_c", "dry_bulb_c", "wet_bulb_c")
    return [
        Panel("Temperature (°C)", temperatures, 240),
        Panel("Cooling (MW)", signals("cooling_mw"), 130),
        Panel("Racks", signals("throttled_racks"), 80),
        Panel("Supply (°C)", _by_building(scenario, "supply_max_c", *both) if several else {}, 130),
        Panel("Fans (0–1)", _by_building(scenario, "fan_share", *both), 130, SHARE_RANGE),
        Panel("Valves (0–1)", _by_building(scenario, "valve_share", "facility"), 130, SHARE_RANGE),
    ]


def thermal_chart(result: RunRecord) -> Figure:
    panels = thermal_panels(result.scenario)
    if not result.summary["throttled_s"]:
        panels = [panel for panel in panels if "throttled_racks" not in panel.lines]
    return time_chart(panels, result.series.column, run_lines(result))


def thermal_section(result: RunRecord) -> str:
    if result.summary["gpu_max_c"] is None:
        return ""
    lead = (
        "The hottest GPU is the one with the least flow in the hottest rack. Fans are the "
        "sidecars' or the dry coolers', as a share of their full air flow."
    )
    return html.section("Cooling", lead, html.chart(thermal_chart(result)))
