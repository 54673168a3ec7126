"""The bytes of a run's input files, which are read once and are what its folder gets."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from powerctl.errors import InputError, writing
from powerctl.models.core.parameters import with_keys
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario
from powerctl.traces import TraceError
from powerctl.traces.opening.source import MAX_BYTES

T = TypeVar("T")
Content = bytes | dict[str, bytes]  # of a file, or by name of the files at the top of a folder


@dataclass(frozen=True, eq=False)
class InputFiles:
    contents: dict[str, Content] = field(default_factory=dict, repr=False)  # by path

    @classmethod
    def read(cls, scenario: Scenario) -> Self:
        files = cls()

        def keep(dotted: str, path: str) -> str:
            try:
                if not (dotted.endswith(".trace") and scenario.jobs[dotted[5:-6]].trace_select):
                    _refuse_large_folder(Path(path))
                files.contents[path] = files.content(path)
            except InputError as error:
                raise InputError(f"{scenario.source}: {dotted}: {error}") from None
            return path

        schema.map_paths(scenario.model_dump(exclude_none=True, exclude={"events"}), keep)
        return files

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes

    def content(self, path: str) -> Content:
        """Return what was read. A file that the run itself wrote, its commands, is read now."""
        if path in self.contents:
            return self.contents[path]
        try:
            return _read_folder(Path(path)) if Path(path).is_dir() else _read_file(Path(path))
        except OSError as error:
            problem = f"cannot be read ({error.strerror}). Check its name and its rights."
            raise InputError(f"{error.filename or path}: {problem}") from None

    def bytes_of(self, path: str) -> bytes:
        if not isinstance(content := self.content(path), bytes):
            raise InputError(f"{path}: it is a folder. Name a file.")
        return content

    def code_of(self, kind: str) -> bytes | None:
        """Return the source of a controller's file, or None for a built-in kind."""
        return self.bytes_of(kind.rpartition(":")[0]) if ".py:" in kind else None

    def write(self, path: str, target: Path) -> None:
        content = self.content(path)
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                target.write_bytes(content)
                return
            target.mkdir()
            for name, data in content.items():
                (target / name).write_bytes(data)

    def opened(self, scenario: Scenario, read: Callable[[Scenario], T], group: str) -> T:
        """Call a reader that needs paths, with one table's files as temporary copies of these."""
        paths: dict[str, str] = {}
        schema.map_paths(scenario.model_dump(exclude_none=True, include={group}), paths.setdefault)
        if not paths:
            return read(scenario)
        with writing(Path("the temporary folder (TMPDIR)")):
            scratch = tempfile.TemporaryDirectory(prefix="powerctl-")
        with scratch:
            folders = {
                path: Path(scratch.name, f"{index}.input")
                for index, path in enumerate(dict.fromkeys(paths.values()))
            }
            for path, folder in folders.items():
                self.write(path, folder / Path(path).name)
            for dotted, path in paths.items():
                *table, name = dotted.split(".")
                scenario = with_keys(scenario, table, {name: str(folders[path] / Path(path).name)})
            try:
                return read(scenario)
            except InputError as error:
                message = str(error)
                for path, folder in folders.items():
                    message = message.replace(str(folder), str(Path(path).parent))
                raise InputError(message) from None


def _read_file(path: Path) -> bytes:
    if path.exists() and not path.is_file():  # a pipe or a device might never end
        raise InputError(
            f"{path}: is not a plain file. Save what it gives to a file, and name that."
        )
    _refuse_large(path, path.stat().st_size)
    return path.read_bytes()


def _files_in(folder: Path) -> list[Path]:
    """Return the files that a trace may be made of. The folder may hold much else, and this run."""
    from powerctl.traces.reading import files_in

    try:
        return files_in(folder)
    except TraceError as error:
        raise InputError(str(error)) from None


def _read_folder(folder: Path) -> dict[str, bytes]:
    return {each.name: _read_file(each) for each in _files_in(folder)}


def _refuse_large_folder(path: Path) -> None:
    with suppress(OSError):  # reading it says what is wrong
        if path.is_dir():
            _refuse_large(path, sum(each.stat().st_size for each in _files_in(path)))


def _refuse_large(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        fix = "Cut it to the time or the devices that you need."
        raise InputError(f"{path}: too large: the limit is {MAX_BYTES:,} bytes. {fix}")
