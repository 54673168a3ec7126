"""Workers of a Dask cluster. They share no disk with us, so files travel with each task."""

import logging
import tempfile
import warnings
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from powerctl.batch.inputs import input_files
from powerctl.batch.items import Task
from powerctl.batch.work import Outcome, run_task
from powerctl.errors import InputError, writing
from powerctl.scenario import schema
from powerctl.scenario.validation import validate

CONNECT_S = 10
Files = dict[str, bytes]  # by path inside a folder


class Parcel(NamedTuple):
    release: str
    task: Task
    inputs: Files  # each under its key, as in a run folder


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

    def start(self, task: Task, folder: Path) -> Future:
        try:
            parcel = Parcel(version("powerctl"), task, _read_inputs(task))
        except OSError as error:
            problem = f"{error.filename}: cannot be read ({error.strerror}). Check its rights."
            refused: Future = Future()
            refused.set_result((Outcome(problem), {}))
            return refused
        with warnings.catch_warnings():
            # Scattered data would be lost with its worker. The scheduler keeps a task's own.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._executor.submit(run_parcel, parcel)

    def finish(self, future: Future, folder: Path) -> Outcome:
        try:
            outcome, files = future.result()
        except CancelledError:
            raise self._lost() from None
        except self._killed:
            return Outcome("Each worker that took it died. Give the workers more memory.")
        except Exception as error:
            fix = "Install this release of powerctl on the scheduler and on every worker."
            return Outcome(f"The cluster could not run it ({error!r:.300}). {fix}")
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
        tables = parcel.task.scenario.tables()
        schema.map_paths(tables, moved)
        scenario = validate(tables, parcel.task.scenario.source)
        error = run_task(replace(parcel.task, scenario=scenario), run).error
        for copy, path in originals.items():
            error = error.replace(copy, path)
        files = [] if error else filter(Path.is_file, run.rglob("*"))
        return Outcome(error), {
            each.relative_to(run).as_posix(): each.read_bytes() for each in files
        }


def _place(dotted: str, path: str) -> str:
    return f"{dotted}/{Path(path).name}"


def _read_inputs(task: Task) -> Files:
    files = {}

    def read(dotted: str, path: str) -> str:
        source, place = Path(path), _place(dotted, path)
        for each in input_files(source):
            files[f"{place}/{each.name}" if source.is_dir() else place] = each.read_bytes()
        return path

    schema.map_paths(task.scenario.tables(), read)
    return files


def _write(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
