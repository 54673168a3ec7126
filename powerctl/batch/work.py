"""What a worker does with one task, wherever it runs."""

import errno
import sys
from pathlib import Path
from typing import NamedTuple

import filelock

from powerctl import running
from powerctl.batch.items import Task
from powerctl.batch.replay import fitted_to_trace
from powerctl.controllers.base import ControllerError
from powerctl.controllers.loading import describe
from powerctl.errors import InputError
from powerctl.models import compiled
from powerctl.scenario.loading import load
from powerctl.traces import with_flags

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class Outcome(NamedTuple):
    """With no error, the run folder is whole. A disk fault would stop every other item too."""

    error: str = ""
    disk_fault: OSError | None = None


def run_task(task: Task, folder: Path) -> Outcome:
    try:
        compile_kernels()
        running.run(fitted_to_trace(task), out=folder)
    except (InputError, ControllerError) as error:
        cause = error.__cause__
        ours = isinstance(error, InputError) and isinstance(cause, OSError)
        if ours and (number := getattr(cause, "errno", None)) in _DISK_FAULTS:
            return Outcome(str(error), OSError(number, getattr(cause, "strerror", "")))
        return Outcome(with_flags(str(error)) if task.job else str(error))
    except running.Interrupted:
        return Outcome("Its worker was told to stop. Run the batch again.")
    except Exception as error:  # one item's fault, or ours, must not cost the others
        return Outcome(describe(error))
    finally:
        sys.stdout.flush()
    return Outcome()


def compile_kernels() -> None:
    """Once on a machine: those who come meanwhile wait, and then read the cache."""
    folder = compiled.cache_folder()
    if folder is None or compiled.is_cached():
        return
    with filelock.FileLock(folder / "compiling.lock"):
        running.run(load("single-job", {"run.duration_s": 1}))
