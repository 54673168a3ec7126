"""Workers of a Dask cluster. They share no disk with us, so files travel with each task."""

import logging
import tempfile
import warnings
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from powerctl.batch.inputs import input_paths
from powerctl.batch.items import Task
from powerctl.batch.work import Outcome, run_task
from powerctl.errors import InputError, writing
from powerctl.scenario import schema
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.validation import validate

CONNECT_S = 10
Files = dict[str, bytes]  # by path inside a folder


class Parcel(NamedTuple):
    release: str
    task: Task
    inputs: Files  # each under its key, as in a run folder
    saved: bool  # whether its run folder is wanted, or only its summary


class Cluster:
    def __init__(self, address: str, workers: int | None = None) -> None:
        try:
            import distributed
        except ImportError:
            fix = "In a checkout of powerctl, run: pip install '.[cluster]'"
            raise InputError(f"--scheduler needs Dask, which is missing. {fix}") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # we report what goes wrong
        self._address, self._most = address, workers
        try:
            self._client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            fix = "Start one with `dask scheduler`, and give its tcp://HOST:PORT."
            raise InputError(f"--scheduler {address}: cannot connect ({error}). {fix}") from None
        self._executor = self._client.get_executor(pure=False)
        self._killed = distributed.KilledWorker

    def slots(self) -> int:
        """One task a thread, so that neither inputs nor results pile up on the cluster."""
        try:
            if self._client.status != "running":
                raise self._lost()
            threads = sum(self._client.nthreads().values())
        except OSError:
            raise self._lost() from None
        return min(threads, self._most or threads)

    def start(self, task: Task, folder: Path | None) -> Future:
        try:
            files = _packed(task)
        except InputError as error:
            refused: Future = Future()
            refused.set_result((Outcome(str(error)), {}))
            return refused
        parcel = Parcel(version("powerctl"), replace(task, inputs=None), files, folder is not None)
        with warnings.catch_warnings():
            # Scattered data would be lost with its worker. The scheduler keeps a task's own.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._executor.submit(run_parcel, parcel)

    def finish(self, future: Future, folder: Path | None) -> Outcome:
        try:
            outcome, files = future.result()
        except CancelledError:
            raise self._lost() from None
        except self._killed:
            return Outcome("Each worker that took it died. Give the workers more memory.")
        except Exception as error:
            fix = "Install this release of powerctl on the scheduler and on every worker."
            return Outcome(f"The cluster could not run it ({error!r:.300}). {fix}")
        if folder is not None:
            with writing(folder):
                _write(files, folder)
        return outcome

    def close(self) -> None:
        self._client.close()

    def _lost(self) -> InputError:
        return InputError(f"--scheduler {self._address}: the connection was lost. Restart it.")


def run_parcel(parcel: Parcel) -> tuple[Outcome, Files]:
    """On the worker: run in a scratch folder, and send the run folder back."""
    if (here := version("powerctl")) != parcel.release:
        problem = f"Its worker has powerctl {here}. Install {parcel.release} on every worker."
        return Outcome(problem), {}
    with tempfile.TemporaryDirectory(prefix="powerctl-") as scratch:
        inputs, run, originals = Path(scratch, "inputs"), Path(scratch, "run"), {}

        def moved(dotted: str, path: str) -> str:
            copy = str(inputs / _place(dotted, path))
            originals[copy] = path
            return copy

        _write(parcel.inputs, inputs)
        tables = parcel.task.scenario.tables_to_vary()
        schema.map_paths(tables, moved)
        scenario = validate(tables, parcel.task.scenario.source)
        task = replace(parcel.task, scenario=scenario)
        error, _, summary = run_task(task, run if parcel.saved else None)
        for copy, path in originals.items():
            error = error.replace(copy, path)
        files = [] if error else filter(Path.is_file, run.rglob("*"))
        return Outcome(error, summary=summary), {
            each.relative_to(run).as_posix(): each.read_bytes() for each in files
        }


def _place(dotted: str, path: str) -> str:
    return f"{dotted}/{Path(path).name}"


def _packed(task: Task) -> Files:
    inputs, files = task.inputs or InputFiles.read(task.scenario), {}
    for dotted, path in input_paths(task.scenario).items():
        content, place = inputs.content(path), _place(dotted, path)
        if isinstance(content, bytes):
            files[place] = content
        else:
            files |= {f"{place}/{name}": data for name, data in content.items()}
    return files


def _write(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
