"""All the loops of a scenario."""

from collections.abc import Callable
from functools import partial

from powerctl.controllers.loading import make_controller
from powerctl.margins.caps import settled_plant
from powerctl.margins.coolant import coolant_loop
from powerctl.margins.dimmer import capped_fan_loops, dimmer_loop
from powerctl.margins.loop import Loop, NoLoop
from powerctl.margins.own import own_loop
from powerctl.margins.server_fans import server_fan_loop
from powerctl.margins.storage import storage_loop
from powerctl.models.cooling.design import AALC, FACILITY
from powerctl.models.plant.plant import Plant
from powerctl.scenario.model import Scenario


def find_loops(scenario: Scenario) -> tuple[dict[str, Loop], dict[str, str]]:
    """By name, the loops that have a linear model, and why each of the others has none."""
    plant = settled_plant(scenario)
    builders: dict[str, Callable[[], Loop]] = {}
    if scenario.controller.kind == "dimmer":
        builders["dimmer"] = partial(dimmer_loop, scenario, plant)
    else:
        controller = make_controller(scenario.controller)
        builders["controller"] = partial(own_loop, scenario, plant, controller)
    builders["site_storage"] = partial(storage_loop, scenario)
    builders["aalc_fan"] = partial(coolant_loop, plant, AALC)
    builders["cdu_valve"] = partial(coolant_loop, plant, FACILITY)
    if any(keys.cooling == "air" for keys in scenario.buildings.values()):
        builders["server_fan"] = partial(_server_fan_loop, scenario, plant)
    loops, absent = {}, {}
    for name, build in builders.items():
        try:
            loops[name] = build()
        except NoLoop as reason:
            absent[name] = str(reason)
    islands = "utility_loss" in scenario.event_kinds or scenario.is_island
    if islands and (scenario.generators or scenario.site_storage):
        absent["frequency"] = (
            "in an island, the governors and site storage's droop form a loop that can oscillate. "
            "The margins of site_storage leave it out, so check it in a run"
        )
    return loops, absent


def _server_fan_loop(scenario: Scenario, plant: Plant) -> Loop:
    dimmed = scenario.controller.kind == "dimmer"
    return server_fan_loop(plant, capped_fan_loops(scenario, plant) if dimmed else [])
