"""Open, compare, save and download runs, look through batches, and watch a run on MQTT."""

from typing import Any

from dash import Dash, Input, State, dcc, html, set_props

from powerctl.dashboard import downloads
from powerctl.dashboard.figures import Span, span_of
from powerctl.dashboard.room import LIVE, WATCHED, Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.views import batches, comparing
from powerctl.dashboard.widgets import (
    Panes,
    button,
    field,
    graph,
    group,
    note,
    segments,
    select,
    table,
    tell,
)
from powerctl.errors import InputError
from powerctl.files import new_folder

PARTS = {"compare": "Compare", "batches": "Batches", "watch": "Hardware in the loop"}
CHOICES = {"part": "part.value", "a": "run-a.value", "b": "run-b.value", "batch": "batch.value"}
PANES = [
    "overlay.figure",
    "differences.children",
    "run-a.options",
    "run-b.options",
    *(f"part-{name}.hidden" for name in PARTS),
    *(f"download-{what}.href" for what in downloads.FILES),
    *batches.PANES,
]
TIME_CHARTS = ["overlay"]
EVERY_S, FOLLOWS_FILES = 1.0, True
MAX_KEYS = 200


def layout(room: Room) -> list[Any]:
    parts = zip(PARTS, (_compare(room), batches.layout(room.library), _watch(room)), strict=True)
    saving = button("Save the live run", "save-run", f"As a run folder in {room.library.folder}")
    head = html.Header([segments("Part", "part", PARTS, "compare"), saving])
    bodies = [
        html.Div(body, id=f"part-{name}", className="part", hidden=True) for name, body in parts
    ]
    return [html.Section([head, *bodies], className="card")]


def _compare(room: Room) -> list[Any]:
    runs = _runs(room)
    links = [
        html.A(label, id=f"download-{what}", download="", className="button")
        for what, (label, _) in downloads.FILES.items()
    ]
    choosing = [
        field("Run A", select("run-a", runs, room.first if room.first in runs else LIVE)),
        field("Run B", select("run-b", runs, clearable=True, placeholder="Compare with…")),
    ]
    acting = [
        button("Open A", "open-run", "Show run A in every view", className="primary"),
        group("Download run A", [note("Download A"), *links], "links"),
    ]
    return [
        html.Div(choosing, className="row"),
        html.Div(acting, className="row"),
        html.Div([graph("overlay"), html.Div(id="differences", tabIndex=0)], id="compared"),
    ]


def _watch(room: Room) -> list[Any]:
    url = room.broker.url if room.broker else "mqtt://127.0.0.1:1883"
    fields = [
        field("Broker", dcc.Input(url, id="broker", type="text")),
        field("Site id", dcc.Input(room.site_id, id="site-id", type="text")),
        button("Watch", "watch", className="primary"),
    ]
    lead = (
        "Follow a running powerctl hil through the broker whose address it prints. The views then "
        "show its telemetry and its event log. Nothing is sent to the plant."
    )
    return [note(lead), html.Div(fields, className="row")]


def draw(room: Room, snapshot: Snapshot, choices: dict[str, Any]) -> Panes:
    panes: Panes = {f"part-{name}.hidden": name != choices["part"] for name in PARTS}
    if choices["part"] == "batches":
        return panes | batches.draw(room.library, choices["batch"])
    if choices["part"] == "watch":
        return panes
    options, keys = _runs(room), {"A": choices["a"], "B": choices["b"]}
    runs = {label: room.source(key).snapshot() for label, key in keys.items() if key in options}
    panes |= {"run-a.options": options, "run-b.options": options}
    if "A" not in runs:
        return panes
    spans = [span_of(run, 0, choices["zoom"]) for run in runs.values()]
    span = Span(min(each.from_s for each in spans), max(each.to_s for each in spans))
    return panes | {
        "overlay.figure": comparing.overlay(runs, span),
        "differences.children": _differences(runs),
        **{f"download-{what}.href": downloads.link(what, keys["A"]) for what in downloads.FILES},
    }


def connect(app: Dash, room: Room) -> None:
    @app.callback(Input("open-run", "n_clicks"), State("run-a", "value"), prevent_initial_call=True)
    def open_run(_clicks: int, key: str) -> None:
        room.source(key)
        _show(key, 60 if key == LIVE else 0)

    @app.callback(Input("save-run", "n_clicks"), prevent_initial_call=True)
    def save_run(_clicks: int) -> None:
        result = room.live.result()
        if not result.series.rows:
            raise InputError("The live run has not begun. Press Play or Step first.")
        tell(f"Saved as {result.save(new_folder(result.scenario.name))}.")

    @app.callback(
        Input("watch", "n_clicks"),
        State("broker", "value"),
        State("site-id", "value"),
        prevent_initial_call=True,
    )
    def watch(_clicks: int, url: str, site_id: str) -> None:
        room.watch(url.strip(), site_id.strip())
        _show(WATCHED, 60)


def _show(key: str, window_s: float) -> None:
    set_props("source", {"data": key})
    set_props("window", {"value": window_s})
    set_props("address", {"hash": "#power"})


def _runs(room: Room) -> dict[str, str]:
    return {LIVE: "The live run"} | {key: key for key in room.library.runs()}


def _differences(runs: dict[str, Snapshot]) -> list[Any]:
    if len(runs) == 1:
        return [table(("Figure", "A"), comparing.figure_rows(runs))]
    keys = comparing.key_rows(*(run.written or run.scenario for run in runs.values()))
    return [
        table(("Figure", "A", "B", "B − A"), comparing.figure_rows(runs)),
        table(("Key", "A", "B"), keys[:MAX_KEYS]) if keys else note("Their keys are the same."),
    ]
