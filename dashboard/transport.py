"""Play, pause, step, reset and speed."""

from typing import Any

from dash import Dash, Input, html, set_props

from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.room import LIVE, WATCHED, Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes, at_once, button, group, pressed

STEP_S = 1.0
SPEEDS = {
    "speed-slow": (0.2, "0.2×"),
    "speed-1": (1.0, "1×"),
    "speed-5": (5.0, "5×"),
    "speed-20": (20.0, "20×"),
    "speed-100": (100.0, "100×"),
    "speed-max": (1e6, "Max"),
}
PANES = [
    "run-name.children",
    "play.children",
    "transport.hidden",
    "go-live.hidden",
    *(f"{name}.aria-pressed" for name in SPEEDS),
]


def layout() -> list[Any]:
    running = [
        button("Pause", "play"),
        button("Step", "step", f"Pause, and go on by {STEP_S:g} s"),
        button("Reset", "reset", "Start this scenario again, without your events"),
    ]
    speeds = [button(label, name) for name, (_, label) in SPEEDS.items()]
    return [
        html.Div([group("Run", running), group("Speed", speeds)], id="transport", hidden=True),
        button("Go to the live run", "go-live", hidden=True, className="primary"),
    ]


def draw(snapshot: Snapshot, key: str, live: LiveRun | None) -> Panes:
    panes: Panes = {
        "run-name.children": snapshot.scenario.name if key in (LIVE, WATCHED) else key,
        "transport.hidden": live is None,
        "go-live.hidden": live is not None,
    }
    return panes | (_buttons(live) if live else {})


def _buttons(live: LiveRun) -> Panes:
    panes = {
        f"{name}.aria-pressed": str(speed == live.speed).lower()
        for name, (speed, _) in SPEEDS.items()
    }
    return panes | {"play.children": "Pause" if live.playing else "Play"}


def connect(app: Dash, room: Room) -> None:
    names = ("play", "step", "reset", "go-live", *SPEEDS)

    @app.callback([Input(name, "n_clicks") for name in names], prevent_initial_call=True)
    def press(*_: int) -> None:
        with at_once(lambda: _buttons(room.live)):
            for name in pressed():
                _act(name, room)


def _act(name: str, room: Room) -> None:
    live = room.live
    if name == "play":
        live.play(not live.playing)
    elif name == "step":
        live.step(max(STEP_S, live.opening.run.step_s))
    elif name in SPEEDS:
        live.set_speed(*SPEEDS[name])
    else:
        if name == "reset":
            room.reset()
        show_live()


def show_live() -> None:
    """From inside a callback: turn the page to the live run."""
    set_props("source", {"data": LIVE})
    set_props("zoom", {"data": None})
    set_props("unzoom", {"hidden": True})
