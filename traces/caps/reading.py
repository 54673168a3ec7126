"""A cap table, as one sweep for each workload."""

import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from powerctl.traces import names
from powerctl.traces.caps import watts, workloads
from powerctl.traces.caps.sheet import Sheet
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.cap_roles import workload_in
from powerctl.traces.columns.roles import named_by
from powerctl.traces.opening.source import Source, naming
from powerctl.traces.options import CapOptions, TraceOptions
from powerctl.traces.remarks import Remarks, quote, some
from powerctl.traces.tables.finding import table_in
from powerctl.traces.tables.reshaping import filtered
from powerctl.traces.trace import TraceError

NOISE = 0.1  # repeats that differ by more than this share, or a speed this far over 1, are suspect
UNLIKE = 0.4  # repeats that differ by more than this share are not of one workload
UNNAMED = "workload"
_REASONS = {
    "cap": "not the cap that was swept",
    "limit": "not the cap that was swept",
    "throughput": "another column gives the speed",
    "step time": "another column gives the speed",
    "duration": "another column gives the speed",
    "power": "not taken as one GPU's mean power",
    "repeat": "it counts repeats",
    "other": "not a cap, a speed or a mean power",
}


@dataclass(frozen=True)
class Sweep:
    """One workload at two or more caps. Repeats of a cap are averaged."""

    name: str
    caps_w: tuple[float, ...]  # of one GPU, rising
    speeds: tuple[float, ...]  # relative to the speed at the highest cap
    power_w: tuple[float, ...] | None  # one GPU's mean at each cap, where the table gives them all


@dataclass(frozen=True)
class CapTable:
    workloads: tuple[Sweep, ...]  # in the order of the file
    used: tuple[str, ...]  # columns
    left_out: dict[str, str]  # columns, each with the reason
    notes: tuple[str, ...]  # how it was read
    warnings: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        """What `powerctl trace --json` prints."""
        return {"kind": "caps"} | asdict(self)


def read_caps(
    path: str | os.PathLike[str],
    options: CapOptions | None = None,
    table_options: TraceOptions | None = None,
) -> CapTable:
    """Of `table_options`, `sheet`, `header_row`, `decimal` and `where` apply.

    Raises TraceError, with a message that names the file.
    """
    remarks, file, general = Remarks(), Path(path), table_options or TraceOptions()
    with naming(file):
        table = table_in(Source(file, remarks), general, remarks)
        sheet = Sheet(filtered(table, general.conditions(), remarks), general.decimal, remarks)
        return _from_sheet(sheet, options or CapOptions(), remarks)


def _from_sheet(sheet: Sheet, options: CapOptions, remarks: Remarks) -> CapTable:
    cap_w, used = watts.read_caps_w(sheet, options, remarks)
    groups, labels = workloads.rows_by_workload(sheet, cap_w, used, options, remarks)
    used += labels
    speeds = workloads.speeds_by_workload(sheet, cap_w, groups, used, options, remarks)
    used += speeds
    given = options.gpu_power_column
    powers = [] if given == "none" else named_by(sheet.table, options, "gpu_power_column")
    powers = powers if given else [at for at in sheet.having("power") if at not in used]
    points = defaultdict(list)
    for title, speed in speeds.values():
        own = [at for at in powers if not title or workload_in(sheet.names[at]) == title]
        power_w, own = watts.read_power_w(sheet, own, cap_w, bool(given), remarks)
        used += own
        for label, rows in groups.items():
            name = "/".join(filter(None, (label, title))) or UNNAMED
            points[name].append(np.array([cap_w, speed, power_w])[:, rows])
    found = list(points)
    if not (
        kept := names.matching(options.workload, found) if options.workload else range(len(found))
    ):
        raise TraceError(
            f"no workload matches {quote(options.workload)}. Set --workload to some of "
            f"{some(found, 12)}."
        )
    sweeps = [_sweep(found[at], np.hstack(points[found[at]]), remarks) for at in kept]
    if not any(sweeps):
        raise TraceError(
            "no workload has a speed at two different caps. Give a row for each cap, or set "
            "--cap-column or --workload-column."
        )
    left_out = {
        name: _REASONS.get(sheet.roles[at], "it tells no more workloads apart")
        for at, name in enumerate(sheet.names)
        if at not in used
    }
    for reason in dict.fromkeys(left_out.values()):
        columns = (name for name in left_out if left_out[name] == reason)
        remarks.note(f"Left out: {some(columns, 12)} ({reason}).")
    titles = tuple(name for at, name in enumerate(sheet.names) if at in used)
    return CapTable(
        tuple(filter(None, sweeps)), titles, left_out, tuple(remarks.notes), remarks.warnings
    )


def _sweep(name: str, points: Floats, remarks: Remarks) -> Sweep | None:
    """`points` has three rows: caps, speeds and powers."""
    known = np.isfinite(points[1])
    remarks.warn("Rows with no speed were left out", name, count=(~known).sum())
    cap_w, speed, power_w = points[:, known]
    caps_w, which, counts = np.unique(cap_w, return_inverse=True, return_counts=True)
    if len(caps_w) < 2:
        remarks.warn("A workload with fewer than two caps was left out.", name)
        return None
    speeds, powers_w = (np.bincount(which, each) / counts for each in (speed, power_w))
    spread = 2 * np.abs(speed / speeds[which] - 1)
    if spread.max() > UNLIKE:
        raise TraceError(
            f"the speeds of {quote(name)} at {cap_w[spread.argmax()]:g} W are too far apart to be "
            "repeats. Name what tells them apart with --workload-column, or drop rows with --where."
        )
    if counts.max() > 1:
        remarks.note("Repeats of a cap were averaged.")
    if spread.max() > NOISE:
        remarks.warn(
            f"Repeats of a cap differ by over {100 * NOISE:.0f} %, and were averaged.", name
        )
    speeds = speeds / speeds[-1]
    if speeds[0] > 1 + UNLIKE and (np.diff(speeds) <= 0).all():
        raise TraceError(
            f"{quote(name)} would be {speeds[0]:.2g} times as fast at its lowest cap as at its "
            "highest. Name a throughput with --throughput-column, or a time with "
            "--step-time-column."
        )
    if speeds.max() > 1 + NOISE:
        remarks.warn(f"A lower cap is over {100 * NOISE:.0f} % faster than the highest.", name)
    if np.ptp(speeds) < workloads.AGREEMENT:
        remarks.warn("The speed hardly changes with the cap. Check the column it is from.", name)
    whole = np.isfinite(powers_w).all()
    if np.isfinite(power_w).any() and not whole:
        remarks.warn("Some rows have no power, so none was read.", name)
    power = tuple(powers_w.tolist()) if whole else None
    return Sweep(name, tuple(caps_w.tolist()), tuple(speeds.tolist()), power)
