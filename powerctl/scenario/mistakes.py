"""Finds all of a scenario's mistakes, so that they can be corrected in one go.

A check stops at its first mistake, and the checks across tables need every table to be valid. So
each mistake is noted and set aside in a copy, and the copy is checked again. Whatever could be a
mere consequence of setting something aside is not reported.
"""

import copy
import difflib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from pydantic import ValidationError

from powerctl.models.core.parameters import SpecError
from powerctl.scenario import schema
from powerctl.scenario.messages import describe
from powerctl.scenario.validation import build, event_mistakes

MAX_MISTAKES = 50
Place = tuple[Any, ...]

# What takes the place of a table, or of a required key, that has been set aside.
_STAND_INS: dict[str, Any] = {
    "site": {"ceiling_mw": 1.0},
    "site.ceiling_mw": 1.0,
    "buildings": {"stand-in": {"racks": 1000}},
    "buildings.*": {"racks": 1000},
    "jobs": {"stand-in": {}},
    "jobs.*": {"racks": 1},
    "jobs.*.racks": 1,
    "jobs.*.swing": 0.0,
    "platforms.*": {"extends": "clemente"},
    "platforms.*.extends": "clemente",
    "events.*": {"kind": "pause_job"},
}
_PLATFORMS = ("platforms*", "buildings", "buildings.*.platform")
_SIZES = ("racks", "fill_mw", "working_gpus", "count", "racks_per_row", "rows_per_switchboard")
_RACKS = ("buildings", "buildings.*.size", *(f"buildings.*.{each}" for each in _SIZES))
# By the place of a mistake across tables: what, once set aside, could have caused it.
_CAUSES: dict[str, tuple[str, ...]] = {
    "buildings.*.platform": ("platforms", "platforms.*.name"),
    "buildings.*.fill_mw": _PLATFORMS,
    "jobs.*.swing": (*_PLATFORMS, "jobs.*.racks", "jobs.*.buildings", "jobs.*.trace"),
    "jobs.*.buildings": ("buildings", "buildings.*.name", "buildings.*.count"),
    "jobs.*": (*_RACKS, "buildings.*.name", "jobs.*.racks", "jobs.*.buildings"),
    "buildings.*.feeds": ("feeds", "feeds.*"),
    "maintenance.*.target": (*_RACKS, *_PLATFORMS, "buildings.*.name"),
    "utility.*": ("utility*", "generators*", "site_storage*"),
    "controller.*": _PLATFORMS,
    "site.grid_rules": (),
}
_FILLED = ("fill_mw", "working_gpus")
_STAND_ALONE = ("platform", "count")


def find_mistakes(tables: Mapping[str, Any]) -> list[SpecError]:
    search = _Search(copy.deepcopy(dict(tables)))
    for _ in range(2 * MAX_MISTAKES):
        if len(search.found) > MAX_MISTAKES or not search.look():
            break
    return list(search.found.values())


