"""Power from energy: a counter, or that of each interval."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from powerctl.traces import names
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.channel import Channel
from powerctl.traces.options import Energy
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError

LEAST_TICKS = 5  # fewer, in a longer log, may be the steps of a load


def power_from_energy(
    channel: Channel, given: Energy | None, remarks: Remarks
) -> tuple[Floats, Floats]:
    """`channel` is in joules, and in order."""
    energy_j = channel.values
    kept = (energy_j > 0) | (np.maximum.accumulate(energy_j) == 0)  # a zero is a failed poll
    if (given or _kind(channel, energy_j[kept], remarks)) == "interval":
        return _from_intervals(channel.time_s, energy_j)
    return _from_counter(channel, kept, remarks)


def _kind(channel: Channel, energy_j: Floats, remarks: Remarks) -> Energy:
    name, steps = quote(channel.quantity), np.diff(energy_j)
    if names.has(channel.quantity, names.ENERGY_INTERVAL):
        if (steps > 0).all():
            remarks.warn(f"{name} rises on every row. If it is a counter, set --energy.")
        return "interval"
    falls, moves = steps < 0, int(np.count_nonzero(steps))
    small_falls = (energy_j[1:][falls] > 0.5 * energy_j[:-1][falls]).sum()
    if small_falls > max(0.02 * moves, 1) or falls.sum() > max(0.3 * moves, 1):
        remarks.warn(f"{name} does not count up, so it was read as the energy of each interval.")
        return "interval"
    if names.has(channel.quantity, names.ENERGY_COUNTER):
        return "counter"
    if moves < min(LEAST_TICKS, len(steps)):
        raise TraceError(
            f"{name} hardly changes, so it may be a slow counter or the energy of each interval. "
            "Set --energy to counter or interval."
        )
    if "Wh" in (channel.unit or ""):  # meters give either; only counters come in joules
        remarks.warn(f"{name} rises, so it was read as a counter. If not, set --energy.")
    return "counter"


def _from_intervals(time_s: Floats, energy_j: Floats) -> tuple[Floats, Floats]:
    """A row's interval is the usual one around it, so that a missing row stretches none."""
    steps = np.diff(time_s)
    usual_s = np.median(sliding_window_view(np.pad(steps, 2, "reflect"), 5), axis=1)
    before_s, after_s = np.r_[usual_s[0], usual_s], np.r_[usual_s, usual_s[-1]]
    # Where the interval changes, a row may be stamped at the start of its own or at the end.
    clear = np.isclose(before_s, after_s, 0.2)
    return time_s, np.interp(time_s, time_s[clear], (energy_j / before_s)[clear])


def _from_counter(channel: Channel, kept: np.ndarray, remarks: Remarks) -> tuple[Floats, Floats]:
    """Each interval's mean power, at its middle."""
    time_s, energy_j = channel.time_s, channel.values
    remarks.warn("Zeros in the energy counter were dropped", channel.name, (~kept).sum())
    time_s, energy_j = time_s[kept], energy_j[kept]
    moved = np.r_[True, np.diff(energy_j) != 0]  # a counter may tick more slowly than it is polled
    time_s, energy_j = time_s[moved], energy_j[moved]
    power_w = np.diff(energy_j) / np.diff(time_s)
    fell = power_w < 0
    if fell.all():
        raise TraceError(
            f"{quote(channel.quantity)} never counts up. Set --power-column to another, "
            "or --energy to interval."
        )
    # After one bad reading, the way back up is no power either.
    good = ~fell & ~(np.r_[False, fell[:-1]] & (power_w > 3 * np.median(power_w[~fell])))
    text = "Wraps or resets of the energy counter were filled from either side"
    remarks.warn(text, channel.name, fell.sum())
    middle_s = (time_s[1:] + time_s[:-1]) / 2
    power_w = np.interp(middle_s, middle_s[good], power_w[good])
    return np.r_[time_s[0], middle_s, time_s[-1]], np.r_[power_w[0], power_w, power_w[-1]]
