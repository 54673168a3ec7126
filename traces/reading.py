"""MLPerf power logs, and plain tables of seconds and watts."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from powerctl.traces.options import TraceOptions
from powerctl.traces.trace import Trace, TraceError

MLPERF_MARK = ":::MLLOG"


def read_trace(path: Path, options: TraceOptions) -> Trace:
    """Read a file, or a folder with one file for each device."""
    path = Path(path)
    files = sorted(each for each in path.iterdir() if each.is_file()) if path.is_dir() else [path]
    if not files:
        raise TraceError(f"{path}: the folder is empty. Name a trace file, or a folder of them.")
    formats, times, powers = zip(*map(_read_file, files), strict=True)
    start_s, end_s = max(each[0] for each in times), min(each[-1] for each in times)
    if end_s <= start_s:
        raise TraceError(f"{path}: its files share no time. Name one of them.")
    interval_s = min(np.median(np.diff(each)) for each in times) / (4 if len(files) > 1 else 1)
    grid_s = np.linspace(start_s, end_s, max(round((end_s - start_s) / interval_s), 1) + 1)
    power_w = np.sum([np.interp(grid_s, *each) for each in zip(times, powers, strict=True)], axis=0)
    scope = "node" if formats[0] == "mlperf" else None
    figures = float(np.median(np.diff(times[0]))), float(power_w.mean()), float(power_w.max())
    return Trace(formats[0], len(files), grid_s - start_s, power_w, *figures, scope)  # type: ignore[arg-type]


def _read_file(path: Path) -> tuple[str, np.ndarray, np.ndarray]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if MLPERF_MARK in text:
            lines = (line.partition(MLPERF_MARK)[2] for line in text.splitlines())
            entries = [json.loads(line) for line in lines if '"power_reading"' in line]
            name, table = "mlperf", [(each["time_ms"] / 1e3, each["value"]) for each in entries]
        else:
            name, table = "table", pd.read_csv(path)[["time_s", "power_w"]]
        time_s, power_w = np.array(table, float).T
    except (OSError, ValueError, KeyError) as error:
        fix = "Give an MLPerf power log, or a CSV with the columns time_s and power_w."
        raise TraceError(f"{path}: cannot be read ({error}). {fix}") from error
    if len(time_s) < 2 or not (np.isfinite(time_s + power_w).all() and (np.diff(time_s) > 0).all()):
        raise TraceError(f"{path}: needs two or more rows of numbers, with rising times.")
    return name, time_s, power_w
