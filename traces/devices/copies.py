"""Devices whose numbers show that they repeat one reading, though no name says so."""

import numpy as np

from powerctl.traces import names
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.channel import Channel
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import TraceError

SAMPLE = 200  # readings that are compared
AGREE_W = 1.01  # partitions are polled one after another, and their watts are whole numbers
LEAST_SWING_W = 10.0  # separate devices that idle may agree by chance
NEIGHBOURS = 16
_WHOLES = names.PLACE | names.TOTAL | {"system", "module"}


def without_copies(
    devices: list[Channel], format: str, select: str | None, remarks: Remarks
) -> list[Channel]:
    """The channels are in watts, and in order. `--select '*'` says that all of them add up."""
    on_gpus = all(any(names.label_kind(key) == "gpu" for key in e.labels) for e in devices)
    if len(devices) < 2 or select == "*" or not on_gpus:
        return devices
    time_s = devices[0].time_s[:: len(devices[0].time_s) // SAMPLE + 1]
    power_w = np.array([np.interp(time_s, each.time_s, each.values) for each in devices])
    groups = _groups(devices, power_w)
    copies = [group for group in groups if len(group) > 1]
    if not copies:
        return devices
    example = some(devices[at].name for at in copies[0])
    partitions = format == "amd-smi" and len(groups) > 1 and len(copies) == len(groups)
    if partitions or names.has(devices[0].quantity, _WHOLES):
        remarks.warn(
            f"Devices that repeat one reading to within a watt, as {example} do, are parts of one "
            "socket or host and were counted once. To add them all, set --select '*'."
        )
        return [devices[group[0]] for group in groups]
    # Generated logs often give every GPU the same readings, and those do add up.
    uneven = any(np.ptp(power_w[group] - power_w[group[0]], axis=1).max() > 0.5 for group in copies)
    if format == "amd-smi" or uneven or (len(copies) > 1 and len(copies) == len(groups)):
        firsts = ",".join(devices[group[0]].name for group in groups)
        raise TraceError(
            f"{example} agree to within a watt throughout, as the partitions of one GPU do. Keep "
            f"one of each such set, with --select {quote(firsts)}. Only if each is a GPU of its "
            "own, set --select '*'."
        )
    return devices


def _groups(devices: list[Channel], power_w: Floats) -> list[list[int]]:
    """Sets that agree throughout, in the order of the file."""
    groups: list[list[int]] = []
    for at in np.argsort(power_w.mean(axis=1), kind="stable").tolist():
        near = groups[-NEIGHBOURS:] if np.ptp(power_w[at]) >= LEAST_SWING_W else []
        agree = np.abs(power_w[[group[0] for group in near]] - power_w[at]) <= AGREE_W
        alike = (near[n] for n in np.flatnonzero(agree.mean(axis=1) >= 0.9))
        if own := next((g for g in alike if _hosts(devices[g[0]]) == _hosts(devices[at])), None):
            own.append(at)
        else:
            groups.append([at])
    return sorted(map(sorted, groups))


def _hosts(channel: Channel) -> list[str]:
    return [text for key, text in channel.labels.items() if names.has(key, names.HOST)]
