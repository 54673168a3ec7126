"""What a scenario's racks draw, at every GPU cap and every demand that the comparison may need."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from powerctl.controllers.allotment import above_floors
from powerctl.engine.requests import load_demands, repeats_after_s
from powerctl.errors import InputError
from powerctl.models.cooling.heating import Heating, opening_heating
from powerctl.models.cooling.weather import HOUR_S, Weather
from powerctl.models.core.arrays import Floats, Record
from powerctl.models.core.racks import Racks
from powerctl.models.core.signals import Command
from powerctl.models.loads.measured import MeasuredShape
from powerctl.models.loads.opening import gpu_shares, trace_stretches
from powerctl.models.loads.workload import Workload
from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario

LEVELS = np.linspace(0, 1, 25)  # of the cap, from its lowest to the scenario's highest
DEMANDS = np.linspace(0, 1, 21)  # an inference rack's load is a line between these


class Hall(NamedTuple):
    """Buildings of one table that hold the same jobs. A group is one job's racks, or the idle."""

    table: str
    copies: int
    feed: Record
    racks: np.ndarray  # by group, in one building
    heating: Heating  # [level, group]
    jobs: np.ndarray  # by group, its job; negative for the idle
    floor_levels: Floats  # by group, the level under which no controller caps it
    demands: Floats  # rising; empty if the site serves nothing
    asked: Heating  # [demand, group], at the highest level
    stretches: Floats  # [level, group], as `trace_stretches` gives them
    followed_shares: Floats  # by group, as in a `Spell`; 0 with no log
    logs: dict[int, tuple[Floats, float]]  # by group, what its log asks of a GPU, and its interval
    hottest: Heating | None = None  # [level, group], with a pulse in place of each log

    def capped_at(self, level: Floats) -> Floats:
        """Return [case, group], where a controller asks for a level by case."""
        return np.maximum(level[:, None], self.floor_levels)

    def stretches_at(self, level: Floats) -> Floats:
        """Return [case, group], given a level by case and group."""
        return _interpolated(self.stretches, LEVELS, level)

    def heating_at(self, level: Floats, demand: Floats) -> Heating:
        """Return [case, group], given a level by case and group and a demand by case and job.

        A rack draws what its demand asks, which may be under the lowest cap, or else its cap.
        """
        capped = _between(self.heating, LEVELS, level + np.zeros(len(self.jobs)))
        if not len(self.demands):
            return capped
        asked = _between(self.asked, self.demands, demand[:, np.maximum(self.jobs, 0)])
        less = asked.it_w < capped.it_w
        return _either(less, asked, capped)

    def hottest_at(self, level: Floats, heating: Heating) -> Heating:
        """Return that level's `heating` as it counts for the temperature of the hottest GPU."""
        if self.hottest is None:
            return heating
        pulses = _between(self.hottest, LEVELS, level + np.zeros(len(self.jobs)))
        return _either(np.isin(np.arange(len(self.jobs)), list(self.logs)), pulses, heating)


def _either(first: np.ndarray, one: Heating, other: Heating) -> Heating:
    return Heating._make(np.where(first, *pair) for pair in zip(one, other, strict=True))


def _between(ladder: Heating, rungs: Floats, at: Floats) -> Heating:
    return Heating._make(_interpolated(field, rungs, at) for field in ladder)


def _interpolated(ladder: Floats, rungs: Floats, at: Floats) -> Floats:
    """Interpolate [rung, group] to [case, group]."""
    pairs = zip(at.T, ladder.T, strict=True)
    return np.column_stack([np.interp(where, rungs, own) for where, own in pairs])


def _bare_plant(scenario: Scenario, shapes: dict[str, MeasuredShape]) -> Plant:
    """Return the plant with no cooling, every job running, and inference saturated."""
    buildings = {
        name: keys.model_copy(update={"cooling": "none"})
        for name, keys in scenario.buildings.items()
    }
    always: dict[str, float | None] = {"start_s": None, "stop_s": None}
    jobs = {
        name: job.model_copy(update=always | ({"utilisation": 1.0} if job.serves else {}))
        for name, job in scenario.jobs.items()
    }
    keys = {"buildings": buildings, "weather": Weather(), "jobs": jobs}
    return Plant(scenario.model_copy(update=keys), shapes)


def mean_demand(scenario: Scenario) -> Floats:
    """By job, as a share of what its racks can serve. A training job's is 1."""
    return np.array(
        [1.0 if (own := job.utilisation) is None else own for job in scenario.jobs.values()]
    )


