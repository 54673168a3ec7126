"""Every rack as one cell of one heat map, which stays quick at any size of site."""

import html
import math

import numpy as np

from powerctl.dashboard.address import NARROW_PX
from powerctl.dashboard.figures import blank, fitted, packed, shortened
from powerctl.dashboard.snapshot import SiteState
from powerctl.dashboard.views.measures import ALARM, OFF, Measure
from powerctl.models.core.arrays import Ints
from powerctl.models.core.topology import BUILDING, ROW, Topology
from powerctl.report import style
from powerctl.report.panels import Figure

WIDTH_PER_HEIGHT = 3.4
MAX_LABELS = 64
MOST_GAPPED_CELLS = 4000  # with gaps, Plotly paints the cells one by one


def rack_map(
    topology: Topology,
    site: SiteState,
    measure: Measure,
    focus: int,
    faults: list[int],
    width_px: float,
) -> Figure:
    """The whole site, or the building that `focus` is in. A row of racks is a column of cells."""
    building = topology.building[focus]
    buildings = range(len(topology.tables)) if building < 0 else [building]
    blocks = [block(topology, each) for each in buildings]
    racks, corners = floor_plan(blocks, WIDTH_PER_HEIGHT if width_px > NARROW_PX else 0.3)
    there, values = racks >= 0, measure.on_map[racks]
    on = there & site.rack_powered[racks]
    rows = np.zeros(racks.shape)
    for (top, left), each in zip(corners, blocks, strict=True):
        rows[top : top + each.shape[0], left : left + each.shape[1]] = 1 + np.arange(each.shape[1])
    name = "Rack %{customdata:,} in row-%{text}"
    reading = (
        f"{measure.title}: %{{z:,.{measure.digits}f}} {measure.unit}"  # which may be its row's
    )
    cells = {
        "type": "heatmap",
        "z": packed(np.where(on, values, np.nan)),
        "customdata": packed(racks + 1, "i4"),
        "text": packed(rows, "i2"),
        "coloraxis": "coloraxis",
        "hoverongaps": False,
        "hovertemplate": f"{name}<br>{reading}<extra></extra>",
        "x0": 1,
        "y0": 1,
    }
    if width_px > 7 * racks.shape[1] and racks.size < MOST_GAPPED_CELLS:
        cells |= {"xgap": 1, "ygap": 1}
    figure = blank()
    figure["data"] = [cells]
    for where, z, colour, hover in (
        (on & (values >= measure.alarm), values, ALARM, cells["hovertemplate"]),
        (there & ~on, 1, OFF, f"{name}: no power<extra></extra>"),
    ):
        if where.any():
            figure["data"].append(cells | {
                "z": packed(np.where(where, z, np.nan)), "coloraxis": None, "showscale": False,
                "colorscale": [[0, colour], [1, colour]], "hovertemplate": hover,
            })  # fmt: skip
    layout, (height, width) = figure["layout"], racks.shape
    layout["coloraxis"] = measure.colour_axis(values[on])
    outlined = [(each, "dash") for each in faults[:MAX_LABELS]]
    outlined += [(focus, "solid")] * bool(topology.kind[focus] > BUILDING)
    layout["shapes"] = [shape for each in outlined for shape in _outline(racks, topology, *each)]
    if building < 0:
        across = len({left for _, left in corners})
        figure["data"].append(_names(topology, corners, (width_px - 110) / across))
        layout["xaxis"]["range"], layout["yaxis"]["range"] = [0.5, width + 0.5], [height + 0.5, 0.5]
        least_px = 22 + (40 if len(corners) > 16 else 64) * len({top for top, _ in corners})
        return fitted(figure, l=4, r=76, t=18, b=4) | {"least_px": least_px}
    plain = {"showgrid": False, "zeroline": False, "fixedrange": True, "tickformat": "d"}
    title = f"Row of {html.escape(topology.building_ids[building])}"
    layout["xaxis"] = style.axis(title, range=[0.5, width + 0.5], **plain)
    layout["yaxis"] = style.axis("Rack in its row", range=[height + 0.5, 0.5], **plain)
    return fitted(figure, l=48, r=76, t=8)


def block(topology: Topology, building: int) -> Ints:
    """[place in the row, row]: the rack there, or -1."""
    rows = (topology.kind == ROW) & (topology.building == building)
    first, last = topology.first_rack[rows], topology.last_rack[rows]
    racks = first + np.arange((last - first).max())[:, None]
    return np.where(racks < last, racks, -1)


def floor_plan(
    blocks: list[Ints], shape: float = WIDTH_PER_HEIGHT
) -> tuple[Ints, list[tuple[int, int]]]:
    """The blocks side by side with room for their names, and the corner of each."""
    if len(blocks) == 1:
        return blocks[0], [(0, 0)]
    height, width = np.max([each.shape for each in blocks], axis=0)
    across = math.ceil(math.sqrt(shape * len(blocks) * height / width))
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


def _names(topology: Topology, corners: list[tuple[int, int]], room_px: float) -> dict:
    named, size_px = corners * (len(corners) <= MAX_LABELS), 12 if len(corners) <= 16 else 10
    return {
        "type": "scatter",
        "mode": "text",
        "x": [left + 0.5 for _, left in named],
        "y": [top + 0.5 for top, _ in named],
        "text": [shortened(name, room_px, size_px) for name in topology.building_ids],
        "textposition": "top right",
        "textfont": {"size": size_px},
        "cliponaxis": False,
        "hoverinfo": "skip",
    }


def _outline(racks: Ints, topology: Topology, device: int, dash: str) -> list[dict]:
    """It is empty for a device that is not on the map."""
    under = (racks >= topology.first_rack[device]) & (racks < topology.last_rack[device])
    if not under.any():
        return []
    x, y = (np.flatnonzero(under.any(axis=axis)).tolist() for axis in (0, 1))
    corners = {"x0": x[0] + 0.5, "x1": x[-1] + 1.5, "y0": y[0] + 0.5, "y1": y[-1] + 1.5}
    look = {"color": style.INK, "width": 2.5, "dash": "3px,2px" if dash == "dash" else dash}
    return [corners | {"type": "rect", "line": look}]
