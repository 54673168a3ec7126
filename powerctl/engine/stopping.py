"""Ctrl-C, and what is kept and said when a run cannot be saved whole."""

import logging
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from powerctl.engine.emulator import Emulator
from powerctl.engine.folder import INCOMPLETE, SERIES, SUMMARY, RunFolder
from powerctl.errors import InputError
from powerctl.results.series import FileSeries
from powerctl.scenario.saving import save_scenario

_tell = logging.getLogger("powerctl").warning  # which goes to stderr, unless logging is set up


@contextmanager
def deferred_interrupt(notice: str = "") -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, so that a run stops between steps. A second one raises."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def ask_to_stop(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()
        if notice:
            _tell(notice)

    before = {each: signal.signal(each, ask_to_stop) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


@contextmanager
def accounting_for(emulator: Emulator, folder: RunFolder) -> Iterator[None]:
    """If the run ends without a whole folder, say what became of it."""
    try:
        yield
    except KeyboardInterrupt:
        if not folder.saved:
            _tell(f"Stopped before the run was saved whole. {_salvage(emulator, folder)}")
        raise
    except InputError as error:
        if folder.saved or not emulator.time_s:
            raise
        raise InputError(f"{error} {_loss(emulator, folder)}") from error.__cause__


def _salvage(emulator: Emulator, folder: RunFolder) -> str:
    """Keep the series apart from any earlier run, with no summary to mark it as whole."""
    kept = folder.path / INCOMPLETE
    try:
        emulator.recorder.close()
        end_s = FileSeries(folder.stream).rows * emulator.scenario.run.step_s
        if (kept / SERIES).exists():  # of an earlier run that was stopped likewise
            shutil.rmtree(kept)
        kept.mkdir()
        folder.stream.replace(kept / SERIES)
    except (InputError, OSError, pa.ArrowException):
        return _loss(emulator, folder)
    said = f"Kept the series up to {end_s:,g} s in {kept / SERIES}"
    try:
        save_scenario(emulator.scenario, kept, emulator.inputs)
    except InputError:
        return f"{said}, and nothing else."
    return f"{said}, with its scenario. There is no summary and no report."


def _loss(emulator: Emulator, folder: RunFolder) -> str:
    earlier = f" The earlier run in {folder.path} is whole." * (folder.path / SUMMARY).exists()
    return f"The {emulator.time_s:,g} s emulated so far are lost.{earlier}"
