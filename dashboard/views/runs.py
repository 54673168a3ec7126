"""Open, compare, save and download runs."""

from typing import Any

from dash import Dash, Input, State, html, set_props

from powerctl.batch import wording
from powerctl.batch.results import Batch
from powerctl.cli.options import new_folder
from powerctl.dashboard import downloads
from powerctl.dashboard.figures import Span, span_of
from powerctl.dashboard.room import LIVE, Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.views import comparing
from powerctl.dashboard.widgets import (
    Panes,
    button,
    card,
    field,
    graph,
    group,
    note,
    select,
    table,
    tell,
)

CHOICES = {"a": "run-a.value", "b": "run-b.value", "batch": "batch.value"}
PANES = [
    "overlay.figure",
    "differences.children",
    "batch-table.children",
    "batch-card.hidden",
    *(f"{name}.options" for name in ("run-a", "run-b", "batch")),
    *(f"download-{what}.href" for what in downloads.FILES),
]
TIME_CHARTS = ["overlay"]
EVERY_S, FOLLOWS_FILES = 1.0, True
MAX_ROWS = 200


def layout(room: Room) -> list[Any]:
    runs, batches = _runs(room), room.library.batches()
    first = room.first if room.first in runs else LIVE
    links = [
        html.A(label, id=f"download-{what}", download="", className="button")
        for what, (label, _) in downloads.FILES.items()
    ]
    choosing = [
        field("Run A", select("run-a", runs, first)),
        field("Run B", select("run-b", runs, clearable=True, placeholder="Compare with…")),
    ]
    acting = [
        button("Open A", "open-run", "Show run A in every view", className="primary"),
        button("Save the live run", "save-run", f"As a run folder in {room.library.folder}"),
        group("Download run A", [note("Download A"), *links], "links"),
    ]
    compared = [graph("overlay"), html.Div(id="differences", tabIndex=0)]
    return [
        html.Section(
            [
                html.Div(choosing, className="row"),
                html.Div(acting, className="row"),
                html.Div(compared, id="compared"),
            ],
            className="card",
        ),
        card(
            "Batch",
            html.Div(id="batch-table", tabIndex=0),
            tools=[select("batch", batches, next(iter(batches), None))],
            id="batch-card",
            hidden=True,
        ),
    ]


def draw(room: Room, snapshot: Snapshot, choices: dict[str, Any]) -> Panes:
    options, batches = _runs(room), room.library.batches()
    keys = {"A": choices["a"] or choices["source"], "B": choices["b"]}
    runs = {label: room.source(key).snapshot() for label, key in keys.items() if key}
    spans = [span_of(run, 0, choices["zoom"]) for run in runs.values()]
    span = Span(min(each.from_s for each in spans), max(each.to_s for each in spans))
    batch = choices["batch"] if choices["batch"] in batches else None
    return {
        "overlay.figure": comparing.overlay(runs, span),
        "differences.children": _differences(runs),
        "run-a.options": options,
        "run-b.options": options,
        "batch.options": batches,
        "batch-card.hidden": not batches,
        "batch-table.children": batch and _batch_table(room.library.batch(batch)),
        **{f"download-{what}.href": downloads.link(what, keys["A"]) for what in downloads.FILES},
    }


def connect(app: Dash, room: Room) -> None:
    @app.callback(Input("open-run", "n_clicks"), State("run-a", "value"), prevent_initial_call=True)
    def open_run(_clicks: int, key: str) -> None:
        room.source(key)
        show(key, 60 if key == LIVE else 0)

    @app.callback(Input("save-run", "n_clicks"), prevent_initial_call=True)
    def save_run(_clicks: int) -> None:
        result = room.live.result()
        folder = result.save(new_folder(result.scenario.name))
        for name in ("run-a", "run-b"):
            set_props(name, {"options": _runs(room)})
        tell(f"Saved as {folder}.")


def show(key: str, window_s: float) -> None:
    set_props("source", {"data": key})
    set_props("window", {"value": window_s})
    set_props("address", {"hash": "#power"})


def _runs(room: Room) -> dict[str, str]:
    return {LIVE: "The live run"} | {key: key for key in room.library.runs()}


def _differences(runs: dict[str, Snapshot]) -> list[Any]:
    if len(runs) == 1:
        return [table(("Figure", "A"), comparing.figure_rows(runs))]
    keys = comparing.key_rows(runs["A"].scenario, runs["B"].scenario)
    return [
        table(("Figure", "A", "B", "B − A"), comparing.figure_rows(runs)),
        table(("Key", "A", "B"), keys[:MAX_ROWS]) if keys else note("Their keys are the same."),
    ]


def _batch_table(batch: Batch) -> list[Any]:
    rows = [(*wording.cells(row), wording.remark(row)) for row in batch.rows[:MAX_ROWS]]
    more = f" Here are the first {MAX_ROWS}." if len(batch.rows) > MAX_ROWS else ""
    lead = f"{wording.headline(batch)}{more} Choose any of them as run A or B."
    return [note(lead), table((*wording.HEAD, ""), rows)]
