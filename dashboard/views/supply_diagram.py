"""The supply's one-line diagram: sources over the site bus, and feeds and buildings beneath it."""

import html
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from powerctl.dashboard.figures import blank
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.status import store_reading
from powerctl.dashboard.views.drafting import MARGINS_PX, symbols, wires
from powerctl.dashboard.views.measures import ALARM, OFF
from powerctl.dashboard.wording import flow_words, power_words
from powerctl.report import style
from powerctl.report.panels import Figure

SOURCES_Y, FEEDS_Y, ROW_PX = 0.4, -1.05, 64
LEAST_ROOM_PX = 64


class Unit(NamedTuple):
    name: str
    symbol: str
    colour: str
    lines: Sequence[str]  # under its name; the first is in bold
    feeds: Sequence[str] = ()

    def out(self, words: str) -> "Unit":
        return self._replace(colour=OFF, symbol="x", lines=[words])


def supply_diagram(snapshot: Snapshot, width_px: float) -> Figure:
    if not snapshot.series.rows:
        return blank()
    plot_px, figure = width_px - MARGINS_PX, blank()
    rows = [[*_sources(snapshot)], [*_feeds(snapshot)], [*_buildings(snapshot)]]
    most = max(int(plot_px // LEAST_ROOM_PX), 2)
    hidden = sum(max(len(each) - most, 0) for each in rows)
    sources, feeds, buildings = (_worst(each, most) for each in rows)
    buildings_y = FEEDS_Y - 0.6 if feeds else -SOURCES_Y
    feed_x = dict(zip((each.name for each in feeds), _places(feeds), strict=True))
    drops = [(x, SOURCES_Y, x, 0.0) for x in _places(sources)]
    drops += [(x, 0.0, x, FEEDS_Y) for x in feed_x.values()]
    for each, x in zip(buildings, _places(buildings), strict=True):
        links = [(feed_x[name], FEEDS_Y, x, buildings_y) for name in each.feeds if name in feed_x]
        drops += links if each.feeds else [(x, 0.0, x, buildings_y)]
    figure["data"] = [wires([(0.01, 0, 0.99, 0)], 4), wires(drops, 1.5)]
    for units, y, side in (
        (sources, SOURCES_Y, "top center"),
        (feeds, FEEDS_Y, "top right"),
        (buildings, buildings_y, "bottom center"),
    ):
        if units:
            room_px = plot_px / len(units) / (2 if side == "top right" else 1)
            figure["data"].append(_marks(units, y, side, room_px))
    ends = [buildings_y - 1.05, SOURCES_Y + 1.3]
    layout = figure["layout"]
    layout["xaxis"]["range"], layout["yaxis"]["range"] = [0, 1], ends
    heading = _bus_words(snapshot) + _backup_words(snapshot)
    heading += f". {hidden} more units are not drawn" if hidden else ""
    corner = {"x": 0.01, "y": ends[1], "xanchor": "left", "yanchor": "top", "showarrow": False}
    layout["annotations"] = [corner | {"text": heading}]
    return figure | {"least_px": 16 + ROW_PX * (ends[1] - ends[0])}


def _last(snapshot: Snapshot, name: str) -> float:
    return snapshot.last(name) if name in snapshot.series.names else np.nan


def _bus_words(snapshot: Snapshot) -> str:
    voltage_pu, frequency_hz = (_last(snapshot, each) for each in ("voltage_pu", "frequency_hz"))
    if np.isnan(frequency_hz):
        return "Site bus"
    if not frequency_hz:
        return "Site bus: <b>dead</b>"
    words = f"Site bus: <b>{voltage_pu:.3f} pu, {frequency_hz:.2f} Hz</b>"
    if len(snapshot.figures.get("generators", {})) > 1:  # the series has only their sum
        words += f". Generators: <b>{power_words(snapshot.last('generation_mw'))}</b>"
    return words


def _backup_words(snapshot: Snapshot) -> str:
    """Only a live run can show which buildings are off the bus, so the others give the sum."""
    standby_mw = _last(snapshot, "standby_mw")
    if snapshot.site or not standby_mw > 0:
        return ""
    return f". Off the bus, on standby: <b>{power_words(standby_mw)}</b>"


def _sources(snapshot: Snapshot) -> Iterator[Unit]:
    scenario, site = snapshot.scenario, snapshot.site
    if not snapshot.is_island:
        colour, words = style.SIGNALS["grid_mw"].colour, power_words(snapshot.last("grid_mw"))
        utility = Unit("Utility", "diamond", colour, [words])
        yield utility.out("lost") if site and site.utility_lost else utility
    tables = snapshot.figures.get("generators", {})
    for name, each in tables.items():
        lines = [f"{each['running']} of {each['count']} on"]
        lines += [power_words(snapshot.last("generation_mw"))] * (len(tables) == 1)
        whole = each["running"] == each["count"]
        unit = Unit(
            name, "circle", style.SIGNALS["generation_mw"].colour if whole else ALARM, lines
        )
        yield unit if each["running"] else unit.out("off")
    if scenario.generators and not tables:  # telemetry has only their sum
        lines = [power_words(snapshot.last("generation_mw"))]
        yield Unit("Generators", "circle", style.SIGNALS["generation_mw"].colour, lines)
    if scenario.site_storage:
        reading = store_reading(snapshot, "site_storage")
        flow = flow_words(snapshot.last("site_storage_mw"), power_words)
        lines = [reading.value, flow if "%" in reading.value else reading.detail]
        yield Unit("Storage", "hexagon", style.SIGNALS["site_storage_mw"].colour, lines)


def _feeds(snapshot: Snapshot) -> Iterator[Unit]:
    for index, (name, each) in enumerate(snapshot.figures.get("feeds", {}).items()):
        power_mw = snapshot.last(f"feed.{name}.power_mw")
        share = power_mw / each["rating_mw"]
        lines = [f"{100 * share:.0f} %", power_words(power_mw)]
        feed = Unit(name, "square", ALARM if share > 1 else style.GREY, lines)
        lost = snapshot.site and snapshot.site.feeds_lost[index]
        yield feed.out("tripped") if each["tripped"] else feed.out("lost") if lost else feed


def _buildings(snapshot: Snapshot) -> Iterator[Unit]:
    """Only a live run knows what each building is drawing on."""
    scenario, site = snapshot.scenario, snapshot.site
    names = zip(scenario.topology.building_ids, scenario.topology.tables, strict=True)
    for index, (name, table) in enumerate(names):
        keys, power_mw = scenario.buildings[table], _last(snapshot, f"building.{name}.power_mw")
        words = "" if np.isnan(power_mw) else power_words(power_mw)
        unit = Unit(name, "triangle-down", style.GREY, [words], keys.feeds or ())
        if site is None:
            yield unit
            continue
        ups, intake = site.ups[index], site.intakes[index]
        charge = [f"UPS {100 * ups['energy_j'] / ups['capacity_j']:.0f} %"] if keys.ups else []
        if not site.rack_powered[scenario.topology.rack_building == index].any():
            yield unit.out("no power")
        elif intake["on_standby"]:
            yield unit._replace(colour=ALARM, lines=["on standby", *charge])
        elif ups["on_battery"] or not intake["fed"]:
            source = "on UPS" if ups["on_battery"] else "on batteries"
            yield unit._replace(colour=ALARM, lines=[source, *charge])
        else:
            yield unit._replace(lines=[words, *charge])


def _worst(units: list[Unit], most: int) -> list[Unit]:
    """Where not all fit, those in trouble are kept. The order stays."""
    ranked = sorted(range(len(units)), key=lambda at: units[at].colour not in (OFF, ALARM))
    return [units[at] for at in sorted(ranked[:most])]


def _places(units: Sequence[Unit]) -> list[float]:
    return [(at + 0.5) / len(units) for at in range(len(units))]


def _marks(units: Sequence[Unit], y: float, side: str, room_px: float) -> dict[str, Any]:
    marker = {"symbol": [each.symbol for each in units], "color": [each.colour for each in units]}
    labels = [(each.name, f"<b>{each.lines[0]}</b>", *each.lines[1:]) for each in units]
    drawn = symbols(_places(units), [y] * len(units), marker, labels, side, room_px)
    return drawn | {"hovertext": [html.escape(each.name) for each in units], "hoverinfo": "text"}
