"""Puts every temperature, drive and integrator where the steady solver says."""

from collections import defaultdict

import numpy as np

from powerctl.models.cooling import aalc, steady
from powerctl.models.cooling.design import AALC, AIR, FACILITY, NONE, Design
from powerctl.models.cooling.heating import Heating
from powerctl.models.cooling.loop import plate_conductances_w_k
from powerctl.models.cooling.solved import solve_again
from powerctl.models.cooling.state import Thermal, stored_heat_j
from powerctl.models.cooling.steady import Outdoors
from powerctl.models.core.arrays import Floats, Ints
from powerctl.models.core.racks import Racks

SETTLED_W = 0.05


def settle_cooling(thermal: Thermal, racks: Racks, heating: Heating, air: Outdoors) -> bool:
    """Returns whether thermal caps moved, so that the loads must be derived and settled again."""
    site, buildings = thermal.site[0], thermal.buildings
    alike = defaultdict(list)
    for index, table in enumerate(buildings["table"]):
        if (design := thermal.design(index)).kind != NONE:
            alike[design, table].append(index)
    before_w = racks.thermal_cap_w.copy()
    thermal.node_w[:] = 0.0
    for (design, _), indices in alike.items():
        own = buildings["first_rack"][indices, None] + np.arange(int(design.racks))
        peak_c = _settle_alike(thermal, design, np.array(indices), own, heating.of(own), air)
        above_mean_w = np.maximum(racks.busiest_gpu_w - racks.mean_gpu_w, 0) * racks.gain
        thermal.chips.worst_die_c[own] += design.junction_k_w * above_mean_w[own]
        buildings["gpu_max_c"][indices] = thermal.chips.worst_die_c[own].max(axis=1)
        _throttle(racks, design, own, heating.top_w[own], peak_c, min(air.dry_c, design.supply_c))
        buildings["throttled"][indices] = (racks.thermal_cap_w[own] < design.limit_w).sum(axis=1)
    if alike:
        cooled = buildings[thermal.designs["kind"] != NONE]
        site["gpu_max_c"] = site["gpu_peak_c"] = cooled["gpu_max_c"].max()
        site["supply_max_c"] = cooled["supply_max_c"].max()
    site["throttled"], site["opening_j"] = buildings["throttled"].sum(), stored_heat_j(thermal)
    return bool(np.abs(racks.thermal_cap_w - before_w).max() > SETTLED_W)


def _settle_alike(
    thermal: Thermal, design: Design, indices: Ints, own: Ints, heating: Heating, air: Outdoors
) -> Floats:
    """Settle the buildings of one design, and return each rack's peak temperature.

    `own` holds the indices of their racks, with a row for each building.
    """
    first = thermal.buildings[indices[0]]
    pattern = thermal.loops[first["first_loop"] : first["last_loop"]]
    counts = pattern["last_rack"] - pattern["first_rack"]
    liquid_w, air_w = heating.split_w(design)
    by_loop_w = np.add.reduceat(liquid_w, np.cumsum(counts) - counts, axis=1) / counts
    gpu_w = heating.gpu_w[:, np.cumsum(counts) - counts]
    load = steady.Load(by_loop_w, counts / design.racks, air_w.mean(axis=1, keepdims=True), gpu_w)
    rest = solve_again(design, thermal.tables[first["table"]], load, air)

    at = thermal.buildings["first_loop"][indices, None] + np.arange(len(counts))
    _set_loops(thermal, design, at, rest)
    _set_buildings(thermal, design, indices, load, rest)
    on_rows_w = rest.loops.power_w * (design.kind != FACILITY)
    np.add.at(thermal.node_w, thermal.loops["row"][at], on_rows_w)
    thermal.node_w[1 + indices] = (rest.power_w - load.mean(on_rows_w))[:, 0] * design.racks

    inlet_c, flow = (
        np.repeat(thermal.loops[name][at], counts, axis=1) for name in ("supply_c", "flow")
    )
    chips, (typical_w_k, worst_w_k) = thermal.chips, plate_conductances_w_k(design, flow)
    chips.inlet_c[own], chips.worst_w_k[own] = inlet_c, worst_w_k
    for die_c, plate_c, power_w, plate_w_k in (
        (chips.die_c, chips.plate_c, heating.gpus_w / design.gpus, typical_w_k),
        (chips.worst_die_c, chips.worst_plate_c, heating.gpu_w, worst_w_k),
    ):
        plate_c[own] = np.minimum(inlet_c + power_w / plate_w_k, design.shutdown_c)
        die_c[own] = plate_c[own] + design.junction_k_w * power_w
    if design.kind == AIR:
        thermal.loops["sensed_c"][at] = chips.worst_die_c[own]
    return heating.peak_c(design, np.repeat(rest.loops.supply_c, counts, axis=1), flow)


