"""Time as integer ticks, grouped into frames of about 0.1 s."""

from datetime import datetime, time
from typing import Self

from pydantic import model_validator

from powerctl.models.core.arrays import record_type
from powerctl.models.core.parameters import YEAR_S, Parameters, key

FRAME_S = 0.1
MAX_STEPS, NEVER_TICK = 50_000_000, 2**60
DEFAULT_START_HOUR = 12

CLOCK = record_type(floats="step_s", ints="tick frame_ticks frame_steps", flags="derive to_log")
"""The compiled loop's own record. `frame_steps` counts the steps taken in the open frame. As that
frame closes, the loop derives the racks' loads again if `derive` is set, and returns to Python
if `to_log` is. Devices set neither: their kernels return what changed."""


class Run(Parameters):
    """The emulated time."""

    duration_s: float = key(600, gt=0, le=YEAR_S)
    """Length of the run."""
    step_s: float = key(0.01, ge=0.001, le=1)
    """Time step."""
    seed: int = key(0, ge=0, lt=2**32)
    """Seed of every random draw."""
    start_time: datetime | None = key(None, strict=False)
    """Local date and time at the start."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.steps < 1:
            raise ValueError("duration_s is less than one step. Raise it, or lower step_s.")
        if self.steps > MAX_STEPS:
            raise ValueError(
                f"{self.steps:,} steps are past the limit of {MAX_STEPS:,}. "
                "Lower duration_s or raise step_s."
            )
        return self

    @property
    def steps(self) -> int:
        return self.ticks(self.duration_s)

    @property
    def frame_ticks(self) -> int:
        return self.period_ticks(FRAME_S)

    @property
    def time_of_day_s(self) -> float:
        """How long after midnight the run opens."""
        start = self.start_time or time(DEFAULT_START_HOUR)
        return start.hour * 3600.0 + start.minute * 60 + start.second

    def ticks(self, seconds: float) -> int:
        return round(seconds / self.step_s)

    def period_ticks(self, seconds: float) -> int:
        return max(1, self.ticks(seconds))

    def seconds(self, ticks: int) -> float:
        return round(ticks * self.step_s, 9)
