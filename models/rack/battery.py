"""A rack's battery: backup first, and a shaver of spikes with the charge above its reserve."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, aligned
from powerctl.models.core.compiled import inlined, kernel, lag_share, span
from powerctl.models.core.device import Fields, Opening, Poll
from powerctl.models.core.ledger import book
from powerctl.models.core.parameters import Parameters, assumed, key
from powerctl.models.core.spec import Spec
from powerctl.models.core.storage import (
    NO_TAPER_W,
    Cell,
    build_cell,
    cell_flow,
    taper_fall_w,
    tapered_w,
)
from powerctl.models.rack.store import Fitting, RackBus, RackStore


class RackBattery(Parameters):
    """A battery in every rack of the site, or of one building. It needs this table to exist."""

    enabled: bool = key(True, live=True)
    """Switch."""
    energy_kwh: float = assumed(3.3, (1.6, 8.8), ge=1e-4, le=1e4)
    """Usable energy."""
    power_kw: float = assumed(132, (100, 200), ge=1e-3, le=1e4, live=True)
    """Discharge limit."""
    charge_kw: float = assumed(6, (1.5, 12), gt=0, le=1e4, live=True)
    """Recharge power."""
    round_trip_efficiency: float = assumed(0.92, (0.85, 0.96), ge=0.5, le=1)
    """Out ÷ in."""
    reserve_share: float = assumed(0.7, (0.5, 0.9), ge=0, le=1, live=True)
    """Charge kept for backup."""
    spike_share: float = assumed(0.1, (0.05, 0.3), ge=0, live=True)
    """It shaves load that is this far above the rack's mean."""
    mean_s: float = assumed(20, (5, 60), gt=0)
    """Time constant of that mean."""
    threshold_kw: float | None = key(None, gt=0, live=True)
    """A fixed load to shave above, in place of spike_share."""
    taper_s: float = assumed(5, (1, 20), ge=0, le=3600)
    """Time over which full power tapers off at its reserve or when full; not in a utility loss."""
    initial_soc: float = key(1.0, ge=0, le=1)
    """Charge at the start."""


class Shelf(NamedTuple):
    cell: Cell
    charge_w: float
    reserve_j: float
    threshold_per_mean: float
    threshold_w: float
    follow: float
    out_fall_w: float  # of a taper, in a step
    in_fall_w: float


class Shelves(NamedTuple):
    setting: Fitting
    places: tuple[int, ...]
    energy_j: Floats
    mean_w: Floats
    moved_j: Floats  # a building's total, at its first rack


class RackBatteries(RackStore):
    name, label, absent = "rack_battery", "Rack batteries", RackBattery(enabled=False)

    class Tables(Parameters):
        rack_battery: RackBattery | None = None

    BuildingTables = Tables

    def build(self, spec: Spec) -> Shelves:
        energy_j = self.by_rack(lambda keys: keys.initial_soc) * self.capacities_j()
        fitting, racks = self.in_force(spec, (), {}), spec.rack_count
        arrays = energy_j, np.zeros(racks), np.zeros(racks)
        return Shelves(fitting, self.places, *map(aligned, arrays))

    def unit(self, keys: RackBattery) -> tuple[float, float, float]:
        return keys.energy_kwh * 3.6e6, keys.power_kw * 1e3, 1.0

    def constants(self, keys: RackBattery, step_s: float) -> tuple[float, ...]:
        capacity_j, power_w, _ = self.unit(keys)
        shelf = Shelf(
            cell=build_cell(capacity_j, power_w, keys.round_trip_efficiency, step_s),
            charge_w=keys.charge_kw * 1e3,
            reserve_j=keys.reserve_share * capacity_j,
            threshold_per_mean=0.0 if keys.threshold_kw else 1 + keys.spike_share,
            threshold_w=(keys.threshold_kw or 0.0) * 1e3,
            follow=lag_share(step_s, keys.mean_s),
            out_fall_w=taper_fall_w(power_w, keys.taper_s, step_s),
            in_fall_w=taper_fall_w(keys.charge_kw * 1e3, keys.taper_s, step_s),
        )
        return *shelf.cell, *shelf[1:]

    def reserves(self) -> Floats:
        return self.by_rack(lambda keys: keys.reserve_share)

    def settle(self, opening: Opening) -> None:
        """Take the mean of `shaving_w` off the opening load.

        A full battery shaves only a mean load that is over its fixed threshold. For one that is
        part full, the load is taken to be one standard deviation to either side of its mean.
        """
        super().settle(opening)
        mean_w, soc = self.racks.mean_it_w, self.state.energy_j / self.capacities_j().clip(1e-30)
        threshold_w = self.by_rack(lambda keys: (keys.threshold_kw or 0) * 1e3)
        spike_w = mean_w * self.by_rack(lambda keys: keys.spike_share)
        above_w = np.where(threshold_w > 0, mean_w - threshold_w, -spike_w)
        out_w = self.by_rack(lambda keys: keys.power_kw * 1e3 * keys.enabled)
        out_w *= soc > self.reserves()
        in_w = self.by_rack(lambda keys: keys.charge_kw * 1e3 * keys.enabled) * (soc < 1)
        swing_w = np.multiply.outer([-1, 1], opening.deviation_w * (soc < 1))
        shaved_w = np.clip(above_w + swing_w, -in_w, out_w).mean(axis=0)
        opening.shaved_w = np.where(soc < self.reserves() - 1e-9, -in_w, shaved_w) * (mean_w > 0)

    def poll(self, poll: Poll) -> Fields:
        """A recharge is left out of the hidden load: it lasts, so it counts as load."""
        if not self.keys:
            return {}
        given_w = np.maximum(-poll.mean(self.name, self.state.energy_j), 0.0)
        return {"device_hidden_mw": self.spec.topology.sum_racks(given_w) / 1e6}


