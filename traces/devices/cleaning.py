"""One device's readings: in order, once each, and without those that are not measurements."""

import numpy as np

from powerctl.traces.cells.clock_changes import typical_step, without_clock_changes
from powerctl.traces.cells.numbers import Floats, Ints
from powerctl.traces.columns.channel import Channel
from powerctl.traces.options import Sign
from powerctl.traces.remarks import Remarks
from powerctl.traces.trace import MAY_EXPORT, TraceError

LONGEST_FAILED_POLL = 3  # zeros in a row; more may be an outage
# DCGM's blanks: 16 codes from each of these, for 32-bit and floating fields, and all from 9.2e18.
_BLANKS = (2.0**31 - 16, 2.0**47)


def blank_sentinels(channel: Channel, remarks: Remarks) -> None:
    """Runs on the numbers as logged, before any unit is applied."""
    values = channel.values
    bad = np.abs(values) > (9e18 if channel.role == "energy" else 1e14)
    if np.fmax.reduce(values, initial=0) >= 2**16 - 1:
        for first in _BLANKS:
            bad |= (values >= first) & (values < first + 16)
        all_ones = (values == 2**16 - 1) | (values == 2**32 - 1)
        if all_ones.any():
            bad |= all_ones & (values > 5 * np.nanmedian(values))
    if bad.any():
        channel.values = np.where(bad, np.nan, values)
        if channel.role != "limit":
            remarks.warn(
                "Blank sentinels, such as DCGM's 1.4e14 and 9.2e18, are not readings",
                count=bad.sum(),
            )


def put_in_order(channel: Channel, local: bool, remarks: Remarks) -> None:
    time_s, values, name = channel.time_s, channel.values, channel.name
    steps = np.diff(time_s)
    if (steps < 0).sum() > 4 * (steps > 0).sum():
        remarks.note("The rows are newest first.")
        time_s, values = time_s[::-1], values[::-1]
    disordered = bool((steps < 0).any() and (np.diff(time_s) < 0).any())
    if local:
        time_s = without_clock_changes(time_s, remarks)
    back = np.flatnonzero(np.diff(time_s) < 0) + 1
    if len(back):
        _refuse_overlap(time_s, values, back)
        remarks.warn("Rows out of time order were sorted", name, len(back) * disordered)
        order = np.argsort(time_s, kind="stable")
        time_s, values = time_s[order], values[order]
    channel.time_s, channel.values = _once_each(time_s, values, name, remarks)


def _refuse_overlap(time_s: Floats, values: Floats, back: Ints) -> None:
    """Long stretches that cover the same time with other readings are not one device's."""
    if len(back) > len(time_s) / 4:
        return  # shuffled
    steps, step_s = np.diff(time_s), typical_step(time_s)
    covered_s = np.minimum(steps[steps > 0], 2 * step_s).sum()
    if covered_s < 1.4 * np.ptp(time_s) + 4 * step_s:
        return
    readings = len(np.unique(time_s + 1j * np.nan_to_num(values)))
    if not readings == len(np.unique(time_s)) < 0.9 * len(time_s):  # not just a second copy
        raise TraceError(
            f"its time starts again after {back[0]:,} readings, so it holds several runs or "
            "devices. "
            "Name the column that tells them apart with --device-column, keep one with --where, "
            "or give each a file."
        )


def _once_each(
    time_s: Floats, values: Floats, name: str, remarks: Remarks
) -> tuple[Floats, Floats]:
    new = np.r_[True, np.diff(time_s) > 0]
    if new.all():
        return time_s, values
    starts = np.flatnonzero(new)
    sizes = np.diff(starts, append=len(time_s))
    differing = np.abs(np.diff(values))[~new[1:]] > 0
    if len(starts) > 1 and np.median(sizes) > 1 and differing.any():
        remarks.warn(
            "The times are coarser than the rows, so rows that share one were spread evenly. "
            "If they are separate devices, set --device-column.",
            name,
        )
        share = (np.arange(len(time_s)) - np.repeat(starts, sizes)) / np.repeat(sizes, sizes)
        room_s = np.minimum(np.diff(time_s[starts], append=np.inf), typical_step(time_s[starts]))
        return time_s + share * np.repeat(room_s, sizes), values
    remarks.warn("Readings with a duplicate time were merged, not added", name, (~new).sum())
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        means = np.add.reduceat(np.where(known, values, 0), starts) / np.add.reduceat(
            known * 1, starts
        )
    return time_s[starts], means


def drop_faults(
    channel: Channel, never_off: bool, sign: Sign | None, remarks: Remarks, emulated: bool
) -> None:
    """Drop the readings that are not measurements. `sign` has been applied already.

    A device that is `never_off` reports its own draw, so it cannot report none. An `emulated`
    meter is our own, which fails no poll and is never wired backwards.
    """
    values, name = channel.values, channel.name
    missing, negative = np.isnan(values), values < 0
    if emulated and sign is None and negative.sum() > 0.5 * (~missing).sum():
        sign = "both"
    negative &= sign != "both" or channel.role == "energy"
    if negative.sum() > 0.5 * (~missing).sum():
        raise TraceError(
            "most of its readings are negative, which no load is. If the meter logs a load as "
            "negative, set --sign negative. If this is generation or export, choose another "
            "column with --power-column, or keep them with --sign both."
            if sign != "negative"
            else "most of its readings are positive, against --sign. Leave that out, or choose "
            "the negative columns with --power-column."
        )
    remarks.warn("Missing readings, such as N/A, were filled from either side", name, missing.sum())
    remarks.warn("Negative readings were dropped and filled", name, negative.sum())
    if sign is None and negative.any() and not never_off and channel.role != "energy":
        remarks.warn(MAY_EXPORT)
    bad = missing | negative
    if channel.role != "energy" and not emulated and (zero := values == 0).any():
        failed = zero if never_off else _brief(zero)
        remarks.warn("Zeros, taken as failed polls, were dropped and filled", name, failed.sum())
        remarks.warn(
            "Zeros too many for failed polls were kept as no load", name, (zero & ~failed).sum()
        )
        bad |= failed
    if bad.any():
        channel.time_s, channel.values = channel.time_s[~bad], values[~bad]


def _brief(zero: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero(np.r_[True, zero[1:] != zero[:-1]])
    sizes = np.diff(starts, append=len(zero))
    return (
        zero
        & np.repeat(sizes <= LONGEST_FAILED_POLL, sizes)
        & (zero.sum() <= max(0.1 * len(zero), 3))
    )
