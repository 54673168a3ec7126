"""How a text table is laid out: its delimiter, its header, and where the rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from powerctl.traces import names
from powerctl.traces.cells import dates, numbers
from powerctl.traces.remarks import NoTrace
from powerctl.traces.trace import TraceError

HEAD_LINES = 300
MAX_COLUMNS = 20_000
Row = list[str]

# Spaces that do not part two cells: 'GPU 0', '245 W', 'Power (W)', '[Not Supported]'.
_INSIDE = re.compile(
    rb"\b(?:GPU(?:-C?I)?|CPU) (?=\d)|\d (?=(?:[kmM]?W|%|MiB|MHz|[AP]M)(?:\s|$))"
    rb"|\w (?=[\[(][^NU])|\[\w+ (?=\w+\])"
)


def _by_spaces(block: bytes) -> bytes:
    if b"#Entity" in block:  # dcgmi dmon has no clock, so people put one before every line
        block = re.sub(rb"(?m)^\S*\d\S*( \S*\d)?\s+#Entity", b"#time Entity", block)
        block = re.sub(rb"(?m)^\S*\d\S*( \S*\d)?\s+ID\b", b"ID", block)
    block = _INSIDE.sub(lambda found: found[0][:-1] + b"\x1f", re.sub(rb"#[ \t]+", b"#", block))
    return b"\n".join(b"\t".join(line.split()) for line in block.split(b"\n")).replace(
        b"\x1f", b" "
    )


def _by_spaces_with_stamps(block: bytes) -> bytes:
    return re.sub(rb"(\d[-/.]\d+[-/.]\d+)\t(?=\d\d?:)", rb"\1 ", _by_spaces(block))


def _as_it_is(block: bytes) -> bytes:
    return block


# The comma comes late, because it may be a decimal mark in any of the others.
_DIALECTS = (
    *((delimiter, _as_it_is) for delimiter in "\t;|,"),
    ("\t", _by_spaces_with_stamps),
    ("\t", _by_spaces),
)


@dataclass
class Layout:
    delimiter: str
    rewrite: Callable[[bytes], bytes]  # makes a block of lines use the delimiter
    width: int
    header: Row | None
    above: list[bytes]  # the lines before the first row, which a log may repeat
    rows: list[Row]  # the first of them


def find_layout(block: bytes) -> Layout:
    lines = [line for line in block.split(b"\n", 20 * HEAD_LINES)[:-1] if line.strip()]
    head = b"\n".join(
        lines[: max(min(HEAD_LINES, 1_000_000 // len(max(lines or [b"."], key=len))), 8)]
    )
    headless, problem = None, None
    for delimiter, rewrite in _DIALECTS:
        if rewrite is _as_it_is and delimiter.encode() not in head:
            continue
        try:
            layout = _try(rewrite(head).split(b"\n"), delimiter, rewrite)
        except TraceError as error:
            problem = problem or error
            continue
        if (
            layout
            and layout.header
            and (layout.width > 1 or not (problem or headless) or _is_one_name(layout.header))
        ):
            return layout
        headless = headless or layout
    if problem:
        raise problem
    if headless is None:
        raise NoTrace(
            "no rows of readings were found. Give a table of times and powers, a log of a GPU "
            "tool, Prometheus JSON or an MLPerf power log."
        )
    return headless


def _is_one_name(header: Row) -> bool:
    """Over numbers with decimal commas, which look like two columns."""
    return bool(_names_a_role(header)) and "," not in header[0]


def cells_of(line: bytes, delimiter: str) -> Row:
    text = line.decode(errors="replace")
    try:
        row = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        row = text.split(delimiter)
    return [cell.strip(numbers.PADDING) for cell in row]


@lru_cache(4096)
def is_value(cell: str) -> bool:
    return bool(numbers.split(cell)) or dates.has_date(cell) or dates.is_clock(cell)


def _try(lines: list[bytes], delimiter: str, rewrite: Callable[[bytes], bytes]) -> Layout | None:
    rows = _rows(lines, delimiter)
    filled = [row for row in rows if any(map(is_value, row)) and not is_comment(row[0])]
    late = filled[len(filled) // 3 :]  # past any title rows
    if not late:
        return None
    width = Counter(map(len, late)).most_common(1)[0][0]
    if width == 1 and rewrite is _as_it_is:
        return None
    if width > MAX_COLUMNS:
        raise TraceError(f"it has over {MAX_COLUMNS:,} columns. Give a row for each reading.")
    late = [row for row in late if len(row) == width][:30]
    valued = [at for at in range(width) if 2 * sum(is_value(row[at]) for row in late) >= len(late)]

    def is_data(row: Row) -> bool:
        return len(row) == width and 2 * sum(is_value(row[at]) for at in valued) > len(valued)

    header_at = _header_position(rows, valued, is_data)
    after = 0 if header_at is None else header_at + 1
    first = next((at for at in range(after, len(rows)) if _opens(rows[at], width)), None)
    if first is None or not valued:
        return None
    body = [row for row in rows[first:] if _opens(row, width)]
    header = None if header_at is None else _header(rows[:first], header_at, body)
    while header and first > after and any(map(is_value, rows[first - 1] or ["0"])):
        first -= 1  # a broken row, or the start of one with a line break in it
    return Layout(delimiter, rewrite, width, header, lines[:first], body)


def _rows(lines: list[bytes], delimiter: str) -> list[Row]:
    """A row for each line. A header cell with a line break in it goes to its last line."""
    rows: list[Row] = []
    held = b""
    for line, following in zip(lines, [*lines[1:], b""], strict=True):
        line, held = held + line, b""
        if line.count(b'"') % 2 and b'"' in following and len(rows) < 20:
            held = line + b" "
        rows.append([] if held else cells_of(line, delimiter))
    return rows


def is_comment(line: str) -> bool:
    """Not a spreadsheet's #N/A or #DIV/0!."""
    return bool(re.match(r"#(?!N/A|[A-Z/0]+[!?])", line))


