"""Readers of measured power traces. NumPy and pandas load with the first read."""

from collections.abc import Iterable
from pathlib import Path

from powerctl.traces.options import Grouping, TraceOptions, with_flags, with_keys
from powerctl.traces.trace import FoundTrace, Trace, TraceError

__all__ = [
    "FoundTrace",
    "Trace",
    "TraceError",
    "TraceOptions",
    "find_traces",
    "read_trace",
    "with_flags",
    "with_keys",
]


def read_trace(path: str | Path, options: TraceOptions | None = None) -> Trace:
    """Read a file, or a folder whose files are the devices of one trace."""
    from powerctl.traces import reading

    return reading.read_trace(Path(path), options or TraceOptions())


def find_traces(
    paths: Iterable[str | Path],
    grouping: Grouping | None = None,
    options: TraceOptions | None = None,
) -> list[FoundTrace]:
    """Which files and folders are one trace each. An unreadable file is left for `read_trace`."""
    from powerctl.traces import folders

    options = options or TraceOptions()
    return [found for path in paths for found in folders.find(Path(path), grouping, options)]
