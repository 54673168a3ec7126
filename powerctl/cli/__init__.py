"""The command line. Commands import what they need when they run, so that --help is quick."""

import sys
from collections import defaultdict
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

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

_DESCRIBE = "How do I describe my site?"
_HOLD = "Does the site hold, and what does it do?"
_SIZE = "What equipment does it need, and how sure is that?"
_COMPLY = "Does it meet the utility's rules?"
_CONTROL = "Does my controller or device work?"


class _GroupedByQuestion(TyperGroup):
    """Lists the commands under their `rich_help_panel`, in plain text.

    Typer draws those panels only through Rich, whose import nearly doubles the time of --help.
    """

    # The types are Click's, which newer releases of Typer keep in a private copy.
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width, rows_by_question = max(map(len, self.commands)), defaultdict(list)
        for name, command in self.commands.items():
            assert isinstance(command, TyperCommand)
            summary = command.get_short_help_str(limit=sys.maxsize)  # wrapped, and never cut short
            rows_by_question[command.rich_help_panel].append((name.ljust(width), summary))
        for question, rows in rows_by_question.items():
            formatter.write_paragraph()
            formatter.write_text(question)
            with formatter.indentation():
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_GroupedByQuestion,
    help="Emulate the power and cooling of an AI training site.",
    epilog="Run 'powerctl COMMAND --help' for a command's options.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("list", rich_help_panel=_DESCRIBE)(scenarios.list_bundled)
app.command("init", rich_help_panel=_DESCRIBE)(scenarios.init)
app.command("trace", rich_help_panel=_DESCRIBE)(trace.trace)
app.command("calibrate", rich_help_panel=_DESCRIBE)(calibrate.calibrate)
app.command("run", rich_help_panel=_HOLD)(run.run)
app.command("dashboard", rich_help_panel=_HOLD)(dashboard.dashboard)
app.command("replay", rich_help_panel=_HOLD)(batches.replay)
app.command("sweep", rich_help_panel=_HOLD)(batches.sweep)
app.command("export", rich_help_panel=_HOLD)(export.export)
app.command("size", rich_help_panel=_SIZE)(size.size)
app.command("sensitivity", rich_help_panel=_SIZE)(sensitivity.sensitivity)
app.command("cooling", rich_help_panel=_SIZE)(cooling.cooling)
app.command("check", rich_help_panel=_COMPLY)(check.check)
app.command("ride-through", rich_help_panel=_COMPLY)(ride_through.ride_through)
app.command("margins", rich_help_panel=_CONTROL)(margins.margins)
app.command("hil", rich_help_panel=_CONTROL)(hil.hil)
app.command("agent", rich_help_panel=_CONTROL)(agent.agent)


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
