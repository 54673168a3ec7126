"""Other ways to write a time, turned into those that `dates` reads.

Each pattern runs on single cells in Python and on whole columns in Arrow, so it has no look-around.
"""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from powerctl.traces.cells.numbers import PADDING

_BRACKETS = ((r"^\[([^\]]*)\]$", r"\1"), (r" ?\([A-Z]{3,5}(/[A-Z]{3,5})?\)$", ""))
_EAST_ASIAN = (
    (r"(\d{4}) ?[年년.] ?(\d\d?) ?[月월.] ?(\d\d?) ?[日일.]? ?(\([^)]*\))? ?", r"\1-\2-\3 "),
    (r"(\d\d?) ?[時时시点] ?(\d\d) ?[分분]? ?(\d\d) ?[秒초]", r"\1:\2:\3"),
    (r"(\d\d?) ?[時时시点] ?(\d\d) ?[分분]?", r"\1:\2"),
    (r"(\d\d?) ?[時时시点]", r"\1:00"),
    (r"(?:午前|上午|오전) ?([\d:]+)", r"\1 AM"),
    (r"(?:午後|下午|오후) ?([\d:]+)", r"\1 PM"),
    (r" +$", ""),
)
_ENDS = r"(.*\d:\d\d.*)"
_START = r"(.*\d:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[AaPp][Mm]|Z|[-+]\d\d:?\d\d)?)"
_RANGES = (
    rf"^{_START}(?: (?:-|to|bis|à|a|tot) | ?[–—~〜/] ?){_ENDS}$",
    rf"^{_START}-(\d[\d./-]+[ T]\d\d?:\d\d.*)$",
)
_RANGE_OR_OFFSET = r"^(.*\d:\d\d(?::\d\d)?)-(\d\d?:\d\d(?::\d\d)?)$"
# German, French, Spanish, Italian, Portuguese and Dutch, where they do not begin as English does.
_MONTHS = {
    "Jan": "ene(?:ro)?|gen(?:naio)?|jän(?:ner)?|janv(?:ier)?|januari?|janeiro",
    "Feb": "f[eé]vr?(?:ier|ereiro)?|febb?r(?:ero|aio|uari?)",
    "Mar": "m[äa]rz|mär|mrz|mars|marzo|março|maart|mrt",
    "Apr": "avr(?:il)?|abr(?:il)?|aprile",
    "May": "maio?|mayo|mag(?:gio)?|mei",
    "Jun": "juin|junio?|junho|giu(?:gno)?",
    "Jul": "juil(?:let)?|julio?|julho|lug(?:lio)?",
    "Aug": "ao[uû]t|ago(?:sto)?|augustus",
    "Sep": "septembre|septiembre|set(?:tembre|embro)?",
    "Oct": "okt(?:ober)?|octobre|octubre|ott(?:obre)?|out(?:ubro)?",
    "Nov": "novi?embr[eo]",
    "Dec": "dez(?:ember|embro)?|d[eé]cembre|déc|dic(?:i?embre)?",
}
_FOREIGN = tuple(
    (rf"(?i)^(\d\d?)(?:\. ?| de |[ -])(?:{spelt})\.?(?: de |[ -])(\d\d)", rf"\1 {month} \2")
    for month, spelt in _MONTHS.items()
)


def _steps(cell: str) -> list[tuple[str, str]]:
    steps = list(_BRACKETS) if cell.endswith(("]", ")")) else []
    if re.search("[年月日時时点년월일시午오]", cell):
        steps += _EAST_ASIAN
    if re.match(r"\d\d?[-. ]+[^\W\d]{2}", cell):
        steps += _FOREIGN
    return steps


def _applied(cell: str, steps: list[tuple[str, str]]) -> str:
    for pattern, replacement in steps:
        cell = re.sub(pattern, replacement, cell)
    return cell


def plain_cell(cell: str) -> str:
    """With no brackets, in digits or English, and a range as its start."""
    cell = unicodedata.normalize("NFKC", cell.strip(PADDING)[:100])
    cell = _applied(cell, _steps(cell))
    if cell.count(":") < 2:
        return cell
    return next((found[1] for each in _RANGES if (found := re.match(each, cell))), cell)


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same for a column. One that needs nothing, as its first cells show, costs nothing."""
    head = column.slice(0, 200).cast(pa.string()).drop_null().to_pylist()
    cells = [unicodedata.normalize("NFKC", cell.strip(PADDING)[:100]) for cell in head]
    steps = list(dict.fromkeys(step for cell in cells for step in _steps(cell)))
    cells = [_applied(cell, steps) for cell in cells]
    ranges = [each for each in _RANGES if any(re.match(each, cell) for cell in cells)][:1]
    # In 10:00-11:00 the end moves from row to row. An offset from UTC has two values at most.
    ends = {found[2] for cell in cells if (found := re.match(_RANGE_OR_OFFSET, cell))}
    steps += [(each, r"\1") for each in ranges or [_RANGE_OR_OFFSET] * (len(ends) > 2)]
    if steps:
        column = pc.utf8_trim(column.cast(pa.string()), PADDING)
        # Only where it is needed: Arrow 18 leaves accents and Korean syllables in pieces.
        if not all(unicodedata.is_normalized("NFKC", cell) for cell in head):
            column = pc.utf8_normalize(column, "NFKC")
    for pattern, replacement in steps:
        column = pc.replace_substring_regex(column, pattern, replacement)
    return column
