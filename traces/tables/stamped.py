"""Times that a shell put around a tool's output: on a line before it, or before each line."""

import re
from collections.abc import Iterable, Iterator

from powerctl.traces import names
from powerctl.traces.cells import dates
from powerctl.traces.tables.layout import KEPT_SPACE, is_value

_NUMERIC = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T_]\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?"
    r"|\d\d:\d\d:\d\d(?:\.\d+)?|1\d{9}(?:\d{3}|\.\d+)?"
)
_ANY = f"{_NUMERIC}|{dates.WORDY_STAMP}"
_PREFIX = re.compile(rf"(?:\[({_ANY})\]:?[ \t]?|({_ANY})(?::? |\t|$))".encode())


def first_lines(opening: bytes) -> list[bytes]:
    lines = opening.split(b"\n", 300)[:-1]
    return [line for line in lines if line.strip() and not line.startswith(b"```")]


def is_stamp_line(line: bytes) -> bool:
    return len(line) < 60 and dates.is_stamp(line.decode(errors="replace"))


def split_stamp(line: bytes) -> tuple[bytes, bytes]:
    """The time that a line starts with, if any, and the rest of it."""
    if found := _PREFIX.match(line):
        return found[1] or found[2], line[found.end() :]
    return b"", line


def _delimiter(lines: list[bytes]) -> bytes:
    marks = (b"\t", b";", b"|", b",")
    return next((m for m in marks if 2 * sum(m in line for line in lines) > len(lines)), b" ")


def _has_value(line: bytes, delimiter: bytes) -> bool:
    cells = line.split(None if delimiter == b" " else delimiter)
    return any(is_value(cell.decode(errors="replace").strip(' "')) for cell in cells)


def _is_header(line: bytes, delimiter: bytes) -> bool:
    cells = line.decode(errors="replace").split(None if delimiter == b" " else delimiter.decode())
    powers = any(names.role_of(cell) in ("power", "energy") for cell in cells)
    return powers and not _has_value(line, delimiter)


def with_time_column(blocks: Iterator[bytes], opening: bytes) -> Iterator[bytes]:
    """The blocks with those times as their first column, or as they are if they have none."""
    lines = first_lines(opening)
    others = [line for line in lines if not is_stamp_line(line)]
    parts = list(map(split_stamp, others))
    stamped = [rest for stamp, rest in parts if stamp]
    if 1 < len(lines) - len(others) <= len(others) + 1 and is_stamp_line(lines[0]):
        if not any(dates.has_date(line[:30].decode(errors="replace")) for line in others):
            return _restamped(blocks, _delimiter(others), own_lines=True)
    elif stamped and len(stamped) > 0.8 * len(parts):
        delimiter = _delimiter(stamped)
        # Under a header with no time before it, the times are a column like any other.
        headed = any(_is_header(rest, delimiter) for rest in stamped[:10])
        if headed or all(line.startswith(b"[") for line in others):
            return _restamped(blocks, delimiter, own_lines=False)
    return blocks


def _restamped(blocks: Iterable[bytes], delimiter: bytes, own_lines: bool) -> Iterator[bytes]:
    stamp, headers, begun = b"", set(), False
    for block in blocks:
        lines = []
        for line in block.split(b"\n"):
            if not own_lines:
                stamp, line = split_stamp(line)
            elif is_stamp_line(line):
                stamp, line = line.strip(), b""
            if not line.strip() or not stamp:
                lines.append(line)
                continue
            if not begun and not (begun := _has_value(line, delimiter)):
                headers.add(line)
            if line in headers:
                mark, cell, line = b"#" * line.startswith(b"#"), b"time", line.lstrip(b"#")
            elif delimiter == b" ":
                mark, cell = b"", KEPT_SPACE.join(stamp.split())
            else:
                mark, cell = b"", b'"%s"' % stamp
            lines.append(mark + cell + delimiter + line)
        yield b"\n".join(lines)
