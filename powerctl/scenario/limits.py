"""The `[limits.NAME]` table."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import model_validator

from powerctl.models.core.parameters import REQUIRED, Parameters, key

MAX_LIMITS = 100
MIN_CYCLES = 2  # of `low_hz` in a spectrum's window; with fewer, a tone blurs into the mean
METER_KEYS = (
    *("window_s", "max_mw", "max_share", "average_s", "or_longer"),
    *("low_hz", "high_hz", "filter_order", "combine"),
)
KEYS_OF = {
    "voltage": ("min_pu", "max_pu", "max_deviation_pu", "average_s", "at"),
    "frequency": ("min_hz", "max_hz", "max_deviation_hz", "average_s"),
    "flicker": ("max_pst", "window_s", "at"),
}
"""The kinds that do not read the meter's power, and the keys of each."""


class Limit(Parameters):
    """A limit on how the utility meter may move, or on the voltage or the frequency."""

    kind: Literal["range", "ramp", "spectrum", "voltage", "frequency", "flicker"] = key(REQUIRED)
    """range: max − min in any window; ramp: largest change across a window; spectrum: largest
    sinusoid in the band, zero to peak; voltage, frequency: a band; flicker: Pst."""
    window_s: float | None = key(None, gt=0, le=86400)
    """Length of the window; default: for a spectrum 10 cycles of low_hz, and for flicker 600 s."""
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
    or_longer: bool = key(False)
    """Whether a ramp also holds every longer time to the same rate."""
    min_pu: float | None = key(None, ge=0, le=2)
    """The lowest voltage."""
    max_pu: float | None = key(None, gt=0, le=2)
    """The highest voltage."""
    max_deviation_pu: float | None = key(None, gt=0, le=1)
    """In place of those two: how far the voltage may be from 1 pu."""
    min_hz: float | None = key(None, ge=0, le=100)
    """The lowest frequency."""
    max_hz: float | None = key(None, gt=0, le=100)
    """The highest frequency."""
    max_deviation_hz: float | None = key(None, gt=0, le=100)
    """In place of those two: how far the frequency may be from its nominal."""
    max_pst: float | None = key(None, gt=0, le=1000)
    """The most short-term flicker."""
    at: Literal["bus", "meter"] | None = key(None)
    """Where the voltage is read; default: the site bus, but for flicker the meter."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        own = KEYS_OF.get(self.kind, METER_KEYS)
        for name, field in type(self).model_fields.items():
            if name != "kind" and name not in own and getattr(self, name) != field.default:
                raise ValueError(
                    f"a {self.kind} limit has no {name}. Remove it, or change the kind."
                )
        return self._check_bus() if self.kind in KEYS_OF else self._check_meter()

    def _check_bus(self) -> Self:
        if self.kind == "flicker":
            if self.max_pst is None:
                raise ValueError("it sets no limit. Add max_pst.")
            return self
        names = KEYS_OF[self.kind][:3]
        low, high, deviation = self.band
        if (deviation is None) == (low is None and high is None):
            fix = "Give {} or {} or both, or else {}.".format(*names)
            raise ValueError(f"its band is unclear. {fix}")
        if low is not None and high is not None and low >= high:
            raise ValueError("the band is empty. Set {} below {}.".format(*names))
        return self

    def _check_meter(self) -> Self:
        if self.or_longer and (self.kind != "ramp" or self.max_share or self.filtered):
            raise ValueError("or_longer is for a ramp in MW with no filter. Remove it.")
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
    def band(self) -> tuple[float | None, ...]:
        """The lowest and the highest voltage or frequency, and its largest deviation."""
        return tuple(getattr(self, name) for name in KEYS_OF[self.kind][:3])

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


@dataclass(frozen=True)
class BusLimit:
    """A limit on voltage, frequency or flicker, set apart from those that read megawatts."""

    keys: Limit
