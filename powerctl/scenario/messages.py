"""Turns pydantic's findings into one message: the key, the cause and the fix."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from powerctl.models.core.parameters import SpecError, suggest
from powerctl.scenario import schema
from powerctl.scenario.model import VERSION
from powerctl.scenario.pasted import number_fix

_BOUNDS = {
    "greater_than": ("gt", "above"),
    "greater_than_equal": ("ge", "at least"),
    "less_than": ("lt", "below"),
    "less_than_equal": ("le", "at most"),
}
_TYPES = {
    "float_type": "a plain number, without quotes; the unit is in the key's name",
    "finite_number": "a finite number",
    "int_type": "a whole number, without quotes or a decimal point",
    "bool_type": "true or false, without quotes",
    "string_type": "text in quotes",
    "model_type": "a table of keys",
    "model_attributes_type": "a table of keys",
    "dict_type": "a table",
    "list_type": "a list; each event goes under its own [[events]]",
}
_EXAMPLES = {
    "site": "a [site] table with ceiling_mw",
    "buildings": "a [buildings.NAME] table with racks",
    "jobs": "a [jobs.NAME] table",
}


def explain(error: ValidationError, inside: Sequence[str | int] = ()) -> SpecError:
    # A mistyped key also shows up as a missing one, and a newer format as anything at all.
    found: Any = min(
        error.errors(),
        key=lambda each: (each["loc"] != ("version",), each["type"] != "extra_forbidden"),
    )
    return describe(found, inside)


def describe(found: Any, inside: Sequence[str | int] = ()) -> SpecError:
    """Put one of pydantic's findings into words."""
    path = [*inside, *(part for part in found["loc"] if part != "[key]")]
    fields = schema.fields_at(path[:-1])
    if path[:1] == ["events"] and len(path) > 2 and path[2] in schema.event_kinds():
        fields = schema.event_kinds()[str(path.pop(2))].model_fields
        del path[3:]
    return SpecError(".".join(map(str, path)) or "scenario", _problem(found, path, fields))


def _problem(found: Any, path: list, fields: dict) -> str:
    kind, context, name = found["type"], found.get("ctx", {}), str(path[-1]) if path else ""
    shown = f"{found['input']!r:.60}"
    if path == ["version"]:
        return (
            f"this release reads version {VERSION}, not {shown}. Upgrade powerctl, or correct it."
        )
    if kind == "extra_forbidden":
        return f"unknown key. {suggest(name, fields)}"
    if kind in ("missing", "too_short") and name in _EXAMPLES:
        return f"missing. Add {_EXAMPLES[name]}."
    if kind == "missing":
        return f"missing. Add it ({fields[name].description})." if name in fields else "missing."
    if kind == "union_tag_invalid":
        fix = suggest(context["tag"], schema.event_kinds())
        return f"no event kind is named '{context['tag']}'. {fix}"
    if kind == "union_tag_not_found":
        return f"its kind is missing. {suggest('', schema.event_kinds())}"
    if kind == "string_pattern_mismatch":
        return "not a valid name. Use up to 64 letters, digits, spaces, '_' and '-'."
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        return f"{shown} is not a choice. Use {context['expected']}."
    if kind in _BOUNDS:
        bound, words = _BOUNDS[kind]
        return f"{shown} is out of range. Use a value {words} {context[bound]:,.12g}."
    if kind in ("float_type", "int_type") and (how := number_fix(name, found["input"])):
        return f"{shown} is not valid here. {how}"
    if kind == "list_type" and name != "events":
        return f"{shown} is not valid here. Use a list, in square brackets: [{shown}]."
    if kind in _TYPES:
        return f"{shown} is not valid here. Use {_TYPES[kind]}."
    if kind == "too_long":
        return f"it has more entries than the limit of {context['max_length']:,}. Use fewer."
    return f"{shown} is not valid here. {found['msg']}."
