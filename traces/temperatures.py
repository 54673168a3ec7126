"""Reads each GPU's temperature, where a log has it beside the power."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from powerctl.traces import names
from powerctl.traces.cells.numbers import Floats
from powerctl.traces.columns.channel import Channel
from powerctl.traces.columns.logs import read_log
from powerctl.traces.opening.source import Source
from powerctl.traces.options import TraceOptions
from powerctl.traces.reading import chosen_files, files_in, read_file
from powerctl.traces.remarks import Remarks
from powerctl.traces.trace import TraceError

MAX_GPUS = 8
LEAST_C, MOST_C = 1.0, 125.0
_COLUMNS = ("*temp*", "tmptr", "*[c]", "*(c)", "*°c*", "*_c")
_NOT_THE_DIE = re.compile(
    r"(?i)mem|hbm|vram|mtemp|limit|slow|shut|max|thresh|target|violation|inlet|outlet|coolant"
    r"|water|supply|return|ambient|air|cpu|edge|board|fahrenheit|°f|[\[(_]f\b|attempt"
)


class GpuLog(NamedTuple):
    name: str
    time_s: Floats  # from the first reading of power
    power_w: Floats
    temperature_c: Floats


def read_temperatures(path: Path, options: TraceOptions) -> list[GpuLog]:
    """Return the first few GPUs that have both a power and one temperature. There may be none."""
    found: list[GpuLog] = []
    files = files_in(path) if path.is_dir() else [path]
    if path.is_dir() and (chosen := chosen_files(files, options.select)):
        files, options = chosen, replace(options, select=None)
    for file in files[:MAX_GPUS]:
        prefix = f"{file.name}/" if path.is_dir() else ""
        found += (each._replace(name=prefix + each.name) for each in _of_file(file, options))
        if len(found) >= MAX_GPUS:
            break
    return found[:MAX_GPUS]


def _of_file(file: Path, options: TraceOptions) -> Iterator[GpuLog]:
    if not (sensors := _sensors(file, options)):
        return
    try:
        gpus = read_file(file, options, Remarks()).channels
    except TraceError:
        return
    start_s = max(each.time_s[0] for each in gpus)
    for gpu in gpus:
        own = [each for each in sensors if _place(each) == _place(gpu)]
        if len({each.quantity for each in gpus}) > 1 or len(own) > 1:  # a column for each GPU
            own = [each for each in own if _numbers(each) == _numbers(gpu)]
        if len(own) != 1:
            continue
        sensor = own[0]
        valid = (sensor.values >= LEAST_C) & (sensor.values <= MOST_C)
        read_s = np.arange(len(valid)) * options.interval_s if options.interval_s else sensor.time_s
        read_s, first, counts = np.unique(read_s[valid], return_index=True, return_counts=True)
        if len(read_s) < 2 or counts.mean() > 1.5:  # several GPUs' readings, with no names
            continue
        from_s = max(read_s[0], start_s + (options.from_s or 0))
        kept = (gpu.time_s >= from_s) & (gpu.time_s <= read_s[-1])
        kept &= gpu.time_s <= start_s + (options.to_s or np.inf)
        time_s = gpu.time_s[kept]
        if len(time_s) > 1 and len(read_s) < 1.5 * len(gpu.time_s):
            temperature_c = np.interp(time_s, read_s, sensor.values[valid][first])
            yield GpuLog(
                gpu.name or gpu.quantity, time_s - start_s, gpu.values[kept], temperature_c
            )


def _sensors(file: Path, options: TraceOptions) -> list[Channel]:
    """The table reader takes any column that it is told to, so it is asked for these by name."""
    for pattern in _COLUMNS:
        try:
            asked = replace(options, power_column=pattern, unit=None)
            channels = read_log(Source(file, Remarks()), asked, Remarks()).channels
        except TraceError:
            continue
        wanted = [
            each
            for each in channels
            if names.matching(pattern, [each.quantity]) and not _NOT_THE_DIE.search(each.quantity)
        ]
        if wanted:
            return wanted
    return []


def _place(channel: Channel) -> dict[str, str]:
    return {key: text for key, text in channel.labels.items() if key != "__name__"}


def _numbers(channel: Channel) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", channel.quantity)]
