"""The report's charts, fitted to a screen that they fill and redraw on."""

import base64
import html
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from powerctl.dashboard.address import Choices
from powerctl.dashboard.snapshot import Snapshot
from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.panels import LETTER_PX, Columns, Figure, Panel, event_marks, time_chart
from powerctl.report.timeline import Line

TYPE_PX = 12  # what figures are laid out for
POINTS = 1000  # a line; each pair is the lowest and highest of its interval
LEAST_PLOT_PX, LEAST_PANEL_PX = 360, 90
LEAST_TICKS = 5  # asked for fewer, Plotly may draw only one, which is no scale
SIDES_PX, ROW_PX = 100, 19  # a chart's margins with its card's, and a row of a legend


class Span(NamedTuple):
    from_s: float
    to_s: float


def span_of(snapshot: Snapshot, choices: Choices) -> Span:
    """The span that was zoomed to, or else the latest window."""
    if choices.zoom:
        return Span(*choices.zoom)
    time_s = snapshot.column("time_s")
    first_s, last_s = (float(time_s[0]), float(time_s[-1])) if len(time_s) else (0.0, 0.0)
    if not choices.window_s:
        return Span(first_s, max(last_s, first_s + 1))
    from_s = max(first_s, last_s - choices.window_s)
    return Span(from_s, from_s + choices.window_s)


def half_px(choices: Choices) -> float:
    """The width of each of a pair of charts, which a phone shows one above the other."""
    return choices.width_px if choices.narrow else choices.width_px / 2


def no_chart(snapshot: Snapshot, span: Span) -> Figure | None:
    """A figure that says why there is nothing to draw, if that is so."""
    if not snapshot.series.rows:
        return blank(
            "Nothing has run yet. Press Play or Step." if snapshot.in_force else "No figures."
        )
    time_s = snapshot.column("time_s")
    if span.to_s < time_s[0]:
        return blank("This span is no longer kept. Leave the zoom.")
    if span.from_s > time_s[-1]:
        return blank(
            "The run has not reached this span.<br>It may have been reset. Leave the zoom."
        )
    return None


def strip_chart(
    panels: Sequence[Panel],
    snapshot: Snapshot,
    span: Span,
    width_px: float,
    column: Columns | None = None,
    marks: Sequence[Line] | None = None,
) -> Figure:
    """Panels on one time axis, each headed by its name and legend, with its unit on the axis."""
    panels = [panel for panel in panels if panel.lines]
    if empty := no_chart(snapshot, span) if panels else blank():
        return empty
    figure = time_chart(panels, column or snapshot.between(*span), points=POINTS)
    return headed(figure, panels, span, width_px, snapshot.marks if marks is None else marks)


def headed(
    figure: Figure, panels: Sequence[Panel], span: Span, width_px: float, marks: Sequence[Line]
) -> Figure:
    """Lay the panels out at their least height, with room above each for its legend."""
    layout, plot_px = figure["layout"], width_px - SIDES_PX
    scale = min(LEAST_PLOT_PX, LEAST_PANEL_PX * len(panels)) / sum(
        each.height_px for each in panels
    )
    titles = [each.title.removesuffix(")").rpartition(" (")[::2] for each in panels]
    rows = [
        legend_rows(name, [each.label for each in panel.lines.values() if each.label], plot_px)
        for (name, _), panel in zip(titles, panels, strict=True)
    ]
    gaps_px = [7 + ROW_PX * each for each in rows]
    whole_px = top_px = scale * sum(each.height_px for each in panels) + sum(gaps_px[1:])
    for index, (panel, (name, unit)) in enumerate(zip(panels, titles, strict=True)):
        suffix = str(index + 1) if index else ""
        top_px -= gaps_px[index] if index else 0
        high, top_px = top_px / whole_px, top_px - scale * panel.height_px
        low = max(top_px / whole_px, 0)
        layout[f"yaxis{suffix}"] |= {
            "title": {"text": unit},
            "fixedrange": True,
            "domain": [low, high],
        }
        layout[f"yaxis{suffix}"]["nticks"] = max(3 + int(13 * (high - low)), LEAST_TICKS)
        layout[f"legend{suffix}"] = heading(name, high, rows[index] > 1)
    layout["xaxis"] |= {"range": list(span), "tickformat": ",~f", "hoverformat": ",.2f"}
    layout |= event_marks(marks, *span, plot_px)
    for label in layout["annotations"]:
        label["yanchor"] = "top"  # inside the chart, to clear its heading
    return fitted(figure, t=gaps_px[0] + 4) | {"least_px": whole_px + gaps_px[0] + 48}


