"""A form for any kind of event, made from the event's own keys."""

import typing
from typing import Any

from dash import Dash, Input, Output, dcc, html
from pydantic.fields import FieldInfo

from powerctl.controllers.settings import BUILT_IN
from powerctl.dashboard import changes
from powerctl.dashboard.actions import Press, Reply
from powerctl.dashboard.changes import SETTING, SETTINGS
from powerctl.dashboard.in_force import InForce
from powerctl.dashboard.messages import key_label, refusal
from powerctl.dashboard.room import Room
from powerctl.dashboard.widgets import action, field, form, note, select
from powerctl.dashboard.wording import kind_label, megawatts, no_effect
from powerctl.errors import InputError
from powerctl.models.core.parameters import SpecError
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.report.key_words import SWITCHES
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario
from powerctl.scenario.validation import check_event, live_keys, parse_event

LAST_KEYS = ("target", "duration_s", "at_s")


def kinds() -> dict[str, str]:
    """The list of active events has the buttons that end them."""
    return {kind: kind_label(kind) for kind in schema.event_kinds() if kind != "end"}


def label_of(kind: str) -> str:
    if kind.startswith(SETTING):
        return SETTINGS.get(kind.removeprefix(SETTING), kind)
    return kind_label(kind) or "Event"


def layout() -> html.Div:
    buttons = [
        action("Fire", "fire", id="fire", className="primary", once=True),
        action("What if?", "ask", id="ask-event", title="Try it on a copy first", once=True),
    ]
    return form(
        [
            field("Kind", select("event-kind", kinds(), placeholder="Choose")),
            html.Div(id="event-fields", className="fields"),
            html.Div(buttons, className="row"),
        ],
        id="event-form",
    )


def connect(app: Dash, room: Room) -> None:
    connect_fields(app, room, "event")


def connect_fields(app: Dash, room: Room, prefix: str) -> None:
    @app.callback(
        Output(f"{prefix}-fields", "children"),
        Input(f"{prefix}-kind", "value"),
        Input("live-id", "data"),
        prevent_initial_call=True,
    )
    def show_fields(kind: str | None, run_id: str) -> Any:
        if not kind:
            return []
        parts = _fields(prefix, kind, room.live.in_force.scenario)
        parts.append(dcc.Input(kind, type="hidden", name="kind"))
        return html.Div(parts, key=f"{kind} {run_id}")


def apply(room: Room, kind: str, typed: dict[str, str], done: str) -> Reply:
    """Make a change. The reply's tone is good if it did all that was asked."""
    live, label = room.live, label_of(kind)
    try:
        change = changes.from_form(kind, typed, before := live.in_force)
        undone = live.inject(*change)
    except InputError as error:
        raise refusal(label, error) from None
    if undone:
        return Reply(f"{label} had no effect: {no_effect(undone)}", "warn")
    if kind == f"{SETTING}ceiling" and (warning := still_announced(before)):
        return warning
    at_s = next((each["at_s"] for each in change if "at_s" in each), None)
    return Reply(f"{label} {done if at_s is None else f'is set for {at_s:,g} s'}.")


def still_announced(in_force: InForce) -> Reply | None:
    if in_force.ceiling.announced is None:
        return None
    at_s, ceiling_mw = in_force.ceiling.announced
    move = f"the move to {megawatts(ceiling_mw)} at {at_s:,g} s"
    return Reply(f"The ceiling is set, but {move} still stands.", "warn")


def _fire(room: Room, press: Press) -> Reply:
    return apply(room, press.typed.get("kind", ""), press.typed, "fired")


ACTIONS = {"fire": _fire}


def _fields(prefix: str, kind: str, scenario: Scenario) -> list[Any]:
    if (name := kind.removeprefix(SETTING)) != kind:
        offered = ["off", "on"] if name in SWITCHES else list(BUILT_IN) * (name == "controller")
        return _box(prefix, "value", "New value", offered, value="off" * (name in SWITCHES))
    table = schema.event_kinds()[kind]
    own = [name for name in table.model_fields if name not in ("kind", *LAST_KEYS)]
    parts: list[Any] = [note((table.__doc__ or "").partition("\n")[0].replace("`", ""))]
    for name in [*sorted(own, key=lambda each: each != "key"), *LAST_KEYS]:
        info = table.model_fields[name]
        choices = _choices(kind, name, info, scenario)
        if name != "target" or choices or not own:
            more = {"placeholder": changes.default_words(info), "value": ""}
            parts += _box(prefix, name, key_label(name), choices, info.description, **more)
    return parts


def _box(
    prefix: str, name: str, label: str, choices: list[str], hint: str | None = None, **more: Any
) -> list[Any]:
    listed = f"{prefix}-choices-{name}"
    box = dcc.Input(
        id=f"{prefix}-key-{name}", name=name, type="text", list=listed, autoComplete="off", **more
    )
    return [
        field(label, box, hint),
        html.Datalist([html.Option(value=each) for each in choices], id=listed),
    ]


def _choices(kind: str, name: str, info: FieldInfo, scenario: Scenario) -> list[str]:
    if name == "key":
        return live_keys(scenario)
    if name == "target":
        topology = scenario.topology
        names = [*scenario.jobs, *STORE_LABELS, *topology.tables, *topology.building_ids]
        names += [*scenario.feeds, *scenario.generators]
        names.append(topology.ids[-1])  # a row, to show how devices are named
        return [each for each in dict.fromkeys(names) if _takes(kind, each, scenario)]
    parts = (info.annotation, *typing.get_args(info.annotation))
    literals = [part for part in parts if typing.get_origin(part) is typing.Literal]
    return [str(each) for part in literals for each in typing.get_args(part)]


def _takes(kind: str, target: str, scenario: Scenario) -> bool:
    try:
        check_event(parse_event({"kind": kind, "target": target}), scenario)
    except SpecError:
        return False
    return True
