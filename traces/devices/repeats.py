"""One device that a log reports more than once: in two ways, or by each of its users."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np

from powerctl.traces import names
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.channel import Channel
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import TraceError

_SLICE = re.compile(r"GPU-C?I\b|MIG\b")
_SCRAPERS = ("prometheus", "prometheus_replica")
_COUNTED_ONCE = "Series that repeat one device, as MIG instances and pods do, were counted once"


def mark_statistics(channels: list[Channel], select: str | None, remarks: Remarks) -> None:
    """Series whose label, and not their column, says that they are a limit, a maximum or such."""
    draws = [each for each in channels if each.role not in ("limit", "other")]
    for key in filter(names.is_open_label, dict.fromkeys(k for each in draws for k in each.labels)):
        texts = dict.fromkeys(each.labels.get(key, "") for each in draws)
        roles = {text: role for text in texts if (role := names.statistic_role(text))}
        if not 0 < len(roles) < len(texts) or names.matching(select or "\0", list(roles)):
            continue
        remarks.warn(
            f"The series labelled {some(roles)} are not the draw and were not added (see --select)."
        )
        for each in draws:
            each.role = roles.get(each.labels.get(key, ""), each.role)


def one_reading_each(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    """Of a device's plain, instant and average readings, the first that it has."""

    def rank(channel: Channel) -> int:
        average, instant = (names.has(channel.quantity, s) for s in (names.AVERAGE, names.INSTANT))
        return 2 if average else int(instant)

    best: dict[tuple, str] = {}
    kept = set()
    for each in sorted(channels, key=rank):
        name = best.setdefault((names.stem(each.quantity), *each.labels.items()), each.quantity)
        if name == each.quantity:
            kept.add(each)
        else:
            remarks.warn(
                f"{quote(each.quantity)} is another reading of {quote(name)}, and was not added. "
                "To read it instead, set --power-column."
            )
    return [each for each in channels if each in kept]


def identity(labels: dict[str, str]) -> dict[str, str]:
    """The labels that tell a physical device. A pod or a MIG instance is only a user of one."""
    kinds = {key: names.label_kind(key) for key in labels}
    if any("uuid" in names.words(key) and text for key, text in labels.items()):
        return {k: labels[k] for k in labels if "uuid" in names.words(k) or kinds[k] == "meter"}
    on_gpu = any(kinds[key] == "gpu" and names.has(key, names.GPU) for key in labels)

    placed = _has_place(labels)

    def tells(key: str) -> bool:
        if placed and key in _SCRAPERS:
            return False
        if kinds[key] is None:
            return not on_gpu or key.startswith("device ") or names.has(key, names.PLACE)
        return kinds[key] not in ("slice", "run")

    return {key: text for key, text in labels.items() if tells(key)}


def _has_place(labels: dict[str, str]) -> bool:
    return any(names.has(key, names.PLACE) and names.label_kind(key) != "slice" for key in labels)


