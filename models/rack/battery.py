"""A rack's battery: backup first, and a shaver of spikes with the charge above its reserve."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.compiled import Floats, Ints, kernel, lag_share, span
from powerctl.models.core.parameters import Parameters, key
from powerctl.models.core.storage import Cell, build_cell, cell_flow


class RackBattery(Parameters):
    """A battery in every rack. It exists only if this table does."""

    enabled: bool = key(True, "Switch", live=True)
    energy_kwh: float = key(3.3, "Usable energy", "assumed", ge=1e-4, le=1e4)
    power_kw: float = key(132, "Discharge limit", "assumed", ge=1e-3, le=1e4, live=True)
    charge_kw: float = key(6, "Recharge power", "assumed", gt=0, le=1e4, live=True)
    round_trip_efficiency: float = key(0.92, "Out ÷ in", "assumed", ge=0.5, le=1)
    reserve_share: float = key(0.7, "Charge kept for backup", "assumed", ge=0, le=1, live=True)
    spike_share: float = key(
        0.1, "It shaves load that is this far above the rack's mean", "assumed", ge=0, live=True
    )
    mean_s: float = key(20, "Time constant of that mean", "assumed", gt=0)
    threshold_kw: float | None = key(
        None, "A fixed load to shave above, in place of spike_share", gt=0, live=True
    )
    initial_soc: float = key(1.0, "Charge at the start", ge=0, le=1)


class Shelf(NamedTuple):
    on: bool
    cell: Cell
    charge_w: float
    reserve_j: float
    threshold_per_mean: float
    threshold_w: float
    follow: float


class RackBatteries(NamedTuple):
    shelf: Shelf
    energy_j: Floats
    mean_w: Floats
    outages: Ints
    moved_j: Floats  # into and out of the cells of the racks stepped together, at the first of them


def build_shelf(keys: RackBattery | None, step_s: float) -> Shelf:
    keys = keys or RackBattery(enabled=False)
    capacity_j = keys.energy_kwh * 3.6e6
    return Shelf(
        on=keys.enabled,
        cell=build_cell(capacity_j, keys.power_kw * 1e3, keys.round_trip_efficiency, step_s),
        charge_w=keys.charge_kw * 1e3,
        reserve_j=keys.reserve_share * capacity_j,
        threshold_per_mean=0.0 if keys.threshold_kw else 1 + keys.spike_share,
        threshold_w=(keys.threshold_kw or 0.0) * 1e3,
        follow=lag_share(step_s, keys.mean_s),
    )


def build_rack_batteries(keys: RackBattery | None, step_s: float, racks: int) -> RackBatteries:
    shelf = build_shelf(keys, step_s)
    energy_j = np.full(racks, shelf.cell.capacity_j * (keys.initial_soc if keys else 0.0))
    return RackBatteries(
        shelf, energy_j, np.zeros(racks), np.zeros(racks, np.int64), np.zeros(racks)
    )


@kernel
def shaving_w(shelf: Shelf, energy_j: float, load_w: float, mean_w: float) -> float:
    """Discharge above the threshold and recharge beneath it; under the reserve, just recharge."""
    above_w = load_w - shelf.threshold_w - shelf.threshold_per_mean * mean_w
    # A joule of slack, or rounding would flip a battery at its reserve between the two laws.
    return -shelf.charge_w if energy_j < shelf.reserve_j - 1.0 else max(above_w, -shelf.charge_w)


@kernel
def step_rack_batteries(
    batteries: RackBatteries, bus_w: Floats, fed: bool, first: int, last: int
) -> tuple[float, float, float]:
    """Returns the racks' total terminal power, loss and stored energy."""
    shelf = batteries.shelf
    if not _follow_loads(batteries, bus_w, first, last) and fed:
        return 0.0, 0.0, (last - first) * shelf.cell.capacity_j
    keep_j = shelf.reserve_j if fed else 0.0
    total_w = lost_w = stored_j = moved_w = 0.0
    for rack in span(first, last):
        load_w, energy_j = bus_w[rack], batteries.energy_j[rack]
        wanted_w = shaving_w(shelf, energy_j, load_w, batteries.mean_w[rack]) if fed else load_w
        in_service = (batteries.outages[rack] == 0) & (load_w > 0.0)
        power_w, loss_w = cell_flow(shelf.cell, energy_j, wanted_w if in_service else 0.0, keep_j)
        energy_j -= (power_w + loss_w) * shelf.cell.step_s
        batteries.energy_j[rack], bus_w[rack] = energy_j, load_w - power_w
        total_w += power_w
        lost_w += loss_w
        stored_j += energy_j
        moved_w += abs(power_w + loss_w)
    batteries.moved_j[first] += moved_w * shelf.cell.step_s
    return total_w, lost_w, stored_j


@kernel
def _follow_loads(batteries: RackBatteries, bus_w: Floats, first: int, last: int) -> bool:
    """Update the means. Returns whether any battery has work: mostly, all are full and idle."""
    shelf, busy = batteries.shelf, 0
    for rack in span(first, last):
        load_w = bus_w[rack]
        mean_w = batteries.mean_w[rack] + shelf.follow * (load_w - batteries.mean_w[rack])
        batteries.mean_w[rack] = mean_w
        spike = load_w > shelf.threshold_w + shelf.threshold_per_mean * mean_w
        busy += spike | (batteries.energy_j[rack] < shelf.cell.capacity_j)
    return busy > 0
