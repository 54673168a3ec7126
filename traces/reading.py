"""Reads a file, or a folder of devices, into one trace."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from powerctl.traces import names
from powerctl.traces.columns.clock import EPOCH_S
from powerctl.traces.columns.logs import read_log
from powerctl.traces.devices import repeats, same_load, totals
from powerctl.traces.devices.selection import Devices, devices_of
from powerctl.traces.devices.summing import sum_devices
from powerctl.traces.opening.source import MAX_BYTES, MAX_READINGS, Source, naming, refuse_over
from powerctl.traces.options import TraceOptions
from powerctl.traces.remarks import NoTrace, Remarks, some
from powerctl.traces.trace import Trace, TraceError

# What people keep beside their logs. A file named on its own is read whatever it is called.
_BESIDE = re.compile(
    r"(?i)\..*|~\$.*|(readme|licen[cs]e).*|thumbs\.db|desktop\.ini"
    r"|.*\.(md|rst|py|sh|ipynb|toml|ya?ml|html|pdf|png|jpe?g|svg|partial)"
)


def read_trace(path: Path, options: TraceOptions) -> Trace:
    remarks = Remarks()
    with naming(path):
        is_folder = path.is_dir()
    found = _read_folder(path, options, remarks) if is_folder else read_file(path, options, remarks)
    with naming(path):
        repeats.warn_of_twins(found.channels, remarks)
        return sum_devices(found, options, remarks)


def read_file(path: Path, options: TraceOptions, remarks: Remarks) -> Devices:
    with naming(path):
        return devices_of(read_log(Source(path, remarks), options, remarks), options, remarks)


def files_in(folder: Path) -> list[Path]:
    """In natural order: node_2 before node_10."""

    def order(path: Path) -> list[str]:
        return [
            part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)
        ]

    with naming(folder):
        files = {e for e in folder.iterdir() if e.is_file() and not _BESIDE.fullmatch(e.name)}
    packed_copies = {each.with_name(f"{each.name}.gz") for each in files}
    return sorted(files - packed_copies, key=lambda each: (order(each), each.name))


def _read_folder(folder: Path, options: TraceOptions, remarks: Remarks) -> Devices:
    files = files_in(folder)
    chosen = chosen_files(files, options.select)
    if chosen:
        files, options = chosen, replace(options, select=None)
    with naming(folder):
        refuse_over(sum(file.stat().st_size for file in files), MAX_BYTES)
    parts, readings = {}, 0
    for file in files:
        remarks.file = file.name
        try:
            parts[file.name] = read_file(file, options, remarks)
        except NoTrace:
            remarks.warn("A file with no readings was left out.")
            continue
        readings += sum(len(each.values) for each in parts[file.name].channels)
        with naming(folder):
            refuse_over(readings, MAX_READINGS, "readings")
    remarks.file = ""
    with naming(folder):
        return _joined(parts, bool(chosen), remarks)


def chosen_files(files: list[Path], select: str | None) -> list[Path]:
    """The files that --select names. It may name devices inside them instead."""
    titles = [*(file.name for file in files), *(file.stem for file in files)]
    found = {at % len(files) for at in names.matching(select, titles)} if select else set()
    return [files[at] for at in sorted(found)]


def _joined(parts: dict[str, Devices], chosen: bool, remarks: Remarks) -> Devices:
    if not parts:
        raise NoTrace(
            "no file at the top of the folder holds readings. Name a trace file, or a folder "
            "of them."
        )
    kinds = {(part.format, part.scope): title for title, part in parts.items()}
    if len(kinds) > 1:
        raise TraceError(
            f"{some(kinds.values())} are different kinds of log, and may measure the same load. "
            "Keep the files of one kind (see --select), or read one file at a time."
        )
    files = {
        title: [replace(each, name=f"{title}/{each.name}".rstrip("/")) for each in part.channels]
        for title, part in parts.items()
    }
    if len(parts) > 1 and next(iter(files.values()))[0].time_s[0] < EPOCH_S[0]:
        remarks.warn(
            "The files' times have no date, and the files were added up. If they are separate "
            "runs, read one at a time."
        )
    channels = totals.without_total_files(files, remarks)
    if not chosen:
        titles = sorted({each.name.partition("/")[0] for each in channels})
        stems = [Path(title).stem for title in titles]
        if any(names.direction_of(stem) == "in" for stem in stems):  # 'out' alone is any log
            same_load.refuse_directions(stems, "--select")
        same_load.refuse_views(titles, None)
    limits = [part.limit_w for part in parts.values() for _ in part.channels]
    return replace(
        next(iter(parts.values())),
        channels=channels,
        limit_w=None if None in limits else float(np.mean(np.array(limits))),
        averaging_s=max(part.averaging_s for part in parts.values()),
        one_clock=False,
    )
