"""Keeps the same power from being counted twice."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from powerctl.traces import names
from powerctl.traces.channel import Channel
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import TraceError

_SLICE = re.compile(r"GPU-C?I\b|MIG\b")
_TOTAL = names.TOTAL | {"totalpower"}


def one_reading_each(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    """Of a device's plain, instant and average readings, the first that it has."""

    def rank(name: str) -> int:
        return 2 if names.has(name, names.AVERAGE) else int(names.has(name, names.INSTANT))

    best: dict[tuple[str, ...], str] = {}
    for name in sorted(dict.fromkeys(each.quantity for each in channels), key=rank):
        kept = best.setdefault(names.stem(name), name)
        if kept != name:
            remarks.warn(
                f"{quote(name)} is another reading of {quote(kept)}, and was not added. To "
                "read it instead, set --power-column."
            )
    return [each for each in channels if each.quantity in best.values()]


def identity(labels: dict[str, str]) -> dict[str, str]:
    """The labels that tell a physical device. A pod or a MIG instance is only a user of one."""
    kinds = {key: names.label_kind(key) for key in labels}
    if uuids := {key: text for key, text in labels.items() if "uuid" in names.words(key)}:
        return uuids
    on_gpu = any(names.has(key, names.GPU) for key in labels)
    unwanted = ("slice", "run", None) if on_gpu and "gpu" in kinds.values() else ("slice", "run")
    return {
        key: text
        for key, text in labels.items()
        if kinds[key] not in unwanted or key.startswith("device ")
    }


