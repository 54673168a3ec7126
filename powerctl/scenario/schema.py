"""Finds keys and tables in the scenario's pydantic models."""

import os
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic.fields import FieldInfo

from powerctl.models.core.parameters import Parameters
from powerctl.scenario.model import Scenario

Table = type[Parameters]


def tables_in(annotation: Any) -> list[Table]:
    """The table types inside a type, such as `dict[str, Job]` or `Capacitor | None`."""
    if isinstance(annotation, type) and issubclass(annotation, Parameters):
        return [annotation]
    return [table for part in typing.get_args(annotation) for table in tables_in(part)]


def holds_many(field: FieldInfo) -> bool:
    """Whether its tables are reached by a name or an index."""
    return typing.get_origin(field.annotation) in (dict, list) and bool(tables_in(field.annotation))


def mark(field: FieldInfo, name: str) -> Any:
    """`standing`, `live` or `path`, as given to `key`."""
    marks = field.json_schema_extra
    return marks.get(name) if isinstance(marks, dict) else None


def kind_of(table: Table) -> str:
    """An event's `kind`."""
    return typing.get_args(table.model_fields["kind"].annotation)[0]


def event_kinds() -> dict[str, Table]:
    return {
        kind_of(table): table for table in tables_in(Scenario.model_fields["events"].annotation)
    }


def fields_at(path: Sequence[str | int]) -> dict[str, FieldInfo]:
    """The keys of the table at a path; none if there is no such table."""
    fields, parts = Scenario.model_fields, iter(path)
    for part in parts:
        field = fields.get(str(part))
        if field is None or (holds_many(field) and next(parts, None) is None):
            return {}
        tables = tables_in(field.annotation)
        fields = {name: each for table in tables for name, each in table.model_fields.items()}
    return fields


def field_at(dotted: str) -> FieldInfo | None:
    *table, name = dotted.split(".")
    return fields_at(table).get(name)


def walk(tables: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, FieldInfo, dict, str]]:
    """Every known key in raw tables: its dotted name, its field, its table, and its name there."""
    if isinstance(tables, list):
        for index, table in enumerate(tables):
            yield from walk(table, (*path, str(index)))
    elif isinstance(tables, dict):
        fields = fields_at(path)
        for name, value in tables.items():
            if name in fields and not tables_in(fields[name].annotation):
                yield ".".join((*path, name)), fields[name], tables, name
            elif len(path) < 6:
                yield from walk(value, (*path, str(name)))


def keys_of(
    table: Parameters, prefix: str = ""
) -> Iterator[tuple[str, FieldInfo, Parameters, str]]:
    """Like `walk`, but over a checked scenario's own tables, without its events and its fits."""
    for name, field in type(table).model_fields.items():
        value = getattr(table, name)
        if not tables_in(field.annotation):
            yield prefix + name, field, table, name
        elif isinstance(value, Parameters):
            yield from keys_of(value, f"{prefix}{name}.")
        elif isinstance(value, dict) and name != "fitted":
            for each, inner in value.items():
                yield from keys_of(inner, f"{prefix}{name}.{each}.")


def map_paths(tables: dict[str, Any], change: Callable[[str, str], str]) -> None:
    """Replace each input file's path, in place, with `change(dotted key, path)`."""
    # No event names a file, and there may be very many of them.
    for dotted, field, table, name in walk(tables | {"events": None}):
        value = os.fspath(table[name]) if isinstance(table[name], os.PathLike) else table[name]
        if not (mark(field, "path") and isinstance(value, str)):
            continue
        if dotted != "controller.kind":
            table[name] = change(dotted, value)
        elif ".py:" in value:
            file, _, class_name = value.rpartition(":")
            table[name] = f"{change(dotted, file)}:{class_name}"
