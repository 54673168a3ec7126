"""What a scenario's racks draw, at every GPU cap that the comparison may need."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from powerctl.engine.requests import load_demands
from powerctl.errors import InputError
from powerctl.models.cooling.heating import Heating, opening_heating
from powerctl.models.cooling.weather import HOUR_S, Weather
from powerctl.models.core.arrays import Floats, Record
from powerctl.models.core.racks import Racks
from powerctl.models.core.signals import Command
from powerctl.models.loads.measured import MeasuredShape
from powerctl.models.loads.opening import gpu_shares
from powerctl.models.loads.workload import Workload
from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario

LEVELS = np.linspace(0, 1, 25)  # of the cap, from its lowest to the scenario's highest
DEMANDS = (0.0, 0.005, 0.033, 0.1, 1.0)  # an inference rack's load is a line between these


class Hall(NamedTuple):
    """Buildings of one table that hold the same jobs. A group is one job's racks, or the idle."""

    table: str
    copies: int
    feed: Record
    racks: np.ndarray  # by group, in one building
    heating: Heating  # [level, group]
    jobs: np.ndarray  # by group, its job; negative for the idle
    demand_levels: Floats  # [demand, group]: the cap that would leave a saturated rack that load

    def heating_at(self, level: Floats, demand: Floats) -> Heating:
        """Return [case, group], given a level by case and a demand by case and job."""
        levels = [
            np.minimum(level, np.interp(demand[:, max(job, 0)], DEMANDS, own))
            for job, own in zip(self.jobs, self.demand_levels.T, strict=True)
        ]
        return Heating._make(
            np.column_stack(
                [np.interp(at, LEVELS, own) for at, own in zip(levels, field.T, strict=True)]
            )
            for field in self.heating
        )


def _bare_plant(scenario: Scenario, shapes: dict[str, MeasuredShape], demand: float) -> Plant:
    """Return the plant with no cooling, every job running, and inference at that demand."""
    buildings = {
        name: keys.model_copy(update={"cooling": "none"})
        for name, keys in scenario.buildings.items()
    }
    always: dict[str, float | None] = {"start_s": None, "stop_s": None}
    jobs = {
        name: job.model_copy(update=always | ({"utilisation": demand} if job.serves else {}))
        for name, job in scenario.jobs.items()
    }
    keys = {"buildings": buildings, "weather": Weather(), "jobs": jobs}
    return Plant(scenario.model_copy(update=keys), shapes)


def mean_demand(scenario: Scenario) -> Floats:
    """By job, as a share of what its racks can serve. A training job's is 1."""
    return np.array(
        [1.0 if (own := job.utilisation) is None else own for job in scenario.jobs.values()]
    )


def hourly_demand(scenario: Scenario, start: datetime, hours: int) -> tuple[Floats, list[str]]:
    """Return [hour, job], the mean demand in each hour from `start`, and the logs' warnings."""
    run = scenario.run.model_copy(update={"start_time": start, "duration_s": hours * HOUR_S})
    shapes, warnings = load_demands(scenario.model_copy(update={"run": run}))
    demand = np.tile(mean_demand(scenario), (hours, 1))
    for index, name in enumerate(scenario.jobs):
        if shape := shapes.get(name):
            count = len(shape.level)
            edges = (shape.from_s + HOUR_S * np.arange(hours + 1)) / shape.interval_s
            laps, part = np.divmod(edges, count)
            passed = np.interp(part, np.arange(count + 1), np.r_[0, np.cumsum(shape.level)])
            demand[:, index] *= np.diff(laps * shape.level.sum() + passed) / np.diff(edges)
    return demand, warnings


def halls_of(scenario: Scenario, shapes: dict[str, MeasuredShape] | None = None) -> list[Hall]:
    """With every job running, whenever it starts, and each trace at the mean of all of it."""
    shapes = {name: each._replace(opening_s=np.inf) for name, each in (shapes or {}).items()}
    plant = _bare_plant(scenario, shapes, 1.0)
    state, layout, keys = plant.state, plant.layout, scenario.controller
    if plant.metered:
        problem = "a trace of the whole site's meter says nothing of its racks' heat."
        raise InputError(f"{scenario.source}: {problem} Use a trace of GPUs or nodes.")
    low_w, high_w = layout.rack_cap_min_w, layout.rack_cap_max_w
    if keys.kind == "static":
        high_w = np.clip(keys.gpu_cap_w or high_w, low_w, high_w)
    ladder, peak_w = [], trace_peak_w(state.jobs, state.racks) * state.racks.gain
    for level in LEVELS:
        plant.open_at(Command(gpu_cap_w=low_w + level * (high_w - low_w)))
        heating = opening_heating(plant.opening, state.racks)
        top_w = np.maximum(np.minimum(heating.top_w, peak_w), heating.gpu_w)
        ladder.append(heating._replace(top_w=top_w))
    by_rack = Heating._make(np.array(field) for field in zip(*ladder, strict=True))
    serves = np.array([job.serves for job in scenario.jobs.values()] + [False])
    asked_w = np.array(
        [
            _bare_plant(scenario, shapes, each).state.racks.mean_it_w
            if serves.any()
            else by_rack.it_w[-1]
            for each in DEMANDS
        ]
    )

    halls: dict[tuple, Hall] = {}
    for index, table in enumerate(scenario.topology.tables):
        own = np.arange(layout.device_first_rack[1 + index], layout.device_last_rack[1 + index])
        held, counts = np.unique(state.racks.job[own], return_counts=True)
        name = table, tuple(held), tuple(counts)
        if name not in halls:
            groups = [own[state.racks.job[own] == job] for job in held]
            heating, levels = _grouped(by_rack, groups), np.ones((len(DEMANDS), len(held)))
            for at in np.flatnonzero(serves[np.maximum(held, -1)]):
                wanted_w = asked_w[:, groups[at]].mean(axis=1)
                levels[:, at] = np.interp(wanted_w, heating.it_w[:, at], LEVELS)
            halls[name] = Hall(table, 0, state.tree.feeds[index], counts, heating, held, levels)
        halls[name] = halls[name]._replace(copies=halls[name].copies + 1)
    return list(halls.values())


def _grouped(by_rack: Heating, groups: list[np.ndarray]) -> Heating:
    """A group makes its racks' mean heat, and has their hottest GPU."""
    return Heating._make(
        np.column_stack(
            [
                (np.max if name in ("gpu_w", "top_w") else np.mean)(field[:, racks], axis=1)
                for racks in groups
            ]
        )
        for name, field in by_rack._asdict().items()
    )


def trace_peak_w(workload: Workload, racks: Racks) -> Floats:
    """Return, by rack, the most that its job's trace asks of a GPU. It is infinite without one."""
    jobs, platform = workload.jobs[np.maximum(racks.job, 0)], workload.platforms[racks.platform]
    peak_w = gpu_shares(jobs, platform, jobs["trace_peak"]) * platform["limit_w"]
    return np.where((racks.job >= 0) & (jobs["trace_count"] > 0), peak_w, np.inf)
