"""Fills in the keys that a platform takes from the one that it extends."""

from collections.abc import Mapping
from typing import Any

from powerctl.models.core.parameters import SpecError, suggest
from powerctl.models.core.platforms import BUNDLED, Platform


def with_inherited(given: Any) -> Any:
    """Return the `platforms` table with inherited keys. What is no table is left to validation."""
    if not isinstance(given, Mapping):
        return given
    return {name: _keys_of(name, given, ()) for name in given}


def _keys_of(name: str, given: Mapping[str, Any], children: tuple[str, ...]) -> Any:
    own = given[name]
    if not isinstance(own, Mapping):
        return own
    place, parent = f"platforms.{name}.extends", own.get("extends")
    if parent is None:
        parent = name
    elif not isinstance(parent, str):
        raise SpecError(
            place, f"{parent!r:.60} is not valid here. Use a platform's name, in quotes."
        )
    if parent in children or (own.get("extends") == name and name not in BUNDLED):
        raise SpecError(place, "the platforms extend each other. Break the circle.")
    if parent != name and parent in given:
        inherited = _keys_of(parent, given, (*children, name))
    elif parent in BUNDLED:
        inherited = BUNDLED[parent].model_dump(exclude_none=True)
    elif parent == name:
        inherited = {}
    else:
        fix = suggest(parent, [*BUNDLED, *(each for each in given if each != name)])
        raise SpecError(place, f"no platform is named '{parent}'. {fix}")
    return {**inherited, **own} if isinstance(inherited, Mapping) else own


def as_stated(platform: Platform, stated: Any) -> Platform:
    """Mark only the stated keys as set, so that a later override of its parent still reaches it."""
    if not isinstance(stated, Mapping):
        return platform
    return Platform.model_construct(set(stated), **vars(platform))


def bundled_ancestor(name: str, platforms: Mapping[str, Platform]) -> Platform | None:
    """Return the bundled platform from which a checked one descends, if any."""
    while name in platforms and (parent := platforms[name].extends) and parent != name:
        name = parent
    return BUNDLED.get(name)


def nameplate_giver(name: str, platforms: Mapping[str, Platform]) -> Platform | None:
    """Return the nearest of a checked platform and its ancestors that states `rack_kw`."""
    while name in platforms:
        own = platforms[name]
        if "rack_kw" in own.model_fields_set:
            return own
        if own.extends is None or own.extends == name:
            break
        name = own.extends
    return BUNDLED.get(name)
