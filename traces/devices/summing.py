"""Adds devices up over the time that they share."""

from dataclasses import replace

import numpy as np

from powerctl.traces.cells.clock_changes import typical_step
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.devices import quality
from powerctl.traces.devices.selection import Devices
from powerctl.traces.devices.turning_points import with_turning_points
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import Remarks, quote
from powerctl.traces.trace import Device, Trace, TraceError

OVERSAMPLING = 4  # so that readings between grid points keep their swing
FINE_POINTS = 1_000_000
MAX_POINTS = 20_000_000
MAX_WORK = 500_000_000  # grid points times devices
MAX_READING_WORK = 20_000_000  # readings times devices


def sum_devices(found: Devices, options: TraceOptions, remarks: Remarks) -> Trace:
    devices, duration_s = _in_window(found, options, remarks)
    steps_s = [each.counter_step_s or typical_step(each.time_s) for each in found.channels]
    interval_s = float(np.median(steps_s))
    interval_s = max(round(interval_s, 6), 1e-6)
    sampled = [own for own, e in zip(devices, found.channels, strict=True) if not e.counter_step_s]
    quality.check_gaps(sampled, duration_s, remarks)  # a counter keeps count through a gap
    time_s = _grid(devices, duration_s, min(interval_s, duration_s), remarks)
    power_w = np.zeros(len(time_s))
    for at, each in enumerate(devices):  # swings are taken on one grid, so that they compare
        own_w = np.interp(time_s, each.time_s, each.power_w)
        devices[at] = replace(each, swing_w=_swing_w(own_w))
        power_w += own_w
    peak_w = float(power_w.max())
    swing_w, thinned = _swing_w(power_w), time_s[1] > 2 * interval_s
    if (read_s := _reading_times(devices)) is not None:  # a peak is at a reading
        read_w = _sum_at(read_s, devices)
        peak_w = float(read_w.max())
        if not thinned:
            power_w = with_turning_points(time_s, power_w, read_s, read_w)
    quality.check_readings(devices, swing_w, remarks)
    held_s = quality.held_s(devices[0], interval_s, remarks)
    return Trace(
        format=found.format,
        devices=len(devices),
        time_s=time_s,
        power_w=power_w,
        interval_s=float(time_s[1]) if thinned else interval_s,
        mean_w=sum(each.mean_w for each in devices),
        peak_w=peak_w,
        scope=found.scope,
        limit_w=found.limit_w,
        averaging_s=max(found.averaging_s, held_s),
        warnings=remarks.warnings,
        notes=tuple(remarks.notes),
        swing_w=swing_w,
        by_device=tuple(devices),
    )


def _in_window(
    found: Devices, options: TraceOptions, remarks: Remarks
) -> tuple[list[Device], float]:
    channels = found.channels
    origins = [each.time_s[0] for each in channels]
    if options.align != "start":
        origins = [max(origins)] * len(channels)
    ends = [
        round(float(e.time_s[-1] - origin), 6) for e, origin in zip(channels, origins, strict=True)
    ]
    shared_s, shortest = min(ends), channels[int(np.argmin(ends))].name
    first, latest = (
        min(channels, key=lambda e: e.time_s[-1]),
        max(channels, key=lambda e: e.time_s[0]),
    )
    apart = f"{quote(first.name)} ends before {quote(latest.name)} starts"
    in_turn = first is not latest and first.time_s[-1] <= latest.time_s[0]
    if shared_s <= 0 or (in_turn and found.one_clock):
        clocks = " Only if they ran together and their clocks disagree, set --align to start."
        raise TraceError(
            f"its devices share no time: {apart}. If they are one device that was renamed, give "
            "them one name. If they are separate runs, read one at a time (see --select)."
            + clocks
            * (not found.one_clock)
        )
    if in_turn:
        remarks.warn(f"By their clocks {apart}. They were added as if together, as --align asks.")
    longest_s = max(float(np.ptp(each.time_s)) for each in channels)
    if shared_s < 0.9 * longest_s - 2 * typical_step(channels[0].time_s):
        remarks.warn(
            f"All devices cover only {shared_s:,.6g} s of the log's {longest_s:,.6g} s, and "
            "the rest was "
            f"dropped; {quote(shortest)} ends first (see --select and --align)."
        )
    from_s, to_s = options.from_s or 0.0, min(options.to_s or shared_s, shared_s)
    if to_s - from_s < 1e-6:
        raise TraceError(f"it lasts {shared_s:,.6g} s, so nothing is left. Lower --from-s.")
    if (options.to_s or 0) > shared_s:
        remarks.warn(f"The trace ends at {shared_s:,.6g} s, before --to-s.")
    duration_s = round(to_s - from_s, 6)
    return [
        # Rounding to 1 µs removes the noise that epoch seconds have as floats.
        _cut(
            each.name or each.quantity,
            np.round(each.time_s - origin - from_s, 6),
            each.values,
            duration_s,
        )
        for each, origin in zip(channels, origins, strict=True)
    ], duration_s


def _cut(name: str, time_s: Floats, power_w: Floats, duration_s: float) -> Device:
    first, last = np.interp([0, duration_s], time_s, power_w)
    inside = slice(np.searchsorted(time_s, 0, "right"), np.searchsorted(time_s, duration_s))
    time_s, power_w = np.r_[0, time_s[inside], duration_s], np.r_[first, power_w[inside], last]
    mean_w = float(np.trapezoid(power_w, time_s) / duration_s)
    return Device(name, time_s, power_w, mean_w)


def _swing_w(power_w: Floats) -> float:
    low, high = np.percentile(power_w, [5, 95])
    return float(high - low)


def _grid(devices: list[Device], duration_s: float, interval_s: float, remarks: Remarks) -> Floats:
    steps = max(round(duration_s / interval_s), 1)
    first = devices[0].time_s
    on_grid = np.ptp(np.diff(first)) < 0.01 * interval_s and all(
        np.array_equal(each.time_s, first) for each in devices
    )
    most = min(MAX_POINTS, MAX_WORK // len(devices))
    if on_grid:
        steps = len(first) - 1
    elif steps * OVERSAMPLING <= min(FINE_POINTS, most):
        steps *= OVERSAMPLING
    elif steps > most:
        steps = most
        remarks.warn(
            f"The sum is taken only every {duration_s / steps:.3g} s. For all of its detail, "
            "narrow it with --from-s and --to-s."
        )
    return np.linspace(0, duration_s, steps + 1)


def _reading_times(devices: list[Device]) -> Floats | None:
    """Return every time at which a device was read, unless a sum at each would take too long."""
    first = devices[0].time_s
    if all(np.array_equal(each.time_s, first) for each in devices):
        return first
    if len(devices) * sum(len(each.time_s) for each in devices) >= MAX_READING_WORK:
        return None
    return np.unique(np.concatenate([each.time_s for each in devices]))


def _sum_at(time_s: Floats, devices: list[Device]) -> Floats:
    total_w = np.zeros(len(time_s))
    for each in devices:
        total_w += np.interp(time_s, each.time_s, each.power_w)
    return total_w
