"""The shape of the average step: a square wave, as a sensor that averages would show it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from powerctl.traces.cells.numbers import Floats

BINS = 240
TROUGH_SHARES = np.arange(0.01, 0.9901, 0.0025)
_ACROSS_EDGE = np.linspace(-0.4, 0.4, 5)


class Wave(NamedTuple):
    high_w: float
    swing_w: float  # from the high level down to the low
    trough_share: float  # of the period
    blur_share: float  # the window of the moving mean, in periods
    rms_w: float  # of the readings about it

    @property
    def mean_w(self) -> float:
        return self.high_w - self.trough_share * self.swing_w

    @property
    def narrow_share(self) -> float:
        """The length of its shorter phase."""
        return min(self.trough_share, 1 - self.trough_share)

    def at(self, phase: Floats) -> Floats:
        return self.high_w - self.swing_w * in_trough(phase, self.trough_share, self.blur_share)


def in_trough(phase: Floats, trough_share: Floats | float, blur_share: float) -> Floats:
    """Return the share of a window about each phase that lies in a trough centred on phase 0."""

    def since_start(at: Floats) -> Floats:
        whole, part = np.divmod(at + trough_share / 2, 1)
        return whole * trough_share + np.minimum(part, trough_share)

    half = max(blur_share, 1e-4) / 2
    return (since_start(phase + half) - since_start(phase - half)) / (2 * half)


@dataclass(frozen=True, eq=False)
class Fold:
    """Readings by their place in the step, in narrow bins."""

    phase: Floats
    power_w: Floats
    weight: Floats  # each bin's share of the readings
    within_w2: float  # the variance inside the bins

    @classmethod
    def of(cls, phase: Floats, power_w: Floats) -> "Fold":
        _, bins, counts = np.unique((phase * BINS).astype(int), False, True, True)
        mean_w = np.bincount(bins, power_w) / counts
        within_w2 = float(np.mean((power_w - mean_w[bins]) ** 2))
        return cls(np.bincount(bins, phase) / counts, mean_w, counts / len(phase), within_w2)

    def waves(self, blur_share: float, edge_share: float = 0.0) -> list[Wave]:
        """Return the least-squares wave for each length of the trough, the best first.

        `edge_share` is the time that the load itself takes to rise or fall.
        """
        wide, thin = max(blur_share, edge_share), min(blur_share, edge_share)
        offsets = thin * _ACROSS_EDGE if thin else [0.0]
        low = np.mean(
            [in_trough(self.phase + each, TROUGH_SHARES[:, None], wide) for each in offsets], axis=0
        )
        mean_low, mean_w = low @ self.weight, self.power_w @ self.weight
        low, ripple_w = low - mean_low[:, None], self.power_w - mean_w
        swing_w = -(low * ripple_w) @ self.weight / np.maximum(low**2 @ self.weight, 1e-12)
        swing_w = np.maximum(swing_w, 0)
        rms_w = np.sqrt((ripple_w + swing_w[:, None] * low) ** 2 @ self.weight + self.within_w2)
        high_w = mean_w + swing_w * mean_low
        rows = np.c_[high_w, swing_w, TROUGH_SHARES, np.full(len(high_w), wide), rms_w]
        return [Wave(*row) for row in rows[np.argsort(rms_w, kind="stable")].tolist()]

    def as_logged(self) -> Wave:
        """Return the best wave that reaches both of its levels, with edges as slow as need be."""
        blurs = np.r_[0.002, 0.005, np.arange(0.01, 0.1, 0.01), np.arange(0.1, 0.501, 0.02)]
        best = (
            next(each for each in self.waves(blur) if each.narrow_share >= blur - 0.003)
            for blur in blurs
        )
        return min(best, key=lambda each: each.rms_w)
