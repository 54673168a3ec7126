"""Blocks of 'name: value' lines, as ipmitool, nvidia-smi -q and rocm-smi print, as records."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from powerctl.traces.opening.source import refuse_over
from powerctl.traces.tables.records import MAX_CELLS, Record
from powerctl.traces.tables.stamped import first_lines, is_stamp_line, split_stamp

_PAIR = re.compile(r"([^\W\d][^:=,;|]{0,120})(?::\s|=)(.*)")
# 'GPU[0] : ...' before a pair, or 'GPU 0000:07:00.0' or 'GPU: 0' above several.
_GPU_BEFORE = re.compile(r"GPU\[(\d+)\]\s*: ")
_GPU_ABOVE = re.compile(r"GPU:? +(\d+|[0-9A-Fa-f]+:[0-9A-Fa-f:.]+):?")
_IN_A_ROW = re.compile(r'(?<![^\s,;])([^\W\d][\w.]*)=("[^"]*"|[^\s,;]*(?: [kmM]?W\b(?!=))?)')


def has_pairs(opening: bytes) -> bool:
    """Whether most lines are pairs, whose names come round again."""
    lines = [split_stamp(line)[1].decode(errors="replace").strip() for line in first_lines(opening)]
    lines = [_GPU_BEFORE.sub("", line)[:300] for line in lines if line and line[0] not in "=-"]
    lines = [line for line in lines if not is_stamp_line(line.encode())]
    found = Counter(pair[1].strip() for pair in map(_PAIR.match, lines) if pair)
    return found.total() > 0.6 * len(lines) and (max(found.values()) > 1 or len(lines) > 250)


def records_of(blocks: Iterable[bytes]) -> list[Record]:
    """A row for each poll, or for each GPU in it. A poll ends when a name comes again."""
    records: list[Record] = []
    poll: dict[str, Record] = {}  # by GPU; '' holds what is common to them
    cells = 0

    def end_poll() -> None:
        common = poll.pop("", {})
        gpus = [common | {"gpu": gpu} | own for gpu, own in poll.items()]
        records.extend(gpus or [common] * bool(common))
        poll.clear()

    for stamp, gpu, name, value in _pairs(blocks):
        if name in poll.get(gpu, ()):
            end_poll()
        own = poll.setdefault(gpu, {})
        if stamp and not own:
            own["time"] = stamp
        own[name] = value
        refuse_over(cells := cells + 1, MAX_CELLS, "cells")
    end_poll()
    return records


def _pairs(blocks: Iterable[bytes]) -> Iterator[tuple[str, str, str, str]]:
    """Each one's time, GPU, name and value. Headings above an indented name join it."""
    stamp, gpu, gpu_indent = "", "", 0
    headings: list[tuple[int, str]] = []
    for block in blocks:
        for raw in block.splitlines() if block.endswith(b"\n") else ():  # else it may be cut short
            before, raw = (raw.strip(), b"") if is_stamp_line(raw) else split_stamp(raw)
            stamp = before.decode(errors="replace") or stamp
            line = raw.decode(errors="replace").rstrip()[:10_000]
            text = line.lstrip()
            if not text or text[0] in "=-#`":
                continue
            indent = len(line) - len(text)
            headings = [each for each in headings if each[0] < indent]
            if found := _GPU_ABOVE.fullmatch(text):
                gpu, gpu_indent = found[1], indent
                continue
            # What is not indented under a GPU is its own only where the GPU is a pair itself.
            gpu = gpu if indent > gpu_indent or gpu.isdigit() else ""
            own = _GPU_BEFORE.match(text)
            text = text[own.end() :] if own else text
            pair = _PAIR.match(text)
            row = _IN_A_ROW.findall(text) or ([pair.groups()] if pair else [])
            if not row:
                headings.append((indent, text.rstrip(":")[:120]))
            for name, value in row:
                name = " ".join([*(title for _, title in headings), name.strip()])
                yield stamp, own[1] if own else gpu, name, value.strip(' \t"')
