"""Logs of a shell loop that prints the date, and then a tool's CSV, as for rocm-smi."""

import re
from collections.abc import Iterator

from powerctl.traces.cells import dates
from powerctl.traces.tables.layout import is_value


def _is_stamp(line: bytes) -> bool:
    text = line.strip().decode(errors="replace")
    return "," not in text and (dates.has_date(text) or bool(re.fullmatch(r"1\d{9}[\d.]*", text)))


def has_stamp_lines(opening: bytes) -> bool:
    lines = [line for line in opening.split(b"\n", 100)[:-1] if line.strip()]
    stamps = sum(map(_is_stamp, lines))
    return 1 < stamps <= sum(b"," in line for line in lines) + 1 and _is_stamp(lines[0])


def with_time_column(blocks: Iterator[bytes]) -> Iterator[bytes]:
    stamp = b""
    for block in blocks:
        lines = []
        for line in block.splitlines(keepends=True):
            if _is_stamp(line):
                stamp = line.strip()
            elif b"," in line:
                cells = line.decode(errors="replace").strip().split(",")
                lines.append((stamp if any(map(is_value, cells)) else b"time") + b"," + line)
        yield b"".join(lines)
