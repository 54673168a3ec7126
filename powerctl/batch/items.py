"""One run of a batch: its scenario and its name."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from powerctl.errors import InputError
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

MAX_ITEMS = 10_000
MAX_NAME_BYTES = 120
MANIFEST, RESULTS, OVERVIEW = "batch.json", "results.csv", "report.html"
_UNSAFE = re.compile(r'[<>:"/\\|?*]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
LookAhead = Literal["always", "if it holds", "never"]  # when `sustained` is worked out


@dataclass(frozen=True)
class Task:
    """What a worker is given. With `loops`, the run lasts that many times `job`'s trace."""

    scenario: Scenario
    job: str | None = None
    loops: float | None = None
    inputs: InputFiles | None = None  # without them, the worker reads the files
    look_ahead: LookAhead = "always"  # a run that is saved always does
    screen_s: float | None = None  # see `screening`; only for a run that is not saved


@dataclass(frozen=True)
class Item:
    """It has a task, or else the error that says why not."""

    name: str
    varied: dict[str, Any] = field(default_factory=dict)
    task: Task | None = None
    error: str = ""


def make_item(name: str, varied: dict[str, Any], make_task: Callable[[], Task]) -> Item:
    try:
        return Item(name, varied, make_task())
    except InputError as error:
        return Item(name, varied, error=str(error))


def check_count(count: int) -> None:
    if count > MAX_ITEMS:
        raise InputError(f"{count:,} runs are past a batch's limit of {MAX_ITEMS:,}. Split it up.")


def folder_names(labels: Iterable[str]) -> list[str]:
    """Names that any file system takes, and that differ even where it ignores letter case."""
    taken, names = {MANIFEST, RESULTS, OVERVIEW}, []
    for label in labels:
        plain = name = _plain(label)
        copy = 1
        while name.casefold() in taken:
            copy += 1
            name = f"{plain}-{copy}"
        taken.add(name.casefold())
        names.append(name)
    return names


def _plain(label: str) -> str:
    text = "".join(each if each.isprintable() else "_" for each in label)
    text = _UNSAFE.sub("_", unicodedata.normalize("NFC", text))
    # A leading dot would hide it, and the others would start a formula in results.csv.
    text = text.lstrip(" .=+-@").rstrip(" .") or "item"
    if len(text.encode()) > MAX_NAME_BYTES:
        digest = hashlib.sha256(text.encode()).hexdigest()[:8]
        text = f"{text.encode()[: MAX_NAME_BYTES - 9].decode(errors='ignore')}-{digest}"
    return f"_{text}" if _WINDOWS_DEVICE.match(text) else text
