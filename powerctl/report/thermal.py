"""The thermal charts of a run."""

from collections.abc import Iterator

from powerctl.models.cooling.design import size
from powerctl.models.cooling.water_plant import WATER_COOLED
from powerctl.report import html, style
from powerctl.report.charts import MAX_NAMED_LINES, named_lines, signals
from powerctl.report.panels import SHARE_RANGE, Figure, Panel, time_chart
from powerctl.report.timeline import run_lines
from powerctl.results.cooling_wording import heat_path
from powerctl.results.record import RunRecord
from powerctl.results.wording import amount
from powerctl.scenario.model import Scenario

_PLANTS_HEAD = (
    "Building",
    "Racks",
    "Heat path",
    "Supply setpoint",
    "Water setpoint",
    "Chiller capacity",
)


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
    cooled = ("aalc", "facility", "air")
    kinds = {keys.cooling for keys in scenario.buildings.values()} - {"none"}
    several = len(scenario.topology.tables) > 1
    temperatures = signals("gpu_max_c", "supply_max_c", "dry_bulb_c", "wet_bulb_c")
    if "air" in kinds:
        label = "Rack inlet air" if kinds == {"air"} else "Warmest coolant or inlet air"
        temperatures |= signals(supply_max_c=label)
    return [
        Panel("Temperature (°C)", temperatures, 240),
        Panel("Cooling (MW)", signals("cooling_mw"), 130),
        Panel("Racks", signals("throttled_racks"), 80),
        Panel(
            "Supply (°C)", _by_building(scenario, "supply_max_c", *cooled) if several else {}, 130
        ),
        Panel("Fans (0–1)", _by_building(scenario, "fan_share", *cooled), 130, SHARE_RANGE),
        Panel(
            "Valves (0–1)", _by_building(scenario, "valve_share", *WATER_COOLED), 130, SHARE_RANGE
        ),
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
        "sidecars', or those of a facility's coolers or towers, as a share of their full air flow."
    )
    if any(keys.cooling == "air" for keys in result.scenario.buildings.values()):
        lead += (
            " In an air-cooled hall the supply is the racks' inlet air, the valves are the air "
            "handlers', and the fans are the servers', whose power counts as cooling in the PUE."
        )
    table = html.table(_plants(result.scenario), _PLANTS_HEAD)
    return html.section("Cooling", lead, table, html.chart(thermal_chart(result)))


def _plants(scenario: Scenario) -> Iterator[tuple[str, ...]]:
    """Yield what each building table has, as it was sized: a line of an equipment schedule."""
    for table, keys in scenario.buildings.items():
        design = size(scenario, table)[0]
        name = table if keys.count == 1 else f"{table}, each of {keys.count}"
        racks = f"{design.racks:,} × {scenario.platform_of(table).rack_kw:g} kW"
        supply, water, chillers = f"{design.supply_c:g} °C", "", ""
        if keys.cooling in WATER_COOLED:
            water = f"{design.supply_c + design.water_c:g} °C"
            chillers = (
                f"{amount(design.chiller_w * design.racks / 1e6)} MW of heat"
                if design.chiller_w
                else "none"
            )
        if keys.cooling != "none":
            yield name, racks, heat_path(scenario, table), supply, water, chillers
