"""The run folder. `summary.json` is written last, so a folder that has one is whole."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self, TypeVar

import filelock
import pandas as pd
import pyarrow as pa

from powerctl import files
from powerctl.errors import InputError, writing
from powerctl.results.breakers import breaker_table
from powerctl.results.record import RunRecord
from powerctl.results.series import FileSeries
from powerctl.results.summary import FORMAT
from powerctl.scenario.loading import load
from powerctl.scenario.saving import save_scenario

SUMMARY, SERIES, EVENTS, REPORT = "summary.json", "timeseries.parquet", "events.csv", "report.html"
DEVICES, LOCK, INCOMPLETE = "devices.parquet", ".lock", "incomplete"
Saved = TypeVar("Saved", bound=RunRecord)


class RunFolder:
    """Claims a folder for one run. An earlier run in it stays whole until this one finishes."""

    def __init__(self, path: Path, overwrite: bool = False) -> None:
        self.path = path
        self.stream = files.partial_path(path / SERIES)
        self.saved = False
        self._overwrite = overwrite
        self._lock = filelock.FileLock(path / LOCK, blocking=False)

    def __enter__(self) -> Self:
        with writing(self.path):
            self._made = not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                fix = "Wait for it, or choose another folder."
                raise InputError(f"{self.path}: another run is writing here. {fix}") from None
        taken = [
            name
            for name in (SUMMARY, SERIES, EVENTS, REPORT, "scenario.toml")
            if (self.path / name).exists()
        ]
        if taken and not self._overwrite:
            self.__exit__()
            what = "a run" if SUMMARY in taken else taken[0]
            fix = "Choose another folder, or pass --force (in Python, overwrite=True)."
            raise InputError(f"{self.path}: already holds {what}. {fix}")
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self.stream.unlink(missing_ok=True)
            (self.path / LOCK).unlink()
        self._lock.release()
        if self._made:
            with suppress(OSError):
                self.path.rmdir()  # only if nothing came of the run

    def finish(self, result: Saved) -> Saved:
        """Write everything. Returns the result, now reading its series from the folder."""
        from powerctl.report.page import report_html

        report = report_html(result)
        with writing(self.path):
            if getattr(result.series, "path", None) != self.stream.absolute():
                result.series.write(self.stream)
            # Every file is made aside first, so that a full disk cannot spoil an earlier run.
            staging = self.path / ".staging"
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            try:
                save_scenario(result.scenario, staging, result.inputs)
                files.write_csv(staging / EVENTS, result.events)
                result.devices.to_parquet(staging / DEVICES)
                files.write_text(staging / SUMMARY, files.to_json(result.summary) + "\n")
                no_report = self._write_report(staging, report)
                (self.path / SUMMARY).unlink(missing_ok=True)
                self.stream.replace(self.path / SERIES)
                _move_in(staging, self.path)
                self.saved = True
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        if no_report:
            kept = f"The run is saved in {self.path}, without its report."
            raise InputError(f"{no_report} {kept}") from no_report.__cause__
        return replace(result, series=FileSeries(self.path / SERIES))

    def _write_report(self, staging: Path, report: str) -> InputError | None:
        """The report is large, and can be made again. It is not worth a finished run's series."""
        try:
            files.write_text(staging / REPORT, report)
        except InputError as error:
            if (self.path / SUMMARY).exists():
                raise
            return error
        return None


def _move_in(staging: Path, folder: Path) -> None:
    for source in sorted(
        [*staging.glob("*/*"), *filter(Path.is_file, staging.iterdir())],
        key=lambda each: each.name == SUMMARY,
    ):
        target = folder / source.relative_to(staging)
        target.parent.mkdir(exist_ok=True)
        if target.is_dir():  # an earlier run's copy of the same input
            shutil.rmtree(target)
        source.replace(target)


def read_folder(path: Path) -> RunRecord:
    if not (path / SUMMARY).is_file():
        if (path / INCOMPLETE).is_dir():
            fix = f"Its series is in {path / INCOMPLETE}, with a scenario that repeats it."
            raise InputError(f"{path}: not a finished run: it was stopped as it saved. {fix}")
        killed = files.partial_path(path / SERIES).exists()
        cause = "its run is still going, or was killed" if killed else f"it has no {SUMMARY}"
        raise InputError(f"{path}: not a finished run: {cause}. Name a folder that a run wrote.")
    try:
        summary = json.loads((path / SUMMARY).read_bytes())
        if summary["format"] > FORMAT:
            raise InputError(f"{path}: saved by a newer release. Upgrade powerctl to open it.")
        events = pd.read_csv(path / EVENTS, dtype=str, keep_default_na=False)
        events = events.astype({"time_s": float})
        series = FileSeries(path / SERIES)
        # The first release saved no breakers.
        devices = pd.read_parquet(path / DEVICES) if (path / DEVICES).exists() else breaker_table()
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        fix = "Restore it, or run its scenario.toml again."
        raise InputError(f"{path}: a file of the run is damaged ({error}). {fix}") from None
    return RunRecord(load(path / "scenario.toml"), summary, events, series, devices)
