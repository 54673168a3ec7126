"""A batch's outcome: a row for each item."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from powerctl.batch.items import MANIFEST
from powerctl.engine.folder import SUMMARY
from powerctl.engine.result import Result, open_run
from powerctl.errors import InputError
from powerctl.results.wording import cautions

FORMAT = 1
_NOT_FIGURES = ("format", "powerctl", "name", "status")


@dataclass
class Row:
    name: str
    varied: dict[str, Any]
    status: Literal["complete", "failed", "pending"] = "pending"
    error: str = ""
    summary: dict[str, Any] | None = None

    def cells(self) -> dict[str, Any]:
        own = {"name": self.name, "status": self.status, "error": self.error}
        return own | self.varied | own | (_figures(self.summary) if self.summary else {})


@dataclass
class Batch:
    path: Path
    title: str
    rows: list[Row]

    def count(self, status: str) -> int:
        return sum(row.status == status for row in self.rows)

    def records(self) -> list[dict[str, Any]]:
        """The rows of `results.csv`, each with every column; None where it has no figure."""
        cells = [row.cells() for row in self.rows]
        columns = dict.fromkeys(column for each in cells for column in each)
        return [columns | each for each in cells]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.records())

    def run(self, name: str) -> Result:
        """One complete item."""
        if not any(row.name == name and row.summary for row in self.rows):
            raise InputError(f"{self.path}: no complete item is named '{name}'. See results.csv.")
        return open_run(self.path / name)

    def manifest(self) -> dict[str, Any]:
        kept = ("name", "varied", "status", "error")
        listed = [{name: getattr(row, name) for name in kept} for row in self.rows]
        return {"format": FORMAT, "title": self.title, "items": listed}


def is_batch(folder: str | os.PathLike[str]) -> bool:
    return os.path.isfile(Path(folder, MANIFEST))  # noqa: PTH113 - never raises


def open_batch(folder: str | os.PathLike[str]) -> Batch:
    """Read a batch folder back, finished or not."""
    path = Path(folder)
    if not is_batch(path):
        fix = "Name a folder that replay or sweep wrote."
        raise InputError(f"{path}: not a batch: it has no {MANIFEST}. {fix}")
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise InputError(f"{path}: saved by a newer release. Upgrade powerctl to open it.")
        batch = Batch(path, manifest["title"], [Row(**each) for each in manifest["items"]])
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        fix = "Run its command again; finished items are kept."
        raise InputError(f"{path / MANIFEST}: damaged ({error}). {fix}") from None
    for row in batch.rows:
        if row.status == "complete":
            row.summary = read_summary(path / row.name)
            row.status = "complete" if row.summary else "pending"
    return batch


def read_summary(folder: Path) -> dict[str, Any] | None:
    """None unless the folder holds a complete run."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return summary if summary["status"] == "complete" else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _figures(summary: dict[str, Any]) -> dict[str, Any]:
    """The summary, flattened, with what gave way first and the warnings in words."""
    figures = {
        name: value
        for name, value in summary.items()
        if name not in _NOT_FIGURES and not isinstance(value, dict | list)
    }
    figures["first_failure"] = next((each["detail"] for each in summary["failures"]), "")
    for limit in summary.get("limits", ()):
        for name in ("measured_mw" if limit.get("unit", "MW") == "MW" else "measured", "verdict"):
            figures[f"limits.{limit['name']}.{name}"] = limit[name]
    for job, own in summary["jobs"].items():
        figures[f"jobs.{job}.throughput"] = own["throughput"]
        if own.get("served_share") is not None:
            figures[f"jobs.{job}.served_share"] = own["served_share"]
        for name in ("scope", "limit_w", "scale") if own.get("trace") else ():
            figures[f"jobs.{job}.trace.{name}"] = own["trace"].get(name)
    return figures | {"warnings": " ".join(cautions(summary))}
