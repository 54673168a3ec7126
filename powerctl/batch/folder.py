"""The batch folder. An item is made aside, and takes its name only once it is whole."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Self

import pandas as pd

from powerctl import files
from powerctl.batch.items import MANIFEST, OVERVIEW, RESULTS
from powerctl.batch.overview import overview_html
from powerctl.batch.results import Batch, is_batch, read_summary
from powerctl.engine.folder import SUMMARY, RunFolder
from powerctl.errors import InputError, writing

RECEIPT = "item.json"
SCRATCH, REPLACED = ".scratch", ".replaced"


class BatchFolder:
    """Claims a folder for one batch."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # The same claim as a run's, so each keeps the other out. `refuse_foreign` guards the files.
        self._claim = RunFolder(path, overwrite=True)

    def __enter__(self) -> Self:
        self._claim.__enter__()
        self.clear_scratch()
        return self

    def __exit__(self, *_: object) -> None:
        self.clear_scratch()
        self._claim.__exit__()

    def clear_scratch(self) -> None:
        shutil.rmtree(self.path / SCRATCH, ignore_errors=True)

    def refuse_foreign(self, names: list[str]) -> None:
        """Stop at anything in the way that no batch wrote."""
        tops = [] if is_batch(self.path) else [SUMMARY, RESULTS, OVERVIEW]
        for name in (*tops, *names):
            if os.path.lexists(self.path / name) and not (self.path / name / RECEIPT).exists():
                fix = "Choose another folder, or pass --force."
                raise InputError(f"{self.path}: already holds {name}, from no batch. {fix}")

    def finished(self, name: str, fingerprint: str) -> dict[str, Any] | None:
        """The item's summary, if it was run from these inputs and all its files are still whole."""
        folder = self.path / name
        try:
            receipt = json.loads((folder / RECEIPT).read_bytes())
            whole = all(
                (folder / file).stat().st_size == size for file, size in receipt["bytes"].items()
            )
            return read_summary(folder) if whole and receipt["inputs"] == fingerprint else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def set_aside(self, name: str) -> bool:
        """Move what has this name out of the way. Returns whether anything did."""
        if not os.path.lexists(self.path / name):
            return False
        with writing(self.path):
            earlier = self.path / REPLACED / name
            earlier.parent.mkdir(exist_ok=True)
            if os.path.lexists(earlier):
                earlier.rename(self.scratch())
            (self.path / name).rename(earlier)
        return True

    def scratch(self) -> Path:
        """A path of its own, which not even a killed batch's workers have."""
        with writing(self.path):
            (self.path / SCRATCH).mkdir(exist_ok=True)
            return Path(tempfile.mkdtemp(dir=self.path / SCRATCH), "run")

    def accept(self, made: Path, name: str, fingerprint: str) -> dict[str, Any] | None:
        """Give a whole run folder its name. Returns its summary."""
        with writing(self.path):
            sizes = {each.name: each.stat().st_size for each in made.iterdir() if each.is_file()}
            receipt = files.to_json({"inputs": fingerprint, "bytes": sizes})
            (made / RECEIPT).write_text(receipt, encoding="utf-8")
            made.rename(self.path / name)
        return read_summary(self.path / name)

    def write(self, batch: Batch) -> None:
        files.write_text(self.path / MANIFEST, files.to_json(batch.manifest()))
        # As objects, so that a missing cell does not turn a column of counts into floats.
        table = pd.DataFrame(batch.records(), dtype=object).fillna("")
        files.write_csv(self.path / RESULTS, table)
        files.write_text(self.path / OVERVIEW, overview_html(batch))