def merge_repeats(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    """One channel for each physical device."""
    groups = defaultdict(list)
    for each in channels:
        groups[each.quantity, *identity(each.labels).items()].append(each)
    return [merged for group in groups.values() for merged in _merged(group, remarks)]


def _merged(group: list[Channel], remarks: Remarks) -> list[Channel]:
    first = group[0]
    if len(group) == 1:
        return group
    if all(each.labels == first.labels for each in group) and len({e.column for e in group}) > 1:
        if not names.has(first.quantity, names.GPU):  # Grafana calls each host's first 'GPU 0'
            return [
                replace(
                    each, quantity=f"{each.quantity} (column {each.column + 1})", role="unknown"
                )
                for each in group
            ]
        return [
            replace(each, quantity=f"{each.quantity} ({at + 1})")
            for at, each in enumerate(_unlike(group, remarks))
        ]
    spans = sorted(
        (each.time_s[np.isfinite(each.values)].min(), each.time_s[np.isfinite(each.values)].max())
        for each in group
    )
    if any(later[0] < earlier[1] for earlier, later in zip(spans, spans[1:])):  # noqa: B905, RUF007
        runs = {
            text: None
            for each in group
            for key, text in each.labels.items()
            if names.label_kind(key) == "run"
        }
        if len(runs) > 1:
            raise TraceError(
                f"it holds separate runs over the same times: {some(runs)}. Keep one with --select."
            )
        remarks.warn(
            "Series that repeat one device, as MIG instances and pods do, were counted once",
            count=len(group) - 1,
        )
    time_s, values = (
        np.concatenate([getattr(e, part) for e in group]) for part in ("time_s", "values")
    )
    known = np.isfinite(values)
    time_s, kept = np.unique(time_s[known], return_index=True)
    return [replace(first, time_s=time_s, values=values[known][kept])]


def _unlike(group: list[Channel], remarks: Remarks) -> list[Channel]:
    kept: list[Channel] = []
    for each in group:
        if not any(_same(each, other) for other in kept):
            kept.append(each)
    remarks.warn(
        "Series that repeat one device, as MIG instances and pods do, were counted once",
        count=len(group) - len(kept),
    )
    return kept


def _same(one: Channel, other: Channel) -> bool:
    size = min(len(one.values), len(other.values))
    return bool(
        np.isclose(one.values[:size], other.values[:size], 0.005, equal_nan=True).mean() > 0.9
    )


def without_slices(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    """MIG instances that are listed as devices, each with its whole GPU's draw."""
    slices = [
        each
        for each in channels
        if any(map(_SLICE.search, (each.quantity, *identity(each.labels).values())))
    ]
    whole = [each for each in channels if each not in slices] if slices else channels
    if slices and whole:
        remarks.warn("MIG instances repeat their GPU's draw, and were not added", count=len(slices))
    return whole or _unlike(slices, remarks)


def without_totals(devices: list[Channel], remarks: Remarks) -> list[Channel]:
    """Devices are in watts, and in order."""
    totals = [
        each
        for each in devices
        if names.has(each.name, _TOTAL)
        or names.words(each.name) in (("mean",), ("average",), ("avg",))
    ]
    parts = [each for each in devices if each not in totals] if totals else devices
    if not totals and len(devices) > 2:
        largest = max(devices, key=lambda each: each.values.mean())
        rest = [each for each in devices if each is not largest]
        if _is_sum(largest, rest):
            if any(names.family(each.name) == names.family(largest.name) for each in rest):
                remarks.warn(
                    f"{quote(largest.name)} equals the sum of the others, but is named like "
                    "them and was added. If it is their total, set --select."
                )
            else:
                totals, parts = [largest], rest
    if not totals or not parts:
        return devices
    if len(totals) == 1 and names.has(totals[0].name, _TOTAL) and not _is_sum(totals[0], parts):
        remarks.warn(
            f"Only the total {quote(totals[0].name)} was read. It is not the sum of "
            f"{some(e.name for e in parts)}; to read those, set --select."
        )
        return totals
    remarks.warn(f"The total {some(each.name for each in totals)} was not added to its parts.")
    return parts


def _is_sum(total: Channel, parts: list[Channel]) -> bool:
    time_s = total.time_s[:2000]
    summed = sum(np.interp(time_s, each.time_s, each.values) for each in parts)
    return bool(np.isclose(summed, total.values[:2000], 0.02).mean() > 0.9)


def refuse_rivals(devices: list[Channel], columns_given: bool) -> None:
    """Stop where the series may be views of one load, and not loads that add up."""
    columns = list(dict.fromkeys(each.quantity for each in devices))
    if (
        len(columns) > 1
        and not columns_given
        and (
            any(each.role == "unknown" and "(column " in each.quantity for each in devices)
            or _are_rivals(columns, devices, any(names.has(name, names.METER) for name in columns))
        )
    ):
        raise TraceError(
            f"{some(columns, 8)} may be separate runs, or meters of the same load. "
            "Name the one to read, or all that add up, with --power-column."
        )
    for key in (key for key in devices[0].labels if names.label_kind(key) == "meter"):
        meters = list(dict.fromkeys(each.labels.get(key, "") for each in devices))
        places = {
            tuple(text for other, text in each.labels.items() if other != key) for each in devices
        }
        if (
            len(places) < len(devices) > 1
            and len(meters) > 1
            and _are_rivals(meters, devices, True)
        ):
            raise TraceError(
                f"{some(meters, 8)} in {quote(key)} may be meters of the same load. "
                "Name the one to read, or all that add up, with --select."
            )


def _are_rivals(titles: list[str], devices: list[Channel], metered: bool) -> bool:
    if len({names.family(title) for title in titles}) > 1 or names.has(titles[0], names.RUN):
        return True
    means = [each.values.mean() for each in devices]
    return metered and len(devices) == 2 and min(means) > 0.85 * max(means)


def warn_of_twins(devices: list[Channel], remarks: Remarks) -> None:
    moving = [each for each in devices if np.ptp(each.values[:1000]) > 0]
    twins = len(moving) - len({each.values[:1000].tobytes() for each in moving})
    text = "Devices that repeat another exactly were added all the same (see --select)"
    remarks.warn(text, count=twins)
