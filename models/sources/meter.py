"""The utility meter, its ceiling, and the run's totals."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.clock import Run
from powerctl.models.core.compiled import Floats, Record, Records, clip, kernel, record_type
from powerctl.models.core.parameters import REQUIRED, Parameters, key

# The ceiling moves from `from_w` to `to_w` over `ramp_ticks`, starting at `start_tick`. The
# meter is judged against `grace_w` where that is higher.
CEILING = record_type(floats="from_w to_w grace_w", ints="start_tick ramp_ticks")
PRESENT, COMING = range(2)  # the move in force, and the next that is announced
# `*_first_tick` is -1 until it happens. `load_*` is behind site storage.
TOTALS = record_type(
    floats="""
        grid_w load_w grid_window_w load_window_w load_peak_w grid_peak_w over_peak_w
        grid_j load_j it_j cooling_j network_j loss_j unserved_j burnt_j
        capacitor_loss_j rack_battery_loss_j site_storage_loss_j
    """,
    ints="over_ticks over_first_tick unserved_first_tick",
)


class Site(Parameters):
    """The connection to the utility, and what counts as holding."""

    ceiling_mw: float = key(REQUIRED, "Most power at the utility meter", gt=0, le=1e6, live=True)
    ceiling_window_s: float = key(1, "The meter's trailing mean is judged over this", gt=0, le=3600)
    min_throughput: float = key(0, "Least throughput at which the site holds", ge=0, le=1)
    grid_rules: list[str] = key([], "Bundled grid limits, by name", max_length=100)
    power_factor: float | None = key(None, "Adds reactive power to exports", gt=0, le=1)
    support_on_backup: bool = key(
        True, "In a utility loss, network and cooling run on backup outside the model", "assumed"
    )


class Meter(NamedTuple):
    ceiling: Records
    totals: Records
    window_w: Floats  # a ring of [meter, load behind storage]


def build_meter(site: Site, run: Run) -> Meter:
    ceiling, totals = np.zeros(2, CEILING), np.zeros(1, TOTALS)
    ceiling["from_w"] = ceiling["to_w"] = site.ceiling_mw * 1e6
    totals["over_first_tick"] = totals["unserved_first_tick"] = -1
    return Meter(ceiling, totals, np.zeros((run.period_ticks(site.ceiling_window_s), 2)))


@kernel
def ceiling_w(ceiling: Record, tick: int) -> float:
    along = clip((tick - ceiling.start_tick + 1) / (ceiling.ramp_ticks + 1), 0.0, 1.0)
    return (
        ceiling.to_w if along >= 1.0 else ceiling.from_w + along * (ceiling.to_w - ceiling.from_w)
    )


@kernel
def lowest_ahead_w(moves: Records, tick: int, lead_ticks: int) -> float:
    soon = tick + lead_ticks
    lowest_w = min(ceiling_w(moves[PRESENT], tick), ceiling_w(moves[PRESENT], soon))
    if soon >= moves[COMING].start_tick:
        return min(lowest_w, ceiling_w(moves[COMING], soon))
    return lowest_w


@kernel
def step_meter(meter: Meter, grid_w: float, load_w: float, tick: int, step_s: float) -> None:
    totals, ceiling, window_w = meter.totals[0], meter.ceiling[PRESENT], meter.window_w
    slot = tick % len(window_w)
    totals.grid_window_w += (grid_w - window_w[slot, 0]) / len(window_w)
    totals.load_window_w += (load_w - window_w[slot, 1]) / len(window_w)
    window_w[slot, 0], window_w[slot, 1] = grid_w, load_w
    totals.grid_w, totals.load_w = grid_w, load_w
    totals.grid_j += grid_w * step_s
    totals.load_j += load_w * step_s
    totals.grid_peak_w = max(totals.grid_peak_w, grid_w)
    totals.load_peak_w = max(totals.load_peak_w, totals.load_window_w)

    allowed_w = max(ceiling_w(ceiling, tick), ceiling.grace_w)
    if totals.grid_window_w > allowed_w * (1 + 1e-9):  # the running mean carries rounding
        totals.over_ticks += 1
        totals.over_peak_w = max(totals.over_peak_w, totals.grid_window_w - allowed_w)
        if totals.over_first_tick < 0:
            totals.over_first_tick = tick
