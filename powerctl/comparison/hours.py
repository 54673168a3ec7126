"""The site at rest in each of many airs, with GPUs slowed as heat and the ceiling require."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from powerctl.comparison.loads import Hall, mean_demand
from powerctl.comparison.pulses import with_pulses
from powerctl.controllers.dimmer import storage_loss_mw
from powerctl.models.cooling import air_hall, steady
from powerctl.models.cooling.design import AIR, NONE, size
from powerctl.models.cooling.heating import Heating
from powerctl.models.cooling.weather import HOUR_S, Air
from powerctl.models.core.arrays import Floats, Value
from powerctl.models.core.roots import rising_root
from powerctl.models.sources.site_storage import MAX_MARGIN_SHARE
from powerctl.scenario.model import Scenario

UNMOVED_BY_THE_CEILING = ("static", "none")
LEAVING_THE_STORE_NO_ROOM = ("three-band", "predictive")
LEVEL_WITHIN = 3e-5
MOST_ROUNDS, ROUND_WITHIN = 8, 3e-3
STRETCH = "stretch"


class Rest(NamedTuple):
    """Of a hall's buildings together, by case."""

    it_w: Floats
    network_w: Floats
    cooling_w: Floats
    grid_w: Floats
    evaporated_kg_s: Floats
    water_kg_s: Floats
    supply_c: Floats
    gpu_c: Floats
    ups_bypassed: Floats
    ups_peaks_over: Floats  # its rating, while the mean load is under it


def site_at_rest(
    scenario: Scenario,
    halls: list[Hall],
    air: Air,
    sized_by: Mapping[str, Scenario] | None = None,
    compared: Collection[str] = (),
    demand: Floats | None = None,
) -> pd.DataFrame:
    """Return a row for each of the air's times.

    `sized_by` gives, by building table, another scenario for its cooling. The `compared_` columns
    are of the `compared` tables alone. `demand` is by time and job, and by default its mean.
    """
    if demand is None:
        demand = np.tile(mean_demand(scenario), (len(air.time_s), 1))
    # Each case is the air's three temperatures, and then each job's demand.
    by_time = np.column_stack([*np.round(air[1:], 3), demand.round(5)])
    airs, back = np.unique(by_time, axis=0, return_inverse=True)
    sizing = [(sized_by or {}).get(hall.table, scenario) for hall in halls]
    designs = [size(own, hall.table)[0] for own, hall in zip(sizing, halls, strict=True)]
    halls = [
        with_pulses(hall, design) if hall.logs and design.kind != NONE else hall
        for hall, design in zip(halls, designs, strict=True)
    ]
    cool = [_thermal_levels(own, hall, airs) for own, hall in zip(sizing, halls, strict=True)]

    def levels(level: Floats, cases: np.ndarray | slice) -> list[Floats]:
        pairs = zip(halls, cool, strict=True)
        return [np.minimum(hall.capped_at(level), most[cases]) for hall, most in pairs]

    def rests(level: Floats, cases: np.ndarray | slice) -> list[Rest]:
        found = zip(sizing, halls, levels(level, cases), strict=True)
        return [_solved(own, hall, at, airs[cases])[0] for own, hall, at in found]

    allowed, dispatch_w = np.ones(len(airs)), _dispatch_w(scenario)
    if scenario.controller.kind not in UNMOVED_BY_THE_CEILING:
        target_w = target_load_mw(scenario) * 1e6
        allowed = _highest(
            lambda level, cases: sum(each.grid_w for each in rests(level, cases)) - target_w,
            np.arange(len(airs)),
        )
    by_hall = Rest._make(
        np.array(field) for field in zip(*rests(allowed, slice(None)), strict=True)
    )
    site = Rest._make(field.sum(axis=0) for field in by_hall)
    uncapped_w, cut = site.it_w.copy(), np.flatnonzero(allowed < 1)
    if len(cut):  # a job's floor may leave it uncapped, whatever the controller asks
        uncapped_w[cut] = sum(each.it_w for each in rests(np.ones(len(cut)), cut))
    part = Rest._make(field[[each.table in compared for each in halls]].sum(0) for field in by_hall)
    cooled = np.array([each.kind != NONE for each in designs])
    limits_c = np.array([(each.shutdown_c, each.inlet_shutdown_c) for each in designs]).T[..., None]
    generation_w = site.grid_w if dispatch_w is None else np.full(len(airs), dispatch_w)
    slowed = [most < hall.capped_at(allowed) for hall, most in zip(halls, cool, strict=True)]
    columns = {
        "dry_bulb_c": airs[:, 0],
        "wet_bulb_c": airs[:, 1],
        "supply_max_c": by_hall.supply_c.max(axis=0),
        "gpu_max_c": by_hall.gpu_c.max(axis=0),
        "it_mw": site.it_w / 1e6,
        "network_mw": site.network_w / 1e6,
        "cooling_mw": site.cooling_w / 1e6,
        "grid_mw": (site.grid_w - generation_w) / 1e6,
        "pue": site.grid_w / (site.it_w + site.network_w),
        "evaporated_m3_h": site.evaporated_kg_s * HOUR_S / 1e3,
        "throttled": np.hstack(slowed).any(axis=1),
        "capped": site.it_w < uncapped_w * (1 - 1e-9),
        "shut_down": (np.array([by_hall.gpu_c, by_hall.supply_c]) >= limits_c).any(axis=(0, 1)),
        "water_m3_h": site.water_kg_s * HOUR_S / 1e3,
        "generation_mw": generation_w / 1e6,
        "cooled_it_mw": by_hall.it_w[cooled].sum(axis=0) / 1e6,
        "compared_it_mw": (part.it_w + part.network_w) / 1e6,
        "compared_feed_mw": part.grid_w / 1e6,
        "compared_water_m3_h": part.water_kg_s * HOUR_S / 1e3,
        "ups_bypassed": by_hall.ups_bypassed.any(axis=0),
        "ups_peaks_over": by_hall.ups_peaks_over.any(axis=0),
    }
    columns |= _stretches(scenario, halls, levels(allowed, slice(None)))
    if (by_air := np.array([each.kind == AIR for each in designs])).any():
        columns["inlet_max_c"] = by_hall.supply_c[by_air].max(axis=0)
    return pd.DataFrame({name: values[back] for name, values in columns.items()})


