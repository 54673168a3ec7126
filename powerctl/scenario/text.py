"""A file's bytes as TOML tables. It imports no model, so that a refusal here comes at once."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from powerctl.errors import InputError
from powerctl.scenario.archive import is_archive
from powerctl.scenario.pasted import faults

MAX_FILE_BYTES = 16_000_000
MAX_EVENTS = 100_000
_EVENT_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*events[ \t]*\]\]", re.MULTILINE)
_INLINE_EVENTS = re.compile(r"^events\s*=\s*\[(?:\s*+\{[^{}]*+\}\s*+,?)*+", re.MULTILINE)


def parse(data: bytes, label: str) -> dict[str, Any]:
    """TOML, in any of the encodings that editors save."""
    text = _screened(data, label)
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        found = faults(text, error)
        lines = found if len(found) == 1 else [f"{len(found)} mistakes:", *found]
        raise InputError(f"{label}: not valid TOML: " + "\n  ".join(lines)) from None
    refuse_many_events(tables.get("events"), label)
    return tables


def read_toml(path: Path) -> dict[str, Any]:
    return parse(_read(path), str(path))


def read_text(path: Path) -> str:
    return _screened(_read(path), str(path))


def screen(path: Path) -> None:
    """Refuse a file that is too large, or that plainly has too many events."""
    if not is_archive(path):
        _screened(_read(path), str(path))


def refuse_many_events(events: Any, label: str) -> None:
    """This comes before all else, since so many take seconds to parse, copy and check."""
    if isinstance(events, list) and len(events) > MAX_EVENTS:
        problem = f"it has more entries than the limit of {MAX_EVENTS:,}. Use fewer."
        raise InputError(f"{label}: events: {problem}")


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its rights.") from None


def _screened(data: bytes, label: str) -> str:
    if len(data) > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES / 1e6:g} MB"
        raise InputError(f"{label}: larger than the limit of {limit}. Is it really a scenario?")
    try:
        text = data.decode(json.detect_encoding(data))  # by its mark, or else by its zero bytes
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    inline = _INLINE_EVENTS.search(text)
    refuse_many_events(re.findall("{", inline[0]) if inline else _EVENT_HEADER.findall(text), label)
    return text
