"""PERC1, the planners' model of a load that ceases and reconnects, in one square dip."""

import math
from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats


class Perc1(NamedTuple):
    """The names are those of PSS/E and PowerWorld. Times are in seconds, and the rest per unit."""

    Lfm: float = 0.8
    nP: float = 0.0
    Ipmax: float = 1.0
    Fcease: float = 1.0
    Vcease: float = 0.5
    Tcease: float = 0.01
    Tdelay: float = 0.0
    Vrecon: float = 0.6
    Trecon: float = 0.05
    Tramp: float = 1.0
    Frecon: float = 1.0
    Tv: float = 0.02

    def share(self, time_s: Floats, voltage_pu: float, duration_s: float) -> Floats:
        """Return P ÷ P₀ through a dip that begins at 0 s, from 1 pu and back to it.

        What is on draws P₀ V^nP, up to a current of Ipmax on a base of P₀ ÷ Lfm. The voltage is
        filtered by Tv. Once that has been under Vcease for Tcease, and Tdelay more has passed, the
        share Fcease stops. Once it has been over Vrecon for Trecon, the share Frecon of that ramps
        back over Tramp. This is the behaviour that PERC Studio reports from runs in PSS/E.
        """
        volts = np.where(time_s < duration_s, voltage_pu, 1.0)
        draw = np.minimum(volts**self.nP, volts * self.Ipmax / self.Lfm)
        if voltage_pu >= self.Vcease:
            return draw
        under_s = self.Tv * math.log((1 - voltage_pu) / (self.Vcease - voltage_pu))
        depth = (1 - voltage_pu) * -math.expm1(-duration_s / self.Tv)  # as the dip ends, filtered

        def over_s(level_pu: float) -> float:
            return duration_s + self.Tv * max(math.log(depth / (1 - level_pu)), 0.0)

        if under_s >= duration_s or over_s(self.Vcease) - under_s < self.Tcease:
            return draw
        ceased_s = under_s + self.Tcease + self.Tdelay
        ramp_s = max(over_s(self.Vrecon) + self.Trecon, ceased_s)
        back = self.Frecon * np.clip((time_s - ramp_s) / max(self.Tramp, 1e-9), 0, 1)
        return draw * (1 - self.Fcease * (1 - back) * (time_s >= ceased_s))
