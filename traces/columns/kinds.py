"""Tells a cap table or a request log from a power log, so that neither is read as one."""

from itertools import groupby

import numpy as np

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.cells.clock_changes import is_regular
from powerctl.traces.columns import cap_roles, request_roles
from powerctl.traces.columns.clock import is_dated
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import some
from powerctl.traces.tables.layout import HEAD_LINES
from powerctl.traces.tables.table import Table
from powerctl.traces.trace import TraceError

MOST_REPEATS = 5  # a log holds a cap for more rows than a sweep repeats it
_OF_A_REQUEST = frozenset({"tokens", "latency", "ttft", "request", "endpoint"})


class IsCapTable(TraceError):
    """A power log was wanted."""


class IsRequestLog(TraceError):
    """A power log was wanted."""


def refuse_other_kinds(table: Table, options: TraceOptions) -> None:
    if not options.time_column and _is_cap_table(table, bool(options.interval_s)):
        raise IsCapTable(
            "it is a table of power caps, and not a log of power over time. Give a power log; "
            "`powerctl trace` shows what is in this one. If it is a log after all, name its "
            "times with --time-column."
        )
    units = (numbers.suffix_of(cells[:5]) for cells in table.sample[:200])
    if not any(map(names.unit_of, units)):
        refuse_requests(table.names, options)


def refuse_requests(header: list[str], options: TraceOptions) -> None:
    """A power log may count requests beside its power, and a request may come with its energy."""
    roles = {name: request_roles.role_of(name) for name in header[:200]}
    marks = [name for name, role in roles.items() if role not in ("other", "arrival", "end")]
    marks = [name for name in marks if len(header) < 3 or name.lower() not in ("count", "rpm")]
    found = set(roles.values()) | {names.role_of(name) for name in roles if name not in marks}
    marks = marks or [name for name in roles if names.has(name, _OF_A_REQUEST)]
    by_request = "id" in found or ({"prompt", "generated"} <= found and "power" not in found)
    if marks and not options.power_column and (by_request or not found & {"power", "energy"}):
        raise IsRequestLog(
            f"it is a log of requests ({some(marks)}), and not of power. Give a power log; "
            "`powerctl trace` shows what is in this one. If a column is the power over time, "
            "name it with --power-column."
        )


def _is_cap_table(table: Table, polled: bool) -> bool:
    """`polled`: the user has said that the rows come at an interval."""
    columns = list(zip(table.names[:200], table.sample, strict=False))
    roles = [cap_roles.role_of(name) for name, _ in columns]
    caps = [
        e for (_, e), role in zip(columns, roles, strict=True) if role == "cap" and len(set(e)) > 1
    ]
    if not (caps or cap_roles.caps_across(table)):
        return False
    if any(_counts_time(*each) for each in columns):
        return False
    dated = any(is_dated(*each) for each in columns)
    if not caps:
        return not dated and not (polled and any(table.names))
    rows, has_speed = len(caps[0]), bool({"throughput", "step time"} & set(roles))
    if dated or (polled and rows > MOST_REPEATS * len(set(caps[0]))):
        # A sweep may say when each run was made, but is short, and changes its cap often.
        changes = sum(1 for _ in groupby(caps[0]))
        few = rows < HEAD_LINES / 3 and len(set(caps[0])) < 25
        return has_speed and few and rows <= MOST_REPEATS * changes
    unlike_a_log = has_speed or "duration" in roles or "power" not in roles
    return unlike_a_log or rows <= 2 * len(set(caps[0]))


def _counts_time(name: str, cells: list[str]) -> bool:
    """A log's times come at an even pace, or only rise. The times that runs took do neither."""
    if not names.is_time(name) or is_dated(name, cells):
        return False
    digits = (parts[0].replace(",", ".") for parts in map(numbers.split, cells) if parts)
    time_s = np.array(list(map(numbers.float_or_nan, digits)))
    if len(time_s) < 2 or time_s[0] == 0:
        return True
    rises = (np.diff(time_s) >= 0).all()
    return bool(rises and len(time_s) > 25) or (len(time_s) > 8 and is_regular(time_s))
