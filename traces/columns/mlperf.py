"""MLPerf Training's power logs: a line of JSON for each reading."""

import json

from powerctl.traces.cells.numbers import float_or_nan
from powerctl.traces.columns import formats
from powerctl.traces.columns.channel import Log, from_pairs
from powerctl.traces.opening.source import Source
from powerctl.traces.remarks import NoTrace, Remarks

MARK = b":::MLLOG"


def read_mlperf(source: Source, remarks: Remarks) -> Log:
    readings, damaged = [], 0
    for block in source.blocks():
        if b'"conversion_eff"' in block:
            remarks.note("The log's conversion_eff is not applied: the readings are as measured.")
        for line in block.splitlines():
            if b'"power_reading"' in line:
                try:
                    entry = json.loads(line.partition(MARK)[2])
                    readings.append((float(entry["time_ms"]) / 1e3, float_or_nan(entry["value"])))
                except (ValueError, KeyError, TypeError, OverflowError):
                    damaged += 1
    remarks.warn("Lines that are damaged or cut short were dropped", count=damaged)
    if not readings:
        raise NoTrace("this MLPerf log has no power_reading entries. Give a node's power log.")
    return Log(formats.MLPERF, [from_pairs("power_reading", {}, readings)])
