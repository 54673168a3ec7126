"""Heat exchangers by the ε-NTU method, fitted to one rated point."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, Value
from powerctl.models.core.compiled import equation

FILM_EXPONENT = 0.8
CELLS = 64  # of a table, along each flow
SHARES = np.linspace(0, 1, CELLS + 1)
MAX_EFFECTIVENESS = 0.97


@equation
def counterflow(ntu: Value, ratio: Value) -> Value:
    """Return a counterflow exchanger's effectiveness, by the standard ε-NTU relation.

    ε = (1 − e^−x) ÷ (1 − Cr e^−x) with x = NTU (1 − Cr), in a form that also holds at Cr = 1.
    """
    gap = np.maximum(1 - ratio, 1e-12)
    stretched = -np.expm1(-ntu * gap) / gap
    return stretched / (1 + ratio * stretched)


def crossflow(ntu: Value, ratio: Value) -> Value:
    """Return a crossflow exchanger's effectiveness with both streams unmixed.

    ε = 1 − exp(NTU^0.22 (exp(−Cr NTU^0.78) − 1) ÷ Cr) is the usual textbook approximation.
    """
    return -np.expm1(ntu**0.22 * np.expm1(-ratio * ntu**0.78) / ratio)


class Exchanger(NamedTuple):
    """A unit at its rating. Each stream is a capacity rate."""

    effectiveness: Callable[[Value, Value], Value]
    heat_w: float
    approach_k: float  # hot outlet less cold inlet
    hot_w_k: float
    cold_w_k: float
    film_ratio: float  # the cold side's film conductance ÷ the hot side's

    @property
    def rated_effectiveness(self) -> float:
        inlets_k = self.approach_k + self.heat_w / self.hot_w_k
        return self.heat_w / (min(self.hot_w_k, self.cold_w_k) * inlets_k)

    def check(self, fix: str) -> None:
        if self.rated_effectiveness > MAX_EFFECTIVENESS:
            needed = f"{self.rated_effectiveness:.0%}"
            raise ValueError(f"that rating takes an effectiveness of {needed}. {fix}")

    def conductance_w_k(self, hot_share: Value, cold_share: Value) -> Value:
        """Return the heat moved for each kelvin between the inlets, at shares of the rated flows.

        Each side's film conductance goes as flow^0.8, as in the Modelica Buildings library.
        """
        hot_share, cold_share = np.maximum(hot_share, 1e-12), np.maximum(cold_share, 1e-12)
        resistance = self.film_ratio * hot_share**-FILM_EXPONENT + cold_share**-FILM_EXPONENT
        ua_w_k = self.rated_ua_w_k * (1 + self.film_ratio) / resistance
        streams_w_k = self.hot_w_k * hot_share, self.cold_w_k * cold_share
        least_w_k, most_w_k = np.minimum(*streams_w_k), np.maximum(*streams_w_k)
        return least_w_k * self.effectiveness(ua_w_k / least_w_k, least_w_k / most_w_k)

    def table(self, units: float, hot_share: float = 1.0) -> Floats:
        """[hot flow, cold flow]: the conductance of `units` of them. The kernels read this.

        `hot_share` is the share of its rated flow that each unit gets at the table's full flow.
        """
        table = units * self.conductance_w_k(hot_share * SHARES[:, None], SHARES)
        table[0], table[:, 0] = 0.0, 0.0
        return table

    @property
    def rated_ua_w_k(self) -> float:
        least_w_k, most_w_k = sorted((self.hot_w_k, self.cold_w_k))
        ntus = np.geomspace(1e-4, 1e4, 4001)
        reached = self.effectiveness(ntus, least_w_k / most_w_k)
        return least_w_k * float(np.interp(self.rated_effectiveness, reached, ntus))


@equation
def look_up(table: Floats, hot_share: Value, cold_share: Value) -> Value:
    """Return a conductance in W/K by bilinear interpolation. Both shares lie from 0 to 1."""
    row, column = np.int64(hot_share * (CELLS - 1e-9)), np.int64(cold_share * (CELLS - 1e-9))
    down, across = hot_share * CELLS - row, cold_share * CELLS - column
    upper = table[row, column] * (1 - across) + table[row, column + 1] * across
    lower = table[row + 1, column] * (1 - across) + table[row + 1, column + 1] * across
    return upper + down * (lower - upper)
