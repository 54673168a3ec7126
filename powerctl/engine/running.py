"""Runs a scenario from start to end, and keeps what there is if it is cut short."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from powerctl.controllers.base import Controller, ControllerError
from powerctl.engine.emulator import Emulator
from powerctl.engine.folder import RunFolder
from powerctl.engine.result import Result
from powerctl.engine.stopping import accounting_for, deferred_interrupt
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

RACK_STEPS_A_PIECE = 10_000_000  # some 50 ms, between looks at Ctrl-C and the progress bar
MAX_STEPS_A_PIECE = 2000


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `result` is the run up to then."""

    def __init__(self, result: Result) -> None:
        self.result = result


def run(
    scenario: Scenario,
    controller: Controller | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
    inputs: InputFiles | None = None,
) -> Result:
    """Emulate a scenario, under `controller` if one is given.

    With `out` the series streams to that run folder, and memory stays flat. `progress` is called
    with the emulated time. After Ctrl-C or a ControllerError, the exception's `result` (and the
    folder) holds the run so far. The input files are read now, unless `inputs` has them.
    """
    folder = None if out is None else Path(out)
    with RunLife(scenario, controller, folder, overwrite, inputs) as life:
        piece_steps = min(RACK_STEPS_A_PIECE // scenario.rack_count, MAX_STEPS_A_PIECE)
        with life.running() as emulator:
            while not (emulator.finished or life.stop.is_set()):
                emulator.advance(piece_steps * scenario.run.step_s)
                if progress:
                    progress(emulator.time_s)
        return life.finish(emulator.result())


class RunLife(ExitStack):
    """The life of a run, whatever moves its time on.

    It claims the folder, defers Ctrl-C, and saves what there is if the run is cut short.
    """

    def __init__(
        self,
        scenario: Scenario,
        controller: Controller | None,
        out: Path | None,
        overwrite: bool,
        inputs: InputFiles | None = None,
    ) -> None:
        super().__init__()
        with ExitStack() as stack:  # which gives the folder back if the emulator cannot be built
            self._folder = stack.enter_context(RunFolder(out, overwrite)) if out else None
            stream = self._folder.stream if self._folder else None
            self.emulator = Emulator(scenario, controller, stream_to=stream, inputs=inputs)
            saving = f"Stopping, and saving the run so far in {out}. Ctrl-C again cuts that short."
            self.stop = stack.enter_context(deferred_interrupt(saving if out else ""))
            if self._folder:
                stack.enter_context(accounting_for(self.emulator, self._folder))
            self.push(stack.pop_all())
        self._failure: ControllerError | None = None

    @contextmanager
    def running(self) -> Iterator[Emulator]:
        """Ctrl-C or a controller's failure ends this block, and `finish` raises it again."""
        try:
            yield self.emulator
        except ControllerError as error:
            self.emulator.plant.note("controller_error", self.emulator.controller_name, str(error))
            self._failure = error
        except KeyboardInterrupt:
            self.stop.set()

    def finish(self, result: Result) -> Result:
        result = self._folder.finish(result) if self._folder else result
        if self._failure:
            self._failure.result = result
            raise self._failure
        if self.stop.is_set():
            raise Interrupted(result)
        return result