@kernel
def shaving_w(shelf: Shelf, energy_j: float, load_w: float, mean_w: float) -> float:
    """Return the power that the firmware asks for while the rack has a supply, in watts.

    P = max(load − threshold, −charge power), so it discharges above the threshold and recharges in
    the room beneath it. Under its reserve it only recharges, whatever the load, and that recharge
    tapers as it nears the reserve.
    """
    above_w = load_w - shelf.threshold_w - shelf.threshold_per_mean * mean_w
    short_w = (shelf.reserve_j - energy_j) * shelf.cell.in_w_per_j
    most_w = -tapered_w(short_w, shelf.in_fall_w) if short_w > 0.0 else above_w
    return max(min(above_w, most_w), -shelf.charge_w)


@inlined
def _shelf(row: Floats) -> Shelf:
    cell = Cell(row[0], row[1], row[2], row[3], row[4], row[5], row[6])
    return Shelf(cell, row[7], row[8], row[9], row[10], row[11], row[12], row[13])


@inlined
def step_rack_batteries(batteries: Shelves, bus: RackBus, booked: Floats) -> None:
    """Step a building's batteries.

    While any of its supplies falls short, each battery gives at least what its own supply cannot,
    until it is empty, and none recharges.
    """
    fitting, (bus_w, most_w, building, first, last, fed) = batteries.setting, bus
    if not fitting.on[building]:
        return
    shelf = _shelf(fitting.constants[building])
    if not _follow_loads(batteries, shelf, bus_w, first, last) and fed:
        full_j = (last - first) * shelf.cell.capacity_j
        book(booked, batteries.places, (0.0, 0.0, full_j / fitting.capacity_j))
        return
    keep_j, out_fall_w = (shelf.reserve_j, shelf.out_fall_w) if fed else (0.0, NO_TAPER_W)
    total_w = lost_w = stored_j = moved_w = 0.0
    for rack in span(first, last):
        load_w, energy_j = bus_w[rack], batteries.energy_j[rack]
        wanted_w = shaving_w(shelf, energy_j, load_w, batteries.mean_w[rack])
        wanted_w = wanted_w if fed else max(wanted_w, max(load_w - most_w[rack], 0.0))
        working = fitting.in_service[rack] & (load_w > 0.0)
        wanted_w = wanted_w if working else 0.0
        fall_w = out_fall_w if wanted_w > 0.0 else shelf.in_fall_w
        power_w, loss_w = cell_flow(shelf.cell, energy_j, wanted_w, keep_j, fall_w)
        energy_j -= (power_w + loss_w) * shelf.cell.step_s
        batteries.energy_j[rack], bus_w[rack] = energy_j, load_w - power_w
        total_w += power_w
        lost_w += loss_w
        stored_j += energy_j
        moved_w += abs(power_w + loss_w)
    batteries.moved_j[first] += moved_w * shelf.cell.step_s
    book(booked, batteries.places, (total_w, lost_w, stored_j / fitting.capacity_j))


@inlined
def _follow_loads(batteries: Shelves, shelf: Shelf, bus_w: Floats, first: int, last: int) -> bool:
    """Update the mean loads, and return whether any battery has work. Mostly, none has."""
    busy = 0
    for rack in span(first, last):
        load_w = bus_w[rack]
        mean_w = batteries.mean_w[rack] + shelf.follow * (load_w - batteries.mean_w[rack])
        batteries.mean_w[rack] = mean_w
        spike = load_w > shelf.threshold_w + shelf.threshold_per_mean * mean_w
        busy += spike | (batteries.energy_j[rack] < shelf.cell.capacity_j)
    return busy > 0


@kernel
def draw_on_batteries(
    batteries: Shelves, building: int, first: int, last: int, wanted_w: float, values: Floats
) -> float:
    """Take more power from a building's batteries, after their step. Returns what they gave."""
    fitting, total_w = batteries.setting, 0.0
    cell = _shelf(fitting.constants[building]).cell
    for rack in range(first, last if fitting.on[building] else first):
        each_w = (wanted_w - total_w) / (last - rack) * fitting.in_service[rack]
        power_w, loss_w = cell_flow(cell, batteries.energy_j[rack], each_w, 0.0, NO_TAPER_W)
        batteries.energy_j[rack] -= (power_w + loss_w) * cell.step_s
        batteries.moved_j[first] += (power_w + loss_w) * cell.step_s
        book(values, batteries.places, (power_w, loss_w))
        total_w += power_w
    return total_w
