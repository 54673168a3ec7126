"""A job's measured trace: its keys, and the shape that drives the racks."""

from typing import Literal, NamedTuple

from powerctl.models.compiled import Floats
from powerctl.models.parameters import Parameters, key

Scope = Literal["gpu", "node", "site"]


class TraceKeys(Parameters):
    trace: str | None = key(
        None, "A measured shape, in place of period_s, compute_share and swing", path=True
    )
    trace_scope: Scope | None = key(None, "What a device of the trace is; default: detected")
    trace_limit_w: float | None = key(
        None, "A device's full power; default: the limit in the log, or else its peak", gt=0
    )
    trace_loop: bool = key(True, "Repeat the trace; otherwise the job stops at its end")


class MeasuredShape(NamedTuple):
    """A trace on an even time grid: shares of full power, or watts where the scope is `site`."""

    level: Floats
    interval_s: float
    scope: Scope
