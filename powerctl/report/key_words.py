"""Keys and their values in words, as the dashboard's controls name them."""

import re
from typing import Any

from powerctl.models.plant.devices import STORE_LABELS

SWITCHES = STORE_LABELS | {"gpu_floor": "GPU floor"}
KEY_LABELS = {
    "site.ceiling_mw": ("Ceiling", "MW"),
    "weather.dry_bulb_c": ("Dry bulb", "°C"),
    "weather.wet_bulb_c": ("Wet bulb", "°C"),
    "controller.gpu_cap_w": ("Static cap", "W"),
    "controller.kind": ("Controller", ""),
}
UNITS = {
    "mw_per_s": "MW/s",
    "s": "s",
    "mw": "MW",
    "kw": "kW",
    "mwh": "MWh",
    "kwh": "kWh",
    "mva": "MVA",
    "kj": "kJ",
    "w": "W",
    "c": "°C",
    "k": "K",
    "h": "h",
    "pu": "pu",
    "hz": "Hz",
}
NAMED_TABLES = ("buildings", "jobs", "generators", "feeds")  # the user's name follows each
_UNIT = re.compile(rf"(.+?)_({'|'.join(UNITS)})")
_ACRONYM = re.compile(r"\b(ups|gpu|cdu)\b")


def spaced(name: str) -> str:
    """Return the name of a key or of a kind of event as words."""
    return _ACRONYM.sub(lambda found: found[0].upper(), name.replace("_", " "))


def sentence_case(words: str) -> str:
    return words[:1].upper() + words[1:]


def words_and_unit(name: str) -> tuple[str, str]:
    found = _UNIT.fullmatch(name)
    return (spaced(found[1]), UNITS[found[2]]) if found else (spaced(name), "")


def key_words(name: str, value: Any) -> str:
    words, unit = words_and_unit(name)
    return f"{words} {f'{value:,g}' if isinstance(value, float) else value} {unit}".strip()


def setting_label(key: str) -> tuple[str, str]:
    """Return a dotted key's label and unit. A switch has the name of what it switches."""
    if key in KEY_LABELS:
        return KEY_LABELS[key]
    *tables, name = key.split(".")
    place = ""
    if len(tables) >= 2 and tables[0] in NAMED_TABLES:
        place, tables = f" of {tables[1]}", tables[2:]
    words, unit = ("", "") if name == "enabled" else words_and_unit(name)
    parts = [SWITCHES.get(each) or spaced(each) for each in tables]
    return sentence_case(" ".join([*parts, words]).strip()) + place, unit


def value_words(key: str, value: Any) -> str:
    text = str(value).removesuffix(".0")
    return {"True": "on", "False": "off"}.get(text) or f"{text} {setting_label(key)[1]}".strip()


def setting_words(key: str, value: Any) -> str:
    return f"{setting_label(key)[0]} {value_words(key, value)}"


def logged_words(kind: str, detail: str) -> str:
    """Return the `key=value` pairs that the log has for an event as words."""
    pairs = [each.partition("=") for each in detail.split(", ")]
    if not all(equals for _, equals, _ in pairs):
        return detail
    values = {name: value for name, _, value in pairs[kind == "set" :]}  # its label has the first
    lasting = [f"for {values.pop('duration_s')} s"] if "duration_s" in values else []
    parts = [key_words(*each).removeprefix(f"{kind} ") for each in values.items()]
    return ", ".join(parts + lasting)
