"""Reads a scenario from a bundled name, a file or tables."""

import copy
import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from powerctl import bundled
from powerctl.errors import InputError
from powerctl.models.core.parameters import SpecError, suggest
from powerctl.models.loads.fleet.settings import expand_presets
from powerctl.scenario import schema
from powerctl.scenario.mistakes import find_mistakes, in_words
from powerctl.scenario.model import MAX_EVENTS, Scenario
from powerctl.scenario.overrides import merge, nest
from powerctl.scenario.pasted import backslash_fix, faults
from powerctl.scenario.validation import validate

MAX_FILE_BYTES = 16_000_000
_EVENT_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*events[ \t]*\]\]", re.MULTILINE)
_OPTIONAL = [name for name, field in Scenario.model_fields.items() if field.default is None]
Source = str | os.PathLike[str] | Mapping[str, Any] | Scenario


def load(source: Source = bundled.DEFAULT, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """A checked scenario from a bundled name, a TOML file, a run folder, tables or a scenario.

    `overrides` maps dotted keys to values. Paths in it are relative to the working folder.
    """
    if isinstance(source, Scenario):
        label, tables = source.source, source.tables()
        for name, platform in source.platforms.items():
            tables["platforms"][name] = platform.model_dump(exclude_unset=True, exclude_none=True)
    elif isinstance(source, Mapping):
        _refuse_many_events(source.get("events"), "scenario")
        label, tables = "scenario", _resolved(copy.deepcopy(dict(source)), Path.cwd(), ())
    else:
        label, tables = os.fspath(source), _read(locate(os.fspath(source), Path()), ())
    _refuse_many_events((overrides or {}).get("events"), f"{label} (as overridden)")
    try:
        nested = nest(tables, overrides or {})
    except SpecError as error:
        raise _refusal(label, [error], overrides or ()) from None
    expand_presets(nested)
    _anchor_paths(nested, Path.cwd())
    tables = {
        name: each
        for name, each in merge(tables, nested).items()
        if each is not False or name not in _OPTIONAL
    }
    mistakes = _missing_files(tables)
    try:
        scenario = validate(tables, label)
    except SpecError as error:
        mistakes = (find_mistakes(tables) or [error]) + mistakes
    if mistakes:
        raise _refusal(label, mistakes, overrides or ())
    return scenario


def _refusal(label: str, mistakes: list[SpecError], overridden: Iterable[str]) -> InputError:
    ours = any(f"{key}.".startswith(f"{each.place}.") for key in overridden for each in mistakes)
    return InputError(f"{label}{' (as overridden)' if ours else ''}: {in_words(mistakes)}")


def _refuse_many_events(events: Any, label: str) -> None:
    """This comes before all else, since so many take seconds to copy and check."""
    if isinstance(events, list) and len(events) > MAX_EVENTS:
        problem = f"it has more entries than the limit of {MAX_EVENTS:,}. Use fewer."
        raise InputError(f"{label}: events: {problem}")


def locate(source: str, folder: Path) -> Path:
    """A bundled name wins over a folder of that name, such as a run's."""
    names, path = bundled.scenario_files(), folder / Path(source).expanduser()
    if source in names:
        return names[source]
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on an overlong name
        path /= "scenario.toml"
    if not os.path.isfile(path):  # noqa: PTH113
        fix = backslash_fix(source) or suggest(source, names)
        raise InputError(f"{_shown(source)}: no such file or bundled scenario. {fix}")
    return path


def parse(data: bytes, label: str) -> dict[str, Any]:
    """TOML, in any of the encodings that editors save."""
    if len(data) > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES / 1e6:g} MB"
        raise InputError(f"{label}: larger than the limit of {limit}. Is it really a scenario?")
    try:
        text = data.decode(json.detect_encoding(data))  # by its mark, or else by its zero bytes
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    _refuse_many_events(_EVENT_HEADER.findall(text), label)
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        found = faults(text, error)
        lines = found if len(found) == 1 else [f"{len(found)} mistakes:", *found]
        raise InputError(f"{label}: not valid TOML: " + "\n  ".join(lines)) from None
    _refuse_many_events(tables.get("events"), label)
    return tables


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its rights.") from None


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children:
        raise InputError(f"{path}: extends: the files extend each other. Break the circle.")
    tables = read_toml(path)
    return _resolved({"name": path.stem[:200]} | tables, path.parent, (*children, path.resolve()))


def _resolved(tables: dict[str, Any], folder: Path, files: tuple[Path, ...]) -> dict[str, Any]:
    expand_presets(tables)
    _anchor_paths(tables, folder)
    if (parent := tables.pop("extends", None)) is None:
        return tables
    try:
        path = locate(str(parent), folder)
    except InputError as error:
        raise InputError(f"{files[-1] if files else 'scenario'}: extends: {error}") from None
    return merge(_read(path, files), tables)


def _anchor_paths(tables: dict[str, Any], folder: Path) -> None:
    def anchored(_: str, path: str) -> str:
        return os.path.abspath(folder / os.path.expanduser(path))  # noqa: PTH100, PTH111

    schema.map_paths(tables, anchored)


def _missing_files(tables: dict[str, Any]) -> list[SpecError]:
    missing = []

    def look(dotted: str, path: str) -> str:
        if not os.path.exists(path):  # noqa: PTH110
            usual = "Paths are relative to the scenario file, or in --set to the working folder."
            problem = f"{_shown(path)} does not exist. {backslash_fix(path) or usual}"
            missing.append(SpecError(dotted, problem))
        return path

    schema.map_paths(tables, look)
    return missing


def _shown(path: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in path)
