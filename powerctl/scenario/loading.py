"""Reads a scenario from a bundled name, a file or tables."""

import codecs
import copy
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from powerctl import bundled
from powerctl.errors import InputError
from powerctl.models.core.parameters import SpecError, suggest
from powerctl.models.loads.fleet.settings import expand_presets
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario
from powerctl.scenario.overrides import merge, nest
from powerctl.scenario.pasted import hint
from powerctl.scenario.validation import validate

MAX_FILE_BYTES = 16_000_000
_OPTIONAL = [name for name, field in Scenario.model_fields.items() if field.default is None]
Source = str | os.PathLike[str] | Mapping[str, Any] | Scenario


def load(source: Source = bundled.DEFAULT, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """A checked scenario from a bundled name, a TOML file, a run folder, tables or a scenario.

    `overrides` maps dotted keys to values. Paths in it are relative to the working folder.
    """
    if isinstance(source, Scenario):
        label, tables = source.source, source.tables()
    elif isinstance(source, Mapping):
        label, tables = "scenario", _resolved(copy.deepcopy(dict(source)), Path.cwd(), ())
    else:
        label, tables = os.fspath(source), _read(locate(os.fspath(source), Path()), ())
    try:
        nested = nest(tables, overrides or {})
        expand_presets(nested)
        _anchor_paths(nested, Path.cwd())
        tables = {
            name: each
            for name, each in merge(tables, nested).items()
            if each is not False or name not in _OPTIONAL
        }
        scenario = validate(tables, label)
        schema.map_paths(tables, _require_file)
    except SpecError as error:
        overridden = any(f"{each}.".startswith(f"{error.place}.") for each in overrides or ())
        raise InputError(f"{label}{' (as overridden)' if overridden else ''}: {error}") from None
    return scenario


def locate(source: str, folder: Path) -> Path:
    """A bundled name wins over a folder of that name, such as a run's."""
    names, path = bundled.scenario_files(), folder / Path(source).expanduser()
    if source in names:
        return names[source]
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on an overlong name
        path /= "scenario.toml"
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{source}: no such file or bundled scenario. {suggest(source, names)}")
    return path


def parse(data: bytes, label: str) -> dict[str, Any]:
    """TOML, in any of the encodings that editors save."""
    if len(data) > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES / 1e6:g} MB"
        raise InputError(f"{label}: larger than the limit of {limit}. Is it really a scenario?")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (ValueError, RecursionError) as error:
        fix = "Correct it there; `powerctl init` writes a valid file to start from."
        raise InputError(f"{label}: not valid TOML: {error}. {hint(text, error) or fix}") from None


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


def _require_file(dotted: str, path: str) -> str:
    if not os.path.exists(path):  # noqa: PTH110
        fix = "Paths are relative to the scenario file, or in --set to the working folder."
        raise SpecError(dotted, f"{path} does not exist. {fix}")
    return path
