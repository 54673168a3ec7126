"""What a scenario's racks draw, at every GPU cap that the comparison may need."""

from typing import NamedTuple

import numpy as np

from powerctl.errors import InputError
from powerctl.models.cooling.heating import Heating, opening_heating
from powerctl.models.cooling.weather import Weather
from powerctl.models.core.arrays import Floats, Record
from powerctl.models.core.racks import Racks
from powerctl.models.core.signals import Command
from powerctl.models.loads.measured import MeasuredShape
from powerctl.models.loads.opening import gpu_shares
from powerctl.models.loads.workload import Workload
from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario

LEVELS = np.linspace(0, 1, 25)  # of the cap, from its lowest to the scenario's highest


class Hall(NamedTuple):
    """Buildings of one table that hold the same jobs. A group is one job's racks, or the idle."""

    table: str
    copies: int
    feed: Record
    racks: np.ndarray  # by group, in one building
    heating: Heating  # [level, group]

    def heating_at(self, level: Floats) -> Heating:
        """[case, group]"""
        return Heating._make(
            np.column_stack([np.interp(level, LEVELS, group) for group in field.T])
            for field in self.heating
        )


def _without_cooling(scenario: Scenario) -> Scenario:
    buildings = {
        name: keys.model_copy(update={"cooling": "none"})
        for name, keys in scenario.buildings.items()
    }
    return scenario.model_copy(update={"buildings": buildings})


def halls_of(scenario: Scenario, shapes: dict[str, MeasuredShape] | None = None) -> list[Hall]:
    """With every job training, whenever it starts, and each trace at the mean of all of it."""
    shapes = {name: each._replace(opening_s=np.inf) for name, each in (shapes or {}).items()}
    jobs = {
        name: job.model_copy(update={"start_s": None, "stop_s": None})
        for name, job in scenario.jobs.items()
    }
    bare = _without_cooling(scenario).model_copy(update={"weather": Weather(), "jobs": jobs})
    plant = Plant(bare, shapes)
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

    halls: dict[tuple, Hall] = {}
    for index, table in enumerate(scenario.topology.tables):
        own = np.arange(layout.device_first_rack[1 + index], layout.device_last_rack[1 + index])
        held, counts = np.unique(state.racks.job[own], return_counts=True)
        name = table, tuple(held), tuple(counts)
        if name not in halls:
            groups = [own[state.racks.job[own] == job] for job in held]
            halls[name] = Hall(table, 0, state.tree.feeds[index], counts, _grouped(by_rack, groups))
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
