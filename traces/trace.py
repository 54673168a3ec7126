"""A measured trace, however it was logged."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray


class TraceError(ValueError):
    """A trace that cannot be read. The message names the file, the cause and the fix."""


@dataclass(frozen=True, eq=False)
class Trace:
    format: str
    devices: int
    time_s: NDArray[np.float64]  # an even grid from 0, over the time that all devices cover
    power_w: NDArray[np.float64]  # the sum of the devices
    scope: Literal["gpu", "node", "site"] | None = None  # where the format tells
    limit_w: float | None = None  # of one device, where the log records it
    warnings: tuple[str, ...] = ()
