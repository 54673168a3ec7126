"""The site at rest in each of many airs, with GPUs slowed as heat and the ceiling require."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from powerctl.comparison.loads import Hall
from powerctl.models.cooling import steady
from powerctl.models.cooling.design import NONE, size
from powerctl.models.cooling.heating import Heating
from powerctl.models.cooling.weather import HOUR_S, Air
from powerctl.models.core.arrays import Floats, Value
from powerctl.models.core.roots import rising_root
from powerctl.scenario.model import Scenario

CAPPING = ("dimmer", "three-band")
LEVEL_WITHIN = 3e-5


class Rest(NamedTuple):
    """Of a hall's buildings together, by case."""

    it_w: Floats
    network_w: Floats
    cooling_w: Floats
    grid_w: Floats
    water_kg_s: Floats
    supply_c: Floats
    gpu_c: Floats


def site_at_rest(scenario: Scenario, halls: list[Hall], air: Air) -> pd.DataFrame:
    """A row for each of the air's times."""
    airs, back = np.unique(np.round(np.column_stack(air[1:]), 3), axis=0, return_inverse=True)
    cool = [_highest(partial(_too_hot_k, scenario, hall), airs) for hall in halls]

    def rests(level: Floats, cases: np.ndarray | slice) -> list[Rest]:
        return [
            _rest(scenario, hall, np.minimum(level, most[cases]), airs[cases])
            for hall, most in zip(halls, cool, strict=True)
        ]

    allowed = np.ones(len(airs))
    if scenario.controller.kind in CAPPING:
        target_w = scenario.controller.target_share * scenario.site.ceiling_mw * 1e6
        allowed = _highest(
            lambda level, cases: sum(each.grid_w for each in rests(level, cases)) - target_w,
            np.arange(len(airs)),
        )
    by_hall = Rest._make(
        np.array(field) for field in zip(*rests(allowed, slice(None)), strict=True)
    )
    it_w, network_w, cooling_w, grid_w, water_kg_s = (field.sum(axis=0) for field in by_hall[:5])
    columns = {
        "dry_bulb_c": airs[:, 0],
        "wet_bulb_c": airs[:, 1],
        "supply_max_c": by_hall.supply_c.max(axis=0),
        "gpu_max_c": by_hall.gpu_c.max(axis=0),
        "it_mw": it_w / 1e6,
        "network_mw": network_w / 1e6,
        "cooling_mw": cooling_w / 1e6,
        "grid_mw": grid_w / 1e6,
        "pue": grid_w / (it_w + network_w),
        "evaporated_m3_h": water_kg_s * HOUR_S / 1e3,
        "throttled": np.min(cool, axis=0) < allowed,
        "capped": allowed < 1,
        "shut_down": np.any(
            [
                gpu_c >= scenario.platform_of(hall.table).shutdown_c
                for hall, gpu_c in zip(halls, by_hall.gpu_c, strict=True)
            ],
            axis=0,
        ),
    }
    return pd.DataFrame({name: values[back] for name, values in columns.items()})


def _highest(excess: Callable[[Floats, np.ndarray], Value], cases: np.ndarray) -> Floats:
    """By case, the highest level of the cap at which there is no excess."""
    level = np.ones(len(cases))
    if (over := excess(level, cases) > 0).any():
        own = cases[over]
        level[over] = rising_root(lambda each: excess(each, own), 0 * level[over], 1, LEVEL_WITHIN)
    return level


def _too_hot_k(scenario: Scenario, hall: Hall, level: Floats, airs: Floats) -> Floats:
    return _rest(scenario, hall, level, airs).gpu_c - scenario.platform_of(hall.table).throttle_c


def _rest(scenario: Scenario, hall: Hall, level: Floats, airs: Floats) -> Rest:
    design, tables = size(scenario, hall.table)
    heating, feed, racks = hall.heating_at(level), hall.feed, design.racks
    cooling_w = water_kg_s = supply_c = gpu_c = np.zeros(len(level))
    if design.kind != NONE:
        liquid_w, air_w = heating.split_w(design)
        load = steady.Load(
            liquid_w, hall.racks / racks, air_w @ hall.racks[:, None] / racks, heating.gpu_w
        )
        rest = steady.solve(design, tables, load, steady.Outdoors(*airs.T[:, :, None]))
        cooling_w, water_kg_s = rest.power_w[:, 0] * racks, rest.aisles.water_kg_s[:, 0] * racks
        supply_c = rest.loops.supply_c.max(axis=1)
        gpu_c = heating.peak_c(design, rest.loops.supply_c, rest.loops.speed).max(axis=1)
    it_w, network_w = heating.it_w, np.full(len(level), design.network_w * racks)
    # Losses go as the square of the load, so a swing adds to them. A job's racks swing together.
    variance_w2 = _variance_w2(heating)
    square_w2, swing_w2 = it_w**2 + variance_w2, variance_w2 @ hall.racks**2
    input_w = (it_w + feed["supply_idle_w"] + feed["supply_per_w"] * square_w2) @ hall.racks
    fed_w = input_w + cooling_w + network_w
    grid_w = fed_w + feed["distribution_per_w"] * (fed_w**2 + swing_w2)
    sums = it_w @ hall.racks, network_w, cooling_w, grid_w, water_kg_s
    return Rest._make([*(hall.copies * each for each in sums), supply_c, gpu_c])


def _variance_w2(heating: Heating) -> Floats:
    """Return the variance over time of a rack's load, taken as a square wave."""
    rest_s = np.maximum(heating.period_s - heating.busy_s, 1e-9)
    over_w = heating.gpus_w * (heating.top_w / np.maximum(heating.gpu_w, 1e-9) - 1)
    return np.where(rest_s > 1e-6, over_w**2 * heating.busy_s / rest_s, 0.0)
