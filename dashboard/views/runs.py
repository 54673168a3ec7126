"""Open, compare, save and download runs, look through batches, and watch a run on MQTT."""

from typing import Any

from dash import dcc, html

from powerctl.dashboard.actions import Press, Reply
from powerctl.dashboard.address import Choices
from powerctl.dashboard.room import LIVE, WATCHED, Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.views import batches, comparing
from powerctl.dashboard.widgets import Panes, action, field, form, note, segments
from powerctl.errors import InputError
from powerctl.files import new_folder

TITLE = "Runs"
PARTS = {"compare": "Compare", "batches": "Batches", "watch": "Hardware in the loop"}
CONTROLS = {"part": "part"} | comparing.CONTROLS | batches.CONTROLS
PANES = [*comparing.PANES, *batches.PANES]
TIME_CHARTS = ["overlay"]
EVERY_S, ALWAYS = 1.0, True
SAVING = {LIVE: "Save the live run", WATCHED: "Save the telemetry"}


def layout(room: Room) -> list[Any]:
    parts = zip(PARTS, (comparing.layout(), batches.layout(), _watch_form(room)), strict=True)
    hint = f"As a folder in {room.library.folder}"
    saving = action(None, "save", id="save-run", title=hint, once=True, hidden=True)
    bodies = [
        html.Div(body, id=f"part-{name}", className="part", hidden=True) for name, body in parts
    ]
    head = html.Header([segments("Part", "part", PARTS), saving])
    return [html.Section([head, *bodies], className="card")]


def _watch_form(room: Room) -> list[Any]:
    watched = room.watched
    url, site_id = (
        (watched.broker.url, watched.site_id)
        if watched
        else ("mqtt://127.0.0.1:1883", room.site_id)
    )
    fields = [
        field("Broker", dcc.Input(url, id="broker", name="broker", type="text")),
        field("Site id", dcc.Input(site_id, id="site-id", name="site", type="text")),
        action("Watch", "watch", id="watch", className="primary", once=True),
    ]
    lead = (
        "Follow a running powerctl hil through the broker whose address it prints. The views then "
        "show its telemetry and its event log. Nothing is sent to the plant."
    )
    return [note(lead), form(fields, className="row")]


def draw(room: Room, snapshot: Snapshot, choices: Choices) -> Panes:
    usual = ["batches"] * room.library.is_batch(choices.source)
    part = choices.one_of("part", [*usual, *PARTS])
    panes: Panes = {f"part-{name}.hidden": name != part for name in PARTS} | {"part.value": part}
    panes["time-tools.hidden"] = part != "compare"
    panes["save-run.hidden"] = choices.source not in SAVING
    panes["save-run.textContent"] = SAVING.get(choices.source, "")
    if part == "watch":
        return panes
    return panes | (
        batches.draw(room.library, choices) if part == "batches" else comparing.draw(room, choices)
    )


def _save(room: Room, press: Press) -> Reply:
    if press.source == LIVE:
        verdict = room.live.save(folder := new_folder(room.live.opening.name))
        return Reply(f"Saved as {folder}. Its verdict: {verdict.words}.")
    if press.source != WATCHED or room.watched is None:
        raise InputError("What is on screen is saved already.")
    room.watched.save(folder := new_folder(f"{room.watched.snapshot().scenario.name}-telemetry"))
    return Reply(
        f"Saved the readings and the log in {folder}. The plant writes its own run folder."
    )


def _watch(room: Room, press: Press) -> Reply:
    room.watch(press.typed["broker"].strip(), press.typed["site"].strip())
    return Reply(tone="", go={"view": "power", "run": WATCHED, "window": None})


ACTIONS = {"save": _save, "watch": _watch}
