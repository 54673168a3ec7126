"""Every rack as one cell of one heat map, which stays quick at any size of site."""

import html
import math

import numpy as np

from powerctl.dashboard.figures import blank, fitted, packed
from powerctl.dashboard.snapshot import SiteState
from powerctl.dashboard.views.measures import Measure
from powerctl.models.core.arrays import Ints
from powerctl.models.core.topology import ROW, Topology
from powerctl.report import style
from powerctl.report.panels import Figure

WIDTH_PER_HEIGHT = 3.4
MAX_LABELS = 64
OFF = "#ff8a3d"


def rack_map(topology: Topology, site: SiteState, measure: Measure, focus: int) -> Figure:
    """The whole site, or the building that `focus` is in. A row of racks is a column of cells."""
    building = topology.building[focus]
    buildings = range(len(topology.tables)) if building < 0 else [building]
    racks, corners = floor_plan([block(topology, each) for each in buildings])
    there = racks >= 0
    cells = {
        "type": "heatmap",
        "z": packed(np.where(there & site.rack_powered[racks], measure.by_rack[racks], np.nan)),
        "customdata": packed(racks + 1, "i4"),
        "coloraxis": "coloraxis",
        "hoverongaps": False,
        "hovertemplate": f"Rack %{{customdata:,}}: %{{z:,.0f}} {measure.unit}<extra></extra>",
        "x0": 1,
        "y0": 1,
    }
    if racks.size < 4000:
        cells |= {"xgap": 1, "ygap": 1}
    figure = blank()
    figure["data"] = [cells]
    if (off := there & ~site.rack_powered[racks]).any():
        figure["data"].append(cells | {
            "z": packed(np.where(off, 1, np.nan)), "coloraxis": None, "showscale": False,
            "colorscale": [[0, OFF], [1, OFF]],
            "hovertemplate": "Rack %{customdata:,}: no power<extra></extra>",
        })  # fmt: skip
    layout, (height, width) = figure["layout"], racks.shape
    layout["coloraxis"] = measure.colour_axis()
    if building < 0:
        figure["data"].append(_names(topology, corners))
        layout["xaxis"]["range"], layout["yaxis"]["range"] = [0.5, width + 0.5], [height + 0.5, 0.5]
        return fitted(figure, l=4, r=76, t=18, b=4)
    plain = {"showgrid": False, "zeroline": False, "fixedrange": True, "tickformat": "d"}
    name = html.escape(topology.building_ids[building])
    layout["xaxis"] = style.axis(f"Row of {name}", range=[0.5, width + 0.5], **plain)
    layout["yaxis"] = style.axis("Rack in its row", range=[height + 0.5, 0.5], **plain)
    if focus != 1 + building:
        layout["shapes"] = [_outline(racks, topology, focus)]
    return fitted(figure, l=48, r=76, t=8)


def block(topology: Topology, building: int) -> Ints:
    """[place in the row, row]: the rack there, or -1."""
    rows = (topology.kind == ROW) & (topology.building == building)
    first, last = topology.first_rack[rows], topology.last_rack[rows]
    racks = first + np.arange((last - first).max())[:, None]
    return np.where(racks < last, racks, -1)


def floor_plan(blocks: list[Ints]) -> tuple[Ints, list[tuple[int, int]]]:
    """The blocks side by side with room for their names, and the corner of each."""
    if len(blocks) == 1:
        return blocks[0], [(0, 0)]
    height, width = np.max([each.shape for each in blocks], axis=0)
    across = math.ceil(math.sqrt(WIDTH_PER_HEIGHT * len(blocks) * height / width))
    down = math.ceil(len(blocks) / min(across, len(blocks)))
    across = math.ceil(len(blocks) / down)
    gap_y, gap_x = math.ceil(height * min(0.12 * down, 0.7)), math.ceil(width / 20)
    plan = np.full((down * (height + gap_y) - gap_y, across * (width + gap_x) - gap_x), -1)
    corners = []
    for index, each in enumerate(blocks):
        top, left = index // across * (height + gap_y), index % across * (width + gap_x)
        plan[top : top + each.shape[0], left : left + each.shape[1]] = each
        corners.append((int(top), int(left)))
    return plan, corners


def _names(topology: Topology, corners: list[tuple[int, int]]) -> dict:
    named = corners if len(corners) <= MAX_LABELS else []
    return {
        "type": "scatter",
        "mode": "text",
        "x": [left + 0.5 for _, left in named],
        "y": [top + 0.5 for top, _ in named],
        "text": [html.escape(name) for name in topology.building_ids],
        "textposition": "top right",
        "textfont": {"size": 12 if len(corners) <= 16 else 10},
        "cliponaxis": False,
        "hoverinfo": "skip",
    }


def _outline(racks: Ints, topology: Topology, device: int) -> dict:
    under = (racks >= topology.first_rack[device]) & (racks < topology.last_rack[device])
    columns = np.flatnonzero(under.any(axis=0)).tolist()
    across = {"x0": columns[0] + 0.5, "x1": columns[-1] + 1.5, "y0": 0, "y1": 1, "yref": "paper"}
    return across | {"type": "rect", "line": {"color": style.INK, "width": 3}}
