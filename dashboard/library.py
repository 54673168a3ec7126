"""The saved runs and batches that a page may open. A page names them by key, never by path."""

import os
from functools import lru_cache
from pathlib import Path

from powerctl.batch.results import Batch, is_batch, open_batch
from powerctl.dashboard.snapshot import Snapshot, entries_table, verdict_of
from powerctl.engine.folder import SUMMARY
from powerctl.engine.result import Result, open_run
from powerctl.errors import InputError
from powerctl.models.core.device import Entry


class SavedRun:
    def __init__(self, folder: Path) -> None:
        self.folder, self._result = folder, open_run(folder)
        result = self._result
        self._snapshot = Snapshot(
            stamp=f"{folder} {result.summary['wall_s']}",
            scenario=result.scenario,
            series=result.series,
            events=result.events,
            figures=result.summary,
            verdict=verdict_of(result.summary),
            actions=entries_table(
                Entry(0, "warning", "", each) for each in result.summary["warnings"]
            ),
            pace="saved run" if result.summary["status"] == "complete" else "saved, interrupted",
        )

    def snapshot(self) -> Snapshot:
        return self._snapshot

    def result(self) -> Result:
        return self._result


class Library:
    """What is in `folder`, and the run or batch that the command named."""

    def __init__(self, folder: Path, named: Path | None = None) -> None:
        self.folder, self._named = folder, named
        self._known: dict[str, Path] = {}

    def runs(self) -> list[str]:
        """Newest first, each batch's runs together."""
        found = {}
        for top in self._tops():
            for summary in [*top.glob(SUMMARY), *sorted(top.glob(f"[!.]*/{SUMMARY}"))]:
                found[summary.parent.as_posix()] = summary.parent
        self._known = found
        return list(found)

    def first_named(self) -> str | None:
        """The run that the command named, or its batch's first. None if it named a scenario."""
        if self._named is None or not os.path.isdir(self._named):  # noqa: PTH112 - overlong names
            return None
        inside = [key for key in self.runs() if Path(key).is_relative_to(self._named)]
        return inside[0] if inside else None

    def batches(self) -> list[str]:
        return [top.as_posix() for top in self._tops() if is_batch(top)]

    def run(self, key: str) -> SavedRun:
        if key not in self._known:
            self.runs()
        try:
            folder = self._known[key]
            return _open(folder, (folder / SUMMARY).stat().st_mtime_ns)
        except (KeyError, OSError):
            raise InputError(f"{key}: no such run any more. Choose another under Runs.") from None

    def batch(self, key: str) -> Batch:
        if key not in self.batches():
            raise InputError(f"{key}: no such batch any more. Choose another.")
        return open_batch(key)

    def _tops(self) -> list[Path]:
        inside = [each for each in self.folder.glob("*") if each.is_dir()]
        inside.sort(key=lambda each: each.stat().st_mtime, reverse=True)
        return list(dict.fromkeys([self._named, *inside] if self._named else inside))


@lru_cache(maxsize=4)
def _open(folder: Path, _written_ns: int) -> SavedRun:
    return SavedRun(folder)
