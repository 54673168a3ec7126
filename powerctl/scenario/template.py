"""A scenario as a commented file to edit, with every key that it could set."""

import json
from datetime import datetime
from typing import Any

from powerctl.models.core.parameters import Parameters
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario


def toml_value(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, dict):
        pairs = (f"{json.dumps(name)} = {toml_value(each)}" for name, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    return json.dumps(value, ensure_ascii=False)


def template(scenario: Scenario) -> str:
    head = [
        "# A powerctl scenario. Run it with: powerctl run FILE",
        "# A key behind a # shows its default, and whether that is published or assumed.",
        f"version = {scenario.version}",
    ]
    return "\n".join([*head, *_subtables(scenario, "")]) + "\n"


def _subtables(parent: Parameters, prefix: str) -> list[str]:
    lines = []
    for name, field in type(parent).model_fields.items():
        value, path = getattr(parent, name), f"{prefix}{name}"
        if not (kinds := schema.tables_in(field.annotation)):
            continue
        if value is None:
            lines += ["", f"# [{path}]  # {_first_line(kinds[0])}"]
        elif isinstance(value, dict):
            for each, table in value.items():
                bare = each.isascii() and not {" ", "."} & set(each)
                lines += _table(table, f"{path}.{each if bare else toml_value(each)}")
        elif isinstance(value, list):
            lines += [line for table in value for line in _table(table, f"[{path}]")]
        else:
            lines += _table(value, path)
    return lines


def _table(table: Parameters, path: str) -> list[str]:
    lines = ["", f"[{path}]"]
    for name, field in type(table).model_fields.items():
        if schema.tables_in(field.annotation):
            continue
        value = getattr(table, name)
        line = f"{name} = {'' if value is None else toml_value(value)}"
        line = line if name in table.model_fields_set and value is not None else f"# {line}"
        standing = schema.mark(field, "standing")
        note = " ".join((field.description or _first_line(type(table))).split())
        note += f" ({standing})" if line.startswith("#") and standing != "choice" else ""
        lines.append(f"{line:<34} # {note}")
    return lines + _subtables(table, f"{path}.")


def _first_line(table: schema.Table) -> str:
    return (table.__doc__ or "").partition("\n")[0]
