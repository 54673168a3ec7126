"""Whether a folder's files are the devices of one trace, or a trace each."""

from dataclasses import replace
from pathlib import Path

from powerctl.traces import names
from powerctl.traces.columns.clock import EPOCH_S
from powerctl.traces.opening.source import naming
from powerctl.traces.options import Grouping, TraceOptions
from powerctl.traces.reading import files_in, read_file
from powerctl.traces.remarks import Remarks
from powerctl.traces.trace import FoundTrace, TraceError

MAX_DEPTH = 4
LEAST_SHARED = 0.1  # of the shortest file: logs that follow each other may overlap a little
_OUR_OUTPUT = ("summary.json", "results.csv")


def find(
    path: Path, grouping: Grouping | None, options: TraceOptions, depth: int = 0
) -> list[FoundTrace]:
    with naming(path):
        if not path.is_dir():
            return [FoundTrace(path)]
        inner = sorted(
            each for each in path.iterdir() if depth < MAX_DEPTH and _may_hold_traces(each)
        )
    files = files_in(path)
    if grouping or len(files) < 2:
        combined, reason = grouping == "combine", f"--{grouping} was given" if grouping else ""
    else:
        combined, reason = _belong_together(files, options)
    found = (
        [FoundTrace(path, reason)]
        if combined and files
        else [FoundTrace(file, reason) for file in files]
    )
    found += [each for folder in inner for each in find(folder, grouping, options, depth + 1)]
    return found if found or depth else [FoundTrace(path)]  # reading it says that it is empty


def _may_hold_traces(path: Path) -> bool:
    hidden = path.name.startswith((".", "__"))
    return path.is_dir() and not hidden and not any((path / name).exists() for name in _OUR_OUTPUT)


def _belong_together(files: list[Path], options: TraceOptions) -> tuple[bool, str]:
    if options.align == "start":
        return True, "its files overlap once they are lined up by their starts"
    spans, options = [], replace(options, select=None)
    for file in files:
        try:
            channels = read_file(file, options, Remarks()).channels
        except TraceError:
            continue
        spans.append((min(e.time_s[0] for e in channels), max(e.time_s[-1] for e in channels)))
        shared_s = min(end for _, end in spans) - max(start for start, _ in spans)
        if shared_s <= LEAST_SHARED * min(end - start for start, end in spans):
            return False, "the folder's files do not all overlap in time"
    if len(spans) < 2:
        return False, "the folder has no two readable files that overlap in time"
    if spans[0][0] < EPOCH_S[0] and all(names.has(file.stem, names.RUN) for file in files):
        return False, "the folder's files are named as separate runs"
    return True, "its files overlap in time"
