"""Series that measure the same load: a total and its parts, two meters, or separate runs.

The channels here are in watts, and in order.
"""

import numpy as np

from powerctl.traces import names
from powerctl.traces.channel import Channel
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import TraceError

SAME_LOAD_SHARE = 0.85  # two meters either side of a power supply agree this well


def without_totals(devices: list[Channel], remarks: Remarks) -> list[Channel]:
    def is_summary(name: str) -> bool:
        return names.has(name, names.TOTAL) or names.AVERAGE.issuperset(names.words(name) or "?")

    totals = [each for each in devices if is_summary(each.name)] or _unnamed_total(devices, remarks)
    parts = [each for each in devices if each not in totals]
    if not totals or not parts:
        return devices
    if (
        len(totals) == 1
        and names.has(totals[0].name, names.TOTAL)
        and not _is_sum(totals[0], parts)
    ):
        remarks.warn(
            f"Only the total {quote(totals[0].name)} was read. It is not the sum of "
            f"{some(each.name for each in parts)}; to read those, set --select."
        )
        return totals
    remarks.warn(f"The total {some(each.name for each in totals)} was not added to its parts.")
    return parts


def _unnamed_total(devices: list[Channel], remarks: Remarks) -> list[Channel]:
    largest = max(devices, key=lambda each: each.values.mean())
    rest = [each for each in devices if each is not largest]
    if sum(each.values.any() for each in rest) < 2 or not _is_sum(largest, rest):
        return []
    if all(names.family(each.name) != names.family(largest.name) for each in rest):
        return [largest]
    remarks.warn(
        f"{quote(largest.name)} equals the sum of the others, but is named like them and was "
        "added. If it is their total, leave it out with --select."
    )
    return []


def _is_sum(total: Channel, parts: list[Channel]) -> bool:
    time_s = total.time_s[:2000]
    summed = sum(np.interp(time_s, each.time_s, each.values) for each in parts)
    return bool(np.isclose(summed, total.values[:2000], 0.02).mean() > 0.9)


def refuse_rivals(devices: list[Channel], options: TraceOptions) -> None:
    """Stop where nothing says that the series add up."""
    columns = list(dict.fromkeys(each.quantity for each in devices))
    metered = any(names.has(name, names.METER) for name in columns)
    if not options.power_column and _are_rivals(columns, devices, metered):
        raise _doubt(columns, "--power-column")
    for key in devices[0].labels:
        titles = list(dict.fromkeys(each.labels.get(key, "") for each in devices))
        others = {
            frozenset(each.labels.items() - {(key, each.labels.get(key))}) for each in devices
        }
        if len(others) * len(columns) >= len(devices) or names.has(key, names.PLACE):
            continue
        if names.label_kind(key) == "meter" and _are_rivals(titles, devices, True):
            _unless_selected(titles, options.select)
        refuse_views(titles, options.select)


def refuse_views(titles: list[str], select: str | None) -> None:
    """Devices, or files, with names such as 'bmc' and 'pdu', or 'node' and 'gpu'."""
    if len({names.VIEWS.intersection(names.words(title)) for title in titles} - {frozenset()}) > 1:
        _unless_selected(titles, select)


def _unless_selected(titles: list[str], select: str | None) -> None:
    if not all(names.matching(part, titles) for part in (select or "\0").split(",")):
        raise _doubt(titles, "--select")


def _are_rivals(titles: list[str], devices: list[Channel], metered: bool) -> bool:
    if len(titles) < 2:
        return False
    if len({names.family(title) for title in titles}) > 1 or names.has(titles[0], names.RUN):
        return True
    means = [each.values.mean() for each in devices]
    return metered and len(devices) == 2 and min(means) > SAME_LOAD_SHARE * max(means)


def _doubt(titles: list[str], flag: str) -> TraceError:
    return TraceError(
        f"{some(titles, 8)} may be separate runs, or meters of the same load. "
        f"Name the one to read, or all that add up ('*' is all), with {flag}."
    )
