"""Warnings for racks that may not be what the scenario's author meant."""

import math
from collections.abc import Iterator

import numpy as np

from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario
from powerctl.scenario.platforms import nameplate_giver


def platform_warnings(plant: Plant, scenario: Scenario) -> list[str]:
    if plant.metered:
        return []
    return [*_moved_overheads(scenario), *_unlike_platforms(plant, scenario)]


def _moved_overheads(scenario: Scenario) -> Iterator[str]:
    """The overhead is what the GPUs leave of the nameplate, so it takes up any change in them."""
    for name, own in scenario.platforms_used().items():
        giver = nameplate_giver(name, scenario.platforms)
        if giver and not math.isclose(own.overhead_w, giver.overhead_w):
            keeping_kw = own.rack_kw + (giver.overhead_w - own.overhead_w) / 1e3
            yield (
                f"platforms.{name} inherits a rack_kw of {own.rack_kw:g} with another gpus or "
                "gpu_limit_w, so a rack's CPUs, switches and fans go from "
                f"{giver.overhead_w / 1e3:g} to {own.overhead_w / 1e3:g} kW. Set its rack_kw = "
                f"{keeping_kw:g} to keep them as they were, or {own.rack_kw:g} if this is meant."
            )


def _unlike_platforms(plant: Plant, scenario: Scenario) -> Iterator[str]:
    """Jobs take free racks in order, so racks added to one building can join another's job.

    That is no accident where a job names its buildings, or asks for just as many racks as fill
    some.
    """
    platforms = list(scenario.platforms_used().items())
    sizes, building_of_rack = scenario.topology.building_racks, scenario.topology.rack_building
    for index, (name, keys) in enumerate(scenario.jobs.items()):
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
