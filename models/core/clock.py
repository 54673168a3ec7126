"""Integer ticks, in frames."""

from datetime import datetime
from typing import Self

from pydantic import model_validator

from powerctl.models.core.compiled import record_type
from powerctl.models.core.parameters import YEAR_S, Parameters, key

FRAME_S = 0.1
MAX_STEPS = 50_000_000

# `frame_steps` counts the steps taken in the open frame. `pace_stale` asks for job paces and
# rack loads to be derived again before the next frame. `notable` asks for a return to Python when
# the frame closes, because something happened that belongs in the log.
CLOCK = record_type(
    floats="step_s", ints="tick frame_ticks frame_steps", flags="pace_stale notable"
)


class Run(Parameters):
    """The emulated time."""

    duration_s: float = key(600, "Length of the run", gt=0, le=YEAR_S)
    step_s: float = key(0.01, "Time step", ge=0.001, le=1)
    seed: int = key(0, "Seed of every random draw", ge=0, lt=2**32)
    start_time: datetime | None = key(None, "Local date and time at the start", strict=False)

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

    def ticks(self, seconds: float) -> int:
        return round(seconds / self.step_s)

    def period_ticks(self, seconds: float) -> int:
        return max(1, self.ticks(seconds))

    def seconds(self, ticks: int) -> float:
        return round(ticks * self.step_s, 9)
