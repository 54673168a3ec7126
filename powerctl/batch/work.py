"""What a worker does with one task, wherever it runs."""

import errno
import math
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from powerctl.batch.items import LookAhead, Task
from powerctl.batch.screening import screen
from powerctl.batch.variants import variant
from powerctl.controllers.base import ControllerError
from powerctl.controllers.loading import describe
from powerctl.engine import running
from powerctl.engine.emulator import Emulator
from powerctl.engine.shapes import trace_options
from powerctl.errors import InputError
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.traces import TraceError, read_trace, with_flags

STOPPED = "Its worker was told to stop. Run the batch again."
MOST_STEPS_IN_MEMORY = 500_000
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class Outcome(NamedTuple):
    """With no error, the run folder is whole. A disk fault would stop every other item too."""

    error: str = ""
    disk_fault: OSError | None = None
    summary: dict[str, Any] | None = None  # of a run that had no folder


def run_task(task: Task, folder: Path | None) -> Outcome:
    try:
        inputs = task.inputs or InputFiles.read(task.scenario)
        scenario = _fitted_to_trace(task, inputs)
        if folder is None:
            return Outcome(summary=summary_of(scenario, inputs, task.look_ahead, task.screen_s))
        running.run(scenario, out=folder, inputs=inputs)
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


def summary_of(
    scenario: Scenario, inputs: InputFiles, look_ahead: LookAhead, screen_s: float | None = None
) -> dict[str, Any]:
    """Run a scenario and save nothing. Where it does not look ahead, `sustained` is None."""
    with ExitStack() as stack:
        stream = None
        if scenario.run.steps > MOST_STEPS_IN_MEMORY:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="powerctl-"))
            stream, screen_s = Path(scratch, "series.parquet"), None  # a summary ends its file
        emulator = Emulator(scenario, stream_to=stream, inputs=inputs)
        summary = None if screen_s is None else screen(emulator, screen_s)
        if summary is None:
            emulator.advance(math.inf)
            summary = emulator.result(look_ahead == "always").summary
            if look_ahead == "if it holds" and summary["holds"]:
                summary = emulator.result().summary
    if look_ahead != "always":  # a study keeps thousands of these, and this is most of each
        del summary["assumed"]
    return summary


def _fitted_to_trace(task: Task, inputs: InputFiles) -> Scenario:
    """On the worker, so that a pile of large logs is read in parallel."""
    if task.job is None or task.loops is None:
        return task.scenario
    name, loops = task.job, task.loops

    def duration_s(scenario: Scenario) -> float:
        job = scenario.jobs[name]
        try:
            trace = read_trace(str(job.trace), trace_options(job))
        except TraceError as error:
            raise InputError(str(error)) from None
        return round((job.start_s or 0) + loops * trace.duration_s, 6)

    keys = {"run.duration_s": inputs.opened(task.scenario, duration_s, "jobs")}
    return variant(task.scenario, keys)
