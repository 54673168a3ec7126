"""Chooses where tasks run, and keeps those workers busy."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

from powerctl.batch.cluster import Cluster
from powerctl.batch.items import Task
from powerctl.batch.pool import Pool, WorkerDied
from powerctl.batch.work import STOPPED, Outcome, run_task
from powerctl.errors import InputError

TRIES = 2  # of a task whose worker dies
POLL_S = 0.2
DIED = f"Its worker died {TRIES} times. Check its controller, and memory: try fewer --workers."
Tell = Callable[[str], None]
Label = TypeVar("Label")


class Workers(Protocol):
    def slots(self) -> int:
        """How many tasks can run at once, now."""

    def start(self, task: Task, folder: Path | None) -> Future:
        """Without a folder, nothing is saved, and the outcome has the run's summary."""

    def finish(self, future: Future, folder: Path | None) -> Outcome:
        """Once the future is done. Unless the outcome has an error, the run is now in `folder`."""

    def close(self) -> None:
        """Give up whatever is still running. It may be called twice."""


def choose_workers(workers: int | None, scheduler: str | None) -> Callable[[], Workers]:
    """As a Python function takes them: in this process, unless several or Dask are asked for."""
    if workers is not None and not (isinstance(workers, int) and workers >= 1):
        raise InputError(f"workers is {workers!r}. Use a whole number, at least 1.")
    if scheduler is not None:
        return partial(Cluster, scheduler, workers)
    return partial(Pool, workers) if (workers or 1) > 1 else InProcess


class InProcess:
    """One run at a time. It starts no process, so it works from any script or notebook."""

    def slots(self) -> int:
        return 1

    def start(self, task: Task, folder: Path | None) -> Future:
        if (outcome := run_task(task, folder)).error == STOPPED:
            raise KeyboardInterrupt
        done: Future = Future()
        done.set_result(outcome)
        return done

    def finish(self, future: Future, folder: Path | None) -> Outcome:
        return future.result()

    def close(self) -> None:
        """Nothing is left running."""


class _Started(NamedTuple):
    task: Task
    folder: Path | None
    tries: int


class Dispatcher(Generic[Label]):
    """Keeps workers busy. Tasks that one round leaves running end in the next."""

    def __init__(
        self, workers: Workers, tell: Tell, new_folder: Callable[[], Path | None] = lambda: None
    ) -> None:
        self._workers, self._tell, self._new_folder = workers, tell, new_folder
        self._busy: dict[Future, tuple[Label, _Started]] = {}
        self._again: deque[tuple[Label, Task, int]] = deque()

    def has(self, label: Label) -> bool:
        """Return whether that task is running, or waits to be tried again."""
        return any(each[0] == label for each in (*self._busy.values(), *self._again))

    def start(self, label: Label, task: Task, tries: int = 1) -> None:
        folder = self._new_folder()
        self._busy[self._workers.start(task, folder)] = label, _Started(task, folder, tries)

    def round(
        self, tasks: Iterable[tuple[Label, Task]], stop: threading.Event
    ) -> Iterator[tuple[Label, Path | None, Outcome]]:
        """Yield each task's label, folder and outcome as it ends, until all have or `stop` is set.

        Only one task is taken from `tasks` before a worker is free for it.
        """
        fresh, busy, again = iter(tasks), self._busy, self._again
        upcoming, told = next(fresh, None), False
        while (upcoming or again or busy) and not stop.is_set():
            slots = self._workers.slots()
            while (upcoming or again) and len(busy) < slots and not stop.is_set():
                if upcoming:
                    self.start(*upcoming)
                    upcoming = next(fresh, None)
                else:
                    self.start(*again.popleft())
            if not slots and not told:
                told = True
                self._tell("The scheduler has no workers. Waiting for one.")
            if not busy:
                stop.wait(POLL_S)
            for future in wait(busy, POLL_S, FIRST_COMPLETED).done:
                label, started = busy.pop(future)
                try:
                    outcome = self._workers.finish(future, started.folder)
                except WorkerDied:
                    outcome = Outcome(DIED)
                if outcome.error == DIED and started.tries < TRIES:
                    again.append((label, started.task, started.tries + 1))
                # Ctrl-C reaches the workers too, and is no fault of their tasks.
                elif not (outcome.error and stop.is_set()):
                    yield label, started.folder, outcome
