"""Signs that readings which look valid do not tell the whole story."""

import numpy as np

from powerctl.traces.cells.clock_changes import typical_step
from powerctl.traces.cells.dates import DAY_S
from powerctl.traces.remarks import Remarks, some
from powerctl.traces.trace import Device, TraceError

GAP_INTERVALS = 4
STUCK_READINGS, STUCK_S = 30, 60.0
SPIKE = 10  # times the 95th percentile
CANCELLED_SHARE = 0.6


def check_gaps(devices: list[Device], duration_s: float, remarks: Remarks) -> None:
    count, longest_s, at_s = 0, 0.0, 0.0
    where: list[str] = []
    for each in devices:
        steps = np.diff(each.time_s)
        gaps = np.flatnonzero(steps > GAP_INTERVALS * typical_step(each.time_s))
        if len(gaps):
            count += len(gaps)
            where.append(each.name)
            if steps.max() > longest_s:
                longest_s, at_s = steps.max(), each.time_s[steps.argmax()]
    gap = f"{longest_s:,.6g} s from {at_s:,.10g} s"
    if longest_s > max(0.99 * duration_s, DAY_S):
        raise TraceError(
            f"nearly all of it is one gap, of {gap}. Correct the stray time, or keep one side "
            "with --from-s or --to-s."
        )
    if count:
        remarks.warn(
            f"Gaps were filled with straight lines: {count:,}, the longest {gap} "
            f"(which alone is {longest_s / duration_s:.1%} of the trace)."
            + f" In {some(where)}."
            * (len(devices) > 1)
        )


def check_readings(devices: list[Device], swing_w: float, remarks: Remarks) -> None:
    for each in devices:
        name = each.name if len(devices) > 1 else ""
        if _is_stuck(each):
            remarks.warn(
                "The reading stays exactly the same for a long time, so the sensor may be stuck.",
                name,
            )
        usual_w = np.percentile(each.power_w[:: len(each.power_w) // 100_000 + 1], 95)
        spikes = (each.power_w > SPIKE * usual_w).sum() if usual_w > 0 else 0
        remarks.warn(
            f"Readings over {SPIKE} times the usual peak were kept, but may be faults", name, spikes
        )
    own_w = sum(each.swing_w for each in devices)
    if swing_w < CANCELLED_SHARE * own_w and own_w > 0.1 * sum(each.mean_w for each in devices):
        remarks.warn(
            f"The sum swings by only {swing_w / own_w:.0%} of what its devices do. If they ran one "
            "job, their clocks may disagree and cancel a real swing: try --align start."
        )


def _runs(device: Device) -> np.ndarray:
    """Where each run of one value starts, and where the last ends."""
    return np.r_[0, np.flatnonzero(np.diff(device.power_w)) + 1, len(device.power_w)]


def _is_stuck(device: Device) -> bool:
    edges = _runs(device)
    if len(edges) == 2:
        return edges[1] >= 10 and device.power_w[0] > 0
    long = np.flatnonzero(np.diff(edges) >= STUCK_READINGS)
    first, last = edges[long], edges[long + 1] - 1
    lasted_s = (device.time_s[last] - device.time_s[first])[device.power_w[first] > 0]
    return bool(
        (lasted_s >= min(STUCK_S, device.time_s[-1] / 3)).any()
        and lasted_s.max() > 3 * np.median(np.diff(device.time_s[edges[:-1]]))
    )


def held_s(device: Device, interval_s: float, remarks: Remarks) -> float:
    """How long the sensor keeps a reading, where it is polled faster than it updates."""
    edges = _runs(device)[:-1][:10_000]
    if len(np.unique(device.power_w[edges])) < 20:  # a made-up square wave holds its value too
        return 0.0
    hold_s = round(float(np.quantile(np.diff(device.time_s[edges]), 0.25)), 6)
    if hold_s < 1.9 * interval_s:
        return 0.0
    remarks.note(f"The sensor updates about every {hold_s:.2g} s, more slowly than it was polled.")
    return hold_s
