"""A request log's table, and which of its columns are the time, the requests and the tokens."""

from contextlib import nullcontext, suppress
from typing import Any

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.columns import prometheus
from powerctl.traces.columns.clock import Clock, find_clocks, is_dated
from powerctl.traces.columns.request_roles import RequestRole, role_of
from powerctl.traces.columns.roles import named_by
from powerctl.traces.options import RequestOptions, TraceOptions, flag
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables.layout import is_value
from powerctl.traces.tables.records import MAX_DEPTH
from powerctl.traces.tables.table import Table
from powerctl.traces.trace import TraceError

_STAMP = frozenset({"timestamp", "ts", "stamp", "datetime"})


def as_records(value: Any, remarks: Remarks) -> Any:
    """A record for each row. A request's own lists, such as its messages, are not rows."""
    if not (series := prometheus.series_in(value, remarks)):
        return _without_inner_lists(value, 0)
    by_row: dict[tuple[float, str], dict[str, Any]] = {}
    for labels, readings in map(prometheus.labels_and_readings, series):
        name = labels.pop("__name__", "value")
        for time_s, reading in readings:
            row = by_row.setdefault((time_s, str(labels)), labels | {"time_s": time_s})
            row[name] = reading
    return list(by_row.values())


def _without_inner_lists(value: Any, depth: int, timed: bool = False) -> Any:
    if depth > MAX_DEPTH or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return None if timed else [_without_inner_lists(each, depth + 1) for each in value]
    own = (key for key, each in value.items() if not isinstance(each, dict | list))
    timed = timed or (depth > 0 and any(names.is_time(e) or role_of(e) == "arrival" for e in own))
    return {key: _without_inner_lists(each, depth + 1, timed) for key, each in value.items()}


def having(table: Table, *roles: RequestRole) -> list[int]:
    return [at for at, name in enumerate(table.names) if role_of(name) in roles]


def titles(table: Table, columns: list[int]) -> str:
    return some((table.names[at] for at in columns), 12)


def arrival_clock(table: Table, options: TraceOptions, remarks: Remarks) -> Clock:
    """A log may also say when each request ended, and how long it took."""
    given = named_by(table, options, "time_column")
    if given or options.time_format:
        return find_clocks(table, given, options.time_format)[0]
    arrivals = [at for at in having(table, "arrival") if any(map(is_value, table.sample[at]))]
    clocks = []
    with suppress(TraceError) if arrivals else nullcontext():
        clocks = find_clocks(table, [], None)
    clocks += [Clock(at) for at in arrivals if all(at not in each for each in clocks)]
    for is_meant in (
        lambda at: is_dated(table.names[at], table.sample[at]),
        lambda at: at in arrivals,
        lambda at: role_of(table.names[at]) != "end",
        lambda at: names.has(table.names[at], _STAMP),
    ):
        clocks = [each for each in clocks if is_meant(each.column)] or clocks
    if len(clocks) > 1:
        raise TraceError(
            f"{titles(table, [each.column for each in clocks])} could each be when a request "
            "arrived. Set --time-column to one."
        )
    if role_of(name := table.names[clocks[0].column]) == "end":
        remarks.warn(f"Requests count when they end ({quote(name)}), as no arrival is logged.")
    return clocks[0]


def chosen(table: Table, options: RequestOptions, option: str, *roles: RequestRole) -> list[int]:
    """The columns to add up, of the first role that has any."""
    if getattr(options, option) == "none":
        return []
    if given := named_by(table, options, option):
        return given
    for role in roles:
        found = [at for at in having(table, role) if any(map(numbers.split, table.sample[at]))]
        found = [at for at in found if names.has(table.names[at], names.TOTAL)] or found
        if len({names.family(table.names[at].partition("{")[0]) for at in found}) > 1:
            raise TraceError(
                f"{titles(table, found)} could each be meant. Name one, or all that add up, with "
                f"{flag(option)}."
            )
        if found:
            return found
    return []
