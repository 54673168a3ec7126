"""The values that a run used and that are our assumptions, not the user's or a source's."""

import math
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from powerctl.controllers.settings import BUILT_IN
from powerctl.models.cooling.weather import Weather, generate
from powerctl.models.core.events import SetKey
from powerctl.models.core.parameters import with_keys
from powerctl.models.core.platforms import Platform
from powerctl.models.distribution.ride_through import RideThrough
from powerctl.models.loads.fleet.settings import PLAUSIBLE_UTILISATION, PRESETS, keys_from_presets
from powerctl.models.plant.plant import Plant
from powerctl.models.sources.governor_keys import TYPICAL
from powerctl.models.sources.utility import STIFF
from powerctl.results.unused import never_read, unused_in_run
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario
from powerctl.scenario.platforms import bundled_ancestor

PRESET_GUESSES = ("checkpoint_every_s", "checkpoint_s", "period_s", "compute_share", "swing")


class Default(NamedTuple):
    value: Any  # None where it is worked out from other keys
    plausible: tuple[Any, Any] | None
    worked_out: float | None = None


def assumed_values(scenario: Scenario, plant: Plant, controller: str) -> dict[str, Any]:
    """The keys in use that stand at a default which is ours, or which differs from site to site."""
    passed_in = controller not in (*BUILT_IN, "Dimmer") and not scenario.hil
    found = possible_assumptions(scenario, plant.time_s, passed_in)
    found |= _of_presets(scenario)
    unused = list(unused_in_run(scenario, plant, controller))
    values = {
        dotted: default.worked_out if default.value is None else default.value
        for dotted, default in found.items()
        if not any(fnmatchcase(dotted, pattern) for pattern in unused)
    }
    return {dotted: value for dotted, value in values.items() if value is not None}


def possible_assumptions(
    scenario: Scenario, end_s: float = math.inf, own_controller: bool = False
) -> dict[str, Default]:
    """Return the defaults that a run could use, whatever happens in it. No fitted key is one."""
    found = _of_platforms(scenario) | _of_governors(scenario)
    for keys in _each_setting(scenario, end_s):
        if own_controller:  # it stands in the place of a built-in one
            keys = with_keys(keys, ["controller"], {"kind": "none"})
        found |= {
            dotted: Default(field.default, plausible, table.worked_out(name))
            for dotted, field, table, name in schema.keys_of(keys)
            if (plausible := table.plausible(name))
            and getattr(table, name) == field.default
            and not isinstance(table, Platform)
            and table.uses(name, keys)
        }
    for name, job in scenario.jobs.items():
        if job.utilisation == PRESETS["inference"]["utilisation"]:
            found[f"jobs.{name}.utilisation"] = Default(job.utilisation, PLAUSIBLE_UTILISATION)
    weather = scenario.weather
    if weather.wet_bulb_c is None and weather.uses("wet_bulb_c", scenario):
        air = generate(Weather(dry_bulb_c=weather.dry_bulb_c), scenario.run)
        found["weather.wet_bulb_c"] = Default(round(float(air.wet_c[0]), 1), None)
    return _in_use(found, scenario)


def _each_setting(scenario: Scenario, end_s: float) -> Iterator[Scenario]:
    """Yield the scenario, and the same with each part that a `set` event switched on."""
    if "voltage_dip" in scenario.event_kinds:  # it meets the defaults of absent tables
        supplies, utility = scenario.ride_through or RideThrough(), scenario.utility or STIFF
        scenario = scenario.model_copy(update={"ride_through": supplies, "utility": utility})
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


def _of_presets(scenario: Scenario) -> dict[str, Default]:
    """A preset's times and its shape of a step are ours too, although no study varies them."""
    found = {
        f"jobs.{name}.{key}": Default(getattr(job, key), None)
        for name, job in scenario.jobs.items()
        for key in sorted(keys_from_presets(dict(job)).intersection(PRESET_GUESSES))
        if job.uses(key, scenario)
    }
    return _in_use(found, scenario)


def _in_use(found: dict[str, Default], scenario: Scenario) -> dict[str, Default]:
    left_out = [*never_read(scenario), *scenario.fitted_ranges()]
    return {
        dotted: default
        for dotted, default in found.items()
        if not any(fnmatchcase(dotted, pattern) for pattern in left_out)
    }


def _of_governors(scenario: Scenario) -> dict[str, Default]:
    """A governor's typical constants are no more than a guess at any one machine's."""
    return {
        f"generators.{table}.{name}": Default(value, (round(value / 1.5, 4), round(value * 1.5, 4)))
        for table, keys in scenario.generators.items()
        for name, value in TYPICAL[keys.governor].items()
        if value > 0 and getattr(keys, name) is None and keys.uses(name, scenario)
    }


def _of_platforms(scenario: Scenario) -> dict[str, Default]:
    """A bundled platform's own value of an assumed key is our assumption too."""
    found, tabled = {}, all(job.speed_table for job in scenario.jobs.values())
    for name, platform in scenario.platforms_used().items():
        ancestor = bundled_ancestor(name, scenario.platforms)
        buildings = [keys for keys in scenario.buildings.values() if keys.platform == name]
        kinds = {keys.cooling for keys in buildings} - {"none"}
        for key, field in Platform.model_fields.items():
            cooled = kinds - {"air"} if key in ("liquid_share", "plate_w_k") else kinds
            used = not tabled if key == "speed_by_cap" else cooled
            ours = getattr(platform, key) == getattr(ancestor, key, field.default)
            if used and ours and (plausible := platform.plausible(key)):
                found[f"platforms.{name}.{key}"] = Default(getattr(platform, key), plausible)
    return found