def legend_rows(title: str, labels: Sequence[str], width_px: float) -> int:
    """A legend that does not fit beside its title goes under it, in columns."""
    widths_px = [46 + LETTER_PX * len(label) for label in labels]
    if 16 + 7 * len(title) + sum(widths_px) <= width_px:
        return 1
    across = len(labels) if sum(widths_px) <= width_px else width_px // max(widths_px)
    return 1 + math.ceil(len(labels) / max(across, 1))


def heading(name: str, top: float = 1, wraps: bool = False) -> dict[str, Any]:
    """A legend above its panel."""
    title = {
        "text": f"<b>{name}</b>  ",
        "side": "top" if wraps else "left",
        "font": {"size": TYPE_PX},
    }
    place = {"x": 0, "y": top, "xanchor": "left", "yanchor": "bottom"}
    return place | {
        "orientation": "h",
        "title": title,
        "bgcolor": "rgba(0,0,0,0)",
        "maxheight": 400,
    }


def fitted(figure: Figure, **margin_px: int) -> Figure:
    """Takes its size from the page. Fixed margins spare Plotly a second pass at each redraw."""
    layout = figure["layout"]
    layout.pop("height", None)
    layout["margin"] = {"l": 62, "r": 14, "t": 30, "b": 44, "autoexpand": False} | margin_px
    layout["legend"] = layout.get("legend", {}) | {"uirevision": "kept"}  # what a click has hidden
    for axis in (each for name, each in layout.items() if name[1:5] == "axis" and "title" in each):
        axis["title"]["font"], axis["ticklabelstandoff"] = {"size": TYPE_PX}, 3
        axis |= {"ticklabeloverflow": "allow", "tickangle": 0}  # or it measures every label
    for trace in figure["data"]:
        if trace.get("mode") == "lines":
            trace["x"], trace["y"] = packed(trace["x"], "f8"), packed(trace["y"], "f8")
            if trace["line"]["color"] == style.SIGNALS["grid_mw"].colour:
                trace["line"]["width"] = 2
    return figure


def set_type_size(figure: Figure, type_px: float | None) -> None:
    """On a large screen the page's type is larger, and a chart's type and lines grow with it."""
    scale = max((type_px or 0) / TYPE_PX, 1)

    def enlarged(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: enlarged(each, key) for key, each in value.items()}
        return value * scale if name in ("size", "width", "l", "r", "t", "b") else value

    figure |= {"data": list(map(enlarged, figure["data"])), "layout": enlarged(figure["layout"])}


def packed(values: ArrayLike, dtype: str = "f4") -> dict[str, str]:
    """Plotly's binary arrays, which cost far less to write and to read than JSON numbers."""
    array = np.ascontiguousarray(values, f"<{dtype}")
    shape = ",".join(map(str, array.shape))
    return {"dtype": dtype, "shape": shape, "bdata": base64.b64encode(array.tobytes()).decode()}


def unpacked(values: dict[str, str]) -> Floats:
    return np.frombuffer(base64.b64decode(values["bdata"]), f"<{values['dtype']}")


def blank(words: str = "") -> Figure:
    """A figure without axes."""
    hidden = {"visible": False, "fixedrange": True}
    layout = style.base_layout(0) | {"xaxis": hidden, "yaxis": dict(hidden), "showlegend": False}
    if words:
        layout["annotations"] = [centred(words) | {"font": {"size": 14}}]
    return fitted({"data": [], "layout": layout | {"hovermode": "closest"}}, l=8, r=8, t=8, b=8)


def centred(words: str, height: float = 0.5) -> dict[str, Any]:
    middle = {"x": 0.5, "y": height, "xref": "paper", "yref": "paper", "yanchor": "middle"}
    return middle | {"text": words, "showarrow": False}


def shortened(name: str, room_px: float, size_px: int = TYPE_PX) -> str:
    """A user's name as a chart's text, without its middle if it would not fit."""
    most = max(int(room_px / (LETTER_PX * size_px / TYPE_PX)), 5)
    cut = name if len(name) <= most else f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"
    return html.escape(cut, quote=False)
