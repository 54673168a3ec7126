"""`powerctl run`."""

from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import options
from powerctl.cli.endings import run_and_exit
from powerctl.files import new_folder


def run(
    scenario: options.ScenarioName = bundled.DEFAULT,
    out: options.OutFolder = None,
    settings: options.Settings = None,
    limits: options.Limits = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 unless the site holds.")] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Emulate a site, print the verdict, and write a run folder."""
    loaded = options.load_scenario(scenario, settings, limits)

    from powerctl.engine import running

    folder = out or new_folder(loaded.name)
    run_and_exit(
        loaded,
        lambda progress: running.run(loaded, out=folder, overwrite=force, progress=progress),
        lambda summary: strict and not summary["holds"],
        folder,
        as_json,
    )
