"""A form for any kind of event, made from the event's own keys."""

import typing
from typing import Any

from dash import ALL, Dash, Input, Output, State, ctx, dcc, html
from pydantic.fields import FieldInfo

from powerctl.dashboard.room import Room
from powerctl.dashboard.widgets import button, field, note, select, tell
from powerctl.errors import InputError
from powerctl.models.core.parameters import SpecError
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario
from powerctl.scenario.overrides import parse_value
from powerctl.scenario.validation import check_event, live_keys, parse_event

LAST_KEYS = ("target", "duration_s", "at_s")
UNITS = {"s": "s", "mw": "MW", "kw": "kW", "w": "W", "c": "°C", "h": "h"}


def layout() -> list[Any]:
    kinds = {kind: kind.replace("_", " ").capitalize() for kind in schema.event_kinds()}
    return [
        field("Kind", select("event-kind", kinds, placeholder="Choose")),
        html.Div(id="event-fields"),
        button("Fire", "fire", className="primary", disabled=True),
    ]


def connect(app: Dash, room: Room) -> None:
    @app.callback(
        Output("event-fields", "children"),
        Output("fire", "disabled"),
        Input("event-kind", "value"),
        Input("trace-job", "options"),  # these two change with the scenario
        Input("run-name", "children"),
        prevent_initial_call=True,
    )
    def show_fields(kind: str | None, *_: Any) -> tuple[list[Any], bool]:
        return (_fields(kind, room.live.in_force), False) if kind else ([], True)

    @app.callback(
        Input("fire", "n_clicks"),
        State("event-kind", "value"),
        State({"event-key": ALL}, "value"),
        prevent_initial_call=True,
    )
    def fire(_clicks: int, kind: str, _texts: list[str]) -> None:
        typed = {each["id"]["event-key"]: each.get("value") or "" for each in ctx.states_list[1]}
        given = {name: text.strip() for name, text in typed.items() if text.strip()}
        event = {name: parse_value(f"events.0.{name}", text) for name, text in given.items()}
        try:
            room.live.inject({"kind": kind, **event})
        except InputError as error:
            raise InputError(f"{kind}: {str(error).removeprefix('event: ')}") from None
        when = f"is set for {event['at_s']:,g} s" if "at_s" in event else "fired"
        tell(f"{kind.replace('_', ' ').capitalize()} {when}.")


def _fields(kind: str, scenario: Scenario) -> list[Any]:
    table = schema.event_kinds()[kind]
    own = [name for name in table.model_fields if name not in ("kind", *LAST_KEYS)]
    parts: list[Any] = [note((table.__doc__ or "").partition("\n")[0].replace("`", ""))]
    for name in [*sorted(own, key=lambda each: each != "key"), *LAST_KEYS]:
        info = table.model_fields[name]
        choices = _choices(kind, name, info, scenario)
        if name == "target" and not choices and own:
            continue
        box = dcc.Input(
            id={"event-key": name},
            type="text",
            list=f"choices-{name}",
            placeholder=_default(info),
            autoComplete="off",
        )
        offered = html.Datalist([html.Option(value=each) for each in choices], id=f"choices-{name}")
        parts += [field(_label(name), box, info.description), offered]
    return parts


def _choices(kind: str, name: str, info: FieldInfo, scenario: Scenario) -> list[str]:
    if name == "key":
        return live_keys(scenario)
    if name == "target":
        topology = scenario.topology
        names = [*scenario.jobs, *STORE_LABELS, *topology.tables, *topology.building_ids]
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


def _label(name: str) -> str:
    *words, last = name.split("_")
    text = f"{' '.join(words)} ({UNITS[last]})" if words and last in UNITS else name
    return text[0].upper() + text[1:].replace("_", " ")


def _default(info: FieldInfo) -> str:
    if info.is_required():
        return "required"
    if info.default is None:
        return (info.description or "").partition("default: ")[2].partition(" that ")[0]
    return str(info.default).lower()
