"""The controls beside the views. They show what is in force, and act only through events."""

from typing import Any

from dash import Dash, Input, Output, State, dcc, html, set_props

from powerctl.controllers.settings import BUILT_IN
from powerctl.dashboard import event_form
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.room import Room, sample_traces
from powerctl.dashboard.status import shown
from powerctl.dashboard.transport import show_live
from powerctl.dashboard.widgets import (
    Panes,
    at_once,
    button,
    card,
    field,
    group,
    pressed,
    select,
    tell,
)
from powerctl.errors import InputError
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.scenario.overrides import parse_value

CEILING_RAMP_S = 10.0  # a sudden step would leave the meter's trailing mean above it at once
NUDGES = {"ceiling-down": (0.95, "−5 %"), "ceiling-up": (1.05, "+5 %")}
SWITCHES = STORE_LABELS | {"gpu_floor": "GPU floor"}
SCOPES = ["detected", "gpu", "node", "site"]
SAMPLE_SCOPES = {"generated-site-meter.csv": "site"}  # which its format cannot tell
NUMBERS = {
    "ceiling": ("Ceiling (MW)", "site.ceiling_mw"),
    "dry-bulb": ("Dry bulb (°C)", "weather.dry_bulb_c"),
    "wet-bulb": ("Wet bulb (°C)", "weather.wet_bulb_c"),
    "static-cap": ("Static cap (W)", "controller.gpu_cap_w"),
}
PANES = [
    "hands-on.hidden",
    "static-cap-row.hidden",
    "weather-note.hidden",
    "weather-note.children",
    "trace-job.options",
    "trace-job.placeholder",
    *(f"{name}.placeholder" for name in NUMBERS),
    *(f"controller-{kind}.aria-pressed" for kind in BUILT_IN),
    *(f"switch-{name}.{mark}" for name in SWITCHES for mark in ("aria-checked", "disabled")),
]


def layout(room: Room) -> html.Section:
    nudges = [button(label, name) for name, (_, label) in NUDGES.items()]
    kinds = [button(kind.capitalize(), f"controller-{kind}") for kind in BUILT_IN]
    switches = [button(label, f"switch-{name}", role="switch") for name, label in SWITCHES.items()]
    return card(
        "Hands on",
        _number("ceiling"),
        _number("dry-bulb"),
        _number("wet-bulb"),
        html.P(id="weather-note", className="note", hidden=True),
        group("Controller", kinds),
        _number("static-cap"),
        group("Stores", switches, "switches"),
        html.Details([html.Summary("Fire an event"), *event_form.layout()], id="event-section"),
        html.Details([html.Summary("Scenario and trace"), *_inputs(room)], id="input-section"),
        tools=[
            group("Move the ceiling", [html.Span("Ceiling", className="note"), *nudges], "nudges")
        ],
        id="hands-on",
        hidden=True,
    )


def _number(name: str) -> html.Div:
    box = dcc.Input(id=name, type="text", autoComplete="off", value="")
    parts = [field(NUMBERS[name][0], box), button("Set", f"{name}-set")]
    return html.Div(parts, id=f"{name}-row", className="row")


def _inputs(room: Room) -> list[Any]:
    hint = "A scenario with its input files, or the files of one trace"
    return [
        field("Scenario", select("scenario", room.scenarios(), placeholder="Start one")),
        field("Trace for job", select("trace-job", [], searchable=False)),
        field("Trace scope", select("trace-scope", SCOPES, "detected", searchable=False)),
        field("Sample trace", select("sample", list(sample_traces()), placeholder="Replay one")),
        dcc.Upload(
            html.Button("Upload a scenario or trace", title=hint), id="upload", multiple=True
        ),
    ]


