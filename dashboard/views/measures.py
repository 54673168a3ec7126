"""What the Site view can be coloured by."""

from typing import NamedTuple

import numpy as np

from powerctl.dashboard.snapshot import SiteState
from powerctl.models.core.arrays import Floats
from powerctl.models.core.topology import ROW
from powerctl.scenario.model import Scenario

LABELS = {
    "loading": "Loading",
    "heat": "Breaker heat",
    "cap": "GPU cap",
    "temperature": "Temperature",
}
# Lightness falls all the way, so the order survives any colour blindness. Dark is always worse.
SCALE = [(0, "#d5e8f3"), (0.45, "#8fc1e3"), (0.72, "#4f94cd"), (0.87, "#7a4fae"), (1, "#9c0f5f")]


class Measure(NamedTuple):
    title: str
    unit: str
    by_rack: Floats
    by_device: Floats
    best: float
    worst: float

    def colour_axis(self) -> dict:
        return {
            "colorscale": SCALE,
            "reversescale": self.best > self.worst,
            "cmin": min(self.best, self.worst),
            "cmax": max(self.best, self.worst),
            "colorbar": {
                "title": {
                    "text": f"{self.title} ({self.unit})",
                    "side": "right",
                    "font": {"size": 12},
                },
                "thickness": 10,
                "outlinewidth": 0,
                "x": 1.005,
            },
        }


def measure(name: str, site: SiteState, scenario: Scenario) -> Measure:
    topology = scenario.topology
    rows = np.flatnonzero(topology.kind == ROW)
    row_of_rack = np.repeat(rows, (topology.last_rack - topology.first_rack)[rows])
    platforms = list(scenario.platforms_used().values())
    if name == "loading":
        nameplate_mw = np.array([each.rack_kw / 1e3 for each in platforms])
        by_rack = 100 * site.rack_mw / nameplate_mw[scenario.platform_by_rack()]
        by_device = 100 * site.flow_mw / np.where(site.rating_mw > 0, site.rating_mw, np.nan)
        return Measure("Load", "% of rating", by_rack, by_device, 20, 110)
    if name == "heat":
        heat = 100 * site.heat_share
        return Measure("Breaker heat", "% of trip", heat[row_of_rack], heat, 0, 100)
    if name == "cap":
        mean_w = topology.sum_racks(site.rack_cap_w) / (topology.last_rack - topology.first_rack)
        limit_w = max(each.gpu_limit_w for each in platforms)
        least_w = min(each.gpu_min_w for each in platforms)
        return Measure("GPU cap", "W", site.rack_cap_w, mean_w, limit_w, least_w)
    ends = np.column_stack([topology.first_rack, topology.last_rack]).ravel()
    hottest_c = np.fmax.reduceat(np.append(site.rack_gpu_c, 0), ends)[::2]
    return Measure("Hottest GPU", "°C", site.rack_gpu_c, hottest_c, 40, 95)
