"""The controls beside the views. They show what is in force, and act only through events."""

from dash import dcc, html

from powerctl.controllers.settings import BUILT_IN
from powerctl.dashboard import changes, event_form, inputs_form
from powerctl.dashboard.actions import Press, Reply
from powerctl.dashboard.changes import NUMBERS, SETTING
from powerctl.dashboard.in_force import InForce
from powerctl.dashboard.room import Room
from powerctl.dashboard.widgets import Panes, action, card, field, form, group
from powerctl.dashboard.wording import shown
from powerctl.report.key_words import SWITCHES

NUDGES = {"down": (0.95, "−5 %"), "up": (1.05, "+5 %")}


def layout() -> html.Section:
    nudges = [
        action(label, "nudge", way, id=f"ceiling-{way}") for way, (_, label) in NUDGES.items()
    ]
    kinds = [
        action(kind.capitalize(), "controller", kind, id=f"controller-{kind}") for kind in BUILT_IN
    ]
    switches = [
        action(label, "switch", name, id=f"switch-{name}", role="switch")
        for name, label in SWITCHES.items()
    ]
    return card(
        "Hands on",
        _number("ceiling"),
        _number("dry-bulb"),
        _number("wet-bulb"),
        html.P(id="hands-on-note", className="note"),
        group("Controller", kinds),
        _number("static-cap"),
        group("Stores", switches, "switches"),
        html.Details([html.Summary("Fire an event"), event_form.layout()], id="event-section"),
        html.Details(
            [html.Summary("Scenario and trace"), *inputs_form.layout()], id="input-section"
        ),
        tools=[
            group("Move the ceiling", [html.Span("Ceiling", className="note"), *nudges], "nudges")
        ],
        id="hands-on",
        hidden=True,
    )


def _number(name: str) -> html.Div:
    box = dcc.Input(id=name, name="value", type="text", autoComplete="off", value="")
    setting = action("Set", "set", name, id=f"{name}-set", clears=[name], once=True)
    return form([field(NUMBERS[name], box), setting], id=f"{name}-row", className="row")


def draw(in_force: InForce | None) -> Panes:
    if in_force is None:
        return {"hands-on.hidden": True}
    scenario, weather, ceiling = in_force.scenario, in_force.scenario.weather, in_force.ceiling
    moving = f"{ceiling.now_mw:.4g} → " * (ceiling.now_mw != ceiling.to_mw)
    panes: Panes = {
        "hands-on.hidden": False,
        "static-cap-row.hidden": scenario.controller.kind != "static",
        "hands-on-note.textContent": _note(in_force),
        "ceiling.placeholder": f"{moving}{ceiling.to_mw:g}",
        "dry-bulb.placeholder": f"{weather.dry_bulb_c:g}",
        "wet-bulb.placeholder": shown(weather.wet_bulb_c, "{:g}", "typical"),
        "static-cap.placeholder": f"{scenario.controller.gpu_cap_w or 0:g}",
    }
    if in_force.follows_file:
        for name, air_c in zip(("dry-bulb", "wet-bulb"), in_force.air_c, strict=False):
            panes[f"{name}.placeholder"] = f"{air_c:.1f}, from file"
    for kind in BUILT_IN:
        panes[f"controller-{kind}.aria-pressed"] = str(kind == scenario.controller.kind).lower()
        panes[f"controller-{kind}.disabled"] = in_force.metered
    for name in SWITCHES:
        switches = in_force.switches(name)
        panes[f"switch-{name}.aria-checked"] = str(any(switches.values())).lower()
        panes[f"switch-{name}.disabled"] = not switches
    return panes


def _note(in_force: InForce) -> str:
    weather = in_force.scenario.weather
    if in_force.metered:
        return "The load is a meter's log, so only the ceiling and site storage change the outcome."
    if in_force.follows_file or weather.kind == "constant":
        return ""
    wave = f" The heat wave adds {weather.wave_rise_k:g} K." * (weather.kind == "heat-wave")
    return f"These are the day's highest.{wave}"


def _change(room: Room, name: str, text: str) -> Reply | None:
    before = room.live.in_force
    reply = event_form.apply(room, SETTING + name, {"value": text}, "is set")
    if reply.tone != "good":
        return reply
    if name == "wet-bulb" and text.lower() in changes.NOTHING and not before.follows_file:
        return Reply("The wet bulb is now the typical one for the dry bulb.")
    if before.follows_file and not (after := room.live.in_force).follows_file:
        air = after.scenario.weather
        held = f"{air.dry_bulb_c:g} °C, with a wet bulb of {air.wet_bulb_c:g} °C"
        return Reply(f"The air now stays at {held}. End either to go back to the weather file.")
    return None  # the control itself shows the change


def _set(room: Room, press: Press) -> Reply | None:
    return _change(room, press.argument, press.typed["value"].strip())


def _nudge(room: Room, press: Press) -> Reply | None:
    in_force = room.live.in_force
    room.live.inject(*changes.nudged(NUDGES[press.argument][0], in_force))
    return event_form.still_announced(in_force)


def _controller(room: Room, press: Press) -> Reply | None:
    return _change(room, "controller", press.argument)


def _switch(room: Room, press: Press) -> Reply | None:
    is_on = any(room.live.in_force.switches(press.argument).values())
    return _change(room, press.argument, "off" if is_on else "on")


ACTIONS = {"set": _set, "nudge": _nudge, "controller": _controller, "switch": _switch}
