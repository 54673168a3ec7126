"""Reads a scenario from a bundled name, a file or tables."""

import copy
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from powerctl import bundled
from powerctl.errors import InputError
from powerctl.models.core.parameters import SpecError, suggest
from powerctl.models.loads.fleet.settings import drop_replaced_presets, expand_presets
from powerctl.scenario import archive, schema
from powerctl.scenario.mistakes import find_mistakes, in_words
from powerctl.scenario.model import Scenario
from powerctl.scenario.overrides import merge, nest
from powerctl.scenario.pasted import backslash_fix
from powerctl.scenario.text import read_toml, refuse_many_events
from powerctl.scenario.validation import validate

_OPTIONAL = [name for name, field in Scenario.model_fields.items() if field.default is None]
Source = str | os.PathLike[str] | Mapping[str, Any] | Scenario


def load(source: Source = bundled.DEFAULT, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """A checked scenario from a bundled name, a TOML file, a run folder, tables or a scenario.

    `overrides` maps dotted keys to values. Paths in it are relative to the working folder.
    """
    if isinstance(source, Scenario):
        label, tables = source.source, source.tables_to_vary()
    elif isinstance(source, Mapping):
        refuse_many_events(source.get("events"), "scenario")
        label, tables = "scenario", _resolved(copy.deepcopy(dict(source)), Path.cwd(), ())
    else:
        label, tables = os.fspath(source), _read(locate(os.fspath(source), Path()), ())
    refuse_many_events((overrides or {}).get("events"), f"{label} (as overridden)")
    try:
        nested = nest(tables, overrides or {})
    except SpecError as error:
        raise _refusal(label, [error], overrides or ()) from None
    drop_replaced_presets(tables, nested)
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


def as_scenario(source: Source) -> Scenario:
    return source if isinstance(source, Scenario) else load(source)


def _refusal(label: str, mistakes: list[SpecError], overridden: Iterable[str]) -> InputError:
    ours = any(f"{key}.".startswith(f"{each.place}.") for key in overridden for each in mistakes)
    return InputError(f"{label}{' (as overridden)' if ours else ''}: {in_words(mistakes)}")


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
    return archive.unpack(path) if archive.is_archive(path) else path


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children:
        raise InputError(f"{path}: extends: the files extend each other. Break the circle.")
    tables = read_toml(path)
    return _resolved({"name": path.stem[:200]} | tables, path.parent, (*children, path.resolve()))


def _resolved(tables: dict[str, Any], folder: Path, files: tuple[Path, ...]) -> dict[str, Any]:
    _anchor_paths(tables, folder)
    if (parent := tables.pop("extends", None)) is None:
        expand_presets(tables)
        return tables
    try:
        path = locate(str(parent), folder)
    except InputError as error:
        raise InputError(f"{files[-1] if files else 'scenario'}: extends: {error}") from None
    drop_replaced_presets(inherited := _read(path, files), tables)
    expand_presets(tables)
    return merge(inherited, tables)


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
