"""All the loops of a scenario."""

from collections.abc import Callable
from functools import partial

from powerctl.controllers.loading import make_controller
from powerctl.margins.caps import settled_plant
from powerctl.margins.dimmer import dimmer_loop
from powerctl.margins.loop import Loop, NoLoop
from powerctl.margins.own import own_loop
from powerctl.margins.storage import storage_loop
from powerctl.scenario.model import Scenario


def find_loops(scenario: Scenario) -> tuple[dict[str, Loop], dict[str, str]]:
    """By name, the loops that have a linear model, and why each of the others has none."""
    plant = settled_plant(scenario)
    builders: dict[str, Callable[[], Loop]] = {"site_storage": partial(storage_loop, scenario)}
    if scenario.controller.kind == "dimmer":
        builders = {"dimmer": partial(dimmer_loop, scenario, plant)} | builders
    else:
        controller = make_controller(scenario.controller)
        builders["controller"] = partial(own_loop, scenario, plant, controller)
    loops, absent = {}, {}
    for name, build in builders.items():
        try:
            loops[name] = build()
        except NoLoop as reason:
            absent[name] = str(reason)
    return loops, absent
