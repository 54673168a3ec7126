"""The input files of many tasks, and a digest of all that decides a task's run."""

import hashlib
import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from powerctl.batch.items import Task
from powerctl.scenario import schema
from powerctl.scenario.inputs import Content, InputFiles
from powerctl.scenario.model import Scenario


def input_paths(scenario: Scenario) -> dict[str, str]:
    """Return the path of each input file or folder, by its dotted key."""
    paths: dict[str, str] = {}
    schema.map_paths(scenario.tables(), paths.setdefault)
    return paths


class SharedFiles:
    """Gives tasks the bytes of their input files. Those that name one file get the same bytes."""

    def __init__(self) -> None:
        self._known: dict[str, Content] = {}

    def given_to(self, task: Task) -> Task:
        paths = input_paths(task.scenario).values()
        if not self._known.keys() >= set(paths):
            self._known = InputFiles.read(task.scenario).contents | self._known
        return replace(task, inputs=InputFiles({path: self._known[path] for path in paths}))


class Fingerprints:
    """Digests of all that decides a run: its keys, its input files' contents, and our release."""

    def __init__(self) -> None:
        self._release = version("powerctl")
        self._by_path: dict[str, str] = {}

    def of(self, task: Task) -> str:
        tables, read = task.scenario.tables(), task.inputs.contents if task.inputs else {}
        schema.map_paths(tables, lambda _, path: self._of_input(path, read.get(path)))
        text = json.dumps([self._release, tables, task.job, task.loops], default=str)
        return hashlib.sha256(text.encode()).hexdigest()

    def _of_input(self, path: str, content: Content | None) -> str:
        if path not in self._by_path:
            self._by_path[path] = _on_disk(Path(path)) if content is None else _read(path, content)
        return self._by_path[path]


def _read(path: str, content: Content) -> str:
    files = {Path(path).name: content} if isinstance(content, bytes) else content
    return str([(name, hashlib.sha256(files[name]).hexdigest()) for name in sorted(files)])


def _on_disk(source: Path) -> str:
    """An input is a file, or the files at the top of a folder."""
    try:
        files = sorted(filter(Path.is_file, source.iterdir())) if source.is_dir() else [source]
        return str([(each.name, _digest(each)) for each in files])
    except OSError:  # the run itself will say what is wrong
        return "unreadable"


def _digest(path: Path) -> str:
    if not path.is_file():  # a pipe or a device might never end
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
