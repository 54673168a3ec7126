"""What the Site view can be coloured by."""

from typing import NamedTuple

import numpy as np

from powerctl.dashboard.snapshot import SiteState
from powerctl.models.core.arrays import Floats, Ints
from powerctl.models.core.topology import ROW, SWITCHBOARD, Topology
from powerctl.scenario.model import Scenario

LABELS = {
    "loading": "Loading",
    "heat": "Breaker heat",
    "cap": "GPU cap",
    "temperature": "Temperature",
}
# Lightness falls all the way, so the order survives any colour blindness. Dark is always worse.
SCALE = [(0, "#e3eff7"), (0.5, "#74aed9"), (1, "#16508c")]
ALARM, OFF = "#d6146e", "#ff8a3d"
NEAR_TRIP_PERCENT, BEST_PERCENT = 90, 5


class Measure(NamedTuple):
    title: str
    unit: str
    digits: int
    by_rack: Floats  # a rack's own
    on_map: Floats  # by rack, that of the breaker or the GPUs that it depends on
    by_device: Floats
    worst_beneath: Floats  # by device, the worst of it and all that it feeds
    alarm: float  # from which a value is drawn in the ALARM colour
    alarm_words: str
    least_span: float  # of the scale, so that noise does not look like a difference
    low_is_worse: bool = False

    def words(self, value: float) -> str:
        return "–" if np.isnan(value) else f"{value:,.{self.digits}f} {self.unit}"

    def colour_axis(self, shown: Floats) -> dict:
        """The scale spans the values shown, less those in alarm and a few, such as idle racks,
        that would take up its good end."""
        usual = shown[shown < self.alarm]
        ends = (0, 100 - BEST_PERCENT) if self.low_is_worse else (BEST_PERCENT, 100)
        low, high = np.percentile(usual, ends, method="nearest") if len(usual) else (0, 0)
        low, high = np.array([np.floor(low / self.least_span), np.ceil(high / self.least_span)])
        title = {"text": f"{self.title} ({self.unit})", "side": "right", "font": {"size": 12}}
        return {
            "colorscale": SCALE,
            "showscale": len(usual) > 0,  # with everything in alarm, nothing is blue
            "reversescale": self.low_is_worse,
            "cmin": float((low - (low == high) * self.low_is_worse) * self.least_span),
            "cmax": float((high + (low == high) * (not self.low_is_worse)) * self.least_span),
            "colorbar": {"title": title, "thickness": 10, "outlinewidth": 0, "x": 1.005},
        }


def row_of_racks(topology: Topology) -> Ints:
    rows = np.flatnonzero(topology.kind == ROW)
    return np.repeat(rows, (topology.last_rack - topology.first_rack)[rows])


def measure(name: str, site: SiteState, scenario: Scenario) -> Measure:
    topology, platforms = scenario.topology, list(scenario.platforms_used().values())
    rows = row_of_racks(topology)
    if name == "loading":
        nameplate_mw = np.array([each.rack_kw / 1e3 for each in platforms])
        by_rack = 100 * site.rack_mw / nameplate_mw[scenario.platform_by_rack()]
        load = 100 * site.flow_mw / np.where(site.rating_mw > 0, site.rating_mw, np.nan)
        values = by_rack, load[rows], load, _highest_beneath(load, topology)
        return Measure("Row's load", "%", 1, *values, 100.05, "is in an overloaded row", 1)
    if name == "heat":
        heat = 100 * site.heat_share
        values = heat[rows], heat[rows], heat, _highest_beneath(heat, topology)
        return Measure(
            "Row's heat to trip", "%", 1, *values, NEAR_TRIP_PERCENT, "is near a trip", 1
        )
    if name == "cap":
        caps_w = site.rack_cap_w
        mean_w = topology.sum_racks(caps_w) / (topology.last_rack - topology.first_rack)
        lowest_w = -_highest_rack(-caps_w, topology)
        return Measure("GPU cap", "W", 0, caps_w, caps_w, mean_w, lowest_w, np.inf, "", 10, True)
    hottest_c = _highest_rack(site.rack_gpu_c, topology)
    values = site.rack_gpu_c, site.rack_gpu_c, hottest_c, hottest_c
    lowest_c, *others = sorted({each.throttle_c for each in platforms})
    words = f"is at {lowest_c:g} °C or over, where the first platform throttles"
    return Measure(
        "Hottest GPU", "°C", 1, *values, lowest_c - 0.05, words if others else "is throttled", 0.25
    )


def _highest_rack(by_rack: Floats, topology: Topology) -> Floats:
    ends = np.column_stack([topology.first_rack, topology.last_rack]).ravel()
    return np.fmax.reduceat(np.append(by_rack, 0), ends)[::2]


def _highest_beneath(by_device: Floats, topology: Topology) -> Floats:
    highest = by_device.copy()
    for kind in (ROW, SWITCHBOARD):
        own = np.flatnonzero(topology.kind == kind)
        np.fmax.at(highest, topology.parent[own], highest[own])
    return highest
