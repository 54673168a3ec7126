"""What the event log says of racks that went down: all of them, and not only the first."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile

import numpy as np

from powerctl.models.core.device import Entry
from powerctl.models.plant.plant import Plant
from powerctl.words import count_of

CAUSE_WITHIN_S = 1.0
_CAUSES = {
    "standby_trip": "the standby generators tripped",
    "ups_overload": "the UPS was overloaded",
    "ups_empty": "the UPS ran out",
    "feeds_lost": "the last feed was lost",
    "supplies_dropped": "their supplies dropped out",
    "supplies_limited": "their supplies reached their current limit",
}


def _trips(plant: Plant, entries: list[Entry]) -> tuple[str, str]:
    first, nodes = entries[0], plant.spec.topology
    detail = first.detail
    tripped = {each.target for each in entries}
    feeds = [name for name in plant.devices["feeds"].ids if name in tripped]
    tripped -= set(feeds)
    if len(feeds) > (first.target in feeds):
        detail += f"; the feeds that tripped are {', '.join(feeds)}"
    if len(tripped) > (first.target in tripped):
        dropped, buildings = np.zeros(plant.spec.rack_count, bool), set()
        for node in (index for index, name in enumerate(nodes.ids) if name in tripped):
            dropped[nodes.first_rack[node] : nodes.last_rack[node]] = True
            buildings.add(nodes.building[node])
        names = ", ".join(nodes.building_ids[each] for each in sorted(buildings))
        detail += f"; in all, {len(tripped):,} breakers dropped {dropped.sum():,} racks in {names}"
    return first.target, detail


def _blackout(plant: Plant, entries: list[Entry]) -> tuple[str, str]:
    """A rack can lose power a second time only after a supply has come back."""
    racks, restored, again = Counter[str](), set[str](), False
    for each in plant.log:
        if each.kind == "racks_dropped":
            racks[each.target] += int(re.sub(r"\D", "", each.detail.partition(" ")[0]))
            again |= each.target in restored
        elif each.kind.endswith(("_loss_end", "_back", "standby_on")):
            restored |= racks.keys()
    detail = f"{count_of(racks.total(), 'rack')} lost power"
    detail += ", counting a rack once for each outage" * again
    detail += ": no store could carry the load"
    detail += _cause(plant, entries[0])
    if entries[-1].time_s > entries[0].time_s:
        detail += f" (the last at {entries[-1].time_s:,g} s)"
    return ", ".join(racks), detail


def _cause(plant: Plant, dropped: Entry) -> str:
    """Return the most telling of what gave way in that building, since it last recovered."""
    own = (each for each in plant.log if each.target == dropped.target)
    kinds = [each.kind for each in takewhile(lambda each: each is not dropped, own)]
    since = set(takewhile(lambda kind: not kind.endswith(("_back", "_end")), kinds[::-1]))
    return next((f" after {words}" for kind, words in _CAUSES.items() if kind in since), "")


def cause_of_loss(plant: Plant, at_s: float) -> str:
    """Return what gave way, and where, as load went unserved although no rack dropped out."""
    near = [each for each in plant.log if abs(each.time_s - at_s) <= CAUSE_WITHIN_S]
    for kind, words in _CAUSES.items():
        if names := dict.fromkeys(each.target for each in near if each.kind == kind):
            return f" after {words} in {', '.join(names)}"
    return ""


def _overheating(plant: Plant, entries: list[Entry]) -> tuple[str, str]:
    count = plant.devices["cooling"].figures()["heat_shutdowns"]
    detail = f"{entries[0].detail}; rack shutdowns in all: {count:,}"
    return ", ".join(dict.fromkeys(each.target for each in entries)), detail


def _first(plant: Plant, entries: list[Entry]) -> tuple[str, str]:
    return entries[0].target, entries[0].detail


OUTAGES: dict[str, Callable[[Plant, list[Entry]], tuple[str, str]]] = {
    "breaker_trip": _trips,
    "racks_dropped": _blackout,
    "heat_shutdown": _overheating,
    "voltage_collapse": _first,
    "island_blackout": _first,
}
"""By the kind of log entry at which a site stops holding: where it happened, and what."""
