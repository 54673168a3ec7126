"""Which rows and which columns of a cap table are one workload, and what gives its speed."""

from collections import defaultdict
from itertools import accumulate

import numpy as np

from powerctl.traces import names
from powerctl.traces.caps.sheet import Sheet
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.cap_roles import workload_in
from powerctl.traces.columns.roles import named_by
from powerctl.traces.options import CapOptions
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError

Groups = dict[str, list[int]]  # rows or columns, by the name of their workload
AGREEMENT = 0.03  # two measures of one speed may differ this much, from rounding
_NAME_IT = "Name it with --throughput-column, or with --step-time-column if it is a time."


def rows_by_workload(
    sheet: Sheet, cap_w: Floats, used: list[int], options: CapOptions, remarks: Remarks
) -> tuple[Groups, list[int]]:
    """Also returns the columns that name the workloads."""
    rows = np.flatnonzero(np.isfinite(cap_w)).tolist()
    for at in sheet.having("workload"):
        if "" in (sheet.cells[at][row] for row in rows):  # as merged cells are saved
            sheet.cells[at] = list(accumulate(sheet.cells[at], lambda above, own: own or above))
            remarks.warn(f"Blank cells of {quote(sheet.names[at])} were taken as the one above.")
    if options.workload_column == "none":
        labels = []
    else:
        labels = named_by(sheet.table, options, "workload_column")
        labels = labels or _labels(sheet, cap_w, rows, used, remarks)
    if labels:
        remarks.note(f"Workloads are told apart by {sheet.titles(labels)}.")
    return _grouped(sheet, labels, rows), labels


def _grouped(sheet: Sheet, labels: list[int], rows: list[int]) -> Groups:
    before = {at: f"{sheet.names[at]}=" * _is_figure(sheet, at) for at in labels}
    groups = defaultdict(list)
    for row in rows:
        groups["/".join(before[at] + sheet.cells[at][row] for at in labels)].append(row)
    return groups


def _is_figure(sheet: Sheet, at: int) -> bool:
    return sheet.is_numeric(at) and not sheet.suffix(at)


def _labels(
    sheet: Sheet, cap_w: Floats, rows: list[int], used: list[int], remarks: Remarks
) -> list[int]:
    """A label keeps its value while the cap changes. A measurement or a remark does not."""

    def caps_in(labels: list[int]) -> list[int]:
        return [len(set(cap_w[each])) for each in _grouped(sheet, labels, rows).values()]

    labels: list[int] = []
    for at in (*sheet.having("workload"), *sheet.having("setting", "gpus", "unknown")):
        role, before, after = sheet.roles[at], caps_in(labels), caps_in([*labels, at])
        if at in used or (len(after) == len(before) and role != "workload"):
            continue
        swept = 2 * after.count(1) < sum(after)
        if swept and (role != "unknown" or sum(after) > sum(before)):
            labels.append(at)
        elif role != "unknown" or (min(after) > 1 and not sheet.is_numeric(at)):
            remarks.warn(
                f"{quote(sheet.names[at])} changes with the cap, and was not taken to name "
                "workloads. If it does, set --workload-column."
            )
    return sorted(labels)


def speeds_by_workload(
    sheet: Sheet,
    cap_w: Floats,
    groups: Groups,
    used: list[int],
    options: CapOptions,
    remarks: Remarks,
) -> dict[int, tuple[str, Floats]]:
    """By column: the workload that its name tells, if any, and each row's speed in any unit."""
    rates = named_by(sheet.table, options, "throughput_column")
    times = named_by(sheet.table, options, "step_time_column")
    if not (given := rates + times):
        rates, times = sheet.having("throughput"), sheet.having("step time")
        times = times if rates or times else _durations(sheet, groups)
        if not (rates or times):
            unknown = [e for e in sheet.having("unknown", "workload", "repeat") if e not in used]
            rates, times = _by_slope(sheet, unknown, cap_w, groups, remarks)
    columns = [at for at in rates + times if given or at not in used]
    values = {at: sheet.values(at) for at in columns}
    speeds = {
        at: np.where(e > 0, e, np.nan) ** (-1 if at in times else 1) for at, e in values.items()
    }
    titles = {at: workload_in(sheet.names[at]) for at in columns}
    repeats = all(names.has(title, names.RUN) for title in titles.values())
    if repeats or not all(titles.values()) or len(set(titles.values())) == 1:
        titles = dict.fromkeys(columns, "")
    first: dict[str, int] = {}
    for at in () if repeats else columns:
        other = first.setdefault(titles[at], at)
        if other != at and not _agree(speeds[other] / speeds.pop(at), groups):
            raise TraceError(f"{sheet.titles([other, at])} disagree about the speed. {_NAME_IT}")
    for kind, own in (("Throughput", rates), ("Time for a fixed amount of work", times)):
        if own := [at for at in own if at in speeds]:
            remarks.note(f"{kind}: {sheet.titles(own)}.")
    return {at: (titles[at], speed) for at, speed in speeds.items()}


def _agree(ratio: Floats, groups: Groups) -> bool:
    known = (ratio[rows][np.isfinite(ratio[rows])] for rows in groups.values())
    return all(np.ptp(each) <= 2 * AGREEMENT * each.mean() for each in known if len(each))


def _durations(sheet: Sheet, groups: Groups) -> list[int]:
    """A run's time gives its speed only if each run did the same work."""
    found = sheet.having("duration")
    for at in sheet.having("work") if found else ():
        if not _agree(sheet.values(at), groups):
            raise TraceError(
                f"{quote(sheet.names[at])} differs from cap to cap, so {sheet.titles(found)} is "
                "not the time of a fixed amount of work. Add a column of throughput."
            )
    return found


def _by_slope(
    sheet: Sheet, columns: list[int], cap_w: Floats, groups: Groups, remarks: Remarks
) -> tuple[list[int], list[int]]:
    """Columns that name only their workload: throughputs rise with the cap, and times fall."""
    columns, rises = list(filter(sheet.is_numeric, columns)), set()
    for values in map(sheet.values, columns):
        for rows in groups.values():
            if rows := [row for row in rows if values[row] > 0]:
                low, high = (pick(rows, key=cap_w.__getitem__) for pick in (min, max))
                like_power = (
                    0.8 < values[low] / cap_w[low] < 1.1 and values[high] < 1.1 * cap_w[high]
                )
                rises.add(0 if like_power else np.sign(values[high] - values[low]))
    if rises not in ({1}, {-1}):
        raise TraceError(
            f"no throughput or time per step was found among "
            f"{sheet.titles(list(range(len(sheet.names))))}. Latency, energy and efficiency do "
            f"not give the speed. If a column does: {_NAME_IT[0].lower()}{_NAME_IT[1:]}"
        )
    way, kind = ("rise", "throughput") if 1 in rises else ("fall", "time per step")
    remarks.warn(
        f"No name says what is in {sheet.titles(columns)}. The figures {way} with the cap, and "
        f"were taken as {kind}. Confirm it with --{'throughput' if 1 in rises else 'step-time'}"
        "-column."
    )
    return (columns, []) if 1 in rises else ([], columns)
