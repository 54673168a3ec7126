"""A job's measured trace: its keys, and the shape that drives the racks."""

from typing import Literal, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.models.core.parameters import Parameters, key
from powerctl.models.core.samples import highest_stretch, quantile_means

Scope = Literal["gpu", "node", "site"]
OPENING_LEVELS, POINTS_A_SAMPLE = 32, 8


class TraceKeys(Parameters):
    trace: str | None = key(None, path=True)
    """A measured shape, in place of period_s, compute_share, compute_level and swing."""
    trace_scope: Scope | None = key(None)
    """What a device of the trace is; default: detected."""
    trace_limit_w: float | None = key(None, gt=0)
    """A device's full power; default: the limit in the log, or else its peak."""
    trace_loop: bool = key(True)
    """Repeat the trace; otherwise the job stops at its end."""
    trace_align: Literal["clock", "start"] | None = key(None)
    """Line devices up by their clocks, or by their first readings; default: clock."""
    trace_from_s: float | None = key(None, ge=0, le=1e9)
    """Skip the trace before this time."""
    trace_to_s: float | None = key(None, gt=0, le=1e9)
    """Skip the trace after this time."""
    trace_time_column: str | None = key(None)
    """Its name or position; default: detected."""
    trace_power_column: str | None = key(None)
    """Names or positions, with commas or *; default: detected."""
    trace_device_column: str | None = key(None)
    """Its name or position; default: detected."""
    trace_devices: int | None = key(None, ge=1, le=100_000)
    """How many devices take turns in rows that do not name them."""
    trace_select: str | None = key(None)
    """The devices to keep, with commas or *; default: all."""
    trace_unit: (
        Literal["uW", "mW", "W", "kW", "MW", "J", "mJ", "uJ", "kJ", "Wh", "kWh", "MWh"] | None
    ) = key(None)
    """Of the power column, or of an energy counter; default: detected."""
    trace_interval_s: float | None = key(None, gt=0, le=1e9)
    """Time between a device's rows, in place of a time column."""
    trace_time_unit: Literal["ns", "us", "ms", "s", "min", "h", "d"] | None = key(None)
    """Of a time column that holds numbers; default: detected."""
    trace_date_order: Literal["dmy", "mdy", "ymd"] | None = key(None)
    """Of dates such as 01/02/2026; default: detected."""
    trace_decimal: Literal["point", "comma"] | None = key(None)
    """The decimal mark, in numbers such as 1,234; default: detected."""
    trace_sheet: str | None = key(None)
    """Of a workbook; default: the one that holds a trace."""
    trace_energy: Literal["counter", "interval"] | None = key(None)
    """Whether energy is a running sum, or each interval's; default: detected."""
    trace_header_row: int | None = key(None, ge=1)
    """The line that names the columns, counted from 1; default: detected."""
    trace_time_format: str | None = key(None)
    """How the times are written, in strptime's codes; default: detected."""
    trace_sign: Literal["positive", "negative", "both"] | None = key(None)
    """The sign that a load has in the log, or both if it may export; default: positive."""
    trace_where: str | None = key(None)
    """The rows to keep, as COLUMN=VALUES or COLUMN!=VALUES; default: all."""


class MeasuredShape(NamedTuple):
    """A trace on an even time grid: shares of full power, or watts where the scope is `site`."""

    level: Floats
    interval_s: float
    scope: Scope
    opening_s: float = 30.0  # the stretch at whose mean the plant settles

    @property
    def pass_s(self) -> float:
        """How long one uncapped pass takes."""
        return (len(self.level) - 1) * self.interval_s

    def extremes_s(self, from_s: float, reach_s: float, span_s: float) -> dict[str, float]:
        """Return how long after `from_s` the highest and the lowest stretch of that span begin."""
        rows = np.arange(min(len(self.level), max(int(reach_s / self.interval_s), 1)))
        level = np.take(self.level, round(from_s / self.interval_s) + rows, mode="wrap")
        width = max(round(span_s / self.interval_s), 1)
        found = {"highest": highest_stretch(level, width), "lowest": highest_stretch(-level, width)}
        return {word: float(row * self.interval_s) for word, row in found.items()}

    def opening_levels(self) -> Floats:
        """Return equally likely levels of the stretch on which the plant settles."""
        start = self.level[: int(min(self.opening_s / self.interval_s, 1e12)) + 1]
        if self.scope != "site":  # racks follow the line between samples
            at = np.linspace(0, len(start) - 1, 2 * POINTS_A_SAMPLE * len(start) + 1)[1::2]
            start = np.interp(at, np.arange(len(start)), start)
        return quantile_means(start, OPENING_LEVELS)
