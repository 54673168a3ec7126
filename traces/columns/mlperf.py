"""MLPerf Training's power logs: a line of JSON for each reading."""

import json
import math
import re
from collections.abc import Iterable

from powerctl.traces.cells.numbers import float_or_nan
from powerctl.traces.columns import formats
from powerctl.traces.columns.channel import Log, from_pairs
from powerctl.traces.remarks import NoTrace, Remarks
from powerctl.traces.trace import TraceError

MARK = b":::MLLOG"
_KEY = re.compile(rb'"power_(reading|measurement_start|measurement_stop)"')


def read_mlperf(blocks: Iterable[bytes], remarks: Remarks) -> Log:
    entries: dict[bytes, list[tuple[float, float]]] = {}
    damaged = 0
    for block in blocks:
        if b'"conversion_eff"' in block:
            remarks.note("The log's conversion_eff is not applied: the readings are as measured.")
        for line in block.splitlines():
            if key := _KEY.search(line):
                try:
                    entry = json.loads(line.partition(MARK)[2])
                    pair = float(entry["time_ms"]) / 1e3, float_or_nan(entry.get("value"))
                except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
                    damaged += 1
                    continue
                entries.setdefault(key[1], []).append(pair)
    remarks.warn("Lines that are damaged or cut short were dropped", count=damaged)
    if b"reading" not in entries:
        raise NoTrace("this MLPerf log has no power_reading entries. Give a node's power log.")
    starts_s, stops_s = (
        sorted({time_s for time_s, _ in entries.get(key, ())})
        for key in (b"measurement_start", b"measurement_stop")
    )
    readings = _measured(entries[b"reading"], starts_s, stops_s, remarks)
    return Log(formats.MLPERF, [from_pairs("power_reading", {}, readings)])


def _measured(
    readings: list[tuple[float, float]],
    starts_s: list[float],
    stops_s: list[float],
    remarks: Remarks,
) -> list[tuple[float, float]]:
    """The readings between the log's own marks."""
    if starts_s and stops_s and starts_s[0] < stops_s[0] < starts_s[-1]:
        raise TraceError(
            "it marks several measurements, which are separate runs. Give each a file."
        )
    first_s, last_s = min(starts_s, default=-math.inf), max(stops_s, default=math.inf)
    kept = [each for each in readings if first_s <= each[0] <= last_s]
    if len(kept) < min(len(readings), 2):
        raise TraceError(
            "it has no two readings between power_measurement_start and power_measurement_stop. "
            "Correct the times of those two lines, or remove them."
        )
    text = "Readings outside power_measurement_start and power_measurement_stop were left out"
    remarks.warn(text, count=len(readings) - len(kept))
    return kept
