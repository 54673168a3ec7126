"""What the energy taken at the meter costs, and the carbon that it stands for."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.results.series import Series

HOUR_S = 3600.0


class Rate(NamedTuple):
    """A price or a carbon intensity between edges, which are timed from the start of a run."""

    edges_s: Floats
    per_mwh: Floats

    def total(self, start_s: Floats, interval_s: float, grid_mw: Floats) -> float:
        """Return Σ power × ∫ rate dt over the intervals. Power that is exported earns nothing."""
        integral = np.r_[0, np.cumsum(self.per_mwh * np.diff(self.edges_s))]
        before, after = (np.interp(start_s + at, self.edges_s, integral) for at in (0, interval_s))
        return float(np.maximum(grid_mw, 0) @ (after - before) / HOUR_S)


class Rates(NamedTuple):
    energy: Rate | None
    carbon: Rate | None
    warnings: list[str]


def run_costs(
    rates: Rates, series: Series, steps: int, step_s: float, import_mw: float
) -> dict[str, float | None]:
    """Where only the latest rows were kept, only a constant rate can be applied to the run."""

    def total(rate: Rate | None) -> float | None:
        if rate is None or (series.rows < steps and np.ptp(rate.per_mwh)):
            return None
        if series.rows < steps:
            return rate.total(np.zeros(1), steps * step_s, np.array([import_mw]))
        return sum(
            rate.total(rows.time_s.to_numpy(), step_s, rows.grid_mw.to_numpy())
            for rows in series.batches(["time_s", "grid_mw"])
        )

    return {"energy_cost": total(rates.energy), "carbon_kg": total(rates.carbon)}