def _opens(row: Row, width: int) -> bool:
    return len(row) == width and any(map(is_value, row)) and not is_comment(row[0])


def _names_a_role(cells: Row) -> int:
    return sum(names.is_time(cell) or names.role_of(cell) in ("power", "energy") for cell in cells)


def _header_position(
    rows: list[Row], valued: list[int], is_data: Callable[[Row], bool]
) -> int | None:
    """The row that best names the columns of values. Titles, notes and units do it worse."""
    best, run = None, 0
    for at, row in enumerate(rows):
        cells = [row[each] for each in valued if each < len(row)]
        texts = [cell for cell in cells if not is_value(cell) and not numbers.is_blank(cell)]
        roles = _names_a_role([cell for cell in texts if not names.is_unit(cell)])
        if roles or (2 * len(texts) >= len(valued) and not any(map(is_value, cells))):
            score = (len(cells) == len(valued), sum(map(bool, cells)), roles)
            if best is None or score > best[0] or (score == best[0] and run):
                best = score, at
            run = 0
        elif is_data(row):
            run += 1
            if run >= (2 if best and best[0][0] and best[0][2] else 20):
                break
    return best[1] if best and (best[0][0] or best[0][2] > 1) else None


def _header(rows: list[Row], at: int, body: list[Row]) -> Row:
    width, header = len(body[0]), [rows[at][0].lstrip("# "), *rows[at][1:]]
    extra = header[width:] or [cell for row in body[:20] for cell in row[len(header) :]]
    if any(extra):
        raise TraceError(
            f"its header has {len(header)} columns, but its rows have {width}. "
            "Name every column, and quote any number that holds the delimiter."
        )
    header = (header + [""] * width)[:width]
    named = list(filter(None, header))
    if at and len(rows[at - 1]) == width and len(set(named)) < len(named):
        group = ""  # 'PDU A' above a group of columns, and 'PDU B' above the next
        for column, cell in enumerate(rows[at - 1]):
            group = cell or group
            header[column] = f"{group} {header[column]}".strip()
    for row in rows[at + 1 :]:
        if len(row) == width and any(map(names.is_unit, row)):
            return list(map(_with_unit, header, row))
    return header


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("#[]() ")
    wanted = names.is_unit(unit) or unit in ("%", "C", "°C", "V", "A", "kVA", "kvar", "kVAr")
    return f"{name} [{unit}]" if wanted and names.unit_of(name) != unit else name
