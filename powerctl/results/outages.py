"""What the event log says of racks that went down: all of them, and not only the first."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from powerctl.models.core.device import Entry
from powerctl.models.plant.plant import Plant


def _trips(plant: Plant, entries: list[Entry]) -> tuple[str, str]:
    first, nodes = entries[0], plant.spec.topology
    detail = first.detail
    tripped = {each.target for each in entries}
    if len(tripped) > 1:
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
        elif each.kind.endswith("_loss_end"):
            restored |= racks.keys()
    detail = f"{racks.total():,} racks lost power"
    detail += ", counting a rack once for each outage" * again
    detail += ": their stores could not carry them"
    if entries[-1].time_s > entries[0].time_s:
        detail += f" (the last at {entries[-1].time_s:,g} s)"
    return ", ".join(racks), detail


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
