"""What a worker does with one task, wherever it runs."""

import errno
import sys
from pathlib import Path
from typing import NamedTuple

from powerctl.batch.items import Task
from powerctl.controllers.base import ControllerError
from powerctl.controllers.loading import describe
from powerctl.engine import running
from powerctl.engine.shapes import trace_options
from powerctl.errors import InputError
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario
from powerctl.traces import TraceError, read_trace, with_flags

STOPPED = "Its worker was told to stop. Run the batch again."
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class Outcome(NamedTuple):
    """With no error, the run folder is whole. A disk fault would stop every other item too."""

    error: str = ""
    disk_fault: OSError | None = None


def run_task(task: Task, folder: Path) -> Outcome:
    try:
        running.run(_fitted_to_trace(task), out=folder)
    except (InputError, ControllerError) as error:
        cause = error.__cause__
        ours = isinstance(error, InputError) and isinstance(cause, OSError)
        if ours and (number := getattr(cause, "errno", None)) in _DISK_FAULTS:
            return Outcome(str(error), OSError(number, getattr(cause, "strerror", "")))
        return Outcome(with_flags(str(error)) if task.job else str(error))
    except running.Interrupted:
        return Outcome(STOPPED)
    except Exception as error:  # one item's fault, or ours, must not cost the others
        return Outcome(describe(error))
    finally:
        sys.stdout.flush()
    return Outcome()


def _fitted_to_trace(task: Task) -> Scenario:
    """On the worker, so that a pile of large logs is read in parallel."""
    if task.job is None or task.loops is None:
        return task.scenario
    job = task.scenario.jobs[task.job]
    try:
        trace = read_trace(str(job.trace), trace_options(job))
    except TraceError as error:
        raise InputError(str(error)) from None
    duration_s = (job.start_s or 0) + task.loops * trace.duration_s
    return load(task.scenario, {"run.duration_s": round(duration_s, 6)})
