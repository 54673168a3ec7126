"""Frames: each has what has changed on a page since its last one.

The page asks for the next frame only when it has drawn this one (assets/frames.js), so a slow
browser gets fewer frames and never a queue of them. A frame is no Dash callback, because even an
empty one of those costs a browser some 50 ms. Of the PANES, the page gives figures straight to
Plotly and the rest to Dash. Any other pane is a text or an attribute, which it sets itself.
"""

import time
import zlib
from typing import Any, NamedTuple

from dash import Dash
from flask import Response, jsonify, request
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs, get_plotlyjs_version

from powerctl.dashboard import event_log, hands_on, inputs_form, orders, status, transport
from powerctl.dashboard.actions import failure_words
from powerctl.dashboard.address import Choices
from powerctl.dashboard.figures import TYPE_PX, set_type_size
from powerctl.dashboard.room import LIVE, WATCHED, Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.views import VIEWS
from powerctl.dashboard.widgets import Panes

WINDOWS_S = {"10": "10 s", "60": "1 min", "300": "5 min", "0": "All"}
CONTROLS = {"window": "window"} | {
    name: key for view in VIEWS.values() for name, key in view.CONTROLS.items()
}
"""By the id of a control, the key of the address that it sets."""
PANES = [
    *(f"{name}.value" for name in CONTROLS),
    *(pane for part in (event_log, inputs_form, orders, *VIEWS.values()) for pane in part.PANES),
]
REM_PX = 13.2
PLOTLY_PATH = f"/plotly-{get_plotlyjs_version()}.js"


class Answer(NamedTuple):
    frame: dict[str, Any]  # which the page sends back when it asks for the next
    texts: Panes
    panes: Panes  # those that differ from the frame before
    failure: str


def connect(app: Dash, room: Room) -> None:
    @app.server.post("/frame")
    def draw() -> Response:
        sent: Any = request.get_json()
        try:
            answer = next_frame(room, sent["asked"], sent["before"])
            return Response(to_json_plotly(answer._asdict()), mimetype="application/json")
        except Exception as error:
            return jsonify(failure=failure_words(error))

    @app.server.get(PLOTLY_PATH)
    def plotly() -> Response:
        kept = {"Cache-Control": "max-age=31536000, immutable"}  # its path has its version
        return Response(get_plotlyjs(), mimetype="text/javascript", headers=kept)


def controls(room: Room, source: str) -> Panes:
    live = room.live if source == LIVE else None
    return transport.draw(live) | hands_on.draw(live.in_force if live else None)


def next_frame(room: Room, asked: dict[str, Any], before: dict[str, Any]) -> Answer:
    screen = asked.get("screen") or {"type_px": TYPE_PX, "width_px": 960}
    choices, moved = _choices(room, asked, screen), asked != before.get("asked")
    view, snapshot = VIEWS[choices.view], room.snapshot(choices.source)
    frame, failure = before | {"stamp": snapshot.stamp, "asked": asked}, ""
    panes: Panes = {"window.value": f"{choices.window_s:g}"}
    if moved or snapshot.stamp != before.get("stamp"):
        panes |= _around_the_view(room, snapshot, choices)
    stale, now = snapshot.stamp != before.get("view_stamp") or view.ALWAYS, time.monotonic()
    if moved or (stale and abs(now - before.get("view_at", 0)) >= view.EVERY_S):
        frame |= {"view_stamp": snapshot.stamp, "view_at": now}
        panes["time-tools.hidden"] = False  # unless the view has no chart over time
        try:
            panes |= view.draw(room, snapshot, choices)
        except Exception as error:  # a damaged run, say; the rest of the page goes on
            failure = failure_words(error)
    for name in [pane.removesuffix(".figure") for pane in panes if pane.endswith(".figure")]:
        figure = panes[f"{name}.figure"]
        panes[f"{name}.--least"] = f"{figure.pop('least_px', 0) / REM_PX:.1f}rem"
        set_type_size(figure, screen["type_px"])
    texts = {pane: panes.pop(pane) for pane in list(panes) if pane not in PANES}
    sums = {pane: zlib.crc32(to_json_plotly(value).encode()) for pane, value in panes.items()}
    known = before.get("sums", {})
    if moved:  # the user may have changed a control since it was drawn
        known = {pane: known[pane] for pane in known if not pane.endswith(".value")}
    frame["sums"] = known | sums
    changed = {pane: value for pane, value in panes.items() if sums[pane] != known.get(pane)}
    return Answer(frame, texts, changed, failure)


def _choices(room: Room, asked: dict[str, Any], screen: dict[str, float]) -> Choices:
    address = dict(asked["place"])
    view, source = address.pop("view"), address.get("run") or room.first
    usual = "60" if source in (LIVE, WATCHED) else "0"
    window_s = float(address["window"] if address.get("window") in WINDOWS_S else usual)
    width_px = screen["width_px"] / max(screen["type_px"] / TYPE_PX, 1)
    return Choices(view, source, address, window_s, asked.get("zoom"), width_px)


def _around_the_view(room: Room, snapshot: Snapshot, choices: Choices) -> Panes:
    panes = status.draw(snapshot) | event_log.draw(snapshot) | controls(room, choices.source)
    panes |= transport.title(snapshot, choices)
    if snapshot.in_force:
        panes |= inputs_form.draw(room) | orders.draw(room.live.id, snapshot.in_force, choices)
    return panes | {"orders-card.hidden": snapshot.in_force is None}