def hourly_demand(
    scenario: Scenario, halls: list[Hall], start: datetime | None, hours: int
) -> tuple[Floats, list[str]]:
    """Return [hour, job] from `start`, and the logs' warnings.

    Each is the steady demand that makes the same mean load as that hour's does. That is not the
    mean demand, since racks idle between requests and cannot draw more than their most.
    """
    run = scenario.run.model_copy(update={"start_time": start, "duration_s": hours * HOUR_S})
    shapes, warnings = load_demands(scenario.model_copy(update={"run": run}))
    repeats = repeats_after_s(scenario, shapes)
    warnings += [words for words in repeats if repeats[words] < run.duration_s]
    demand = np.tile(mean_demand(scenario), (hours, 1))
    for index, name in enumerate(scenario.jobs):
        if shape := shapes.get(name):
            rungs = halls[0].demands
            ladder_w = sum(e.copies * e.asked.it_w @ (e.racks * (e.jobs == index)) for e in halls)
            load_w = np.interp(shape.level * demand[0, index], rungs, ladder_w)
            count = len(load_w)
            edges = (shape.from_s + HOUR_S * np.arange(hours + 1)) / shape.interval_s
            laps, part = np.divmod(edges, count)
            passed = np.interp(part, np.arange(count + 1), np.r_[0, np.cumsum(load_w)])
            mean_w = np.diff(laps * load_w.sum() + passed) / np.diff(edges)
            demand[:, index] = np.interp(mean_w, ladder_w, rungs)
    return demand, warnings


def halls_of(
    scenario: Scenario,
    shapes: dict[str, MeasuredShape] | None = None,
    followed_shares: dict[str, float] | None = None,
) -> list[Hall]:
    """With every job running, whenever it starts, and each trace at the mean of all of it."""
    shapes = {name: each._replace(opening_s=np.inf) for name, each in (shapes or {}).items()}
    plant = _bare_plant(scenario, shapes)
    state, layout, keys = plant.state, plant.layout, scenario.controller
    if plant.metered:
        problem = "a trace of the whole site's meter says nothing of its racks' heat."
        raise InputError(f"{scenario.source}: {problem} Use a trace of GPUs or nodes.")
    low_w, high_w = layout.rack_cap_min_w, layout.rack_cap_max_w
    if keys.kind == "static":
        high_w = above_floors(layout, keys.gpu_cap_w or high_w)
    floor_levels = (above_floors(layout, 0.0) - low_w) / np.maximum(high_w - low_w, 1e-9)
    peak_w = trace_peak_w(state.jobs, state.racks) * state.racks.gain
    serves, stretches = state.jobs.jobs["serves"], list[Floats]()

    def rung(level: float, demand: float) -> Heating:
        plant.state.jobs.jobs["demand"][serves] = demand
        plant.open_at(Command(gpu_cap_w=low_w + level * (high_w - low_w)))
        heating = opening_heating(plant.opening, state.racks)
        stretches.append(trace_stretches(state.jobs))
        top_w = np.maximum(np.minimum(heating.top_w, peak_w), heating.gpu_w)
        return Heating._make(np.array(each) for each in heating._replace(top_w=top_w))

    wakes = [job.wake_share for job in scenario.jobs.values() if job.serves]
    demands = np.union1d(DEMANDS, wakes) if wakes else np.zeros(0)
    rungs = [rung(level, 1.0) for level in LEVELS] + [rung(1.0, each) for each in demands]
    by_rack = Heating._make(np.array(field) for field in zip(*rungs, strict=True))

    followed = np.array([(followed_shares or {}).get(name, 0.0) for name in scenario.jobs])
    halls: dict[tuple, Hall] = {}
    for index, table in enumerate(scenario.topology.tables):
        own = np.arange(layout.device_first_rack[1 + index], layout.device_last_rack[1 + index])
        held, counts = np.unique(state.racks.job[own], return_counts=True)
        name = table, tuple(held), tuple(counts)
        if name not in halls:
            groups = [own[state.racks.job[own] == job] for job in held]
            both, feed = _grouped(by_rack, groups), state.tree.feeds[index]
            heating, asked = both.of(np.arange(len(LEVELS))), both.of(np.arange(-len(demands), 0))
            floors = floor_levels[[each[0] for each in groups]]
            slow = np.where(held >= 0, np.array(stretches)[: len(LEVELS), held.clip(0)], np.nan)
            logs = {
                group: (_asked_w(state.jobs, state.racks, racks, shape), shape.interval_s)
                for group, (job, racks) in enumerate(zip(held, groups, strict=True))
                if job >= 0 and (shape := shapes.get(list(scenario.jobs)[job]))
            }
            of_logs = slow, followed[held.clip(0)] * (held >= 0), logs
            halls[name] = Hall(
                table, 0, feed, counts, heating, held, floors, demands, asked, *of_logs
            )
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


def _asked_w(workload: Workload, racks: Racks, own: np.ndarray, shape: MeasuredShape) -> Floats:
    """Return what each reading of a log asks of the hungriest GPU in those racks."""
    rack = own[np.argmax(racks.gain[own])]
    job, platform = workload.jobs[racks.job[rack]], workload.platforms[racks.platform[rack]]
    wanted_w = gpu_shares(job, platform, shape.level) * platform["limit_w"]
    return np.maximum(wanted_w, platform["idle_w"]) * racks.gain[rack]


def trace_peak_w(workload: Workload, racks: Racks) -> Floats:
    """Return, by rack, the most that its job's trace asks of a GPU. It is infinite without one."""
    jobs, platform = workload.jobs[np.maximum(racks.job, 0)], workload.platforms[racks.platform]
    peak_w = gpu_shares(jobs, platform, jobs["trace_peak"]) * platform["limit_w"]
    return np.where((racks.job >= 0) & (jobs["trace_count"] > 0), peak_w, np.inf)
