"""Runs a scenario from start to end, and keeps what there is if it is cut short."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from powerctl.controllers.base import Controller, ControllerError
from powerctl.engine.emulator import Emulator
from powerctl.engine.folder import RunFolder
from powerctl.engine.result import Result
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
) -> Result:
    """Emulate a scenario, under `controller` if one is given.

    With `out` the series streams to that run folder, and memory stays flat. `progress` is called
    with the emulated time. After Ctrl-C or a ControllerError, the exception's `result` (and the
    folder) holds the run so far.
    """
    with ExitStack() as stack:
        folder = None if out is None else stack.enter_context(RunFolder(Path(out), overwrite))
        emulator = Emulator(scenario, controller, stream_to=folder.stream if folder else None)
        piece_steps = min(RACK_STEPS_A_PIECE // scenario.rack_count, MAX_STEPS_A_PIECE)
        stop = stack.enter_context(deferred_interrupt())
        failure = None
        try:
            while not (emulator.finished or stop.is_set()):
                emulator.advance(piece_steps * scenario.run.step_s)
                if progress:
                    progress(emulator.time_s)
        except ControllerError as error:
            emulator.plant.note("controller_error", emulator.controller_name, str(error))
            failure = error
        except KeyboardInterrupt:
            stop.set()
        result = emulator.result()
        if folder:
            result = folder.finish(result)
    if failure:
        failure.result = result
        raise failure
    if stop.is_set():
        raise Interrupted(result)
    return result


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, so that a run stops between steps. A second one raises."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def ask_to_stop(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {each: signal.signal(each, ask_to_stop) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