def target_load_mw(scenario: Scenario) -> float:
    """Return the load at which the controller holds the site."""
    ceiling_mw = min(scenario.site.ceiling_mw, island_most_mw(scenario))  # an island's generators
    most_mw, keys = ceiling_mw + (_dispatch_w(scenario) or 0.0) / 1e6, scenario.controller
    store, target_mw = scenario.site_storage, keys.target_share * most_mw
    if not (store and store.enabled) or keys.kind in LEAVING_THE_STORE_NO_ROOM:
        return target_mw
    margin_mw = min(store.margin_share * ceiling_mw, MAX_MARGIN_SHARE * store.power_mw)
    room_mw = margin_mw * store.hold_ceiling + storage_loss_mw(most_mw, store.power_mw)
    return min(target_mw, most_mw - room_mw)


def _stretches(scenario: Scenario, halls: list[Hall], levels: list[Floats]) -> dict[str, Floats]:
    """Return a column for each job with a log: how many times as long it takes at those caps."""
    by_group = np.hstack([hall.stretches_at(at) for hall, at in zip(halls, levels, strict=True)])
    jobs = np.hstack([each.jobs for each in halls])
    return {
        f"{STRETCH}.{name}": np.fmax.reduce(by_group[:, jobs == index], axis=1, initial=1.0)
        for index, (name, job) in enumerate(scenario.jobs.items())
        if job.trace
    }


def island_most_mw(scenario: Scenario) -> float:
    """Return the most that an island's generators can give. With a utility it is infinite."""
    if _dispatch_w(scenario) is not None:
        return np.inf
    return sum(each.most_mw for each in scenario.generators.values())


def _dispatch_w(scenario: Scenario) -> float | None:
    """Return what the generators give beside the utility, or None for an island."""
    if scenario.is_island:
        return None
    return 1e6 * sum(each.output_mw for each in scenario.generators.values())


def _highest(excess: Callable[[Floats, np.ndarray], Value], cases: np.ndarray) -> Floats:
    """By case, the highest level of the cap at which there is no excess."""
    level = np.ones(len(cases))
    if (over := excess(level, cases) > 0).any():
        own = cases[over]
        level[over] = rising_root(lambda each: excess(each, own), 0 * level[over], 1, LEVEL_WITHIN)
    return level


def _thermal_levels(scenario: Scenario, hall: Hall, airs: Floats) -> Floats:
    """Return [case, group], the highest level at which its GPUs keep to their throttle temperature.

    Heat heeds no job's floor. Groups warm each other's air and water, so each is solved in turn.
    """
    throttle_c = scenario.platform_of(hall.table).throttle_c

    def all_over_k(level: Floats, own: Floats) -> Floats:
        return _solved(scenario, hall, level[:, None], own)[1].max(axis=1) - throttle_c

    def one_over_k(group: int, level: Floats, cases: np.ndarray) -> Floats:
        tried = levels[cases]
        tried[:, group] = level
        return _solved(scenario, hall, tried, airs[cases])[1][:, group] - throttle_c

    levels = np.repeat(_highest(all_over_k, airs)[:, None], len(hall.jobs), axis=1)
    working, moving = np.flatnonzero(hall.jobs >= 0), np.flatnonzero(levels[:, 0] < 1)
    for _ in range(MOST_ROUNDS * (len(working) > 1)):
        if not len(moving):
            break
        before = levels[moving]
        for group in working.tolist():
            levels[moving, group] = _highest(partial(one_over_k, group), moving)
        moving = moving[abs(levels[moving] - before).max(axis=1) > ROUND_WITHIN]
    return levels


