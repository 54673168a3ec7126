"""Workers on this machine."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from powerctl.batch.items import Task
from powerctl.batch.work import Outcome, run_task
from powerctl.models.plant.warm_up import fill_cache


class WorkerDied(Exception):
    """The process ended without a word, as when the system runs out of memory."""


class Pool:
    """One executor for each process, since a death breaks all that share one."""

    def __init__(self, workers: int | None = None) -> None:
        self._workers = workers or usable_cores()
        self._context = _context()
        self._lifeline, self._held_end = self._context.Pipe(duplex=False)
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: dict[Future, ProcessPoolExecutor] = {}

    def slots(self) -> int:
        return self._workers

    def start(self, task: Task, folder: Path | None) -> Future:
        fill_cache()  # here, where Ctrl-C can stop it
        executor = self._idle.pop() if self._idle else self._new_executor()
        try:
            future = executor.submit(run_task, task, folder and folder.absolute())
        except BrokenProcessPool:  # it died while it was idle
            return self.start(task, folder)
        self._busy[future] = executor
        return future

    def finish(self, future: Future, folder: Path | None) -> Outcome:
        executor = self._busy.pop(future)
        if isinstance(future.exception(), BrokenProcessPool):
            executor.shutdown()
            raise WorkerDied
        self._idle.append(executor)
        return future.result()

    def close(self) -> None:
        self._held_end.close()
        for executor in (*self._idle, *self._busy.values()):
            executor.shutdown()
        self._lifeline.close()

    def _new_executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _prepare_worker, (self._lifeline,))


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _context() -> Any:
    """A plain fork would copy this process's threads' locks."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "powerctl.report.page"])
    return context


def _prepare_worker(lifeline: Connection) -> None:
    """The worker ends when the batch lets go of the lifeline, even if the batch was killed."""

    def end_with_the_batch() -> None:
        try:
            lifeline.poll(None)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # a controller's prints stay out of --json
    os.dup2(2, 1)
    threading.Thread(target=end_with_the_batch, daemon=True).start()
