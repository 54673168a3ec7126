"""The variants to compare, and the buildings that they apply to."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from powerctl.errors import InputError
from powerctl.models.cooling.design import size
from powerctl.models.core.parameters import suggest
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario
from powerctl.scenario.overrides import parse_value

AS_BUILT, MAX_VARIANTS = "as-built", 8
LIQUID = ("aalc", "facility")
BUILDING_KEYS = ("cooling", "rejection", "sidecars", "cdus_per_row")
PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    AS_BUILT: ("As built", {}),
    "aalc": ("AALC", {"cooling": "aalc"}),
    "facility": ("Facility liquid", {"cooling": "facility"}),
    "air": ("Air", {"cooling": "air"}),
    "dry": ("Dry coolers", {"rejection": "dry"}),
    "adiabatic": ("Adiabatic coolers", {"rejection": "adiabatic"}),
    "tower": ("Towers", {"rejection": "tower"}),
}
"""By name, a label and the keys of each chosen building."""
_EXAMPLE = "warm:cooling=facility,cooling.supply_c=45"


class Variant(NamedTuple):
    label: str
    scenarios: dict[str, Scenario]
    """By building table, the scenario that sizes its cooling."""

    def designs(self) -> list[tuple]:
        return [size(scenario, table)[0] for table, scenario in self.scenarios.items()]


def as_built(scenario: Scenario) -> Variant:
    return Variant(PRESETS[AS_BUILT][0], dict.fromkeys(scenario.buildings, scenario))


def choose(
    scenario: Scenario, texts: Sequence[str] = (), buildings: Sequence[str] = ()
) -> tuple[dict[str, Variant], list[str], list[str]]:
    """Return the variants by name, the building tables that they apply to, and warnings.

    Each text is NAME or NAME:KEY=VALUE,KEY=VALUE. Every other building stays as it is built.
    """
    named = list(dict.fromkeys(_table(scenario, each) for each in buildings))
    asked: dict[str, dict[str, Any]] = {}
    for name, keys in map(_parse, texts or _usual(scenario, named)):
        if name in asked:
            raise InputError(f"--variant {name}: that name is given twice. Choose another.")
        asked[name] = keys
    if len(asked) > MAX_VARIANTS:
        raise InputError(f"--variant: {len(asked)} are too many. Give at most {MAX_VARIANTS}.")
    if len(asked) == 1:
        asked = {AS_BUILT: {}} | asked
    onto_plates = any(keys.get("cooling") in LIQUID for keys in asked.values())
    chosen = named or _default_buildings(scenario, onto_plates)
    variants = {name: _variant(scenario, name, keys, chosen) for name, keys in asked.items()}
    built = as_built(scenario).designs()
    warnings = [
        f"--variant {name}: its keys leave {', '.join(chosen)} as built."
        for name, variant in variants.items()
        if name not in PRESETS and variant.designs() == built
    ]
    return variants, chosen, warnings


def _table(scenario: Scenario, name: str) -> str:
    if name in scenario.buildings:
        return name
    topology = scenario.topology
    if name in topology.building_ids:
        table = topology.tables[topology.building_ids.index(name)]
        raise InputError(
            f"--building {name}: that is one of several alike. Name them all: {table}."
        )
    fix = suggest(name, scenario.buildings)
    raise InputError(f"--building {name}: {scenario.source} has no such building. {fix}")


def _usual(scenario: Scenario, named: list[str]) -> tuple[str, ...]:
    """The two kinds with liquid, or for air-cooled halls the three ways to reject heat."""
    kinds = {scenario.buildings[table].cooling for table in named or scenario.buildings}
    if "air" in kinds and (named or not kinds & set(LIQUID)):
        return "dry", "adiabatic", "tower"
    return LIQUID


def _default_buildings(scenario: Scenario, onto_plates: bool) -> list[str]:
    """No hall is put on cold plates unasked, unless it is all that there is to compare."""
    for kinds in (LIQUID if onto_plates else (*LIQUID, "air"), ("air",)):
        if own := [name for name, keys in scenario.buildings.items() if keys.cooling in kinds]:
            return own
    return list(scenario.buildings)


def _parse(text: str) -> tuple[str, dict[str, Any]]:
    name, _, settings = (part.strip() for part in text.partition(":"))
    if not re.fullmatch(r"\w[\w -]{0,63}", name):
        fix = f"Begin with a name of letters, digits and hyphens, as in {_EXAMPLE}"
        raise InputError(f"--variant {text:.80}: it has no name. {fix}")
    if not settings and name not in PRESETS:
        fix = f"{suggest(name, PRESETS)} Or give it keys, as in {_EXAMPLE}"
        raise InputError(f"--variant {name}: no variant has that name. {fix}")
    keys = dict(PRESETS[name][1]) if name in PRESETS else {}
    for setting in filter(str.strip, settings.split(",")):
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"--variant {name}: {setting} has no value. Write it as KEY=VALUE.")
        in_building = key.split(".")[0] == "buildings" and key.count(".") == 2
        own = key.rpartition(".")[2] if in_building else key
        if own not in BUILDING_KEYS and not key.startswith("cooling."):
            raise InputError(
                f"--variant {name}: {key} is not a key of the cooling. Use one that begins with "
                f"'cooling.', or {', '.join(BUILDING_KEYS)}. Give any other with --set."
            )
        dotted = f"buildings.any.{own}" if own in BUILDING_KEYS else key
        keys[key] = value if own == "cooling" else parse_value(dotted, value)
    return name, keys


def _variant(scenario: Scenario, name: str, keys: dict[str, Any], chosen: list[str]) -> Variant:
    overrides: dict[str, Any] = {"events": []}  # a fault may name equipment that it lacks
    rejection = keys.get("rejection") or keys.get("cooling.facility.rejection")
    for table in chosen:
        own = {key: keys[key] for key in BUILDING_KEYS if key in keys}
        if rejection:  # which takes a water plant, and counts before the building's own
            kind = scenario.buildings[table].cooling
            own = {"cooling": "air" if kind == "air" else "facility", "rejection": rejection} | own
        overrides |= {f"buildings.{table}.{key}": value for key, value in own.items()}
    for key in keys.keys() - set(BUILDING_KEYS):
        if key.startswith("buildings.") and (table := key.split(".")[1]) not in chosen:
            problem = f"{table} is not compared. Add --building {table}, if the scenario has it."
            raise InputError(f"--variant {name}: {problem}")
        overrides[key] = keys[key]
    try:
        changed = load(scenario, overrides)
    except InputError as error:
        raise InputError(f"--variant {name}: {error}") from None
    for table in chosen:
        if changed.buildings[table].cooling == "none":
            fix = "Give the variant a cooling, or choose other buildings with --building."
            raise InputError(f"--variant {name}: {table} would have no cooling model. {fix}")
    label = PRESETS[name][0] if name in PRESETS and keys == PRESETS[name][1] else name
    return Variant(label, as_built(scenario).scenarios | dict.fromkeys(chosen, changed))
