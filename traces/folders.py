"""Whether a folder's files are the devices of one trace, or a trace each."""

from pathlib import Path

from powerctl.traces.options import Grouping, TraceOptions
from powerctl.traces.reading import read_trace
from powerctl.traces.trace import FoundTrace, TraceError


def find(path: Path, grouping: Grouping | None, options: TraceOptions) -> list[FoundTrace]:
    if not path.is_dir():
        return [FoundTrace(path)]
    if grouping != "each":
        try:
            read_trace(path, options)
            return [FoundTrace(path, "its files overlap in time")]
        except TraceError:
            if grouping == "combine":
                return [FoundTrace(path, "--combine")]
    files = sorted(filter(Path.is_file, path.iterdir()))
    return [FoundTrace(file, "its folder's files share no time") for file in files]
