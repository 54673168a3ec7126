"""Lays one set of keys over another: `extends`, `--set`, and `set` events."""

import copy
import os
import tomllib
import typing
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from powerctl.errors import InputError
from powerctl.models.core.parameters import SpecError, suggest
from powerctl.scenario import schema

# Giving one of a pair drops an inherited value of the other.
_EITHER_OR = [("racks", "fill_mw"), ("racks", "working_gpus"), ("fill_mw", "working_gpus")]
_SIZE_KEYS = ("racks", "fill_mw", "working_gpus")


def merge(base: dict[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge key by key; all else is replaced. None, or false for a table, removes it."""
    merged = dict(base)
    for name, value in over.items():
        for pair in _EITHER_OR:
            if name in pair and value is not None and not set(pair) <= set(over):
                merged.pop(pair[1 - pair.index(name)], None)
        inherited = merged.get(name)
        if value is None or (value is False and isinstance(inherited, dict)):
            merged.pop(name, None)
        elif isinstance(value, Mapping):
            merged[name] = merge(inherited if isinstance(inherited, dict) else {}, value)
        else:
            merged[name] = value
    return merged


def nest(tables: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys as tables to merge over `tables`."""
    nested: dict[str, Any] = {}
    for dotted, value in overrides.items():
        value = os.fspath(value) if isinstance(value, os.PathLike) else copy.deepcopy(value)
        value = value.item() if isinstance(value, np.generic) else value
        *path, name = dotted.split(".")
        if path[:1] == ["events"]:
            events = nested.setdefault("events", copy.deepcopy(tables.get("events", [])))
            if len(path) != 2 or not path[1].isdecimal() or int(path[1]) >= len(events):
                fix = f"Use events.N.KEY, where N counts the {len(events)} events from 0."
                raise SpecError(dotted, f"no such event. {fix}")
            events[int(path[1])] = merge(events[int(path[1])], {name: value})
            continue
        table = nested
        for part in path:
            if not isinstance(table := table.setdefault(part, {}), dict):
                raise SpecError(dotted, f"{part} is also set as a whole. Set one or the other.")
        table[name] = value
    _refuse_mistyped_names(tables, nested)
    return nested


def _refuse_mistyped_names(tables: dict[str, Any], nested: dict[str, Any]) -> None:
    """A slip in a name would otherwise add a job, and leave the one that was meant as it was."""
    for group in ("jobs", "buildings"):
        known, given = tables.get(group), nested.get(group)
        if not (isinstance(known, dict) and isinstance(given, dict)):
            continue
        for name, keys in given.items():
            sized = isinstance(keys, Mapping) and any(each in keys for each in _SIZE_KEYS)
            if name not in known and not sized:
                fix = f"{suggest(name, known)} To add one, set its racks too."
                raise SpecError(f"{group}.{name}", f"the scenario has none of that name. {fix}")


def parse_value(dotted: str, text: str) -> Any:
    """A value as typed on a command line: TOML where that parses, and otherwise text."""
    field = schema.field_at(dotted)
    kinds = (field.annotation, *typing.get_args(field.annotation)) if field else ()
    if text in ("none", "null") and type(None) in kinds:
        return None
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        try:
            return text if str in kinds else float(text)  # TOML has no ".5"
        except ValueError:
            return text
    only_text = str in kinds and float not in kinds and typing.get_origin(kinds[0]) is not dict
    return text if only_text and not isinstance(value, str | list) else value


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """`--set KEY=VALUE` arguments as overrides."""
    overrides = {}
    for setting in settings:
        dotted, equals, text = (part.strip() for part in setting.partition("="))
        if not (dotted and equals):
            raise InputError(f"--set {setting}: no value. Write it as KEY=VALUE.")
        overrides[dotted] = parse_value(dotted, text)
    return overrides
