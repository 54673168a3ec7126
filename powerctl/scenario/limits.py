"""The `[limits.NAME]` table."""

from typing import Literal, Self

from pydantic import model_validator

from powerctl.models.core.parameters import REQUIRED, Parameters, key

MAX_LIMITS = 100
MIN_CYCLES = 2  # of `low_hz` in a spectrum's window; with fewer, a tone blurs into the mean


class Limit(Parameters):
    """A limit on how the utility meter may move."""

    kind: Literal["range", "ramp", "spectrum"] = key(REQUIRED)
    """range: max − min in any window; ramp: largest change across a window; spectrum: largest
    sinusoid in the band, zero to peak."""
    window_s: float | None = key(None, gt=0, le=86400)
    """Length of the window; a spectrum's default is 10 cycles of low_hz."""
    max_mw: float | None = key(None, gt=0, le=1e6)
    """The limit."""
    max_share: float | None = key(None, gt=0, le=1)
    """The limit as a share of site.ceiling_mw; with max_mw, the lesser applies."""
    average_s: float | None = key(None, gt=0, le=86400)
    """Take a trailing mean over this first."""
    low_hz: float | None = key(None, ge=1e-4, le=1e4)
    """Bottom of the band; for a range or ramp, of a filter applied first."""
    high_hz: float | None = key(None, ge=1e-4, le=1e4)
    """Top of that band."""
    filter_order: int = key(2, ge=1, le=4)
    """Of the Butterworth filter at each edge of that band."""
    combine: Literal["largest", "sum"] = key("largest")
    """Whether a spectrum reads the largest sinusoid in its band, or the sum of all."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.max_mw is None and self.max_share is None:
            raise ValueError("it sets no limit. Add max_mw or max_share.")
        if self.low_hz and self.high_hz and self.low_hz >= self.high_hz:
            raise ValueError("the band is empty. Set low_hz below high_hz.")
        if self.filter_order != 2 and not self.filtered:
            raise ValueError("only a range or ramp with a band has a filter. Remove filter_order.")
        if self.kind != "spectrum":
            if self.window_s is None:
                raise ValueError(f"a {self.kind} needs a window. Add window_s.")
            if self.combine != "largest":
                raise ValueError("only a spectrum has sinusoids to sum. Remove combine.")
        elif self.low_hz is None or self.high_hz is None:
            raise ValueError("a spectrum needs a band. Add low_hz and high_hz.")
        elif self.window_s and self.window_s * self.low_hz < MIN_CYCLES - 1e-9:
            raise ValueError(
                f"a window of {self.window_s:g} s cannot resolve {self.low_hz:g} Hz. "
                f"Raise window_s to at least {MIN_CYCLES / self.low_hz:.4g}, or leave it out."
            )
        return self

    @property
    def filtered(self) -> bool:
        return self.kind != "spectrum" and bool(self.low_hz or self.high_hz)

    def allowed_mw(self, rating_mw: float | None) -> float | None:
        """None if it depends on a rating that is not known."""
        if self.max_share is None:
            return self.max_mw
        if rating_mw is None:
            return None
        share_mw = self.max_share * rating_mw
        return min(share_mw, self.max_mw or share_mw)
