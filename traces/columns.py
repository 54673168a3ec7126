"""What each column of a table is for."""

import re
from dataclasses import dataclass

from powerctl.traces import names, numbers
from powerctl.traces.channel import split_labels
from powerctl.traces.clock import Clock, find_clocks
from powerctl.traces.formats import Format
from powerctl.traces.layout import is_value
from powerctl.traces.names import LabelKind, Role
from powerctl.traces.options import TraceOptions, flag
from powerctl.traces.remarks import quote, some
from powerctl.traces.table import Table
from powerctl.traces.trace import TraceError

_VALUE = frozenset({"value", "val", "reading", "wert"})
_STATES = frozenset({"pstate", "state", "status", "phase", "stage", "mode", "reasons", "event"})
_GPU_ID = re.compile(r"(GPU|MIG)-[0-9a-f]{4}|[0-9A-Fa-f]{4,8}:\w\w:\w\w\.\d")


@dataclass
class Plan:
    values: dict[int, Role]
    clocks: dict[int, Clock | None]  # by column of values
    labels: dict[int, LabelKind]  # metric and unit: what a row's value is


def plan_columns(table: Table, format: Format, options: TraceOptions) -> Plan:
    clocks = [] if options.interval_s else find_clocks(table, _given(table, options, "time_column"))
    timing = {at for clock in clocks for at in clock.columns}
    free = [at for at in range(len(table.names)) if at not in timing]
    labels = _labels(table, free, options)
    free = [at for at in free if at not in labels]
    if "metric" in labels.values() and (value := _value_column(table, free)) is not None:
        values: dict[int, Role] = {value: "unknown"}
    else:
        labels = {at: "place" if kind == "metric" else kind for at, kind in labels.items()}
        values = _values(table, free, format, options, "unit" in labels.values())
    return Plan(values, _clock_of_each(table, values, clocks, options), labels)


def _given(table: Table, options: TraceOptions, option: str) -> list[int]:
    wanted = getattr(options, option)
    if wanted is None:
        return []
    if found := names.matching(wanted, table.names):
        return found
    if found := names.matching(wanted, [split_labels(name)[0] for name in table.names]):
        return found
    if found := names.matching(wanted, [str(at + 1) for at in range(len(table.names))]):
        return found
    raise TraceError(
        f"no column matches {quote(wanted)}. Set {flag(option)} to a position from 1, "
        f"or to a name: {some(table.names, 12)}."
    )


def _labels(table: Table, free: list[int], options: TraceOptions) -> dict[int, LabelKind]:
    kinds = {at: kind for at in free if (kind := _label_kind(table.names[at], table.sample[at]))}
    if _value_column(table, free) is not None and "metric" not in kinds.values():
        for at in kinds:  # a BMC's sensors: some are watts, and some are degrees
            if any(names.role_of(cell) != "unknown" for cell in set(table.sample[at])):
                kinds[at] = "metric"
                break
    if given := _given(table, options, "device_column"):
        kept = {at: kind for at, kind in kinds.items() if kind in ("metric", "unit")}
        return kept | dict.fromkeys(given, "place")
    if "metric" not in kinds.values():
        kinds = {
            at: kind
            for at, kind in kinds.items()
            if at not in _given(table, options, "power_column")
        }
    if not {"gpu", "place", "meter"} & set(kinds.values()) and not options.devices:
        turning = (
            at for at in free if at not in kinds and _takes_turns(table.names[at], table.sample[at])
        )
        kinds |= dict.fromkeys(list(turning)[:1], "place")
    return kinds


def _label_kind(name: str, cells: list[str]) -> LabelKind | None:
    if name.startswith("column ") and _GPU_ID.match(cells[0]):
        return "gpu"
    kind = names.label_kind(name)
    figures = [parts for parts in map(numbers.split, cells) if parts]
    if any(re.search(r"[.,]\d*[1-9]", digits) or names.unit_of(unit) for digits, unit in figures):
        return None  # 'GPU' or 'PDU' over readings
    if kind == "gpu" and names.words(name) in (("name",), ("gpu", "name"), ("label",)):
        return None if re.search("NVIDIA|Tesla|GeForce|Quadro|AMD", cells[0]) else "place"
    counts_rows = len(set(cells)) == len(cells) and not names.has(name, names.GPU)
    return (
        None
        if counts_rows and figures and names.stem(name) in (("index",), ("id",), ("idx",), ("no",))
        else kind
    )


def _takes_turns(name: str, cells: list[str]) -> bool:
    """Whether the cells go round a fixed list, as the names of devices do."""
    count = len(set(cells))
    if not 1 < count <= len(cells) / 2 or cells[count:] != cells[:-count]:
        return False
    if name.startswith("column ") and cells[:count] == list(map(str, range(count))):
        return True
    return not names.has(name, _STATES) and not any(
        is_value(cell) or numbers.is_blank(cell) or re.fullmatch(r"P\d+", cell)
        for cell in cells[:count]
    )


def _value_column(table: Table, free: list[int]) -> int | None:
    return next((at for at in free if _VALUE.issuperset(names.words(table.names[at]) or "?")), None)


def _values(
    table: Table, free: list[int], format: Format, options: TraceOptions, unit_column: bool
) -> dict[int, Role]:
    roles: dict[int, Role] = {}
    for at in free:
        suffix = numbers.suffix_of(table.sample[at][:30])
        unit = names.unit_of(suffix)
        quantity = split_labels(table.names[at])[0]
        roles[at] = "other" if suffix and not unit else format.role_of(quantity, unit)
    given = _given(table, options, "power_column")
    if "*" in (options.power_column or ""):
        given = [at for at in given if at in roles]
    numeric = [at for at in free if any(map(numbers.split, table.sample[at]))]
    chosen = choose(roles, given, numeric)
    if not chosen or all(role == "limit" for role in chosen.values()):
        raise no_power(table.names)
    return chosen


def choose(roles: dict[int, Role], given: list[int], numeric: list[int]) -> dict[int, Role]:
    """The limits, and what may be the draw: power, or else energy, or else unnamed numbers."""
    limits: dict[int, Role] = {at: "limit" for at, role in roles.items() if role == "limit"}
    if given:
        return limits | {at: "energy" if roles.get(at) == "energy" else "power" for at in given}
    for wanted in ("power", "energy", "unknown"):
        found = {at: role for at, role in roles.items() if role == wanted}
        if wanted == "unknown":
            found = {at: role for at, role in found.items() if at in numeric}
        if found:
            return limits | found
    return {}


def no_power(known: list[str]) -> TraceError:
    return TraceError(
        f"no power column was found among {some(known, 12)}. "
        "Name it with --power-column, and give its unit with --unit."
    )


def _clock_of_each(
    table: Table, values: dict[int, Role], clocks: list[Clock], options: TraceOptions
) -> dict[int, Clock | None]:
    """One clock serves all, unless times and powers alternate across the table."""
    if not clocks:
        return dict.fromkeys(values)

    def nearest(at: int) -> Clock:
        return max(
            (clock for clock in clocks if clock.column < at),
            key=lambda c: c.column,
            default=clocks[0],
        )

    every = [at for at, name in enumerate(table.names) if names.role_of(name) == "power"]
    if len({nearest(at) for at in every}) < 2:
        return dict.fromkeys(values, clocks[0])
    if not options.power_column:
        raise TraceError(
            f"its power columns {some(table.names[at] for at in every)} each have their own time "
            "column, so they may be separate runs. Name one, or all that add up, with "
            "--power-column."
        )
    return {at: nearest(at) for at in values}