def _set_loops(thermal: Thermal, design: Design, at: Ints, rest: steady.Steady) -> None:
    """A loop that would rest past the GPUs' shutdown has no equilibrium. It opens at that."""
    loops, integral = thermal.loops, rest.loops.drive
    supply_c = np.minimum(rest.loops.supply_c, design.shutdown_c)
    if design.kind == AALC:
        level = aalc.COOLANT_DUTIES[np.searchsorted(aalc.COOLANT_EDGES_C, supply_c - 1e-9)]
        integral = np.clip(integral - level - aalc.air_duty(rest.aisles.cold_c), 0, None)
        error_k = supply_c - design.supply_c
        integral = np.select([error_k > 0.01, error_k < -0.01], [aalc.MAX_INTEGRAL, 0], integral)
    loops["supply_c"][at] = loops["sensed_c"][at] = supply_c
    loops["return_c"][at] = supply_c + rest.loops.return_c - rest.loops.supply_c
    loops["drive"][at], loops["integral"][at] = rest.loops.drive, integral
    loops["flow"][at] = loops["speed"][at] = rest.loops.speed
    loops["plate_w_k"][at] = plate_conductances_w_k(design, rest.loops.speed)[0]


def _set_buildings(
    thermal: Thermal, design: Design, indices: Ints, load: steady.Load, rest: steady.Steady
) -> None:
    drive, water = load.mean(rest.loops.drive), rest.water
    cooler_fan = np.minimum(water.drive, 1.0)
    values = {
        "cold_c": rest.aisles.cold_c,
        "hot_c": rest.aisles.hot_c,
        "water_c": water.supply_c,
        "cooler_drive": water.drive,
        "cooler_fan": cooler_fan,
        "chilled_w": water.chilled_w,
        "supply_setpoint_c": rest.setpoint_c,
        "water_setpoint_c": water.setpoint_c,
        "supply_max_c": np.minimum(rest.loops.supply_c.max(axis=1), design.shutdown_c),
        "fan": cooler_fan if design.kind == FACILITY else drive,
        "valve": water.valve,
        "power_w": rest.power_w * design.racks,
    }
    for name, value in values.items():
        thermal.buildings[name][indices] = np.ravel(value)
    thermal.mains_c[indices, 0], thermal.mains_c[indices, 1] = water.supply_c, water.return_c


def _throttle(
    racks: Racks, design: Design, own: Ints, top_w: Floats, peak_c: Floats, cold_c: float
) -> None:
    """Move each thermal cap toward its equilibrium.

    The die's rise over `cold_c` is taken to go with its power. That understates the move, so
    repeated passes converge without overshoot.
    """
    room = (design.throttle_c - cold_c) / np.maximum(peak_c - cold_c, 1e-9)
    cap_w = np.maximum(room * top_w / racks.gain[own], design.min_w)
    computing = top_w / racks.gain[own] >= racks.top_w[own] - 1e-6
    # An inference rack draws less than its cap, and may be too hot all the same.
    biting = (computing | (room < 1)) & (cap_w < np.minimum(racks.cap_w, racks.uncapped_w)[own])
    racks.thermal_cap_w[own] = np.where(biting, cap_w, design.limit_w)
