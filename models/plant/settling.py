"""Puts every filter, store and breaker at the equilibrium of the opening load."""

from collections.abc import Callable

import numpy as np

from powerctl.models.cooling.heating import opening_heating
from powerctl.models.cooling.opening import settle_cooling
from powerctl.models.core.compiled import Floats
from powerctl.models.distribution.tree import steady_flows_w
from powerctl.models.loads.opening import opening_gpu_w
from powerctl.models.plant.series import COLUMN
from powerctl.models.plant.spec import PlantSpec
from powerctl.models.plant.state import PlantState
from powerctl.models.sources.site_storage import margin_w

MAX_THROTTLE_MOVES = 60


def settle(spec: PlantSpec, state: PlantState, derive: Callable[[], None]) -> tuple[float, Floats]:
    """Returns the site's peak load, and the mean GPU draw by job, for the first poll.

    `derive` works out the racks' loads from their caps.
    """
    racks, workload, tree = state.racks, state.workload, state.tree
    for _ in range(MAX_THROTTLE_MOVES):
        derive()
        gpu_w, gpu_deviation_w = opening_gpu_w(workload, racks)
        it_w = racks.fixed_w + racks.gpu_count * gpu_w
        racks.mean_gpu_w[:], racks.mean_it_w[:] = gpu_w, it_w
        if not settle_cooling(state.thermal, racks, tree, opening_heating(workload, racks)):
            break
    for means in (racks.mean_input_w, racks.usual_w):
        means[:] = it_w
    state.capacitors.mean_w[:] = state.batteries.mean_w[:] = it_w

    tree.flow_w[:] = steady_flows_w(spec, tree, it_w, tree.cooling_w)
    working = (racks.job >= 0) & (workload.jobs["envelope"][np.maximum(racks.job, 0)] > 0)
    peak_it_w = racks.fixed_w + racks.gpu_count * np.where(
        working, np.maximum(racks.top_w, gpu_w), gpu_w
    )
    peak_w = steady_flows_w(spec, tree, peak_it_w, tree.cooling_w)[0]
    _warm_breakers(spec, state, racks.gpu_count * gpu_deviation_w)
    load_w = steady_flows_w(spec, tree, it_w - _shaved_w(state, it_w), tree.cooling_w)[0]
    if workload.site_job >= 0:
        job = workload.jobs[workload.site_job]
        levels_w = workload.opening_levels[workload.site_job] * job["envelope"]
        tree.flow_w[:] = tree.heat[:] = tree.goal_heat[:] = 0.0
        tree.flow_w[0] = load_w = levels_w.mean()
        peak_w = levels_w.max()
    _settle_meter(state, load_w)

    bins, jobs = np.maximum(racks.job + 1, 0), len(workload.jobs)
    workload.jobs["it_w"] = np.bincount(bins, it_w, jobs + 1)[1:]
    job_gpu_w = np.bincount(bins, gpu_w * racks.working_gpus, jobs + 1)[1:]
    return float(peak_w), job_gpu_w / np.maximum(workload.jobs["gpus"], 1)


def _shaved_w(state: PlantState, it_w: Floats) -> Floats:
    """What rack batteries take off a mean load that is over their fixed threshold."""
    batteries, shelf = state.batteries, state.batteries.shelf
    able = (batteries.energy_j > shelf.reserve_j) & (shelf.on and shelf.threshold_w > 0)
    return np.clip(it_w - shelf.threshold_w, 0, shelf.cell.power_w) * able


def _warm_breakers(spec: PlantSpec, state: PlantState, rack_deviation_w: Floats) -> None:
    tree, tray = state.tree, state.capacitors.tray
    if tray.on:
        rack_deviation_w = np.maximum(rack_deviation_w - tray.power_w, 0.0)
    deviation_w = spec.topology.sum_racks(rack_deviation_w)
    heat = (tree.flow_w[1:] ** 2 + deviation_w[1:] ** 2) / tree.rating_w[1:] ** 2
    tree.goal_heat[1:] = heat
    # An overload that trips has no equilibrium. It opens as if it had been at its rating.
    tree.heat[1:] = np.where(heat < tree.trip_heat, heat, np.nextafter(1.0, 0.0))


def _settle_meter(state: PlantState, load_w: float) -> None:
    store, inverter, totals = state.site_store.state, state.site_store.inverter, state.meter.totals
    ceiling_w = state.meter.ceiling["to_w"][0]
    store["mean_w"] = store["aim_w"] = grid_w = load_w
    store["margin_w"] = margin_w.py_func(inverter, ceiling_w)  # type: ignore[attr-defined]
    if inverter.on and inverter.hold_ceiling and store["energy_j"][0] > 0:
        held_w = min(load_w, ceiling_w - store["margin_w"][0])
        grid_w = max(held_w, load_w - inverter.cell.power_w)
    state.meter.window_w[:] = grid_w, load_w
    totals["grid_window_w"], totals["load_window_w"] = grid_w, load_w

    row = state.last_row
    row[COLUMN.grid_mw], row[COLUMN.site_storage_mw] = grid_w / 1e6, (load_w - grid_w) / 1e6
    row[COLUMN.site_storage_soc] = store["energy_j"][0] / inverter.cell.capacity_j
    row[COLUMN.capacitor_soc] = state.capacitors.energy_j[0] / state.capacitors.tray.capacity_j
    batteries = state.batteries
    row[COLUMN.rack_battery_soc] = batteries.energy_j[0] / batteries.shelf.cell.capacity_j
