"""What each column of a table is for."""

import re
from collections import defaultdict
from dataclasses import dataclass

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.columns.channel import split_labels
from powerctl.traces.columns.clock import Clock, find_clocks
from powerctl.traces.columns.formats import Format
from powerctl.traces.columns.labels import (
    counts_rows,
    find_labels,
    refuse_unknown_turns,
    value_column,
)
from powerctl.traces.names import LabelKind, Role
from powerctl.traces.options import TraceOptions, flag
from powerctl.traces.remarks import quote, some
from powerctl.traces.tables.table import Table
from powerctl.traces.trace import TraceError

_REASONS = {
    "power": "each row names its own quantity",
    "energy": "energy is read only where there is no power",
    "limit": "a limit, and not the draw",
    "other": "another quantity than the draw",
    "unknown": "neither name nor cells say that it is power",
}


@dataclass
class Plan:
    values: dict[int, Role]
    clocks: dict[int, Clock | None]  # by column of values
    labels: dict[int, LabelKind]  # metric and unit: what a row's value is


def plan_columns(table: Table, format: Format, options: TraceOptions) -> Plan:
    given = named_by(table, options, "time_column")
    clocks = [] if options.interval_s else find_clocks(table, given, options.time_format)
    timing = {at for clock in clocks for at in clock.columns}
    free = [at for at in range(len(table.names)) if at not in timing]
    labels = _labels(table, free, clocks[0].columns if clocks else [], options)
    free = [at for at in free if at not in labels]
    free = [at for at in free if not counts_rows(table.names[at], table.sample[at])] or free
    if "metric" in labels.values() and (value := value_column(table, free)) is not None:
        values: dict[int, Role] = {value: "unknown"}
    else:
        labels = {at: "place" if kind == "metric" else kind for at, kind in labels.items()}
        values = _values(table, free, format, options)
    if not (options.device_column or options.devices):
        refuse_unknown_turns(table, [at for at in free if at not in values], labels)
    return Plan(values, _clock_of_each(table, values, clocks, options), labels)


def left_out(
    table: Table, plan: Plan, format: Format, options: TraceOptions
) -> dict[str, list[str]]:
    """The names of the columns that are not read, by the reason."""
    timing = [at for clock in plan.clocks.values() if clock for at in clock.columns]
    used, reasons = {*plan.values, *plan.labels, *timing}, defaultdict(list)
    for at, name in enumerate(table.names):
        if at not in used:
            role = _role(table, at, format)
            unasked = options.power_column and role in ("power", "energy")
            reasons["not named by --power-column" if unasked else _REASONS[role]].append(name)
    return reasons


def named_by(table: Table, options: object, option: str) -> list[int]:
    """The columns that an option names."""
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


def _labels(
    table: Table, free: list[int], timing: list[int], options: TraceOptions
) -> dict[int, LabelKind]:
    kinds = find_labels(table, free, timing)
    if options.device_column:
        given = [] if options.device_column == "none" else named_by(table, options, "device_column")
        kept = {at: kind for at, kind in kinds.items() if kind in ("metric", "unit")}
        return kept | {at: "gpu" if kinds.get(at) == "gpu" else "place" for at in given}
    if options.power_column and "*" not in options.power_column and "metric" not in kinds.values():
        powers = named_by(table, options, "power_column")
        return {at: kind for at, kind in kinds.items() if at not in powers}
    return kinds


def _role(table: Table, at: int, format: Format) -> Role:
    suffix = numbers.suffix_of([cell for cell in table.sample[at] if cell][:30])
    unit, name = names.unit_of(suffix), split_labels(table.names[at])[0]
    if (phase_b := names.PHASE_OR_UNIT.sub("B", name)) in table.names:
        name = phase_b  # beside a (B), (A) and (C) are phases, and not amperes and degrees
    return "other" if suffix and not unit else format.role_of(name, unit)


def _values(
    table: Table, free: list[int], format: Format, options: TraceOptions
) -> dict[int, Role]:
    roles = {at: _role(table, at, format) for at in free}
    given = named_by(table, options, "power_column")
    if not given:
        _refuse_lettered([table.names[at] for at in free], [roles[at] for at in free])
    if "*" in (options.power_column or ""):
        given = [at for at in given if roles.get(at) in ("power", "energy", "unknown")] or given
    numeric = [at for at in free if any(map(numbers.split, table.sample[at]))]
    kin = {names.family(table.names[at]): roles[at] for at in numeric}
    for at in set(free) - set(numeric):  # a device that starts late is like its neighbours
        if (family := names.family(table.names[at])) in kin and roles[at] == "unknown":
            roles[at] = kin[family]
            numeric.append(at)
    chosen = choose(roles, given, set(numeric))
    if not chosen or all(role == "limit" for role in chosen.values()):
        raise no_power(table.names)
    return chosen


def _refuse_lettered(titles: list[str], roles: list[Role]) -> None:
    """'Rack W' alone is in watts. Beside 'Rack X' it may be one more rack."""
    places = defaultdict(list)
    for title, role in zip(titles, roles, strict=True):
        found = re.fullmatch(r"([A-Za-z]+)[ _\d-]+([BDEGHJ-UW-Z])", title)  # not A, C, F or V
        found = found if found and found[1].lower() in names.LETTERED else None
        if found := found or re.fullmatch(r"(.+)[ _]([BDEGHJ-UW-Z])-?\d\d+", title):
            places[found[1]].append((title, role))
    for group in places.values():
        read = [title for title, role in group if role in ("power", "energy")]
        if 0 < len(read) < len(group):
            raise TraceError(
                f"the lone letter in {some(read)} may be a unit, or a place as in "
                f"{some(title for title, _ in group if title not in read)}. Name the columns to "
                "read with --power-column, and set --unit."
            )


def choose(roles: dict[int, Role], given: list[int], numeric: set[int]) -> dict[int, Role]:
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
        "Name it with --power-column, and give its unit with --unit. If those are not the "
        "columns' names, set --header-row."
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
