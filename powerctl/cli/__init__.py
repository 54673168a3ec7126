"""The command line. Commands import what they need when they run, so that --help is quick."""

import sys
from typing import Annotated

import typer

from powerctl.cli import (
    agent,
    batches,
    calibrate,
    check,
    cooling,
    dashboard,
    export,
    hil,
    margins,
    ride_through,
    run,
    scenarios,
    sensitivity,
    size,
    trace,
)
from powerctl.cli.encoding import spell_out_missing_characters
from powerctl.errors import InputError

app = typer.Typer(
    help="Emulate the power and cooling of an AI training site.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("run")(run.run)
app.command("dashboard")(dashboard.dashboard)
app.command("replay")(batches.replay)
app.command("sweep")(batches.sweep)
app.command("trace")(trace.trace)
app.command("calibrate")(calibrate.calibrate)
app.command("hil")(hil.hil)
app.command("agent")(agent.agent)
app.command("cooling")(cooling.cooling)
app.command("check")(check.check)
app.command("ride-through")(ride_through.ride_through)
app.command("size")(size.size)
app.command("sensitivity")(sensitivity.sensitivity)
app.command("margins")(margins.margins)
app.command("export")(export.export)
app.command("list")(scenarios.list_bundled)
app.command("init")(scenarios.init)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"powerctl {version('powerctl')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the release."),
    ] = False,
) -> None:
    """The options that come before a command."""


def main() -> None:
    spell_out_missing_characters()
    try:
        app(prog_name="powerctl")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