def merge_repeats(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    """One channel for each physical device."""
    groups = defaultdict(list)
    for each in channels:
        groups[each.quantity, *identity(each.labels).items()].append(each)
    merged = []
    for group in groups.values():
        if len(group) == 1:
            merged += group
        elif (
            all(each.labels == group[0].labels for each in group)
            and group[0].column != group[1].column
        ):
            merged += _namesakes(group, remarks)
        else:
            merged.append(_joined(group, remarks))
    return _without_slices(merged, remarks)


def _namesakes(group: list[Channel], remarks: Remarks) -> list[Channel]:
    """Columns of one name. Grafana calls the first GPU of every host 'GPU 0'."""
    group = _in_succession(group, remarks)
    if len(group) == 1:
        return group
    if names.has(group[0].quantity, names.GPU):
        group = _unlike(group, remarks)
        return [replace(e, labels=e.labels | {"host": f"#{n}"}) for n, e in enumerate(group, 1)]
    return [replace(each, quantity=f"{each.quantity} column {each.column + 1}") for each in group]


def _in_succession(group: list[Channel], remarks: Remarks) -> list[Channel]:
    """Grafana starts a new column when a label of a series changes, as its pod does."""
    if len({len(each.values) for each in group}) > 1:
        return group
    rows = {each: np.flatnonzero(np.isfinite(each.values)) for each in group}
    spans: list[tuple[Channel, int, int]] = []  # each device, and its first and last row so far
    for each in sorted(group, key=lambda each: rows[each][0]):
        first, last = rows[each][[0, -1]]
        for at, (earlier, begin, end) in enumerate(spans):
            # The old series lingers for a few readings, until it goes stale.
            if end - first < 0.25 * min(end - begin, last - first):
                values = np.where(np.isfinite(each.values), each.values, earlier.values)
                spans[at] = replace(earlier, values=values), begin, last
                break
        else:
            spans.append((each, first, last))
    text = "Columns of one name that follow each other in time were read as one device"
    remarks.warn(text, count=len(group) - len(spans))
    return [each for each, _, _ in spans]


def _joined(group: list[Channel], remarks: Remarks) -> Channel:
    """Series of one device, which follow each other or say the same."""
    times = [each.time_s[np.isfinite(each.values)] for each in group]
    values = [each.values[np.isfinite(each.values)] * _scale(each, group[0]) for each in group]
    order = sorted(range(len(group)), key=lambda at: times[at].min())
    for one, other in pairwise(order):
        first_s, last_s = times[other].min(), min(times[one].max(), times[other].max())
        shared = [values[at][(times[at] >= first_s) & (times[at] <= last_s)] for at in (one, other)]
        if first_s >= last_s or not all(map(len, shared)):
            continue
        if group[one].unit != group[other].unit and not np.isin(times[one], times[other]).any():
            continue  # a meter that changes its range
        differing = dict(group[one].labels.items() - group[other].labels.items())
        runs = any(names.label_kind(key) == "run" for key in differing)
        # Without a host or a UUID, only the same readings show that it is the same GPU.
        labels = group[one].labels
        known = _has_place(labels) or any("uuid" in names.words(key) for key in labels)
        alike = np.isclose(shared[0].mean(), shared[1].mean(), 0.1) if known else _same(*shared)
        if runs or not alike:
            raise TraceError(
                f"{some(group[at].name for at in (one, other))} cover the same time on one device, "
                "as separate runs do. Keep one with --select, or if they are devices that add up, "
                "name what tells them apart with --device-column."
            )
        remarks.warn(_COUNTED_ONCE, count=1)
    time_s, kept = np.unique(np.concatenate(times), return_index=True)
    return replace(group[0], time_s=time_s, values=np.concatenate(values)[kept])


def _scale(channel: Channel, first: Channel) -> float:
    """From its unit to that of the device's first series."""
    if channel.unit == first.unit:
        return 1.0
    for sizes in (names.WATTS, names.JOULES):
        if channel.unit in sizes and first.unit in sizes:
            return sizes[channel.unit] / sizes[first.unit]
    raise TraceError(
        f"one device has rows in {quote(first.unit or '')} and in {quote(channel.unit or '')}. "
        "Keep those of one unit with --where."
    )


def _without_slices(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    """MIG instances that are listed as devices, each with its whole GPU's draw."""

    def is_slice(channel: Channel) -> bool:
        return any(map(_SLICE.search, (channel.quantity, *identity(channel.labels).values())))

    whole = [each for each in channels if not is_slice(each)]
    if not whole:
        return _unlike(channels, remarks)
    text = "MIG instances repeat their GPU's draw, and were not added"
    remarks.warn(text, count=len(channels) - len(whole))
    return whole


def _unlike(group: list[Channel], remarks: Remarks) -> list[Channel]:
    kept: list[Channel] = []
    for each in group:
        if not any(_same(each.values, other.values) for other in kept):
            kept.append(each)
    remarks.warn(_COUNTED_ONCE, count=len(group) - len(kept))
    return kept


def _same(one: Floats, other: Floats) -> bool:
    size = min(len(one), len(other), 1000)
    alike = np.isclose(one[:size], other[:size], 1e-4, equal_nan=True)
    return bool(alike.mean() > 0.9)


def warn_of_twins(devices: list[Channel], remarks: Remarks) -> None:
    moving = [each for each in devices if np.ptp(each.values[:1000]) > 0]
    twins = len(moving) - len({each.values[:1000].tobytes() for each in moving})
    text = "Devices that repeat another exactly were added all the same (see --select)"
    remarks.warn(text, count=twins)
