"""A task's input files, and a digest of all that decides its run."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

from powerctl.batch.items import Task
from powerctl.scenario import schema


def input_files(source: Path) -> list[Path]:
    """An input is a file, or the files at the top of a folder."""
    return sorted(filter(Path.is_file, source.iterdir())) if source.is_dir() else [source]


class Fingerprints:
    """Digests of all that decides a run: its keys, its input files' contents, and our release."""

    def __init__(self) -> None:
        self._release = version("powerctl")
        self._by_path: dict[str, str] = {}

    def of(self, task: Task) -> str:
        tables = task.scenario.tables()
        schema.map_paths(tables, self._of_input)
        text = json.dumps([self._release, tables, task.job, task.loops], default=str)
        return hashlib.sha256(text.encode()).hexdigest()

    def _of_input(self, _: str, path: str) -> str:
        if path not in self._by_path:
            try:
                files = input_files(Path(path))
                self._by_path[path] = str([(each.name, _digest(each)) for each in files])
            except OSError:  # the run itself will say what is wrong
                self._by_path[path] = "unreadable"
        return self._by_path[path]


def _digest(path: Path) -> str:
    if not path.is_file():  # a pipe or a device might never end
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
