"""Readers of measured power traces."""

from powerctl.traces.reading import read_trace
from powerctl.traces.trace import Trace, TraceError

__all__ = ["Trace", "TraceError", "read_trace"]
