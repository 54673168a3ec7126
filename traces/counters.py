"""Power from an energy counter."""

import numpy as np

from powerctl.traces.channel import Channel
from powerctl.traces.numbers import Floats
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import TraceError


def power_from_energy(channel: Channel, remarks: Remarks) -> tuple[Floats, Floats]:
    """Each interval's mean power, at its middle. `channel` is in joules, and in order."""
    time_s, energy_j = channel.time_s, channel.values
    kept = (energy_j > 0) | (np.maximum.accumulate(energy_j) == 0)  # a zero is a failed poll
    steps = np.diff(energy_j[kept])
    falls, moves = steps < 0, int(np.count_nonzero(steps))
    small_falls = (energy_j[kept][1:][falls] > 0.5 * energy_j[kept][:-1][falls]).sum()
    if not steps.any() or small_falls > max(0.02 * moves, 1) or falls.sum() > max(0.3 * moves, 1):
        remarks.warn(
            f"{quote(channel.quantity)} does not count up, so it was read as the energy of "
            "each interval."
        )
        return time_s, energy_j / np.median(np.diff(time_s))
    remarks.warn("Zeros in the energy counter were dropped", channel.name, (~kept).sum())
    time_s, energy_j = time_s[kept], energy_j[kept]
    moved = np.r_[True, np.diff(energy_j) != 0]  # a counter may tick more slowly than it is polled
    time_s, energy_j = time_s[moved], energy_j[moved]
    power_w = np.diff(energy_j) / np.diff(time_s)
    fell = power_w < 0
    if fell.all():
        raise TraceError(
            f"{quote(channel.quantity)} never counts up. Set --power-column to another."
        )
    # After one bad reading, the way back up is no power either.
    good = ~fell & ~(np.r_[False, fell[:-1]] & (power_w > 3 * np.median(power_w[~fell])))
    text = "Wraps or resets of the energy counter were filled from either side"
    remarks.warn(text, channel.name, fell.sum())
    middle_s = (time_s[1:] + time_s[:-1]) / 2
    power_w = np.interp(middle_s, middle_s[good], power_w[good])
    return np.r_[time_s[0], middle_s, time_s[-1]], np.r_[power_w[0], power_w, power_w[-1]]
