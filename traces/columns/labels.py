"""The columns of a long table that say whose reading each row is, and of what."""

import re
from collections import Counter
from itertools import pairwise

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.names import LabelKind
from powerctl.traces.remarks import quote, some
from powerctl.traces.tables.layout import is_value
from powerctl.traces.tables.table import Table
from powerctl.traces.trace import TraceError

_VALUE = frozenset({"value", "values", "val", "reading", "wert", "valeur", "valor", "valore"})
# Whole numbers that go round, and are no devices.
_CYCLES = names.TIME | {"period", "interval", "slot", "step", "weekday", "day", "quarter", "flag"}
_ROW_NUMBER = frozenset({"index", "idx", "id", "no", "nr", "num", "number", "row"})
_STATES = frozenset({"pstate", "state", "status", "mode", "reasons", "event"})
_GPU_INDICES = list(map(str, range(128)))
_GPU_ID = re.compile(r"(GPU|MIG)-[0-9a-f]{4}|[0-9A-Fa-f]{4,8}:\w\w:\w\w\.\d")
_GPU_MODEL = re.compile("NVIDIA|Tesla|GeForce|Quadro|TITAN|AMD", re.IGNORECASE)


def value_column(table: Table, free: list[int]) -> int | None:
    return next((at for at in free if _VALUE.issuperset(names.words(table.names[at]) or "?")), None)


def find_labels(table: Table, free: list[int], timing: list[int]) -> dict[int, LabelKind]:
    kinds = {at: kind for at in free if (kind := _kind(table.names[at], table.sample[at]))}
    kinds |= {at: "unit" for at in free if _holds_units(table.sample[at])}
    if value_column(table, free) is not None and "metric" not in kinds.values():
        # A BMC's sensors: some are watts, and some are degrees.
        for at in (at for at in kinds if kinds[at] != "unit"):
            if any(names.role_of(cell) != "unknown" for cell in set(table.sample[at])):
                kinds[at] = "metric"
                break
    has_devices = bool({"gpu", "place", "meter"} & set(kinds.values()))
    for at in (at for at in free if at not in kinds and _may_name_devices(table, at)):
        # Beside named devices, only a host before each line goes round as one more label.
        in_turn = (at == 0 or not has_devices) and _goes_round(_of_one_device(table, at, kinds))
        if in_turn or _parts_rows(table, at, [*timing, *kinds]):
            return kinds | {at: "place"}
    return kinds


def _holds_units(cells: list[str]) -> bool:
    """Whatever the column is called, and in whatever language."""
    units = list(filter(names.is_any_unit, cells))
    return len(units) > 0.8 * len(cells) and any(map(names.unit_of, set(units)))


def counts_rows(name: str, cells: list[str]) -> bool:
    """As the index that pandas writes does."""
    unnamed = re.match(r"(?i)unnamed\W+\d|column 1$", name)
    if not (unnamed or _ROW_NUMBER.issuperset(names.words(name))):
        return False
    counts = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 19]
    return len(counts) == len(cells) and all(one < other for one, other in pairwise(counts))


def refuse_unknown_turns(table: Table, free: list[int], kinds: dict[int, LabelKind]) -> None:
    """Stop at numbers that go round, or like names that alternate: they may be devices, or not."""
    # Beside named devices only a first column, where a rank would be, is in doubt.
    for at in free if set(kinds.values()) <= {"unit"} else {0} & set(free):
        name, cells = table.names[at], _of_one_device(table, at, kinds)
        known = names.role_of(name) != "unknown" or names.has(name, _CYCLES | _STATES)
        if known or names.time_unit_of(name) or len(set(cells)) > len(cells) / 4:
            continue
        if all(map(str.isdecimal, cells)):
            in_turn = _goes_round(cells)
        else:
            alike = _may_name_devices(table, at) and len(set(map(names.family, cells))) == 1
            in_turn = alike and sum(one != other for one, other in pairwise(cells)) > len(cells) / 3
        if in_turn:
            raise TraceError(
                f"{quote(name)} goes round {some(dict.fromkeys(cells))}, so the rows may be "
                "several devices in turn. If it names devices, set --device-column to it and to "
                "any other column that does; if not, to those others or to none."
            )


def _of_one_device(table: Table, at: int, kinds: dict[int, LabelKind]) -> list[str]:
    """The column's cells, in the rows whose known labels are those of the first."""
    known = [table.sample[each] for each, kind in kinds.items() if kind != "unit"]
    return [
        cell
        for row, cell in enumerate(table.sample[at])
        if all(cells[row] == cells[0] for cells in known)
    ]


def _kind(name: str, cells: list[str]) -> LabelKind | None:
    if name.startswith("column ") and _GPU_ID.match(cells[0]):
        return "gpu"
    if (kind := names.label_kind(name)) is None:
        return None
    figures = [parts for parts in map(numbers.split, cells) if parts]
    if any(re.search(r"[.,]\d*[1-9]", digits) or names.unit_of(unit) for digits, unit in figures):
        return None  # 'GPU' or 'PDU' over readings
    if names.words(name) in (("name",), ("gpu", "name"), ("label",)):
        return None if _GPU_MODEL.search(cells[0]) else "place"
    unique = len(set(cells)) == len(figures) and _ROW_NUMBER.issuperset(names.words(name))
    return None if unique else kind


def _may_name_devices(table: Table, at: int) -> bool:
    name, cells = table.names[at], list(dict.fromkeys(table.sample[at]))
    if name.startswith("column ") and cells == [each for each in _GPU_INDICES if each in cells]:
        return True
    return not names.has(name, _STATES) and not any(
        is_value(cell)
        or numbers.is_blank(cell)
        or re.fullmatch(r"P\d+", cell)
        or _GPU_MODEL.search(cell)
        for cell in cells
    )


def _goes_round(cells: list[str]) -> bool:
    """Whether each value has its own successor, but for a few rows that are missing."""
    count = len(set(cells))
    if not 1 < count <= len(cells) / 2:
        return False
    pairs = Counter(pair for pair in pairwise(cells) if pair[0] != pair[1])
    return sum(times for _, times in pairs.most_common(count)) >= 0.85 * (len(cells) - 1)


def _parts_rows(table: Table, at: int, known: list[int]) -> bool:
    """Whether it is all that tells apart the many rows which share a time."""

    def share(columns: list[int]) -> float:
        rows = zip(*(table.sample[each] for each in columns), strict=True)
        return len(set(rows)) / len(table.sample[at])

    return share(known) < 0.6 and share([*known, at]) > 0.95
