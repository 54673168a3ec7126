"""How a log was sampled, and its readings without the reader's interpolation."""

from typing import NamedTuple

import numpy as np

from powerctl.traces.cells.numbers import Floats
from powerctl.traces.devices.quality import held_s
from powerctl.traces.devices.sensor import NVML_MEAN_S
from powerctl.traces.remarks import Remarks
from powerctl.traces.trace import Device, Trace

USUAL_AVERAGING_S = NVML_MEAN_S
MAX_DEVICES = 256
_KNOWN_SENSORS = ("nvidia-smi", "powerctl")  # the reader says so wherever these average
TOGETHER = 0.1  # of an interval


class Sampling(NamedTuple):
    interval_s: float  # between new readings
    averaging_s: float | None  # None where the log does not say
    held: bool  # whether it repeats each reading until the sensor has a new one
    staggered: bool  # whether its devices are read at different times


def sampling_of(trace: Trace, averaging_s: float | None = None) -> Sampling:
    """`averaging_s` is what the user knows of the sensor, and overrules the log."""
    first = trace.by_device[0]
    hold_s = held_s(first, trace.interval_s, Remarks())
    if averaging_s is None and trace.averaging_s > hold_s:
        averaging_s = trace.averaging_s
    elif averaging_s is None and not hold_s and trace.format.startswith(_KNOWN_SENSORS):
        averaging_s = 0.0
    times_s = first.time_s[1:-1][:: len(first.time_s) // 500 + 1]
    gaps_s = [_nearest_s(each.time_s, times_s) for each in trace.by_device[1:MAX_DEVICES]]
    apart = bool(gaps_s) and np.mean(gaps_s) > TOGETHER * trace.interval_s
    return Sampling(max(trace.interval_s, hold_s), averaging_s, hold_s > 0, bool(apart))


def _nearest_s(own_s: Floats, times_s: Floats) -> float:
    after = np.clip(np.searchsorted(own_s, times_s), 1, len(own_s) - 1)
    gaps_s = np.minimum(np.abs(own_s[after] - times_s), np.abs(own_s[after - 1] - times_s))
    return float(gaps_s.mean()) if len(gaps_s) else 0.0


def readings(trace: Trace, sampling: Sampling) -> tuple[Floats, Floats]:
    """Return times, and the whole load as it was read at each.

    Devices that are read at different times cannot be added without blurring them. Each of their
    readings then stands for the whole load.
    """
    first = trace.by_device[0]
    if not sampling.staggered:
        time_s = first.time_s[_fresh(first, sampling)]
        own_w = (np.interp(time_s, each.time_s, each.power_w) for each in trace.by_device)
        return time_s, sum(own_w, np.zeros(len(time_s)))
    devices = trace.by_device[:: len(trace.by_device) // MAX_DEVICES + 1]
    times_s, powers_w = [], []
    for each in devices:
        fresh = _fresh(each, sampling)
        times_s.append(each.time_s[fresh])
        powers_w.append(trace.mean_w + trace.devices * (each.power_w[fresh] - each.mean_w))
    order = np.argsort(time_s := np.concatenate(times_s), kind="stable")
    return time_s[order], np.concatenate(powers_w)[order]


def _fresh(device: Device, sampling: Sampling) -> np.ndarray:
    """Leave out the two ends, which the reader may have interpolated, and repeats of a reading."""
    at = np.arange(1, len(device.time_s) - 1)
    if not sampling.held:
        return at
    tick = (device.time_s / (2 * sampling.interval_s)).astype(int)
    changed = np.diff(device.power_w)[:-1] != 0
    return at[changed | ~np.isin(tick[at], tick[at][changed]) & (np.diff(tick)[:-1] != 0)]
