"""`powerctl.read_trace`: the trace readers, with options as keywords and the usual error."""

import os
import re
from dataclasses import fields, replace
from typing import Any

from powerctl import traces
from powerctl.errors import InputError
from powerctl.models.core.parameters import suggest
from powerctl.traces import Trace, TraceError, TraceOptions


class UnreadableTrace(InputError, TraceError):
    """Callers may catch either."""


def read_trace(
    path: str | os.PathLike[str], options: TraceOptions | None = None, **keywords: Any
) -> Trace:
    """Read a power log, or a folder whose files are the devices of one.

    The keywords are the flags of `powerctl trace`, as in `unit="kW"` or `from_s=60`.
    """
    names = [field.name for field in fields(TraceOptions)]
    for name in keywords:
        if name not in names:
            raise InputError(f"read_trace: no option is named '{name}'. {suggest(name, names)}")
    try:
        return traces.read_trace(os.fspath(path), replace(options or TraceOptions(), **keywords))
    except TraceError as error:
        flags = "|".join(name.replace("_", "-") for name in names)
        message = re.sub(
            rf"(?<![\w/-])--({flags})(?![\w-])", lambda flag: flag[1].replace("-", "_"), str(error)
        )
        raise UnreadableTrace(message) from None
