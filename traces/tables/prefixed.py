"""Logs of several hosts in one, with a rank or a host before each line: srun, pdsh, mpirun."""

import re
from collections.abc import Iterable

from powerctl.traces import names
from powerctl.traces.opening.source import refuse_over
from powerctl.traces.tables.stamped import first_lines, is_stamp_line

MAX_SOURCES = 10_000
_PREFIXES = tuple(
    map(
        re.compile,
        (
            rb" *(\d{1,6}):(?: |$)",  # srun --label
            rb"\[\d+,(\d+)\]<std(?:out|err)>: ?",  # mpirun --tag-output
            rb"\[([A-Za-z][\w./-]*|\d{1,6})\](?::| |$)",  # torchrun, kubectl logs --prefix
            rb"([A-Za-z][\w.-]*|\d+(?:\.\d+){3}):(?: |$)",  # pdsh, clush
        ),
    )
)


def find_prefix(opening: bytes) -> re.Pattern[bytes] | None:
    lines = [line for line in first_lines(opening) if not is_stamp_line(line)]
    for pattern in _PREFIXES:
        found = [each[1].decode() for each in map(pattern.match, lines) if each]
        # 'Power: 420 W' names a reading, and no host.
        if len(found) >= max(0.8 * len(lines), 2) and all(map(_may_be_host, set(found))):
            return pattern
    return None


def _may_be_host(name: str) -> bool:
    levels = ("info", "debug", "warn", "warning", "error")
    said = names.is_time(name) or names.role_of(name) in ("power", "energy")
    return name.isdigit() or not (said or name.lower() in levels)


def by_source(blocks: Iterable[bytes], prefix: re.Pattern[bytes]) -> tuple[dict[str, bytes], int]:
    """Each source's own text, and how many lines belong to none.

    A header above them all, and a time on a line of its own, belong to every source.
    """
    texts: dict[bytes, bytearray] = {}
    stamped: dict[bytes, bytes] = {}
    above, stamp, strays = b"", b"", 0
    for block in blocks:
        for line in block.splitlines(keepends=True):
            if found := prefix.match(line):
                if (text := texts.get(source := found[1])) is None:
                    text = texts[source] = bytearray(above)
                    refuse_over(len(texts), MAX_SOURCES, "ranks or hosts")
                if stamp and stamped.get(source) is not stamp:
                    stamped[source] = stamp
                    text += stamp
                text += line[found.end() :]
            elif is_stamp_line(line.strip()):
                stamp = line
            elif not texts and len(above) < 10_000:
                above += line
            else:
                strays += bool(line.strip())
    return {source.decode(): bytes(text) for source, text in texts.items()}, strays
