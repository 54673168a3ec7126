"""From a file's channels to its devices, in watts."""

from dataclasses import dataclass

import numpy as np

from powerctl.traces import names
from powerctl.traces.columns import formats, units
from powerctl.traces.columns.channel import Channel, Log
from powerctl.traces.devices import cleaning, copies, counters, repeats, same_load, sensor, totals
from powerctl.traces.devices.turns import split_turns
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.trace import Scope, TraceError


@dataclass
class Devices:
    format: str
    channels: list[Channel]
    scope: Scope | None
    limit_w: float | None
    averaging_s: float
    one_clock: bool = False  # as in Log


def devices_of(log: Log, options: TraceOptions, remarks: Remarks) -> Devices:
    repeats.mark_statistics(log.channels, options.select, remarks)
    for each in log.channels:
        cleaning.blank_sentinels(each, remarks)
    channels = [each for each in log.channels if each.role not in ("limit", "other")]
    channels = _with_readings(channels, remarks)
    if not options.power_column or "*" in options.power_column:
        channels = repeats.one_reading_each(channels, remarks)
    channels = _separated(channels, log.format, options, remarks)
    same_load.refuse_both_ways(channels, options)
    unit_source = units.settle_units(channels, log.format, options.unit, remarks)
    never_off = _scope(log, channels, in_watts=False) in ("gpu", "node")
    for each in channels:
        _to_watts(each, log, never_off, options, remarks)
    channels = _long_enough(channels, remarks)
    channels = copies.without_copies(channels, log.format.name, options.select, remarks)
    channels = totals.without_totals(channels, remarks)
    same_load.refuse_same_load(channels, log.guessed, options)
    if not (options.select or options.power_column):
        totals.refuse_levels(channels)
    scope = _scope(log, channels, in_watts=True)
    read = some(dict.fromkeys(each.quantity for each in channels))
    in_units = " and ".join(dict.fromkeys(each.unit or "" for each in channels))
    remarks.note(f"Power: {read}, in {in_units}. The unit is from {unit_source}.")
    if len(channels) > 1:
        asked = options.select or options.power_column or options.device_column or options.devices
        why = "as the options ask" if asked else "as like devices"
        remarks.note(f"Added {why}: {some((each.name for each in channels), 8)}.")
    averaging_s = sensor.averaging_s(log, channels[0], remarks)
    limit_w = sensor.limit_w(log, channels)
    return Devices(log.format.name, channels, scope, limit_w, averaging_s, log.one_clock)


def _scope(log: Log, channels: list[Channel], in_watts: bool) -> Scope | None:
    if log.format.scope or not all(map(units.is_gpu, channels)):
        return log.format.scope
    for each in channels:
        unit_w = 1.0 if in_watts else names.WATTS.get(each.unit or "")  # energy has no size yet
        if unit_w and units.is_too_large_for_gpu(each, unit_w):
            return None
    return "gpu"


def _with_readings(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    _name(channels)
    kept = [each for each in channels if np.isfinite(each.values).any()]
    if not kept:
        where = some(dict.fromkeys(each.quantity for each in channels)) or "its power column"
        raise TraceError(
            f"there is no reading in {where}. Log it again, or set --power-column to another."
        )
    if empty := [e.name for e in channels if len(e.values) > 1 and not np.isfinite(e.values).any()]:
        remarks.warn(f"Left out, for want of any reading: {some(empty)}.")
    return kept


def _separated(
    channels: list[Channel], format: formats.Format, options: TraceOptions, remarks: Remarks
) -> list[Channel]:
    """One named channel for each device that is wanted."""
    given, named = (
        options.devices,
        any(names.label_kind(key) == "gpu" for key in channels[0].labels),
    )
    count = len({(each.quantity, *repeats.identity(each.labels).values()) for each in channels})
    columns = len({each.quantity for each in channels})
    if given not in (None, count) and (named or columns > 1):
        raise TraceError(
            f"it names {count:,} devices, but --devices says that {given:,} take turns unnamed. "
            "Leave that out; to keep only some, use --select."
        )
    if not named and not given == count > 1:
        is_tool = format.scope == "gpu"
        channels = [
            part for each in channels for part in split_turns(each, given, is_tool, remarks)
        ]
    _name(channels)
    if options.select:
        channels = _selected(channels, options.select)
    channels = repeats.merge_repeats(_with_readings(channels, remarks), remarks)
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

    def rank(key: str) -> tuple[int, int]:
        return order.get(names.label_kind(key) or "", 2), len(channels[0].labels.get(key, ""))

    for key in sorted(known, key=rank):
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
    sign = -1 if options.sign == "negative" else 1
    channel.values = channel.values * (sign * (names.WATTS | names.JOULES)[unit])
    channel.role = "energy" if unit in names.JOULES else channel.role
    cleaning.put_in_order(channel, log.local, remarks)
    cleaning.drop_faults(channel, never_off, options.sign, remarks, log.format.name == formats.OWN)
    if unit in names.JOULES and len(channel.values) > 1:
        channel.time_s, channel.values = counters.power_from_energy(
            channel, options.energy, remarks
        )


def _long_enough(channels: list[Channel], remarks: Remarks) -> list[Channel]:
    kept = [each for each in channels if len(each.values) > 1]
    if not kept:
        raise TraceError(
            "no device has usable readings at two different times. If a spreadsheet has rounded "
            "the times, use the original file or --interval-s; or set --time-column or "
            "--device-column."
        )
    if short := [each.name for each in channels if len(each.values) < 2]:
        remarks.warn(f"Left out, for want of two usable readings: {some(short)}.")
    return kept
