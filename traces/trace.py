"""A measured trace, however it was logged."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Scope = Literal["gpu", "node", "site"]
MAY_EXPORT = (
    "A meter reads negative while its site exports. To keep such readings, set --sign both. If "
    "they are faults, set --sign positive."
)


class TraceError(ValueError):
    """A trace that cannot be read. The message names the file, the cause and the fix."""


@dataclass(frozen=True, eq=False)
class Device:
    """One device's own readings, on the trace's clock."""

    name: str
    time_s: NDArray[np.float64]
    power_w: NDArray[np.float64]
    mean_w: float
    swing_w: float = 0.0


@dataclass(frozen=True, eq=False)
class Trace:
    format: str
    devices: int
    time_s: NDArray[np.float64]  # an even grid from 0, over the time that all devices cover
    power_w: NDArray[np.float64]  # the sum of the devices
    interval_s: float  # between one device's readings in the source; the grid may be finer
    mean_w: float  # of the sum, weighted by time
    peak_w: float
    scope: Scope | None = None  # where the format tells
    limit_w: float | None = None  # of one device, where the log records it
    averaging_s: float = 0.0  # what each reading is a mean over, or is held for, where known
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # how it was read
    swing_w: float = 0.0  # of the sum: 95th less 5th percentile
    by_device: tuple[Device, ...] = ()

    @property
    def duration_s(self) -> float:
        return float(self.time_s[-1])

    @property
    def resolution_s(self) -> float:
        """The shortest change that the source can show."""
        return max(self.interval_s, self.averaging_s)

    @property
    def may_export(self) -> bool:
        """Whether negative readings were dropped that may have been true."""
        return MAY_EXPORT in self.warnings

    def summary(self) -> dict[str, Any]:
        """What `powerctl trace --json` prints, apart from the period."""
        names = "format devices duration_s interval_s mean_w peak_w swing_w averaging_s scope"
        figures = {name: getattr(self, name) for name in (*names.split(), "limit_w")}
        by_device = [
            {"name": each.name, "mean_w": each.mean_w, "swing_w": each.swing_w}
            for each in self.by_device
        ]
        words = {"notes": list(self.notes), "warnings": list(self.warnings)}
        return figures | {"by_device": by_device} | words


@dataclass(frozen=True)
class FoundTrace:
    """A file or a folder that is one trace."""

    path: Path
    reason: str = ""  # why a folder was combined or split; empty for a file named on its own
