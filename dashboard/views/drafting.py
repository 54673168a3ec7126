"""The wires and labelled symbols that both one-line diagrams are drawn with."""

from collections.abc import Sequence
from typing import Any

from powerctl.dashboard.figures import shortened
from powerctl.report import style

MARGINS_PX = 40  # of a diagram and its card
GAP_PX = 14  # between the names of neighbours
ROOMY_PX = 110  # a symbol with less room than this gets small type


def wires(segments: list[Any], width_px: float) -> dict[str, Any]:
    """Each segment is (x0, y0, x1, y1)."""
    x = [each for x0, _, x1, _ in segments for each in (float(x0), float(x1), None)]
    y = [each for _, y0, _, y1 in segments for each in (float(y0), float(y1), None)]
    line = {"color": style.GREY, "width": width_px}
    return {"mode": "lines", "x": x, "y": y, "line": line, "hoverinfo": "skip"}


def symbols(
    x: Sequence[float],
    y: Sequence[float],
    marker: dict[str, Any],
    labels: Sequence[Sequence[str]],
    side: str,
    room_px: float,
) -> dict[str, Any]:
    """Each label is a name, which is shortened to fit, and the lines under it."""
    size_px = 12 if room_px > ROOMY_PX else 10
    return {
        "mode": "markers+text",
        "x": list(x),
        "y": list(y),
        "marker": {"size": 18, "opacity": 1} | marker,
        "text": [
            "<br>".join([shortened(name, room_px - GAP_PX, size_px), *lines])
            for name, *lines in labels
        ],
        "textposition": side,
        "textfont": {"size": size_px},
        "cliponaxis": False,
    }
