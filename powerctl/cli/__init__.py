"""The command line. Commands import what they need when they run, so that --help is quick."""

import sys

import typer

from powerctl.cli import (
    agent,
    batches,
    check,
    cooling,
    dashboard,
    export,
    hil,
    margins,
    run,
    scenarios,
    size,
    trace,
)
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
app.command("hil")(hil.hil)
app.command("agent")(agent.agent)
app.command("cooling")(cooling.cooling)
app.command("check")(check.check)
app.command("size")(size.size)
app.command("margins")(margins.margins)
app.command("export")(export.export)
app.command("list")(scenarios.list_bundled)
app.command("init")(scenarios.init)


def main() -> None:
    try:
        app(prog_name="powerctl")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
