"""`powerctl run`."""

from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import options, output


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

    from powerctl import running
    from powerctl.controllers.base import ControllerError

    folder = out or options.new_folder(loaded.name)
    output.announce_compiling()
    try:
        with output.progress_bar(loaded.name, loaded.run.duration_s) as progress:
            result = running.run(loaded, out=folder, overwrite=force, progress=progress)
        status = int(strict and not result.summary["holds"])
    except running.Interrupted as interrupt:
        result, status = interrupt.result, 130
    except ControllerError as error:
        output.tell(f"Error: {error} Correct the controller. The run so far is in {folder}.")
        result, status = error.result, 2

    output.print_run(result.summary, folder, as_json)
    raise typer.Exit(status)
