"""`--limits`: bundled names, and files of `[limits.NAME]` tables."""

import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from powerctl.errors import InputError
from powerctl.models.core.parameters import Name, Parameters, key, suggest
from powerctl.scenario.bodies import bundled_bodies
from powerctl.scenario.limits import MAX_LIMITS, Limit
from powerctl.scenario.messages import explain
from powerctl.scenario.model import VERSION
from powerctl.scenario.text import read_toml


class LimitsFile(Parameters):
    version: int = key(VERSION, ge=1, le=VERSION)
    limits: dict[Name, Limit] = key({}, max_length=MAX_LIMITS)


def choose(sources: Iterable[str]) -> tuple[list[str], dict[str, Limit]]:
    """The bundled names among `sources`, and the tables of the files among them."""
    names: list[str] = []
    limits: dict[str, Limit] = {}
    for source in dict.fromkeys(sources):
        if source in bundled_bodies():
            names.append(source)
            continue
        for name, limit in _read(source).items():
            if limits.setdefault(name, limit) != limit:
                fix = "Rename one, so that both apply."
                raise InputError(f"{source}: limits.{name}: an earlier file has that name. {fix}")
    return names, limits


def _read(source: str) -> dict[str, Limit]:
    path = Path(source).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an overlong name
        fix = suggest(source, bundled_bodies())
        raise InputError(f"--limits {source}: no such file or bundled limits. {fix}")
    tables = read_toml(path)
    fix = "A limits file holds [limits.NAME] tables, and nothing else."
    for name in tables:
        if name not in LimitsFile.model_fields:
            raise InputError(f"{source}: {name}: unknown key. {fix}")
    try:
        limits = LimitsFile.model_validate(tables).limits
    except ValidationError as error:
        raise InputError(f"{source}: {explain(error)}") from None
    if not limits:
        raise InputError(f"{source}: no limits in it. {fix}")
    return limits
