"""The one callback that draws: it sends a page what has changed since its last frame.

The page asks for the next frame only when it has drawn this one (assets/dashboard.js), so a slow
browser gets fewer frames and never a queue of them.
"""

import time
import zlib
from typing import Any

from dash import ClientsideFunction, Dash, Input, Output, State, no_update
from plotly.io.json import to_json_plotly

from powerctl.dashboard import hands_on, status, transport
from powerctl.dashboard.figures import set_type_size
from powerctl.dashboard.room import LIVE, Room
from powerctl.dashboard.views import VIEWS
from powerctl.dashboard.widgets import Panes, tell
from powerctl.errors import InputError

CHOICES = {
    "view": "view.data",
    "source": "source.data",
    "window_s": "window.value",
    "zoom": "zoom.data",
    "type_px": "type-size.data",
} | {name: place for view in VIEWS.values() for name, place in view.CHOICES.items()}
PANES = [
    "log.children",
    *transport.PANES,
    *hands_on.PANES,
    *(pane for view in VIEWS.values() for pane in view.PANES),
]


def connect(app: Dash, room: Room) -> None:
    @app.callback(
        output={
            "frame": Output("frame", "data"),
            "panes": {pane: Output(*pane.split(".")) for pane in PANES},
        },
        inputs={
            "_tick": Input("tick", "data"),
            "choices": {name: Input(*place.split(".")) for name, place in CHOICES.items()},
            "before": State("frame", "data"),
        },
    )
    def draw(_tick: Any, choices: dict[str, Any], before: dict[str, Any] | None) -> dict[str, Any]:
        frame, panes = next_frame(room, choices, before or {})
        return {"frame": frame, "panes": dict.fromkeys(PANES, no_update) | panes}

    app.clientside_callback(ClientsideFunction("powerctl", "drawn"), Input("frame", "data"))


def next_frame(
    room: Room, choices: dict[str, Any], before: dict[str, Any]
) -> tuple[dict[str, Any], Panes]:
    """What the page keeps of this frame, and the panes that differ from the one before."""
    key, view = choices["source"], VIEWS[choices["view"] or "power"]
    snapshot, now = room.source(key).snapshot(), time.monotonic()
    frame = before | {"stamp": snapshot.stamp, "choices": choices, "at": now}
    panes: Panes = {}
    if snapshot.stamp != before.get("stamp"):
        live = room.live if key == LIVE else None
        frame["texts"] = status.draw(snapshot)
        panes |= transport.draw(snapshot, key, live) | hands_on.draw(live) | status.log(snapshot)
    stale = snapshot.stamp != before.get("view_stamp") or view.FOLLOWS_FILES
    due = stale and abs(now - before.get("view_at", 0)) >= view.EVERY_S
    if due or choices != before.get("choices"):
        frame |= {"view_stamp": snapshot.stamp, "view_at": now}
        try:
            panes |= view.draw(room, snapshot, choices)
        except InputError as error:  # a damaged run, say; the rest of the page goes on
            tell(str(error), "bad")
    for pane in panes:
        if pane.endswith(".figure"):
            set_type_size(panes[pane], choices["type_px"])
    sums = {pane: zlib.crc32(to_json_plotly(value).encode()) for pane, value in panes.items()}
    known = before.get("sums", {})
    frame["sums"] = known | sums
    return frame, {pane: value for pane, value in panes.items() if sums[pane] != known.get(pane)}
