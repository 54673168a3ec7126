"""The head of the page: which run it shows, and play, pause, step, reset and speed."""

from typing import Any

from dash import html

from powerctl.dashboard.actions import Press
from powerctl.dashboard.address import Choices
from powerctl.dashboard.changes import NUMBERS
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.room import LIVE, WATCHED, Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes, action, group
from powerctl.dashboard.wording import inputs_words

STEP_S = 1.0
SPEEDS = {
    "slow": (0.2, "0.2×"),
    "1": (1.0, "1×"),
    "5": (5.0, "5×"),
    "20": (20.0, "20×"),
    "100": (100.0, "100×"),
    "max": (1e6, "Max"),
}


def layout() -> list[Any]:
    again = "Start this scenario again, without your events"
    running = [
        action(None, "play", id="play"),
        action("Step", "step", id="step", title=f"Pause, and go on by {STEP_S:g} s"),
        action("Reset", "reset", id="reset", title=again, clears=NUMBERS),
    ]
    speeds = [action(label, "speed", key, id=f"speed-{key}") for key, (_, label) in SPEEDS.items()]
    return [
        html.Div([group("Run", running), group("Speed", speeds)], id="transport", hidden=True),
        html.A("Go to the live run", id="go-live", hidden=True, className="button primary"),
    ]


def title(snapshot: Snapshot, choices: Choices) -> Panes:
    source = choices.source
    what = "live" if source == LIVE else snapshot.origin
    origin = " · ".join(filter(None, (what, inputs_words(snapshot.scenario, snapshot.figures))))
    return {
        "run-name.textContent": snapshot.scenario.name if source in (LIVE, WATCHED) else source,
        "run-origin.textContent": origin,
        "run-origin.title": origin,
        "go-live.href": choices.link(run=LIVE, window=None, focus=None),
    }


def draw(live: LiveRun | None) -> Panes:
    panes: Panes = {"transport.hidden": live is None, "go-live.hidden": live is not None}
    if live:
        panes["play.textContent"] = "Pause" if live.playing else "Play"
        for key, (speed, _) in SPEEDS.items():
            panes[f"speed-{key}.aria-pressed"] = str(speed == live.speed).lower()
    return panes


def _play(room: Room, press: Press) -> None:
    room.live.play(not room.live.playing)


def _step(room: Room, press: Press) -> None:
    room.live.step(max(STEP_S, room.live.opening.run.step_s))


def _reset(room: Room, press: Press) -> None:
    room.reset()


def _speed(room: Room, press: Press) -> None:
    room.live.set_speed(*SPEEDS[press.argument])


ACTIONS = {"play": _play, "step": _step, "reset": _reset, "speed": _speed}
