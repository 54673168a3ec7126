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


# Any short word after a number. It may be a cell of its own, so this is tried after the above.
_BEFORE_UNIT = re.compile(rb"(?<=\d) (?=(?!N/A)(?:[A-Za-z%]|\xc2\xb0)[A-Za-z/]{0,6}(?:\s|$))")
_LIST = rb"[\[{](?:[^\[\]{}\n]%s){0,2000}[\]}]"
_BARE_LIST = re.compile(rb"(?<=,)" + _LIST % (b"|" + _LIST % (b"|" + _LIST % b"")))
KEPT_SPACE = b"\x1f"  # stands for a space inside a cell, until the cells are apart


def _by_spaces(block: bytes) -> bytes:
    block = _INSIDE.sub(lambda found: found[0][:-1] + KEPT_SPACE, re.sub(rb"#[ \t]+", b"#", block))
    lines = (b"\t".join(line.split()) for line in block.split(b"\n"))
    return b"\n".join(lines).replace(KEPT_SPACE, b" ")


def _by_spaces_with_units(block: bytes) -> bytes:
    return _by_spaces_with_stamps(_BEFORE_UNIT.sub(KEPT_SPACE, block))


def _with_lists_whole(block: bytes) -> bytes:
    """Some tools write a list in a cell, commas and all, and do not quote it."""
    return _BARE_LIST.sub(lambda found: found[0].replace(b",", b" "), block)


def _by_spaces_with_stamps(block: bytes) -> bytes:
    return re.sub(rb"(\d[-/.]\d+[-/.]\d+)\t(?=\d\d?:)", rb"\1 ", _by_spaces(block))


def _as_it_is(block: bytes) -> bytes:
    return block


# The comma comes late, because it may be a decimal mark in any of the others.
_DIALECTS = (
    *((delimiter, _as_it_is) for delimiter in "\t;|"),
    (",", _with_lists_whole),
    (",", _as_it_is),
    ("\t", _by_spaces_with_stamps),
    ("\t", _by_spaces),
    ("\t", _by_spaces_with_units),
)


@dataclass
class Layout:
    delimiter: str
    rewrite: Callable[[bytes], bytes]  # makes a block of lines use the delimiter
    width: int
    header: Row | None
    above: list[bytes]  # the lines before the first row, which a log may repeat
    rows: list[Row]  # the first of them


def find_layout(block: bytes, header_first: bool = False) -> Layout:
    """`header_first`: the user has said that the first line names the columns."""
    lines = [line for line in block.split(b"\n", 20 * HEAD_LINES)[:-1] if line.strip()]
    head = b"\n".join(
        lines[: max(min(HEAD_LINES, 1_000_000 // len(max(lines or [b"."], key=len))), 8)]
    )
    headless, problem = None, None
    for delimiter, rewrite in _DIALECTS:
        if rewrite is _as_it_is and delimiter.encode() not in head:
            continue
        if rewrite is _with_lists_whole and rewrite(head) == head:
            continue
        try:
            layout = _try(rewrite(head).split(b"\n"), delimiter, rewrite, header_first)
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
            "no rows of readings were found. Give a table with rows under its header, a log of a "
            "GPU tool, Prometheus JSON or an MLPerf power log."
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
def _kind(cell: str) -> str:
    if numbers.split(cell):
        return "number"
    return "time" if dates.has_date(cell) or dates.is_clock(cell) else ""


def is_value(cell: str) -> bool:
    return bool(_kind(cell))


def _try(
    lines: list[bytes], delimiter: str, rewrite: Callable[[bytes], bytes], header_first: bool
) -> Layout | None:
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

    kinds = {at: {_kind(row[at]) for row in late} - {""} for at in valued}

    def is_data(row: Row) -> bool:
        alike = (_kind(row[at]) in kinds[at] for at in valued)
        return len(row) == width and 2 * sum(alike) > len(valued)

    header_at = 0 if header_first else _header_position(rows, valued, width, is_data)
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
    rows: list[Row], valued: list[int], width: int, is_data: Callable[[Row], bool]
) -> int | None:
    """The row that best names the columns of values. Titles, notes and units do it worse.

    A row with other values under it than the table's heads a table of its own, such as a meter's
    details. It gives way to any later row that names every column. So does a comment that names
    the columns no better than that row.
    """
    best, run, heads_another = None, 0, False
    for at, row in enumerate(rows):
        if best and row == rows[best[1]]:
            continue  # a loop prints the header again with each poll
        cells = [row[each] for each in valued if each < len(row)]
        texts = [cell for cell in cells if not is_value(cell) and not numbers.is_blank(cell)]
        roles = _names_a_role([cell for cell in texts if not names.is_unit(cell)])
        named = 2 * len(texts) >= len(valued) and not any(map(is_value, cells))
        if roles or named or _names_slots(row):
            score = (len(cells) == len(valued), sum(map(bool, cells)), roles)
            whole = len(texts) == len(valued) and not any(row[width:])
            under_a_note = best and score == best[0] and is_comment(rows[best[1]][0])
            gives_way = heads_another or (under_a_note and not is_comment(row[0]))
            takes_over = gives_way and whole and not any(map(names.is_unit, texts))
            if best is None or score > best[0] or (score == best[0] and run) or takes_over:
                best, heads_another = (score, at), any(row[width:])
            elif any(map(is_value, row)):
                heads_another = True
            run = 0
        elif is_data(row):
            run, heads_another = run + 1, False
            if run >= (2 if best and best[0][0] and best[0][2] else 20):
                break
        elif any(map(is_value, row)) and not run:
            heads_another = True
    return best[1] if best and (best[0][0] or best[0][2] > 1) else None


def _names_slots(row: Row) -> bool:
    """A column for each time of day. Those names look like values."""
    return len(row) > 12 and sum(map(dates.is_clock, row[:300])) >= 12 and not is_value(row[0])


def _header(rows: list[Row], at: int, body: list[Row]) -> Row:
    width, header = len(body[0]), [(rows[at] or [""])[0].lstrip("# "), *rows[at][1:]]
    extra = header[width:] or [cell for row in body[:20] for cell in row[len(header) :]]
    if any(extra):
        raise TraceError(
            f"its header has {len(header)} columns, but its rows have {width}. "
            "Name every column, and quote any number that holds the delimiter. If another line is "
            "the header, give its number with --header-row."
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
