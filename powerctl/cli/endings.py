"""How a command ends after it has run a user's controller: what it says, and its exit status."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from powerctl.cli import output
from powerctl.errors import InputError

if TYPE_CHECKING:
    from powerctl.engine.result import Result
    from powerctl.scenario.model import Scenario


def run_and_exit(
    scenario: "Scenario",
    emulate: Callable[[Callable[[float], None]], "Result"],
    failed: Callable[[dict[str, Any]], bool],
    folder: Path,
    as_json: bool,
) -> NoReturn:
    """`emulate` takes a progress bar, and `failed` the summary. A run cut short is printed too."""
    from powerctl.controllers.base import ControllerError
    from powerctl.engine.running import Interrupted

    output.announce_compiling()
    try:
        with output.progress_bar(scenario.name, scenario.run.duration_s) as progress:
            result = emulate(progress)
        status = int(failed(result.summary))
    except Interrupted as interrupt:
        result, status = interrupt.result, 130
    except ControllerError as error:
        output.tell(f"Error: {error} Correct the controller. The run so far is in {folder}.")
        result, status = error.result, 2
    output.print_run(result.summary, folder, as_json)
    raise typer.Exit(status)


@contextmanager
def blaming_controller() -> Iterator[None]:
    """Where there is no run to keep, a controller's fault is bad input."""
    from powerctl.controllers.base import ControllerError

    try:
        yield
    except ControllerError as error:
        raise InputError(f"{error} Correct the controller.") from None
