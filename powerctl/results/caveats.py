"""What a reader should know before trusting a run's figures."""

from collections.abc import Iterator

import numpy as np

from powerctl.models.loads.job import LOW_COMPUTE_SHARE
from powerctl.models.plant.plant import Plant
from powerctl.results.shortfall import shortfall_warnings
from powerctl.results.speed_caveats import deep_cap_warnings
from powerctl.scenario.model import Scenario

STEPS_A_PHASE = 2
LEAST_WINDOWS = 2


def run_warnings(plant: Plant, scenario: Scenario) -> list[str]:
    found = list(dict.fromkeys(deep_cap_warnings(plant)))
    lowest_share = plant.state.jobs.jobs["lowest_share"].min()
    found += [
        f"The controller asked for {field} past its range, and got the range's end."
        for field in sorted(plant.clipped)
    ]
    found += _shape_warnings(scenario, capped=lowest_share < 1)
    found += _platform_warnings(plant, scenario)
    if scenario.hil and scenario.hil.commands:
        found.append(
            "hil.commands plays back recorded commands, which do not react to a changed scenario."
        )
    late = sum(
        event.at_s is not None and event.at_s >= scenario.run.duration_s
        for event in scenario.events
    )
    if late:
        found.append(f"{late} of the events come after run.duration_s, and did not happen.")
    found += [
        f"jobs.{name} starts at {job.start_s:,g} s, after the run, so neither the figures nor the "
        "verdict include its load. Raise run.duration_s, or lower its start_s."
        for name, job in scenario.jobs.items()
        if (job.start_s or 0) >= scenario.run.duration_s
    ]
    if any(each.kind == "set_overridden" for each in plant.log):
        found.append(
            "site.ceiling_mw was set while a ceiling event was in force, which overrides it until "
            "that event ends. To move the ceiling at once, use another ceiling event."
        )
    if skipped := sorted({each.detail for each in plant.log if each.kind == "event_skipped"}):
        found.append(
            f"A site trace is the load as measured, so these events did not happen: "
            f"{', '.join(skipped)}. To apply them, use the scope gpu or node."
        )
    window_s = scenario.site.ceiling_window_s
    if scenario.run.duration_s < LEAST_WINDOWS * window_s:
        found.append(
            f"site.ceiling_window_s is {window_s:g} s, so the verdict rests largely on the opening "
            "load, at which the meter is taken to have stood before the run. Raise run.duration_s "
            f"to at least {LEAST_WINDOWS * window_s:g}."
        )
    found += [
        f"jobs.{job.name} has no checkpoints, so a restart loses all its work since the run "
        "began. Set its checkpoint_every_s."
        for job in plant.devices["fleet"].jobs
        if job.keys.checkpoint_every_s is None and job.restarts
    ]
    return found + shortfall_warnings(plant.scenario, plant.devices["weather"].opening)


def _shape_warnings(scenario: Scenario, capped: bool) -> Iterator[str]:
    for name, job in scenario.jobs.items():
        if job.trace is not None:
            continue
        phase_s = job.period_s * min(job.compute_share, 1 - job.compute_share)
        if job.swing and 0 < phase_s < STEPS_A_PHASE * scenario.run.step_s:
            yield (
                f"jobs.{name} has a phase of {phase_s:.3g} s, too short for run.step_s. Its energy "
                "is right, but its swing and peaks are understated."
            )
        if capped and job.compute_share < LOW_COMPUTE_SHARE:
            yield (
                f"jobs.{name} computes for only {job.compute_share:.0%} of a step, yet slows under "
                "a cap as much as the platform's table says. That overstates the cost of a cap, "
                "and can make its mean load rise. Give the job a speed_by_cap of its own."
            )


def _platform_warnings(plant: Plant, scenario: Scenario) -> Iterator[str]:
    """Jobs take free racks in order, so racks added to one building can join another's job.

    That is no accident where a job names its buildings, or asks for just as many racks as fill
    some.
    """
    platforms = list(scenario.platforms_used().items())
    sizes = scenario.topology.building_racks
    building_of_rack = np.repeat(np.arange(len(sizes)), sizes)
    for index, (name, keys) in enumerate(scenario.jobs.items() if not plant.metered else ()):
        touched = np.unique(building_of_rack[plant.racks.job == index])
        if keys.buildings or keys.racks == np.take(sizes, touched).sum():
            continue
        kinds, racks = np.unique(plant.racks.platform[plant.racks.job == index], return_counts=True)
        if len({str(platforms[each][1].model_dump(exclude={"extends"})) for each in kinds}) > 1:
            parts = (
                f"{count:,} of {platforms[each][0]}"
                for each, count in zip(kinds, racks, strict=True)
            )
            yield (
                f"jobs.{name} spans unlike platforms: its racks are {' and '.join(parts)}. If that "
                f"is not meant, set jobs.{name}.buildings, or correct the jobs' racks."
            )
