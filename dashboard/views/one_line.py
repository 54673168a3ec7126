"""The one-line diagram: what feeds a device, its bus, and a breaker for each thing on it."""

import html
import math
from typing import Any, NamedTuple

import numpy as np

from powerctl.dashboard.figures import blank
from powerctl.dashboard.snapshot import SiteState, Snapshot
from powerctl.dashboard.status import store_reading
from powerctl.dashboard.views.drafting import MARGINS_PX, ROOMY_PX, symbols, wires
from powerctl.dashboard.views.measures import ALARM, OFF, Measure
from powerctl.dashboard.wording import megawatts, power_words
from powerctl.models.core.topology import ROW, Topology
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.report import style
from powerctl.report.panels import Figure
from powerctl.results.wording import span

FEEDER_PX, MAX_FEEDERS = 76, 48
BUS_PX = 72
SUPPLY_Y, RISER_X = 0.45, 0.004  # buses are at y = 0, -1, ...
USES = {"IT": "it_mw", "cooling": "cooling_mw", "network": "network_mw", "losses": "loss_mw"}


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
    worst: float  # of it and all that it feeds
    dead: bool


def one_line(
    snapshot: Snapshot, site: SiteState, measure: Measure, focus: int, width_px: float
) -> Figure:
    feeders = _feeders(snapshot.scenario.topology, site, measure, focus)
    hidden = len(feeders) - MAX_FEEDERS
    if hidden > 0:
        sign = 1 if measure.low_is_worse else -1
        worst = sorted(feeders, key=lambda each: (not each.dead, sign * each.worst))
        feeders = sorted(worst[:MAX_FEEDERS])
    plot_px = width_px - MARGINS_PX
    buses = math.ceil(len(feeders) / max(plot_px // FEEDER_PX, 1))
    across = math.ceil(len(feeders) / buses)
    index = np.arange(len(feeders))
    x, y = (index % across + 0.5) / across, -(index // across)

    nodes = _supply(snapshot, site) if focus == 0 else _upstream(snapshot, site, focus)
    apart = min(1 / len(nodes), 190 / plot_px)
    places = [apart * (at + 0.5) for at in reversed(range(len(nodes)))]
    bars = [(places[0], SUPPLY_Y, RISER_X, SUPPLY_Y), (RISER_X, SUPPLY_Y, RISER_X, 1 - buses)]
    bars += [(RISER_X, -bus, x[y == -bus].max(), -bus) for bus in range(buses)]
    drops = [(at_x, at_y, at_x, at_y - 0.2) for at_x, at_y in zip(x, y, strict=True)]
    figure = blank()
    figure["data"] = [wires(bars, 3), wires(drops, 1.5), _marks(nodes, places, apart * plot_px)]
    figure["data"].append(_breakers(feeders, x, y - 0.2, measure, plot_px / across))
    layout, ends = figure["layout"], [-0.05 - buses, SUPPLY_Y + 0.6]
    layout["xaxis"]["range"], layout["yaxis"]["range"] = [0, 1], ends
    scale = measure.colour_axis(np.array([each.worst for each in feeders if not each.dead]))
    layout["coloraxis"] = scale | {"showscale": False}
    if hidden > 0:
        words = f"The {MAX_FEEDERS} worst of {MAX_FEEDERS + hidden:,}"
        layout["annotations"] = [{"x": 0.5, "y": 0.18, "text": words, "showarrow": False}]
    return figure | {"least_px": 16 + BUS_PX * (ends[1] - ends[0])}


def own_loads(snapshot: Snapshot, site: SiteState, focus: int) -> str:
    """What the diagram's feeders leave unsaid."""
    topology = snapshot.scenario.topology
    if focus == 0:
        parts = [f"{label} {megawatts(snapshot.now(column))}" for label, column in USES.items()]
        for store, label in STORE_LABELS.items():
            if store != "site_storage" and snapshot.scenario.store_tables(store):
                parts.append(f"{label.lower()} {_store_words(snapshot, store)}")
        mean = f"{span(snapshot.scenario.site.ceiling_window_s)} means"
        return f"{', '.join(parts)}. These and the supply are {mean}; breakers are at this instant."
    racks = slice(topology.first_rack[focus], topology.last_rack[focus])
    racks_mw, below = site.rack_mw[racks].sum(), topology.parent == focus
    own_mw = site.flow_mw[focus] - (site.flow_mw[below].sum() if below.any() else racks_mw)
    label = "Sidecars draw" if topology.kind[focus] == ROW else "Cooling, network and losses take"
    return f"{label} another {power_words(own_mw)}." if own_mw >= 5e-4 else ""


def _feeders(topology: Topology, site: SiteState, measure: Measure, focus: int) -> list[Feeder]:
    if topology.kind[focus] == ROW:
        return [
            Feeder(focus, f"rack {rack + 1:,}", site.rack_mw[rack], measure.by_rack[rack],
                   measure.by_rack[rack], not site.rack_powered[rack])
            for rack in range(topology.first_rack[focus], topology.last_rack[focus])
        ]  # fmt: skip
    return [
        Feeder(int(each), topology.ids[each].rpartition("/")[2], site.flow_mw[each],
               measure.by_device[each], measure.worst_beneath[each],
               site.dead[each] | site.unfed[each])
        for each in np.flatnonzero(topology.parent == focus)
    ]  # fmt: skip


def _supply(snapshot: Snapshot, site: SiteState) -> list[Node]:
    """The utility, its meter, and the generators and site storage behind it."""
    utility = Node(
        0, "diamond", style.GREY, "Utility", f"up to {megawatts(snapshot.last('ceiling_mw'))}"
    )
    nodes = [
        utility._replace(colour=OFF, value="lost")
        if site.utility_lost or site.unfed[0]
        else utility
    ]
    nodes = [*nodes * (not snapshot.is_island), _source(snapshot, snapshot.supply)]
    if snapshot.scenario.generators and not snapshot.is_island:
        nodes.append(_source(snapshot, "generation_mw"))
    if snapshot.scenario.site_storage:
        colour, words = (
            style.SIGNALS["site_storage_mw"].colour,
            _store_words(snapshot, "site_storage"),
        )
        nodes.append(Node(0, "hexagon", colour, "Site storage", words))
    return nodes


def _store_words(snapshot: Snapshot, store: str) -> str:
    reading = store_reading(snapshot, store)
    return reading.detail if "%" in reading.value else f"{reading.value} {reading.detail}".strip()


def _upstream(snapshot: Snapshot, site: SiteState, focus: int) -> list[Node]:
    """The meter, and the breakers from there down to this device."""
    topology, nodes, device = snapshot.scenario.topology, [], focus
    while device:
        share = site.flow_mw[device] / site.rating_mw[device]
        colour = ALARM if share > 1 else style.GREY
        words = f"{100 * share:.0f} % of {site.rating_mw[device]:,.3g} MW"
        if site.dead[device] or site.unfed[device]:
            colour, words = OFF, "no power"
        nodes.append(Node(device, "square", colour, topology.ids[device].rpartition("/")[2], words))
        device = int(topology.parent[device])
    return [_source(snapshot, snapshot.supply), *nodes[::-1]]


def _source(snapshot: Snapshot, column: str) -> Node:
    label = "Meter" if column == "grid_mw" else "Generators"
    return Node(0, "circle", style.SIGNALS[column].colour, label, megawatts(snapshot.now(column)))


def _marks(nodes: list[Node], x: list[float], room_px: float) -> dict[str, Any]:
    marker = {"symbol": [each.symbol for each in nodes], "color": [each.colour for each in nodes]}
    labels = [(each.name, f"<b>{each.value}</b>") for each in nodes]
    drawn = symbols(x, [SUPPLY_Y] * len(x), marker, labels, "top center", room_px)
    return drawn | {"customdata": [each.device for each in nodes], "hoverinfo": "none"}


def _breakers(
    feeders: list[Feeder], x: Any, y: Any, measure: Measure, room_px: float
) -> dict[str, Any]:
    """Each has the colour of the worst thing that it feeds, and names that where it differs."""
    labels, hovers = [], []
    for each in feeders:
        flow, value = power_words(each.flow_mw), f"<b>{measure.words(each.value)}</b>"
        beneath = f"worst {measure.words(each.worst)}"
        differs = measure.words(each.worst) != measure.words(each.value) and not each.dead
        if each.dead:
            value, flow = "<b>no power</b>", ""
        name = each.name if room_px > ROOMY_PX else each.name.replace("switchboard", "board")
        lines = (
            [f"{value} {flow}", beneath * differs]
            if room_px > 130
            else [value, beneath if differs else flow]
        )
        labels.append([name, *lines])
        hovers.append("<br>".join([html.escape(each.name), value, flow, *[beneath] * differs]))
    marker = {
        "symbol": ["square-x" if each.dead else "square" for each in feeders],
        "color": [
            OFF if each.dead else ALARM if each.worst >= measure.alarm else float(each.worst)
            for each in feeders
        ],
        "coloraxis": "coloraxis",
        "size": 14,
        "line": {"color": style.GREY, "width": 1},
    }
    return symbols(x.tolist(), y.tolist(), marker, labels, "bottom center", room_px) | {
        "customdata": [each.device for each in feeders],
        "hovertext": hovers,
        "hoverinfo": "text",
    }
