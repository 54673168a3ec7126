"""Writing files so that none is half-written, and users' text stays text."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from powerctl.errors import InputError, writing

if TYPE_CHECKING:
    import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def partial_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the real name only once it is whole."""
    partial = partial_path(path)
    with writing(path):
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists. Choose another name, or pass --force.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def to_json(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False)


def as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    write_text(path, table.rename(columns=as_text).map(as_text).to_csv(index=False))


def new_folder(name: str) -> Path:
    """A path under runs/ that is not taken."""
    plain = "".join(letter if letter.isalnum() else "-" for letter in name).strip("-")[:60]
    path = Path("runs", f"{plain or 'run'}-{datetime.now():%Y%m%d-%H%M%S}")
    copies = (path.with_name(f"{path.name}-{copy}") for copy in range(2, 10_000))
    return next(each for each in copies if not each.exists()) if path.exists() else path
