"""Reads a table, long or wide, into channels."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from powerctl.traces import names
from powerctl.traces.cells import numbers
from powerctl.traces.cells.numbers import Ints, NumberReader, Numbers
from powerctl.traces.columns import formats, kinds, roles
from powerctl.traces.columns.channel import Channel, Log, split_labels
from powerctl.traces.columns.clock import read_clock
from powerctl.traces.opening.source import refuse_over
from powerctl.traces.options import MAX_DEVICES, TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables import reshaping
from powerctl.traces.tables.table import Columns, Table
from powerctl.traces.trace import TraceError

Rows = Ints | slice
_NO_DEVICE = ("metric", "unit")


def read_table(table: Table, options: TraceOptions, remarks: Remarks) -> Log:
    table = reshaping.filtered(table, options.conditions(), remarks)
    kinds.refuse_other_kinds(table, options)
    table = reshaping.with_a_row_a_time(table, remarks)
    format = _name_columns(table)
    plan = roles.plan_columns(table, format, options)
    clocks = {clock for clock in plan.clocks.values() if clock}
    timing = sorted({at for clock in clocks for at in clock.columns})
    loaded = table.load([*timing, *plan.values], list(plan.labels))
    sample = (cell for cells in table.sample[:200] for cell in cells[:100])
    reader = NumberReader(options.decimal, sample, table.delimiter, remarks)
    stamps = {each: read_clock(each, table, loaded, reader, options, remarks) for each in clocks}
    groups = list(_groups(loaded, plan))

    channels = []
    for at, role in plan.values.items():
        read, clock = reader.read(loaded[at], table.names[at]), plan.clocks[at]
        _check_words(read, table, at, "metric" in plan.labels.values(), remarks)
        quantity, own = split_labels(table.names[at])
        if clock and role != "limit":
            check_times(
                stamps[clock].time_s, np.isfinite(read.values), loaded[clock.column], remarks
            )
        for cells, rows in groups:
            values = read.values[rows]
            time_s = stamps[clock].time_s[rows] if clock else np.arange(len(values), dtype=float)
            if not (timed := np.isfinite(time_s)).all():
                time_s, values = time_s[timed], values[timed]
            channel = Channel(quantity, role, dict(own), time_s, values, read.unit, at)
            if len(values):
                channels.append(_labelled(channel, cells, table, plan))
    if "metric" not in plan.labels.values():
        text = "Rows whose unit is not one of power or energy were left out"
        remarks.warn(text, count=sum(len(e.values) for e in channels if e.role == "other"))
    for clock in clocks:
        remarks.note(f"Time: {' and '.join(quote(table.names[at]) for at in clock.columns[::-1])}.")
    if "metric" in plan.labels.values():
        format = formats.detect([channel.quantity for channel in channels])
        channels = choose_metrics(channels, format, options, remarks)
    local = any(each.local for each in stamps.values())
    for reason, left_out in roles.left_out(table, plan, format, options).items():
        remarks.note(f"Left out: {some(left_out, 12)} ({reason}).")
    _warn_of_means(table, plan, remarks)
    if telling := [table.names[at] for at, kind in plan.labels.items() if kind not in _NO_DEVICE]:
        remarks.note(f"Rows are told apart by {some(telling, 8)}.")
    guessed = {
        f"device {at + 1}": table.names[at]
        for at in plan.labels
        if names.label_kind(table.names[at]) is None and not options.device_column
    }
    models = [*table.names, *(cell for cells in table.sample[:200] for cell in set(cells))]
    return Log(format, channels, local, models, len(clocks) == len(groups) == 1, guessed)


def _warn_of_means(table: Table, plan: roles.Plan, remarks: Remarks) -> None:
    """A column with its own maximum beside it has been resampled, as by `powerctl export`."""
    unread = {name.lower() for at, name in enumerate(table.names) if at not in plan.values}
    for name in (table.names[at] for at, role in plan.values.items() if role == "power"):
        if not unread.isdisjoint(f"{name.lower()}{gap}max" for gap in "_ ."):
            remarks.warn(
                "The readings are means, and the maxima beside them were not read. They hide "
                "faster swings, so use the finer log or the run's folder if you have it.",
                name,
            )


def _name_columns(table: Table) -> formats.Format:
    if not any(table.names):
        table.names, format = formats.name_columns(table.sample)
        return format
    # pandas writes its index with no name: row numbers, or the times.
    table.names = [name or f"unnamed {at + 1}" for at, name in enumerate(table.names)]
    return formats.detect([split_labels(name)[0] for name in table.names])


def _groups(loaded: Columns, plan: roles.Plan) -> Iterator[tuple[dict[int, str], Rows]]:
    """Each combination of labels, and its rows in the order of the file."""
    if not plan.labels:
        yield {}, slice(None)
        return
    texts, codes, key, count = {}, {}, np.zeros(1, np.int64), 1
    for at in plan.labels:
        cells, raw = numbers.distinct(loaded[at])
        clean = [cell.strip(numbers.PADDING).removesuffix(".0") for cell in cells.to_pylist()]
        texts[at], merged = np.unique(np.array(clean, object), return_inverse=True)
        codes[at] = merged.astype(np.int32)[raw]
        key, count = key * len(texts[at]) + codes[at], count * len(texts[at])
        if count > 1 << 30:
            kept, key = np.unique(key, return_inverse=True)
            count = len(kept)
    key = key.astype(np.min_scalar_type(count))  # small integers sort in linear time
    order = np.argsort(key, kind="stable")
    starts = np.flatnonzero(np.diff(key[order])) + 1
    refuse_over(len(starts) * len(plan.values), MAX_DEVICES, "devices")
    for rows in sorted(np.split(order, starts), key=lambda rows: rows[0]):
        yield {at: texts[at][codes[at][rows[0]]] for at in plan.labels}, rows


def _labelled(channel: Channel, cells: dict[int, str], table: Table, plan: roles.Plan) -> Channel:
    for at, cell in cells.items():
        if plan.labels[at] == "metric":
            channel.quantity = cell
        elif plan.labels[at] != "unit":
            known = names.label_kind(table.names[at]) == plan.labels[at]
            channel.labels[table.names[at] if known else f"device {at + 1}"] = cell
    units = [at for at in cells if plan.labels[at] == "unit"]
    # Of several columns of units, a value's own is the nearest, and most often the next.
    own = min(units, key=lambda at: abs(at - channel.column - 0.25), default=None)
    if own is not None and cells[own] and not _states_its_unit(channel, plan):
        channel.unit = names.unit_of(cells[own])
        channel.role = channel.role if channel.unit else "other"
    return channel


def _states_its_unit(channel: Channel, plan: roles.Plan) -> bool:
    named = "metric" not in plan.labels.values() and names.unit_of(channel.quantity)
    return bool(channel.unit or named)


def choose_metrics(
    channels: list[Channel], format: formats.Format, options: TraceOptions, remarks: Remarks
) -> list[Channel]:
    """Where each row or series names its own quantity, keep those that are wanted."""
    quantities = [channel.quantity for channel in channels]
    role_at = {
        at: "other" if each.role == "other" else format.role_of(each.quantity, each.unit)
        for at, each in enumerate(channels)
    }
    given = names.matching(options.power_column, quantities) if options.power_column else []
    chosen = roles.choose(role_at, given, set(role_at))
    unmatched = options.power_column and not given and options.power_column.lower() != "value"
    if unmatched or all(role == "limit" for role in chosen.values()):
        raise roles.no_power(list(dict.fromkeys(quantities)))
    if unread := {quantities[at]: None for at in role_at if at not in chosen}:
        remarks.warn(f"Other quantities were not read: {some(unread)}.")
    return [replace(channels[at], role=role) for at, role in chosen.items()]


def _check_words(read: Numbers, table: Table, at: int, mixed: bool, remarks: Remarks) -> None:
    name = table.names[at]
    others = {each.casefold() for each in table.names}
    for word in read.words[:100]:
        if names.words(word) in (names.words(name), names.words(name)[:-1]) or names.is_unit(word):
            continue
        if word.casefold() in others or (
            not word[:1].isdigit() and names.role_of(word) != "unknown" and names.unit_of(word)
        ):
            raise TraceError(
                f"its header changes part way: {quote(word)} comes under {quote(name)}. "
                "Put each part in a file of its own, or start at the last with --header-row."
            )
        if not mixed and np.isnan(read.values).all() and re.search(r"\d", word):
            raise TraceError(
                f"{quote(name)} holds text such as {quote(word)}. Write plain numbers, or set "
                "--power-column."
            )
        if not mixed:
            remarks.warn(f"Text such as {quote(word)} in {quote(name)} is not a reading.")
            return


def check_times(
    time_s: numbers.Floats, held: np.ndarray, cells: pa.ChunkedArray, remarks: Remarks
) -> None:
    """`held`: whether each row has a reading."""
    lost = np.flatnonzero(np.isnan(time_s) & held)
    if len(lost) == 0:
        return
    example = quote(cells[int(lost[0])].as_py())
    if len(lost) > max(0.2 * held.sum(), 2):
        raise TraceError(
            f"{len(lost):,} rows have a time that cannot be read, such as {example}. Write "
            "times as 2026-01-31 14:00:00 or as seconds, or set --time-format, --time-column or "
            "--date-order."
        )
    remarks.warn(
        f"Readings with no readable time, such as {example}, were dropped", count=len(lost)
    )