def draw(live: LiveRun | None) -> Panes:
    if live is None:
        return {"hands-on.hidden": True}
    scenario, weather = live.in_force, live.in_force.weather
    filed = weather.file and weather == live.opening.weather
    panes: Panes = {
        "hands-on.hidden": False,
        "static-cap-row.hidden": scenario.controller.kind != "static",
        "weather-note.hidden": bool(filed) or weather.kind == "constant",
        "weather-note.children": "These are the day's highest."
        + f" The heat wave adds {weather.wave_rise_k:g} K." * (weather.kind == "heat-wave"),
        "trace-job.options": list(scenario.jobs),
        "trace-job.placeholder": next(iter(scenario.jobs)),
        "ceiling.placeholder": f"{live.ceiling_mw:g}",
        "dry-bulb.placeholder": "from file" if filed else f"{weather.dry_bulb_c:g}",
        "wet-bulb.placeholder": "from file"
        if filed
        else shown(weather.wet_bulb_c, "{:g}", "typical"),
        "static-cap.placeholder": f"{scenario.controller.gpu_cap_w or 0:g}",
    }
    for kind in BUILT_IN:
        panes[f"controller-{kind}.aria-pressed"] = str(kind == scenario.controller.kind).lower()
    for name in SWITCHES:
        keys = getattr(scenario, name)
        panes[f"switch-{name}.aria-checked"] = str(bool(keys and keys.enabled)).lower()
        panes[f"switch-{name}.disabled"] = keys is None
    return panes


def connect(app: Dash, room: Room) -> None:
    buttons = [*NUDGES, *(f"controller-{kind}" for kind in BUILT_IN)]
    buttons += [f"switch-{name}" for name in SWITCHES]

    @app.callback([Input(name, "n_clicks") for name in buttons], prevent_initial_call=True)
    def press(*_: int) -> None:
        live = room.live
        with at_once(lambda: draw(live)):
            for name in pressed():
                live.inject(*_events_of(name, live))

    for name in NUMBERS:
        _connect_number(app, room, name)

    @app.callback(
        Output("scenario", "value"), Input("scenario", "value"), prevent_initial_call=True
    )
    def pick(key: str) -> None:
        room.pick(key)
        _started(room)

    @app.callback(
        Output("sample", "value"),
        Input("sample", "value"),
        State("trace-job", "value"),
        State("trace-scope", "value"),
        prevent_initial_call=True,
    )
    def replay(name: str, job: str | None, scope: str) -> None:
        room.replay(sample_traces()[name], job, _scope(scope) or SAMPLE_SCOPES.get(name))
        _started(room, f" from {name}")

    @app.callback(
        Input("upload", "contents"),
        State("upload", "filename"),
        State("trace-job", "value"),
        State("trace-scope", "value"),
        prevent_initial_call=True,
    )
    def upload(contents: list[str] | None, names: list[str], job: str | None, scope: str) -> None:
        if contents:
            set_props("upload", {"contents": None})  # so that the same file can come again
            room.upload(names, contents, job, _scope(scope))
            _started(room, f" from {', '.join(names)}")


def _connect_number(app: Dash, room: Room, name: str) -> None:
    label, key = NUMBERS[name]

    @app.callback(
        Input(f"{name}-set", "n_clicks"),
        Input(name, "n_submit"),
        State(name, "value"),
        prevent_initial_call=True,
    )
    def set_number(_clicks: int, _submits: int, text: str) -> None:
        value = parse_value(key, text.strip())
        try:
            room.live.inject(_ceiling(value) if name == "ceiling" else _set(key, value))
        except InputError as error:
            problem = str(error).removeprefix("event: ").removeprefix("value: ")
            raise InputError(f"{label}: {problem}") from None
        set_props(name, {"value": ""})
        tell("", "")


def _events_of(name: str, live: LiveRun) -> list[dict[str, Any]]:
    if name in NUDGES:
        return [_ceiling(float(f"{live.ceiling_mw * NUDGES[name][0]:.4g}"))]
    what, _, which = name.partition("-")
    if what == "switch":
        keys = getattr(live.in_force, which)
        return [_set(f"{which}.enabled", not (keys and keys.enabled))]
    events = [_set("controller.kind", which)]
    if which == "static" and live.opening.controller.gpu_cap_w is None:
        events.insert(0, _set("controller.gpu_cap_w", round(live.mean_cap_w)))
    return events


def _scope(chosen: str) -> str | None:
    return None if chosen == SCOPES[0] else chosen


def _ceiling(ceiling_mw: Any) -> dict[str, Any]:
    return {"kind": "ceiling", "ceiling_mw": ceiling_mw, "ramp_s": CEILING_RAMP_S}


def _set(key: str, value: Any) -> dict[str, Any]:
    return {"kind": "set", "key": key, "value": value}


def _started(room: Room, origin: str = "") -> None:
    show_live()
    tell(f"Started {room.live.opening.name}{origin}.")
