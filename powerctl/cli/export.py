"""`powerctl export`."""

from pathlib import Path
from typing import Annotated

import typer

from powerctl.cli import options, output
from powerctl.files import refuse_existing


def export(
    run_dir: Annotated[Path, typer.Argument(help="A run folder.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.csv")],
    resample_s: Annotated[
        float | None, typer.Option(help="Give the mean, minimum and maximum of each such interval.")
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a run's series as CSV."""
    from powerctl.engine.result import open_run
    from powerctl.results.export import export_csv, export_warnings

    result = open_run(run_dir)
    refuse_existing(file, force)
    export_csv(result, file, resample_s)
    output.warn(export_warnings(result))
    if as_json:
        output.print_json({"file": str(file)})
    else:
        print(f"Wrote {file}")
