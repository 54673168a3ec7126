"""From what the user pressed or typed to the events that do it."""

import math
from typing import Any

from powerctl.dashboard.in_force import BULBS, InForce, ending
from powerctl.errors import InputError
from powerctl.models.cooling import moist_air
from powerctl.models.cooling.weather import usual_dew_c
from powerctl.report.key_words import SWITCHES, words_and_unit
from powerctl.scenario import schema
from powerctl.scenario.overrides import parse_value

Events = list[dict[str, Any]]
CEILING_RAMP_S = 10.0  # a sudden step would leave the meter's trailing mean above it at once
NUMBERS = {
    "ceiling": "Ceiling (MW)",
    "dry-bulb": "Dry bulb (°C)",
    "wet-bulb": "Wet bulb (°C)",
    "static-cap": "Static cap (W)",
}
SETTINGS = NUMBERS | {"controller": "Controller"} | SWITCHES
SETTING = "setting:"  # before a name of those, where a form asks for a kind of event
DRY, WET = BULBS
NOTHING = ("", "none", "typical")


def setting(name: str, text: str, in_force: InForce) -> Events:
    if name == "controller":
        return _controller(text.lower(), in_force)
    if name in SWITCHES:
        if text.lower() not in ("on", "off"):
            raise InputError("Type on or off.")
        if not (keys := in_force.switches(name)):
            raise InputError("This run has none to switch.")
        return [_set(key, text.lower() == "on") for key in keys]
    if name == "wet-bulb" and text.lower() in NOTHING:
        return _typical_wet_bulb(in_force)
    value = number(text)
    if name == "ceiling":
        return [_ceiling(value)]
    if name == "static-cap":
        return [_set("controller.gpu_cap_w", value)]
    return _bulb(DRY if name == "dry-bulb" else WET, value, in_force)


def nudged(factor: float, in_force: InForce) -> Events:
    """On a ramp it counts from whichever end of it lies further that way, so it never goes back."""
    base_mw = (max if factor > 1 else min)(in_force.ceiling.now_mw, in_force.ceiling.to_mw)
    return [_ceiling(float(f"{base_mw * factor:.4g}"))]


def from_form(kind: str, typed: dict[str, str], in_force: InForce) -> Events:
    if kind.startswith(SETTING) and (name := kind.removeprefix(SETTING)) in SETTINGS:
        return setting(name, typed.get("value", "").strip(), in_force)
    if kind not in schema.event_kinds():
        raise InputError("Choose a kind first.")
    event: dict[str, Any] = {"kind": kind}
    for name, field in schema.event_kinds()[kind].model_fields.items():
        text = typed.get(name, "").strip()
        if name != "kind" and field.is_required() and not text:
            raise InputError(f"{name}: Fill this in.")
        unset = ("", "none", default_words(field).lower()) if field.default is None else ("",)
        named = name == "target" and text in (*in_force.scenario.jobs, *in_force.scenario.buildings)
        if name != "kind" and (named or text.lower() not in unset):
            event[name] = text if name in ("target", "key") else _value(name, text, typed)
    if event.get("key") in BULBS and "at_s" not in event and "value" in event:
        if str(event["value"]).lower() in NOTHING and event["key"] == WET:
            return _typical_wet_bulb(in_force)
        lasting = {name: event[name] for name in event.keys() & {"duration_s", "target"}}
        return [each | lasting for each in _bulb(event["key"], number(typed["value"]), in_force)]
    return [event]


def default_words(field: Any) -> str:
    """What an empty field stands for. Typing these words is the same as leaving it empty."""
    if field.is_required():
        return "required"
    if field.default is None:
        words = (field.description or "").partition("default: ")[2]
        return words.partition(" that ")[0].rstrip(".")
    return str(field.default).lower()


def _value(name: str, text: str, typed: dict[str, str]) -> Any:
    if words_and_unit(name)[1]:
        try:
            return number(text)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    dotted = typed.get("key", "").strip() if name == "value" else f"events.0.{name}"
    value = parse_value(dotted, text)
    return text if value is None else value


def number(text: str) -> float:
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(
            f"'{text}' is not a number. Type one, without its unit." if text else "Type a number."
        )
    return value


def _controller(kind: str, in_force: InForce) -> Events:
    events = [_set("controller.kind", kind)]
    if kind == "static" and in_force.opening.controller.gpu_cap_w is None:
        events.insert(0, _set("controller.gpu_cap_w", round(in_force.mean_cap_w)))
    return events


def _bulb(key: str, value_c: float, in_force: InForce) -> Events:
    """A weather file gives way to both keys at once, so the other is set to the air as it is."""
    if not in_force.follows_file:
        return [_set(key, value_c)]
    dry_c, _, dew_c = in_force.air_c
    if key == WET:
        return _both(round(dry_c, 1), value_c, in_force)
    return _both(value_c, _wet_c(value_c, dew_c), in_force)


def _both(dry_c: float, wet_c: float, in_force: InForce) -> Events:
    events = [_set(DRY, dry_c), _set(WET, wet_c)]
    return events[::-1] if (in_force.scenario.weather.wet_bulb_c or -math.inf) > dry_c else events


def _typical_wet_bulb(in_force: InForce) -> Events:
    """An event cannot clear a key, so where the scenario gives one, it gets the typical value."""
    weather = in_force.opening.weather
    if weather.wet_bulb_c is None and not weather.file:
        return [each for event in in_force.sets(WET) for each in ending(event, in_force)]
    dry_c = in_force.air_c[0] if in_force.follows_file else in_force.scenario.weather.dry_bulb_c
    return _bulb(WET, _wet_c(dry_c, float(usual_dew_c(dry_c))), in_force)


def _wet_c(dry_c: float, dew_c: float) -> float:
    return min(round(float(moist_air.wet_from_dew_c(dry_c, min(dew_c, dry_c))), 1), dry_c)


def _ceiling(ceiling_mw: float) -> dict[str, Any]:
    return {"kind": "ceiling", "ceiling_mw": ceiling_mw, "ramp_s": CEILING_RAMP_S}


def _set(key: str, value: Any) -> dict[str, Any]:
    return {"kind": "set", "key": key, "value": value}
