"""The most loaded rows and the hottest racks, by name."""

from typing import Any

import numpy as np
from dash import html

from powerctl.dashboard.address import Choices
from powerctl.dashboard.snapshot import SiteState
from powerctl.dashboard.views.measures import measure, row_of_racks
from powerctl.dashboard.widgets import Panes, card
from powerctl.models.core.arrays import Floats, Ints
from powerctl.models.core.topology import ROW
from powerctl.scenario.model import Scenario

PLACES = 4
LISTS = {"rows": "Most loaded rows", "racks": "Hottest racks"}
Entry = tuple[str, str, str, bool]  # its name, its figures, its link, and whether it is in alarm


def layout() -> html.Div:
    def items(name: str) -> html.Ol:
        ids = (f"worst-{name}-{place}" for place in range(PLACES))
        rows = [html.Li([html.A(id=each), html.Span(id=f"{each}-value")]) for each in ids]
        return html.Ol(rows, id=f"worst-{name}")

    where = [[html.Span(id=f"worst-{name}-where", className="note")] for name in LISTS]
    cards = [
        card(title, items(name), tools=tools)
        for (name, title), tools in zip(LISTS.items(), where, strict=True)
    ]
    return html.Div(cards, className="pair", id="ranking")


def draw(site: SiteState, scenario: Scenario, focus: int, choices: Choices) -> Panes:
    topology, row_of = scenario.topology, row_of_racks(scenario.topology)
    load, gpus = (measure(name, site, scenario) for name in ("loading", "temperature"))
    racks = np.arange(topology.first_rack[focus], topology.last_rack[focus])
    under = np.flatnonzero(topology.devices_under(topology.ids[focus]) & (topology.kind == ROW))
    lists: dict[str, list[Entry]] = {name: [] for name in LISTS}
    for row in _highest(load.by_device, under):
        words = f"{load.words(load.by_device[row])} of rating, {site.flow_mw[row] * 1e3:,.0f} kW"
        own = np.arange(topology.first_rack[row], topology.last_rack[row])
        words += "".join(
            f"; hottest is rack {each + 1:,}" for each in _highest(gpus.by_rack, own)[:1]
        )
        link = choices.link(focus=topology.ids[row])
        lists["rows"].append((topology.ids[row], words, link, load.by_device[row] >= load.alarm))
    for rack in _highest(gpus.by_rack, racks):
        row_id, gpu_c = topology.ids[row_of[rack]], gpus.by_rack[rack]
        words = f"{gpu_c:.2f} °C" + ", no power" * (not site.rack_powered[rack])
        link = choices.link(focus=row_id, measure="temperature")
        lists["racks"].append((f"rack {rack + 1:,} in {row_id}", words, link, gpu_c >= gpus.alarm))
    panes: dict[str, Any] = {}
    for name, entries in lists.items():
        where = f"in {topology.ids[focus]}, " * bool(focus) + "at this instant"
        panes[f"worst-{name}-where.textContent"] = where if entries else "not modelled"
        for place, entry in enumerate([*entries, *[("", "", "", False)] * PLACES][:PLACES]):
            at, (label, words, link, alarm) = f"worst-{name}-{place}", entry
            panes |= {f"{at}.textContent": label, f"{at}.href": link, f"{at}.hidden": not label}
            panes |= {
                f"{at}-value.textContent": words,
                f"{at}-value.className": "bad" * bool(alarm),
            }
    return panes


def _highest(values: Floats, among: Ints) -> Ints:
    known = among[~np.isnan(values[among])]
    return known[np.argsort(-values[known], kind="stable")[:PLACES]]