def _solved(scenario: Scenario, hall: Hall, level: Floats, airs: Floats) -> tuple[Rest, Floats]:
    """Return the hall at rest, and its hottest GPUs' temperatures as [case, group].

    `level` is [case, group], or [case, 1] for all groups alike.
    """
    design, tables = size(scenario, hall.table)
    heating, feed, racks = hall.heating_at(level, airs[:, 3:]), hall.feed, design.racks
    cooling_w = fans_w = evaporated_kg_s = water_kg_s = supply_c = np.zeros(len(level))
    gpu_c = np.zeros_like(heating.it_w)
    if design.kind != NONE:
        liquid_w, air_w = heating.split_w(design)
        gpu_w = heating.gpus_w / scenario.platform_of(hall.table).working_gpus
        load = steady.Load(liquid_w, hall.racks / racks, air_w @ hall.racks[:, None] / racks, gpu_w)
        rest = steady.solve(design, tables, load, steady.Outdoors(*airs.T[:3, :, None]))
        water, in_hall_kg_s = rest.water, rest.aisles.water_kg_s
        vapour_kg_s = in_hall_kg_s + water.evaporated_kg_s
        drained_kg_s = design.bleed_share * in_hall_kg_s + water.drift_kg_s + water.blowdown_kg_s
        cooling_w, evaporated_kg_s, water_kg_s = (
            each[:, 0] * racks for each in (rest.power_w, vapour_kg_s, vapour_kg_s + drained_kg_s)
        )
        supply_c, speed = rest.loops.supply_c.max(axis=1), rest.loops.speed
        hottest = hall.hottest_at(level, heating)
        peak_c = partial(hottest.peak_c, design, rest.loops.supply_c)
        if design.kind == AIR:  # the hottest rack's fans run faster than its group's
            followed_w = np.maximum(heating.gpu_w, hall.followed_shares * heating.top_w)
            speed = air_hall.resting_speed(design, followed_w, rest.loops.supply_c)
            fans_w = rest.loops.power_w @ hall.racks
            # Fans leave their least speed only once a GPU has passed their target.
            gpu_c = np.minimum(peak_c(design.least_speed_share), design.gpu_target_c)
            # A burst meets the fans at the speed of the mean load, until they answer it.
            burst = hottest._replace(busy_s=np.minimum(hottest.busy_s, design.fan_s))
            usual = air_hall.resting_speed(design, heating.gpu_w, rest.loops.supply_c)
            gpu_c = np.maximum(gpu_c, burst.peak_c(design, rest.loops.supply_c, usual))
        gpu_c = np.maximum(gpu_c, peak_c(speed))
    it_w, network_w = heating.it_w, np.full(len(level), design.network_w * racks)
    # Losses go as the square of the load, so a swing adds to them. A job's racks swing together.
    variance_w2 = heating.deviation_w**2
    square_w2, swing_w2 = it_w**2 + variance_w2, variance_w2 @ hall.racks**2
    input_w = (it_w + feed["supply_idle_w"] + feed["supply_per_w"] * square_w2) @ hall.racks
    fed_w = input_w + cooling_w + network_w
    grid_w = fed_w + feed["distribution_per_w"] * (fed_w**2 + swing_w2)
    bypassed = peaks_over = np.zeros(len(level), bool)
    if ups := scenario.buildings[hall.table].ups:
        # Servers' fans are behind their own supplies, so the UPS carries them in any case.
        carried_w = grid_w if ups.carries_cooling else grid_w - cooling_w + fans_w
        bypassed = carried_w > ups.power_mw * 1e6
        peak_w = carried_w + (_over_mean_w(heating) @ hall.racks) * input_w / (it_w @ hall.racks)
        peaks_over = ~bypassed & (peak_w > ups.power_mw * 1e6)
        grid_w = grid_w + (1 / ups.efficiency - 1) * carried_w * ~bypassed
    sums = it_w @ hall.racks, network_w, cooling_w, grid_w, evaporated_kg_s, water_kg_s
    alike = supply_c, gpu_c.max(axis=1), bypassed, peaks_over
    return Rest._make([*(hall.copies * each for each in sums), *alike]), gpu_c


def _over_mean_w(heating: Heating) -> Floats:
    """Return how far a rack's load is above its mean while it computes."""
    return heating.gpus_w * (heating.top_w / np.maximum(heating.gpu_w, 1e-9) - 1)
