"""Power from energy: a counter, or that of each interval."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from powerctl.traces import names
from powerctl.traces.cells.clock_changes import typical_step
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.channel import Channel
from powerctl.traces.devices.glitches import bad_readings
from powerctl.traces.devices.quality import GAP_INTERVALS
from powerctl.traces.options import Energy
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError

LEAST_TICKS = 5  # fewer, in a longer log, may be the steps of a load
FLAT_TICKS = 3  # a counter that misses more is not just slow
MOST_BAD_SHARE = 0.15


def power_from_energy(
    channel: Channel, given: Energy | None, remarks: Remarks
) -> tuple[Floats, Floats]:
    """`channel` is in joules, and in order."""
    energy_j = channel.values
    kept = (energy_j > 0) | (np.maximum.accumulate(energy_j) == 0)  # a zero is a failed poll
    if (given or _kind(channel, kept, remarks)) == "interval":
        return _from_intervals(channel.time_s, energy_j)
    return _from_counter(channel, kept, remarks)


def _kind(channel: Channel, kept: np.ndarray, remarks: Remarks) -> Energy:
    energy_j = channel.values[kept]
    if 0 < (np.diff(energy_j) < 0).sum() <= MOST_BAD_SHARE * np.count_nonzero(np.diff(energy_j)):
        bad = bad_readings(channel.time_s[kept], energy_j)
        energy_j = energy_j[~bad] if bad.mean() <= MOST_BAD_SHARE else energy_j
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
    remarks.warn("Zeros in the energy counter were dropped", channel.name, (~kept).sum())
    time_s, energy_j = channel.time_s[kept], channel.values[kept]
    good = ~bad_readings(time_s, energy_j)
    text = "Bad readings of the energy counter were dropped, and their energy is kept"
    remarks.warn(text, channel.name, (~good).sum())
    time_s, energy_j = time_s[good], energy_j[good]
    if not (np.diff(energy_j) > 0).any():
        raise TraceError(
            f"{quote(channel.quantity)} never counts up. Set --power-column to another, "
            "or --energy to interval."
        )
    text = "Gaps in the energy counter were filled with their mean power, so peaks in them are lost"
    remarks.warn(text, channel.name, (np.diff(time_s) > GAP_INTERVALS * typical_step(time_s)).sum())
    time_s, energy_j = _ticks(time_s, energy_j, channel.name, remarks)
    channel.counter_step_s = typical_step(time_s)
    power_w = np.diff(energy_j) / np.diff(time_s)
    fell = power_w < 0
    text = "Wraps or resets of the energy counter were filled from either side"
    remarks.warn(text, channel.name, fell.sum())
    power_w[fell] = np.interp(time_s[1:][fell], time_s[1:][~fell], power_w[~fell])
    return _as_lines(time_s, power_w)


def _ticks(time_s: Floats, energy_j: Floats, name: str, remarks: Remarks) -> tuple[Floats, Floats]:
    """The readings between which the counter's mean power is taken.

    A counter may tick more slowly than it is polled, or stall and then catch up, so a repeated
    reading is passed over. A long flat spell that no catching up follows is a time of no load.
    """
    moves = np.flatnonzero(np.r_[True, np.diff(energy_j) != 0])
    if len(moves) == len(time_s):
        return time_s, energy_j
    spans_s, jumps_j = np.diff(time_s[moves]), np.diff(energy_j[moves])
    tick_s = float(np.median(spans_s))
    flat_until_s = time_s[moves[1:] - 1]
    long = flat_until_s - time_s[moves[:-1]] > FLAT_TICKS * tick_s
    idle = long & (jumps_j <= 1.5 * jumps_j[~long].max())
    ends_s = np.minimum(flat_until_s, time_s[moves[1:]] - tick_s)[idle]
    ends_j = energy_j[moves[:-1]][idle]
    if time_s[-1] - time_s[moves[-1]] > FLAT_TICKS * tick_s:
        ends_s, ends_j = np.r_[ends_s, time_s[-1]], np.r_[ends_j, energy_j[-1]]
    text = "Long spells in which the energy counter stands still were read as no load"
    remarks.warn(text, name, len(ends_s))
    text = "Spells in which the energy counter stalls and then catches up were given their mean"
    remarks.warn(text, name, (long & ~idle).sum())
    if len(moves) > 2 and spans_s[0] < 0.75 * tick_s and not idle[1]:
        moves = np.delete(moves, 1)  # the log began part way through a tick
    time_s, energy_j = np.r_[time_s[moves], ends_s], np.r_[energy_j[moves], ends_j]
    order = np.argsort(time_s, kind="stable")
    return time_s[order], energy_j[order]


def _as_lines(edges_s: Floats, power_w: Floats) -> tuple[Floats, Floats]:
    """Points whose straight lines hold the same energy as these means between the edges.

    Each mean p is put at the middle of its interval, of length d. Between intervals of unlike
    length, the edge gets (p₁d₁ + p₂d₂) / (d₁ + d₂), which keeps the area from middle to middle.
    """
    spans_s = np.diff(edges_s)
    pairs_s, energy_j = spans_s[:-1] + spans_s[1:], power_w * spans_s
    time_s, values = np.empty((2, 2 * len(power_w) + 1))
    time_s[::2], time_s[1::2] = edges_s, edges_s[:-1] + spans_s / 2
    values[::2] = np.r_[power_w[0], (energy_j[:-1] + energy_j[1:]) / pairs_s, power_w[-1]]
    values[1::2] = power_w
    needed = np.ones(len(time_s), bool)
    needed[2:-1:2] = np.abs(np.diff(spans_s)) > 1e-5 * pairs_s
    return time_s[needed], values[needed]
