"""Runs the items that a batch folder lacks, on whatever workers it is given."""

import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from powerctl.batch.folder import REPLACED, BatchFolder
from powerctl.batch.inputs import Fingerprints
from powerctl.batch.items import Item, Task
from powerctl.batch.results import Batch, Row
from powerctl.batch.workers import Dispatcher, Tell, Workers
from powerctl.engine.stopping import deferred_interrupt
from powerctl.errors import InputError, writing

WRITE_EVERY_S = 5.0
RESUME = "Finished items are kept: run the command again with --out {out} to do the rest."


class _Due(NamedTuple):
    row: Row
    task: Task
    fingerprint: str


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
                _run(due, batch, folder, workers, stop, progress, tell)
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
) -> list[_Due]:
    """Fill in the rows that need no run. A run from other inputs leaves its place at once."""
    due, fingerprints, replaced = list[_Due](), Fingerprints(), 0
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


def _run(
    due: list[_Due],
    batch: Batch,
    folder: BatchFolder,
    workers: Workers,
    stop: threading.Event,
    progress: Callable[[float], None],
    tell: Tell,
) -> None:
    write_at, done = time.monotonic() + WRITE_EVERY_S, len(batch.rows) - len(due)
    progress(done)
    tasks = ((each, each.task) for each in due)
    dispatcher = Dispatcher[_Due](workers, tell, folder.scratch)
    for (row, _, fingerprint), place, outcome in dispatcher.round(tasks, stop):
        assert place is not None
        if outcome.disk_fault:
            with writing(batch.path):
                raise outcome.disk_fault
        if outcome.error:
            row.status, row.error = "failed", outcome.error
        else:
            row.summary = folder.accept(place, row.name, fingerprint)
            row.status = "complete"
        shutil.rmtree(place.parent, ignore_errors=True)
        progress(done := done + 1)
        if time.monotonic() > write_at:
            folder.write(batch)
            write_at = time.monotonic() + WRITE_EVERY_S
