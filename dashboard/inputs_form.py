"""The controls that start another scenario, or the present one with a trace."""

from typing import Any, get_args

from dash import Dash, Input, Output, State, dcc, html, set_props

from powerctl.dashboard.changes import NUMBERS
from powerctl.dashboard.messages import plain
from powerctl.dashboard.replaying import Reading, sample_traces
from powerctl.dashboard.room import Room
from powerctl.dashboard.widgets import Panes, field, go, select, tell
from powerctl.traces.options import Unit

PANES = ["scenario.options", "trace-job.options", "trace-job.placeholder", "live-id.data"]
DETECTED = "detected"
OPTIONS = {"trace-scope": ["gpu", "node", "site"], "trace-unit": list(get_args(Unit))}
SAMPLE_SCOPES = {"generated-site-meter.csv": "site"}  # which its format cannot tell
MAX_NAMES = 3


def layout() -> list[Any]:
    hint = "A scenario with its input files, or the files of one trace"
    scope, unit = (
        select(name, [DETECTED, *each], DETECTED, searchable=False)
        for name, each in OPTIONS.items()
    )
    return [
        field("Scenario", select("scenario", [], placeholder="Start one")),
        field("Trace for job", select("trace-job", [], searchable=False)),
        field("Trace scope", scope),
        field("Trace unit", unit),
        field("Sample trace", select("sample", list(sample_traces()), placeholder="Replay one")),
        dcc.Upload(
            html.Button("Upload a scenario or trace", title=hint), id="upload", multiple=True
        ),
        dcc.Store(id="live-id"),
    ]


def draw(room: Room) -> Panes:
    jobs = list(room.site.jobs)
    return dict(zip(PANES, (room.scenarios(), jobs, jobs[0], room.live.id), strict=True))


def connect(app: Dash, room: Room) -> None:
    reading = [State(name, "value") for name in ("trace-job", *OPTIONS)]

    @app.callback(
        Output("scenario", "value"), Input("scenario", "value"), prevent_initial_call=True
    )
    def pick(key: str | None) -> None:
        if key:
            room.pick(key)
            _started(room, "", [])

    @app.callback(
        Output("sample", "value"), Input("sample", "value"), reading, prevent_initial_call=True
    )
    def replay(name: str, *chosen: str | None) -> None:
        set_props("sample", {"value": None})  # so that it can be chosen again after a refusal
        how = _reading(*chosen)
        how = how._replace(scope=how.scope or SAMPLE_SCOPES.get(name))
        _started(room, f" from {name}", room.replay(sample_traces()[name], how))

    @app.callback(
        Input("upload", "contents"), State("upload", "filename"), reading, prevent_initial_call=True
    )
    def upload(contents: list[str] | None, names: list[str], *chosen: str | None) -> None:
        if contents:
            set_props("upload", {"contents": None})  # so that the same file can come again
            notes = room.upload(names, contents, _reading(*chosen))
            files = ", ".join(names) if len(names) <= MAX_NAMES else f"{len(names):,} files"
            _started(room, f" from {files}", notes)


def _reading(job: str | None, scope: str | None, unit: str | None) -> Reading:
    return Reading(job, *(None if each == DETECTED else each for each in (scope, unit)))


def _started(room: Room, origin: str, notes: list[str]) -> None:
    """A trace's options go back to their defaults, because they were meant for that one file."""
    for name in OPTIONS:
        set_props(name, {"value": DETECTED})
    for name in NUMBERS:
        set_props(name, {"value": ""})
    go(focus=None)
    doubts = plain(" ".join(each for each in room.live.warnings if ".trace: " in each))
    words = [f"Started {room.live.opening.name}{origin}.", *notes, doubts]
    tell(" ".join(words).strip(), "warn" if notes or doubts else "good")
