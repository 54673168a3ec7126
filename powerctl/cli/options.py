"""Arguments and options that several commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from powerctl import bundled
from powerctl.cli import stdout
from powerctl.scenario.text import screen

if TYPE_CHECKING:
    from powerctl.scenario.model import Scenario


def _json_alone(as_json: bool) -> bool:
    if as_json:
        stdout.reserve()
    return as_json


ScenarioName = Annotated[
    str, typer.Argument(metavar="[SCENARIO]", help="A bundled name or a TOML file.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a dotted key. Repeatable."),
]
Limits = Annotated[
    list[str] | None,
    typer.Option(
        "--limits", metavar="NAME|FILE", help="Add grid limits: bundled, or a file. Repeatable."
    ),
]
Json = Annotated[
    bool,
    typer.Option("--json", callback=_json_alone, help="Print one JSON value, and nothing else."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace what is already there.")]
OutFolder = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Default: a new folder in runs/.")
]


def load_scenario(
    name: str, settings: list[str] | None, limits: list[str] | None = None
) -> "Scenario":
    """The limits become part of the scenario, so a saved one repeats without their files."""
    if os.path.isfile(name) and name not in bundled.scenario_files():  # noqa: PTH113
        screen(Path(name))  # before the imports below, which take a second or two

    from powerctl.limits.choosing import choose
    from powerctl.scenario.loading import load
    from powerctl.scenario.overrides import parse_settings

    bodies, tables = choose(limits or ())
    # Every key is given, so that nothing is left of a table of the same name in the scenario.
    overrides = {f"limits.{each}": table.model_dump() for each, table in tables.items()}
    overrides |= parse_settings(settings or ())
    scenario = load(name, overrides)
    if not bodies:
        return scenario
    grid_rules = list(dict.fromkeys([*scenario.site.grid_rules, *bodies]))
    return load(name, overrides | {"site.grid_rules": grid_rules})
