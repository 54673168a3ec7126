"""The values that a run used and that are our assumptions, not the user's or a source's."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from powerctl.controllers.settings import BUILT_IN
from powerctl.models.cooling.weather import Weather, generate
from powerctl.models.core.events import SetKey
from powerctl.models.core.parameters import with_keys
from powerctl.models.core.platforms import Platform
from powerctl.models.plant.plant import Plant
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario
from powerctl.scenario.platforms import bundled_ancestor

# A trace of the site's meter has all of these in it already.
_MEASURED = (
    *("cooling.*", "weather.*", "losses.*", "fabric.*", "platforms.*", "gpu.*", "gpu_floor.*"),
    *("buildings.*.network_share", "jobs.*.skew_s", "jobs.*.busy_level"),
    *("capacitor.*", "rack_battery.*", "breakers.*"),
    *("buildings.*.racks_per_row", "buildings.*.rows_per_switchboard"),
)


def assumed_values(scenario: Scenario, plant: Plant, controller: str) -> dict[str, Any]:
    """The keys in use that stand at a default which is our assumption."""
    found = _of_platforms(scenario, plant) | _of_weather(scenario)
    passed_in = controller not in (*BUILT_IN, "Dimmer") and not scenario.hil
    for keys in _each_setting(scenario, plant.time_s):
        if passed_in:  # the user's own controller stands in the place of a built-in one
            keys = with_keys(keys, ["controller"], {"kind": "none"})
        found |= {
            dotted: getattr(table, name)
            for dotted, field, table, name in schema.keys_of(keys)
            if schema.mark(field, "standing") == "assumed"
            and field.default is not None
            and getattr(table, name) == field.default
            and not isinstance(table, Platform)
            and table.uses(name, keys)
        }
    unused = list(_unused(scenario, plant, controller))
    return {
        dotted: value
        for dotted, value in found.items()
        if not any(fnmatchcase(dotted, pattern) for pattern in unused)
    }


def _each_setting(scenario: Scenario, end_s: float) -> Iterator[Scenario]:
    """Yield the scenario, and the same with each part that a `set` event switched on."""
    yield scenario
    switches = dict.fromkeys(
        (event.key, event.value)
        for event in scenario.events
        if isinstance(event, SetKey) and (event.at_s or 0) < end_s
        if event.key.endswith(".enabled") or event.key == "controller.kind"
    )
    for dotted, value in switches:
        *path, name = dotted.split(".")
        if value != "static":  # which reads no assumed key, and is not valid without its cap
            yield with_keys(scenario, path, {name: value})


def _of_platforms(scenario: Scenario, plant: Plant) -> dict[str, Any]:
    """A bundled platform's own value of an assumed key is our assumption too."""
    found, jobs = {}, list(scenario.jobs.values())
    for kind, (name, platform) in enumerate(scenario.platforms_used().items()):
        ancestor = bundled_ancestor(name, scenario.platforms)
        on_it = np.unique(plant.racks.job[plant.racks.platform == kind])
        own_speeds = [jobs[each].speed_by_cap for each in on_it if each >= 0]
        buildings = [keys for keys in scenario.buildings.values() if keys.platform == name]
        cooled = any(keys.cooling != "none" for keys in buildings)
        for key, field in Platform.model_fields.items():
            used = None in own_speeds if key == "speed_by_cap" else cooled
            ours = getattr(platform, key) == getattr(ancestor, key, field.default)
            if used and ours and schema.mark(field, "standing") == "assumed":
                found[f"platforms.{name}.{key}"] = getattr(platform, key)
    return found


def _of_weather(scenario: Scenario) -> dict[str, Any]:
    """Any default weather is a guess about the user's site, wherever its figure comes from."""
    keys = scenario.weather
    if keys.file or all(each.cooling == "none" for each in scenario.buildings.values()):
        return {}
    names = ["dry_bulb_c", *["daily_range_k"] * (keys.kind != "constant")]
    names += ["wave_rise_k", "wave_ramp_s", "wave_s"] * (keys.kind == "heat-wave")
    found = {
        f"weather.{name}": getattr(keys, name)
        for name in names
        if getattr(keys, name) == Weather.model_fields[name].default
    }
    if keys.wet_bulb_c is None:
        air = generate(Weather(dry_bulb_c=keys.dry_bulb_c), scenario.run)
        found["weather.wet_bulb_c"] = round(float(air.wet_c[0]), 1)
    return found


def _unused(scenario: Scenario, plant: Plant, controller: str) -> Iterator[str]:
    """Yield patterns of the keys that only matter when something happens which never did."""
    happened = {each.kind for each in plant.log}
    quiet = not happened - {"checkpoint"}
    capped = (plant.state.jobs.jobs["lowest_share"] < 1).any()
    if plant.metered:
        yield from _MEASURED
    commanded = capped or plant.commands or scenario.hil
    if "set" not in happened and (
        (controller == "static" and not scenario.hil) or (controller == "none" and not commanded)
    ):
        yield from ("controller.*", "sensors.*")
    if plant.metered and controller in BUILT_IN and not (plant.commands or scenario.hil):
        yield from ("controller.*", "sensors.*")  # they only cap, and no cap acts on such a trace
    if not capped:
        yield "gpu.cap_delay_s"
    if not any(job.swing and job.synchronised and not job.trace for job in scenario.jobs.values()):
        yield "gpu.repay_s"
    if "ceiling" not in happened:
        yield "controller.lookahead_s"
    if "heat_shutdown" not in happened:
        yield "cooling.restart_under_k"
    if "utility_loss" not in happened:
        yield "site.support_on_backup"
    if quiet:
        yield "cooling.facility.chiller_restart_s"
    if not scenario.cooling.facility.chiller:
        yield from ("cooling.facility.chiller*", "cooling.facility.*_cop_share")
    for name, job in scenario.jobs.items():
        if quiet:
            yield from (f"jobs.{name}.{each}" for each in ("ramp_s", "restart_s", "rejoin_s"))
        if not job.synchronised:
            yield from (f"jobs.{name}.{each}" for each in ("jitter_share", "round_trips"))
