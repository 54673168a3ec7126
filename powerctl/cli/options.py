"""Arguments and options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from powerctl.scenario.model import Scenario

ScenarioName = Annotated[
    str, typer.Argument(metavar="[SCENARIO]", help="A bundled name or a TOML file.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a dotted key. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is already there.")]
OutFolder = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Default: a new folder in runs/.")
]


def load_scenario(name: str, settings: list[str] | None) -> "Scenario":
    from powerctl.scenario.loading import load
    from powerctl.scenario.overrides import parse_settings

    return load(name, parse_settings(settings or ()))


def new_folder(name: str) -> Path:
    """A path under runs/ that is not taken."""
    plain = "".join(letter if letter.isalnum() else "-" for letter in name).strip("-")[:60]
    path = Path("runs", f"{plain or 'run'}-{datetime.now():%Y%m%d-%H%M%S}")
    copies = (path.with_name(f"{path.name}-{copy}") for copy in range(2, 10_000))
    return next(each for each in copies if not each.exists()) if path.exists() else path
