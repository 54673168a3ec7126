"""Runs the items that a batch folder lacks, on whatever workers it is given."""

import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from powerctl.batch.folder import REPLACED, BatchFolder
from powerctl.batch.inputs import Fingerprints
from powerctl.batch.items import Item, Task
from powerctl.batch.pool import WorkerDied
from powerctl.batch.results import Batch, Row
from powerctl.batch.work import Outcome
from powerctl.engine.stopping import deferred_interrupt
from powerctl.errors import InputError, writing

TRIES = 2  # of an item whose worker dies
POLL_S = 0.2
WRITE_EVERY_S = 5.0
RESUME = "Finished items are kept: run the command again with --out {out} to do the rest."
DIED = f"Its worker died {TRIES} times. Check its controller, and memory: try fewer --workers."
Tell = Callable[[str], None]


class Workers(Protocol):
    def slots(self) -> int:
        """How many tasks can run at once, now."""

    def start(self, task: Task, folder: Path) -> Future: ...

    def finish(self, future: Future, folder: Path) -> Outcome:
        """Once the future is done. Unless the outcome has an error, the run is now in `folder`."""

    def close(self) -> None:
        """Give up whatever is still running. It may be called twice."""


@dataclass
class _Due:
    row: Row
    task: Task
    fingerprint: str
    tries: int = 0


def run_batch(
    title: str,
    items: Sequence[Item],
    out: Path,
    make_workers: Callable[[], Workers],
    *,
    force: bool = False,
    progress: Callable[[float], None] = lambda done: None,
    tell: Tell = lambda message: None,
) -> Batch:
    """Run what `out` lacks, or with `force` everything. After Ctrl-C some rows are `pending`."""
    if not any(item.task for item in items):
        raise InputError(items[0].error)
    batch = Batch(out, title, [Row(item.name, item.varied) for item in items])
    with closing(make_workers()) as workers, BatchFolder(out) as folder:
        if not force:
            folder.refuse_foreign([item.name for item in items])
        due = _plan(items, batch, folder, force, tell)
        folder.write(batch)
        try:
            with closing(workers), deferred_interrupt() as stop:
                _Runner(batch, folder, workers, progress, tell).run(due, stop)
        except (InputError, KeyboardInterrupt) as error:
            folder.clear_scratch()  # on a full disk, this may make room for the table
            with suppress(InputError):
                folder.write(batch)
            if isinstance(error, InputError):
                raise InputError(f"{error} {RESUME.format(out=out)}") from error
        else:
            folder.write(batch)
    return batch


def _plan(
    items: Sequence[Item], batch: Batch, folder: BatchFolder, force: bool, tell: Tell
) -> deque[_Due]:
    """Fill in the rows that need no run. A run from other inputs leaves its place at once."""
    due, fingerprints, replaced = deque[_Due](), Fingerprints(), 0
    for item, row in zip(items, batch.rows, strict=True):
        if item.task is None:
            row.status, row.error = "failed", item.error
        else:
            fingerprint = fingerprints.of(item.task)
            row.summary = None if force else folder.finished(item.name, fingerprint)
            if row.summary:
                row.status = "complete"
                continue
            due.append(_Due(row, item.task, fingerprint))
        replaced += folder.set_aside(item.name)
    if kept := batch.count("complete"):
        tell(f"Resuming: {kept:,} of {len(items):,} items are already done.")
    if replaced:
        why = "" if force else ", whose inputs or files have changed,"
        tell(f"Moved {replaced:,} of the earlier runs{why} to {batch.path / REPLACED}.")
    return due


@dataclass
class _Runner:
    batch: Batch
    folder: BatchFolder
    workers: Workers
    progress: Callable[[float], None]
    tell: Tell

    def run(self, due: deque[_Due], stop: threading.Event) -> None:
        busy: dict[Future, tuple[_Due, Path]] = {}
        write_at, told = time.monotonic() + WRITE_EVERY_S, False
        while (due or busy) and not stop.is_set():
            self.progress(len(self.batch.rows) - len(due) - len(busy))
            slots = self.workers.slots()
            while due and len(busy) < slots and not stop.is_set():
                each, place = due.popleft(), self.folder.scratch()
                busy[self.workers.start(each.task, place)] = each, place
            if not slots and not told:
                told = True
                self.tell("The scheduler has no workers. Waiting for one.")
            if not busy:
                stop.wait(POLL_S)
            for future in wait(busy, POLL_S, FIRST_COMPLETED).done:
                each, place = busy.pop(future)
                self._collect(each, future, place, stop)
                if each.row.status == "pending":
                    due.append(each)
                if time.monotonic() > write_at:
                    self.folder.write(self.batch)
                    write_at = time.monotonic() + WRITE_EVERY_S

    def _collect(self, due: _Due, future: Future, place: Path, stop: threading.Event) -> None:
        row = due.row
        try:
            outcome = self.workers.finish(future, place)
        except WorkerDied:
            due.tries += 1
            outcome = Outcome(DIED)
        if outcome.disk_fault:
            with writing(self.batch.path):
                raise outcome.disk_fault
        if not outcome.error:
            row.summary = self.folder.accept(place, row.name, due.fingerprint)
            row.status = "complete"
        # Ctrl-C reaches the workers too, and is no fault of their items.
        elif not stop.is_set() and (outcome.error != DIED or due.tries >= TRIES):
            row.status, row.error = "failed", outcome.error
        shutil.rmtree(place.parent, ignore_errors=True)
