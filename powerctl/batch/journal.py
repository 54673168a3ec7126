"""The summaries of a study's finished runs, kept on disk so that it can resume after a kill."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock

from powerctl.errors import InputError, writing

JOURNAL = "runs.jsonl"


def _refuse_foreign(folder: Path) -> None:
    """A study resumes in a folder that it wrote, and takes no other that has files."""
    with writing(folder):
        if folder.exists() and any(folder.iterdir()) and not (folder / JOURNAL).is_file():
            fix = "Choose another folder, or pass --force (in Python, overwrite=True)."
            raise InputError(f"{folder}: not empty. {fix}")


class Journal:
    """A line for each run, under the digest of its inputs. One study at a time may hold it."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self._path = folder / JOURNAL
        self._lock = filelock.FileLock(folder / f".{JOURNAL}.lock", blocking=False)
        self.summaries: dict[str, dict[str, Any]] = {}
        self._added = 0
        if not overwrite:
            _refuse_foreign(folder)
        with writing(folder):
            self._made = not folder.exists()
            folder.mkdir(parents=True, exist_ok=True)
            self._path.touch()
            try:
                self._lock.acquire()
            except filelock.Timeout:
                fix = "Wait for it, or choose another folder."
                raise InputError(f"{folder}: another study is writing here. {fix}") from None
            if overwrite:
                self._path.write_bytes(b"")
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):  # a kill may have cut it short
                    entry = json.loads(line)
                    self.summaries[entry["inputs"]] = dict(entry["summary"])

    def add(self, digest: str, summary: dict[str, Any]) -> None:
        self._added += 1
        # The newline comes first, so that a line that was cut short spoils no other.
        with writing(self._path), self._path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps({"inputs": digest, "summary": summary}))

    def close(self, refused: bool) -> None:
        """A study that was `refused` by its first run leaves no folder behind."""
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()
        self._lock.release()
        if refused and self._made and self._added <= 1:
            with suppress(OSError):
                self._path.unlink()
                self._path.parent.rmdir()
