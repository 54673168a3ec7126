"""From a file's channels to its devices, in watts."""

from dataclasses import dataclass

import numpy as np

from powerctl.traces import cleaning, formats, names, overlap, units
from powerctl.traces.channel import Channel, Log
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import Scope, TraceError
from powerctl.traces.turns import split_turns


@dataclass
class Devices:
    format: str
    channels: list[Channel]
    scope: Scope | None
    limit_w: float | None
    averaging_s: float


def devices_of(log: Log, options: TraceOptions, remarks: Remarks) -> Devices:
    for each in log.channels:
        cleaning.blank_sentinels(each, remarks)
    limits = [each for each in log.channels if each.role == "limit"]
    channels = _with_readings(
        [e for e in log.channels if e.role not in ("limit", "other")], remarks
    )
    if not options.power_column:
        channels = overlap.one_reading_each(channels, remarks)
    channels = _separated(channels, log.format, options, remarks)
    units.settle_units(channels, log.format, options.unit, remarks)
    scope = log.format.scope or ("gpu" if all(map(units.is_gpu, channels)) else None)
    limit_w = _limit_w(limits, channels[0].unit)
    for each in channels:
        _to_watts(each, log, scope == "gpu" or log.format.scope == "node", options, remarks)
    channels = _long_enough(channels, remarks)
    if not options.select:
        if not options.power_column or "*" in options.power_column or channels[0].labels:
            channels = overlap.without_totals(channels, remarks)
        overlap.refuse_rivals(channels, columns_given=bool(options.power_column))
    read = some(dict.fromkeys(each.quantity for each in channels))
    remarks.note(f"Power: {read}, in {channels[0].unit}.")
    return Devices(log.format.name, channels, scope, limit_w, _averaging_s(log, channels, remarks))


def _with_readings(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    _name(channels)
    kept = [each for each in channels if np.isfinite(each.values).any()]
    if not kept:
        where = some(dict.fromkeys(each.quantity for each in channels)) or "its power column"
        raise TraceError(
            f"there is no reading in {where}. Log it again, or set --power-column to another."
        )
    if empty := [each.name for each in channels if each not in kept and len(each.values) > 1]:
        remarks.warn(f"There is no reading in {some(empty)}, which was left out.")
    return kept


def _separated(
    channels: list[Channel], format: formats.Format, options: TraceOptions, remarks: Remarks
) -> list[Channel]:
    """One named channel for each device that is wanted."""
    if (
        options.devices
        and len({tuple(each.labels.values()) for each in channels}) == options.devices > 1
    ):
        remarks.note("The rows name their devices, as many as --devices says.")
    elif options.devices or not any(names.label_kind(key) == "gpu" for key in channels[0].labels):
        is_tool = format.scope == "gpu"
        channels = [
            part
            for each in channels
            for part in split_turns(each, options.devices, is_tool, remarks)
        ]
    _name(channels)
    if options.select:
        channels = _selected(channels, options.select)
    channels = overlap.merge_repeats(_with_readings(channels, remarks), remarks)
    channels = overlap.without_slices(channels, remarks)
    _name(channels)
    return channels


def _name(channels: list[Channel]) -> None:
    """By what differs between them: the column, and as few labels as will do."""
    several = len({each.quantity for each in channels}) > 1
    keys: list[str] = []
    known = list(dict.fromkeys(key for each in channels for key in each.labels))
    order = {"place": 0, "meter": 0, "gpu": 1}

    def count(keys: list[str]) -> int:
        return len({tuple(map(each.labels.get, keys)) for each in channels})

    for key in sorted(
        known,
        key=lambda key: (
            order.get(names.label_kind(key) or "", 3),
            len(channels[0].labels.get(key, "")),
        ),
    ):
        if count([*keys, key]) > count(keys):
            keys.append(key)
    for each in channels:
        parts = [each.labels.get(key, "") for key in keys]
        each.name = "/".join(filter(None, [*parts, each.quantity if several else ""]))


def _selected(channels: list[Channel], wanted: str) -> list[Channel]:
    """By a device's name, or by any one of its labels."""
    texts = [
        (at, text)
        for at, each in enumerate(channels)
        for text in (each.name, each.quantity, *each.labels.values())
    ]
    found = {texts[at][0] for at in names.matching(wanted, [text for _, text in texts])}
    if not found:
        known = some((each.name or each.quantity for each in channels), 12)
        raise TraceError(f"no device matches {quote(wanted)}. Set --select to some of {known}.")
    return [channels[at] for at in sorted(found)]


def _to_watts(
    channel: Channel, log: Log, never_off: bool, options: TraceOptions, remarks: Remarks
) -> None:
    unit = channel.unit or "W"
    if options.interval_s:
        channel.time_s = np.arange(len(channel.values), dtype=np.float64) * options.interval_s
    channel.values = channel.values * (names.WATTS | names.JOULES)[unit]
    channel.role = "energy" if unit in names.JOULES else channel.role
    cleaning.put_in_order(channel, log.local, remarks)
    cleaning.drop_faults(channel, never_off, remarks)
    if unit in names.JOULES and len(channel.values) > 1:
        channel.time_s, channel.values = units.power_from_energy(channel, remarks)


def _long_enough(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    kept = [each for each in channels if len(each.values) > 1]
    if not kept:
        raise TraceError(
            "no device has usable readings at two different times. If a spreadsheet has rounded "
            "the times, use the original file or --interval-s; or set --time-column or "
            "--device-column."
        )
    if short := [each.name for each in channels if len(each.values) < 2]:
        remarks.warn(f"{some(short)} has under two usable readings, and was left out.")
    return kept


def _limit_w(limits: list[Channel], power_unit: str | None) -> float | None:
    """The mean over devices of the highest limit in force."""
    usable = [each for each in limits if (each.values > 0).any()]
    usable = [
        e
        for e in usable
        if not names.has(e.quantity, names.NOT_THE_SETTING)
        or "limit" not in names.words(e.quantity)
    ]
    usable = [each for each in usable if "enforced" in names.words(each.quantity)] or usable
    if len({names.family(each.quantity) for each in usable}) != 1:
        return None
    stated = [each.unit or names.unit_of(each.quantity) for each in usable]
    scales = [
        names.WATTS.get(unit if unit in names.WATTS else power_unit or "", 1.0) for unit in stated
    ]
    return float(
        np.mean(
            [np.nanmax(each.values) * scale for each, scale in zip(usable, scales, strict=True)]
        )
    )


def _averaging_s(log: Log, channels: list[Channel], remarks: Remarks) -> float:
    quantity = channels[0].quantity
    instant = names.has(quantity, names.INSTANT | {"powinst"}) or channels[0].role == "energy"
    nvml = log.format.nvml or (log.format.name == "wattameter" and units.is_gpu(channels[0]))
    unaveraged = any(map(formats.UNAVERAGED_GPUS.search, log.models))
    if not nvml or instant or (unaveraged and not names.has(quantity, names.AVERAGE)):
        return 0.0
    remarks.note(
        "Each reading is taken to be a mean over 1 s, as on NVIDIA's GPUs since Ampere, except the "
        "A100. The instant reading shows faster swings."
    )
    return formats.NVML_MEAN_S
