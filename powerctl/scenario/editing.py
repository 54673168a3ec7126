"""Writes a changed scenario as the user's own file, with its comments and its order kept."""

import os
import tomllib
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Table, Whitespace

from powerctl import bundled
from powerctl.errors import InputError
from powerctl.scenario import schema
from powerctl.scenario.loading import Source, load, locate
from powerctl.scenario.model import Scenario
from powerctl.scenario.overrides import merge, nest
from powerctl.scenario.saving import to_toml
from powerctl.scenario.text import read_text

_FITTED_NOTE = "A fitted key's range, which holds while the key has this value."


def edited_text(
    source: Source,
    overrides: Mapping[str, Any],
    wanted: Scenario,
    comments: Mapping[str, str],
    folder: Path,
) -> str:
    """Return a file for `folder` that loads as `wanted`.

    That is `source` with the overrides, and with the fitted keys that `comments` names. Where
    editing the source's text does not give that, every key is written out instead.
    """
    if not isinstance(source, Mapping | Scenario):
        with suppress(InputError, TOMLKitError, ValueError):
            path = locate(os.fspath(source), Path())
            document = tomlkit.parse(read_text(path))
            tables = document.unwrap()
            _move_paths(tables, path.parent, folder)
            changes = nest(load(source).tables(), overrides)
            schema.map_paths(changes, lambda _, each: _moved(each, Path(), folder))
            # Under `extends`, a table that is switched off has to say so.
            removed = {name: False for name, each in changes.items() if each is False}
            _update(document, merge(tables, changes) | (removed if "extends" in tables else {}))
            text = _with_fits(document, wanted, comments)
            if _loads_as(text, folder, wanted):
                return text
    tables = wanted.tables_to_vary()
    schema.map_paths(tables, lambda _, each: _moved(each, Path(), folder, always=True))
    return _with_fits(tomlkit.parse(to_toml(tables)), wanted, comments)


def _moved(path: str, old: Path, new: Path, always: bool = False) -> str:
    """Return a path that leads from the folder `new` to where it led from `old`."""
    if (Path(path).is_absolute() and not always) or path.startswith("~"):
        return path
    whole = os.path.abspath(old / path)  # noqa: PTH100 - as the loader does, without following links
    try:
        return Path(os.path.relpath(whole, new)).as_posix()
    except ValueError:  # on another drive
        return whole


def _move_paths(tables: dict[str, Any], old: Path, new: Path) -> None:
    schema.map_paths(tables, lambda _, each: _moved(each, old, new))
    if "extends" in tables and tables["extends"] not in bundled.scenario_files():
        tables["extends"] = _moved(tables["extends"], old, new)


def _update(table: MutableMapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Change only what differs, so that all else stays as it was typed."""
    for name in [each for each in table if each not in wanted]:
        del table[name]
    for name, value in wanted.items():
        if isinstance(value, Mapping) and isinstance(table.get(name), MutableMapping):
            _update(table[name], value)
        elif name not in table or table[name] != value:
            _put(table, name, value)


def _put(table: Any, name: str, value: Any) -> None:
    """Set a key. A new one goes before the blank line and the comments that head the next table."""
    body = table.value.body if isinstance(table, Table) else []
    last = max((at for at, (key, _) in enumerate(body) if key is not None), default=-1)
    blank = [at for at in range(last + 1, len(body)) if isinstance(body[at][1], Whitespace)]
    heading = body[blank[-1] :] if blank and name not in table else []
    del body[len(body) - len(heading) :]
    table[name] = value
    body += heading


def _with_fits(document: Any, wanted: Scenario, comments: Mapping[str, str]) -> str:
    for dotted, comment in comments.items():
        *path, name = dotted.split(".")
        table = _table_at(document, path)
        item, earlier = tomlkit.item(wanted.value_of(dotted)), _own_comment(table, name)
        _put(table, name, item)
        if not isinstance(table, InlineTable):  # which cannot hold a comment
            plain = "".join(each if each.isprintable() else " " for each in comment)
            item.comment(f"{plain}. Before: {earlier}" if earlier else plain)
            item.trivia.comment_ws = "  "
    for dotted in comments:
        first = "fitted" not in document
        entry = _table_at(document, ["fitted", dotted])
        _update(entry, wanted.fitted[dotted].model_dump(exclude_none=True))
        if first:
            entry.comment(_FITTED_NOTE)
    return tomlkit.dumps(document)


def _own_comment(table: Any, name: str) -> str:
    """Return the comment that the user wrote beside a key, without that of an earlier fit."""
    trivia = getattr(table.get(name), "trivia", None)
    text = trivia.comment.lstrip("# ") if trivia else ""
    return text.partition(". Before: ")[2] if text.startswith("fitted to ") else text


def _table_at(document: Any, path: list[str]) -> Any:
    table = document
    for depth, name in enumerate(path, 1):
        if name not in table:
            inline = isinstance(table, InlineTable)
            table[name] = tomlkit.inline_table() if inline else tomlkit.table(depth < len(path))
        table = table[name]
    return table


def _loads_as(text: str, folder: Path, wanted: Scenario) -> bool:
    tables = tomllib.loads(text)
    _move_paths(tables, folder, Path())
    return load(tables | {"name": wanted.name}) == wanted