class _Search:
    def __init__(self, tables: dict[str, Any]) -> None:
        self.tables = tables
        self.found: dict[str, SpecError] = {}
        self.aside: set[str] = set()  # the places that no longer hold what the user wrote

    def look(self) -> bool:
        """Check the copy once. Returns whether it changed, and so is worth checking again."""
        try:
            scenario = build(self.tables)
            scenario.check()
        except ValidationError as error:
            return self._within_tables(error.errors())
        except SpecError as error:
            if not self._may_follow(error):
                self.found.setdefault(error.place, error)
            return self._set_aside(tuple(error.place.split(".")))
        for mistake in event_mistakes(scenario):
            if not self._event_may_follow(mistake):
                self.found[mistake.place] = mistake
        return False

    def _within_tables(self, findings: list[Any]) -> bool:
        if newer := [each for each in findings if each["loc"] == ("version",)]:
            self.found = {"version": describe(newer[0])}  # another format may differ in anything
            return False
        # A mistyped key also shows up as a missing one, so those are corrected first.
        unknown = [each for each in findings if each["type"] == "extra_forbidden"]
        changed, before = False, set(self.aside)
        for finding in (unknown or findings)[: 4 * MAX_MISTAKES]:
            mistake, place = describe(finding), self._place_of(finding)
            dotted, whole = _dotted(place), isinstance(self._at(place), Mapping)
            inherited = self._at(place) is None and finding["type"] != "missing"
            follows = dotted in before and (not whole or finding["type"] == "value_error")
            if finding["type"] == "value_error" and whole:
                follows |= any(each.rpartition(".")[0] == dotted for each in before)
            if not (follows or (inherited and place[0] == "platforms")):
                self.found.setdefault(dotted, mistake)
            if "[key]" in finding["loc"]:
                self.aside.add(f"{dotted}.name")
                changed |= self._rename(place, f"renamed-{len(self.aside)}")
            elif unknown:
                changed |= self._rename(place, self._nearest(place))
            elif finding["type"] == "missing" and _stand_in(place) is None:
                changed |= self._set_aside(place[:-1])
            else:
                changed |= self._set_aside(place)
        return changed

    def _place_of(self, finding: Any) -> Place:
        """Return the key itself, without the labels that pydantic adds inside a value."""
        parts = [part for part in finding["loc"] if part != "[key]"]
        if parts[0] == "events":
            return (*parts[:2], *parts[3:4])
        for length in range(1, len(parts)):
            if not isinstance(self._at(tuple(parts[:length])), Mapping):
                return tuple(parts[:length])
        return tuple(parts)

    def _at(self, place: Place) -> Any:
        value: Any = self.tables
        for part in place:
            if isinstance(value, list) and isinstance(part, int):
                value = value[part]
            else:
                value = value.get(part) if isinstance(value, Mapping) else None
        return value

    def _nearest(self, place: Place) -> str | None:
        known = schema.fields_at(place[:-1])
        if place[0] == "events":
            kind = schema.event_kinds().get(self._at((*place[:2], "kind")))
            known = kind.model_fields if kind else {}
        return next(iter(difflib.get_close_matches(str(place[-1]).casefold(), known, n=1)), None)

    def _rename(self, place: Place, name: str | None) -> bool:
        table = self._at(place[:-1])
        if not isinstance(table, dict) or place[-1] not in table:
            return False
        value = table.pop(place[-1])
        self.aside.add(_dotted(place))
        if name is not None and name not in table:
            table[name] = value
            if not isinstance(value, Mapping | list):  # it may be in another unit
                self.aside.add(_dotted((*place[:-1], name)))
        return True

    def _set_aside(self, place: Place) -> bool:
        place = place[:2] if place[:1] == ("events",) else place
        table, stand_in, kept = self._at(place[:-1]), _stand_in(place), {}
        if len(place) == 2 and place[0] == "buildings":
            # These are right or wrong whatever else is amiss in their building.
            kept = {key: value for key in _STAND_ALONE if (value := self._at((*place, key)))}
            stand_in = stand_in and stand_in | kept
        if not place or not isinstance(table, dict | list) or self._at(place) == stand_in:
            return False
        self.aside.add(_dotted(place))
        if place[0] == "buildings" and len(place) == 2 and not isinstance(self._at(place), Mapping):
            self.aside.add(_dotted((*place, "count")))
        if len(place) == 2 and isinstance(stand_in, dict):
            keys = ("size", "platform", "cooling") if place[0] == "buildings" else ("racks",)
            self.aside.update(_dotted((*place, each)) for each in keys if each not in kept)
        if stand_in is None:
            del table[place[-1]]
        else:
            table[place[-1]] = copy.deepcopy(stand_in)
        return True

    def _may_follow(self, mistake: SpecError) -> bool:
        if mistake.place in self.aside:
            return True
        if mistake.place.endswith(".extends"):
            return self._touched("platforms.*.name")
        causes = next((v for k, v in _CAUSES.items() if fnmatchcase(mistake.place, k)), ("*",))
        buildings = self._at(("buildings",))
        if mistake.place.startswith("jobs.") and isinstance(buildings, Mapping):
            filled = any(each in keys for keys in buildings.values() for each in _FILLED)
            causes += _PLATFORMS * filled
        return self._touched(*causes)

    def _event_may_follow(self, mistake: SpecError) -> bool:
        index = int(mistake.place.split(".")[1])
        event = self.tables["events"][index]
        if mistake.place in self.aside or f"events.{index}" in self.aside:
            return True
        if self._touched("*.name", "jobs", "buildings"):
            return True
        if mistake.problem.startswith("no job is named"):
            return False
        if event["kind"] == "set":
            table = str(event.get("key")).rpartition(".")[0]
            return self._touched(table, f"{table}.*", *_PLATFORMS * (table == "controller"))
        # The event may be for equipment whose table has been set aside.
        places = (tuple(name.split(".")) for name in self.aside if name != "site")
        tables = (each for each in places if each[0] != "limits")
        optional = [each for each in tables if schema.fields_at(each) and self._at(each) is None]
        in_building = str(event.get("target")).partition("/")[0].rstrip("-0123456789")
        if optional or self._touched(f"buildings.{in_building}*", "*.enabled"):
            return True
        unknown = mistake.problem.startswith("no building or device is named")
        return not unknown and self._touched("*.cooling", "*.chiller")

    def _touched(self, *patterns: str) -> bool:
        return any(fnmatchcase(each, pattern) for each in self.aside for pattern in patterns)


def _stand_in(place: Place) -> Any:
    for pattern, value in _STAND_INS.items():
        if pattern.count(".") == len(place) - 1 and fnmatchcase(_dotted(place), pattern):
            return value
    return None


def _dotted(place: Place) -> str:
    return ".".join(map(str, place))


def in_words(mistakes: list[SpecError]) -> str:
    if len(mistakes) == 1:
        return str(mistakes[0])
    count = f"{len(mistakes)} mistakes"
    if len(mistakes) > MAX_MISTAKES:
        count = f"the first {MAX_MISTAKES} of its mistakes"
    return "\n  ".join([f"{count}:", *map(str, mistakes[:MAX_MISTAKES])])
