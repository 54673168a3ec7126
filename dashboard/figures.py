"""The report's charts, fitted to a screen that they fill and redraw on."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from powerctl.dashboard.snapshot import Snapshot
from powerctl.report import style
from powerctl.report.panels import Columns, Figure, Panel, time_chart

TYPE_PX = 12  # what figures are laid out for
POINTS = 1000  # a line; each pair is the lowest and highest of its interval
LEAST_PLOT_PX, LEAST_PANEL_PX = 400, 90  # from these up, the gap above a panel holds its heading


class Span(NamedTuple):
    from_s: float
    to_s: float


def span_of(snapshot: Snapshot, window_s: float, zoom: Sequence[float] | None) -> Span:
    """The span that was zoomed to, or else the latest window. A window of 0 is all there is."""
    if zoom:
        return Span(*zoom)
    time_s = snapshot.column("time_s")
    first_s, last_s = (float(time_s[0]), float(time_s[-1])) if len(time_s) else (0.0, 0.0)
    if not window_s:
        return Span(first_s, max(last_s, first_s + 1))
    from_s = max(first_s, last_s - window_s)
    return Span(from_s, from_s + window_s)


def strip_chart(
    panels: Sequence[Panel],
    snapshot: Snapshot,
    span: Span,
    column: Columns | None = None,
    half_width: bool = False,
) -> Figure:
    """Panels on one time axis, each headed by its name and legend, with its unit on the axis."""
    panels = [panel for panel in panels if panel.lines]
    if not panels:
        return blank()
    if snapshot.series.rows and span.to_s < snapshot.column("time_s")[0]:
        return blank("This span is no longer kept. Leave the zoom.")
    scale = min(LEAST_PLOT_PX, LEAST_PANEL_PX * len(panels)) / sum(
        panel.height_px for panel in panels
    )
    panels = [panel._replace(height_px=round(panel.height_px * scale)) for panel in panels]
    figure = time_chart(panels, column or snapshot.between(*span), snapshot.events, POINTS)
    layout = figure["layout"]
    for index, panel in enumerate(panels):
        suffix = str(index + 1) if index else ""
        name, _, unit = panel.title.removesuffix(")").rpartition(" (")
        axis = layout[f"yaxis{suffix}"]
        low, high = axis["domain"]
        axis |= {"title": {"text": unit}, "fixedrange": True, "nticks": 3 + int(13 * (high - low))}
        layout[f"legend{suffix}"] = heading(name, high)
    layout["xaxis"] |= {"range": list(span), "tickformat": ",~f", "hoverformat": ",.2f"}
    layout["annotations"] = _spaced(layout.get("annotations", []), span, 500 if half_width else 860)
    return fitted(figure)


def _spaced(labels: list[dict[str, Any]], span: Span, width_px: int) -> list[dict[str, Any]]:
    """The events' labels that fit side by side, moved inside the chart to clear its heading."""
    kept, free_s = [], span.from_s
    for label in labels:
        end_s = label["x"] + (span.to_s - span.from_s) * (len(label["text"]) + 2) * 6 / width_px
        if label["x"] >= free_s and end_s <= span.to_s:
            kept.append(label | {"yanchor": "top"})
            free_s = end_s
    return kept


def heading(name: str, top: float = 1) -> dict[str, Any]:
    """A legend in one line above its panel."""
    title = {"text": f"<b>{name}</b>  ", "side": "left", "font": {"size": TYPE_PX}}
    place = {"x": 0, "y": top, "xanchor": "left", "yanchor": "bottom"}
    return place | {"orientation": "h", "title": title, "bgcolor": "rgba(0,0,0,0)"}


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


def blank(words: str = "") -> Figure:
    """A figure without axes."""
    hidden = {"visible": False, "fixedrange": True}
    layout = style.base_layout(0) | {"xaxis": hidden, "yaxis": dict(hidden), "showlegend": False}
    if words:
        middle = {"x": 0.5, "y": 0.5, "xref": "paper", "yref": "paper"}
        layout["annotations"] = [middle | {"text": words, "showarrow": False, "font": {"size": 14}}]
    return fitted({"data": [], "layout": layout | {"hovermode": "closest"}}, l=8, r=8, t=8, b=8)
