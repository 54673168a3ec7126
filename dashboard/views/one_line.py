"""The one-line diagram: what feeds a device, its bus, and a breaker for each thing on it."""

import html
import math
from typing import Any, NamedTuple

import numpy as np

from powerctl.dashboard.figures import blank
from powerctl.dashboard.snapshot import SiteState, Snapshot
from powerctl.dashboard.status import megawatts, shown, store_flow
from powerctl.dashboard.views.measures import Measure
from powerctl.dashboard.views.rack_map import OFF
from powerctl.models.core.topology import ROW, Topology
from powerctl.report import style
from powerctl.report.panels import Figure

PER_BUS, MAX_FEEDERS = 12, 48
SUPPLY_Y, RISER_X = 0.75, 0.5  # buses are at y = 0, -1, ...
USES = {"IT": "it_mw", "Cooling": "cooling_mw", "Network": "network_mw", "Losses": "loss_mw"}
RACK_STORES = {"capacitor": "Capacitors", "rack_battery": "Batteries"}


class Node(NamedTuple):
    device: int  # where a click leads
    symbol: str
    colour: str
    name: str
    value: str


class Feeder(NamedTuple):
    device: int
    name: str
    flow_mw: float
    value: float
    dead: bool


def one_line(snapshot: Snapshot, site: SiteState, measure: Measure, focus: int) -> Figure:
    feeders = _feeders(snapshot.scenario.topology, site, measure, focus)
    hidden = len(feeders) - MAX_FEEDERS
    if hidden > 0:
        worst = sorted(feeders, key=lambda each: (not each.dead, abs(each.value - measure.worst)))
        feeders = sorted(worst[:MAX_FEEDERS])
    buses = math.ceil(len(feeders) / PER_BUS)
    across = math.ceil(len(feeders) / buses)
    across += across % 2 if buses > 1 else 0  # so that the riser passes between two feeders
    index = np.arange(len(feeders))
    x, y = (index % across + 0.5) / across, -(index // across)

    bars = [(RISER_X, SUPPLY_Y, RISER_X, 1 - buses)]
    bars += [(x[0], -bus, max(*x[y == -bus], RISER_X), -bus) for bus in range(buses)]
    drops = [(at_x, at_y, at_x, at_y - 0.25) for at_x, at_y in zip(x, y, strict=True)]
    supply = _supply(snapshot, site) if focus == 0 else _upstream(snapshot, site, focus)
    figure = blank()
    figure["data"] = [_wires(bars, 3), _wires(drops, 1.5), *supply]
    figure["data"].append(_breakers(feeders, x, y - 0.25, measure))
    layout = figure["layout"]
    layout["xaxis"]["range"] = [0, 1]
    layout["yaxis"]["range"] = [0.1 - buses, SUPPLY_Y + 0.3 + 0.12 * buses]
    layout["coloraxis"] = measure.colour_axis() | {"showscale": False}
    if hidden > 0:
        words = f"The {MAX_FEEDERS} worst of {MAX_FEEDERS + hidden:,}"
        layout["annotations"] = [{"x": 0.1, "y": 0.25, "text": words, "showarrow": False}]
    return figure


def _feeders(topology: Topology, site: SiteState, measure: Measure, focus: int) -> list[Feeder]:
    if topology.kind[focus] == ROW:
        return [
            Feeder(focus, f"rack {rack + 1:,}", site.rack_mw[rack], measure.by_rack[rack],
                   not site.rack_powered[rack])
            for rack in range(topology.first_rack[focus], topology.last_rack[focus])
        ]  # fmt: skip
    return [
        Feeder(int(each), topology.ids[each].rpartition("/")[2], site.flow_mw[each],
               measure.by_device[each], site.dead[each] | site.unfed[each])
        for each in np.flatnonzero(topology.parent == focus)
    ]  # fmt: skip


def _supply(snapshot: Snapshot, site: SiteState) -> list[dict[str, Any]]:
    """The utility, its meter, site storage on a tap behind it, and what the load is made of."""
    utility = Node(0, "diamond", style.GREY, "Utility", _ceiling(snapshot))
    if site.unfed[0]:
        utility = utility._replace(colour=OFF, value="lost")
    parts = _incoming([utility, _meter(snapshot)], 0.15)
    if snapshot.scenario.site_storage:
        colour, tap = style.SIGNALS["site_storage_mw"].colour, (0.33, SUPPLY_Y - 0.35)
        arrow = "triangle-up" if snapshot.last("site_storage_mw") > 0 else "triangle-down"
        store = Node(0, arrow, colour, "Site storage", store_flow(snapshot.last("site_storage_mw")))
        marks = _marks([store], [tap[0]], tap[1]) | {"textposition": "middle right"}
        parts += [_wires([(tap[0], SUPPLY_Y, *tap)], 1.5), marks]
    beneath = {label: megawatts(snapshot.last(column)) for label, column in USES.items()}
    for store_name, label in RACK_STORES.items():
        if getattr(snapshot.scenario, store_name):
            beneath[label] = store_flow(snapshot.last(f"{store_name}_mw"))
    words = [f"{label}<br><b>{value}</b>" for label, value in beneath.items()]
    places = {"x": [0.55, 0.625, 0.7, 0.775, 0.86, 0.955], "y": [SUPPLY_Y + 0.1] * len(words)}
    return [*parts, places | {"mode": "text", "text": words, "hoverinfo": "skip"}]


def _upstream(snapshot: Snapshot, site: SiteState, focus: int) -> list[dict[str, Any]]:
    """The meter, and the breakers from there down to this device."""
    topology, nodes, device = snapshot.scenario.topology, [], focus
    while device:
        load = f"{site.flow_mw[device]:,.2f} of {site.rating_mw[device]:,.2f} MW"
        off = site.dead[device] or site.unfed[device]
        colour, words = (OFF, "no power") if off else (style.GREY, load)
        name = html.escape(topology.ids[device].rpartition("/")[2])
        nodes.append(Node(device, "square", colour, name, words))
        device = int(topology.parent[device])
    parts = _incoming([_meter(snapshot), *nodes[::-1]], 0.42 / len(nodes))
    racks = slice(topology.first_rack[focus], topology.last_rack[focus])
    racks_mw, below = site.rack_mw[racks].sum(), topology.parent == focus
    own_mw = site.flow_mw[focus] - (site.flow_mw[below].sum() if below.any() else racks_mw)
    if own_mw < 5e-4:
        return parts
    label = "Sidecars" if topology.kind[focus] == ROW else "Cooling plant, network and losses"
    text = {"mode": "text", "text": [f"{label}<br><b>{_power(own_mw)}</b>"], "hoverinfo": "skip"}
    return [*parts, text | {"x": [0.8], "y": [SUPPLY_Y + 0.1]}]


def _meter(snapshot: Snapshot) -> Node:
    colour = style.SIGNALS["grid_mw"].colour
    return Node(0, "circle", colour, "Meter, this instant", megawatts(snapshot.last("grid_mw")))


def _ceiling(snapshot: Snapshot) -> str:
    return f"up to {megawatts(snapshot.last('ceiling_mw'))}"


def _incoming(nodes: list[Node], apart: float) -> list[dict[str, Any]]:
    x = [0.05 + apart * index for index in range(len(nodes))]
    return [_wires([(x[0], SUPPLY_Y, RISER_X, SUPPLY_Y)], 3), _marks(nodes, x, SUPPLY_Y)]


def _marks(nodes: list[Node], x: list[float], y: float) -> dict[str, Any]:
    devices, symbols, colours, names, values = zip(*nodes, strict=True)
    return {
        "mode": "markers+text",
        "x": x,
        "y": [y] * len(x),
        "marker": {"symbol": symbols, "color": colours, "size": 18, "opacity": 1},
        "text": [f"{name}<br><b>{value}</b>" for name, value in zip(names, values, strict=True)],
        "textposition": "top center",
        "cliponaxis": False,
        "customdata": devices,
        "hoverinfo": "none",
    }


def _breakers(feeders: list[Feeder], x: Any, y: Any, measure: Measure) -> dict[str, Any]:
    few = len(feeders) <= PER_BUS
    names = [
        html.escape(each.name if few else each.name.replace("switchboard", "board"))
        for each in feeders
    ]
    flows = ["no power" if each.dead else _power(each.flow_mw) for each in feeders]
    values = [shown(each.value, f"{{:,.0f}} {measure.unit}") for each in feeders]
    lines = [f"{name}<br><b>{flow}</b>" for name, flow in zip(names, flows, strict=True)]
    full = [f"{line}<br>{value}" for line, value in zip(lines, values, strict=True)]
    return {
        "mode": "markers+text",
        "x": x.tolist(),
        "y": y.tolist(),
        "marker": {
            "symbol": ["square-x" if each.dead else "square" for each in feeders],
            "color": [OFF if each.dead else float(each.value) for each in feeders],
            "coloraxis": "coloraxis",
            "size": 18 if few else 13,
            "line": {"color": style.GREY, "width": 1},
        },
        "text": full if few else lines,
        "textposition": "bottom center",
        "textfont": {"size": 12 if few else 10},
        "cliponaxis": False,
        "customdata": [each.device for each in feeders],
        "hovertext": full,
        "hoverinfo": "text",
    }


def _wires(segments: list[Any], width_px: float) -> dict[str, Any]:
    x = [each for x0, _, x1, _ in segments for each in (float(x0), float(x1), None)]
    y = [each for _, y0, _, y1 in segments for each in (float(y0), float(y1), None)]
    line = {"color": style.GREY, "width": width_px}
    return {"mode": "lines", "x": x, "y": y, "line": line, "hoverinfo": "skip"}


def _power(power_mw: float) -> str:
    return megawatts(power_mw) if abs(power_mw) >= 1 else f"{power_mw * 1e3:,.0f} kW"
