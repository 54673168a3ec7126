"""What gives way after a run has ended."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.core.racks import LOST_POWER
from powerctl.models.core.topology import BUILDING
from powerctl.outlook.future import Future
from powerctl.results.verdict import FAILURE_WORDS, blackout_counts
from powerctl.results.wording import AT_PEAK

_WORDS = {
    "breaker_trip": "a breaker trips",
    "racks_dropped": "racks lose power",
    "unserved": "load goes unserved",
    "heat_shutdown": "racks shut down from heat",
    "voltage_collapse": "the voltage collapses",
    "island_blackout": "the island blacks out",
    "still_dark": "racks stay without power",
    "over_ceiling": "the meter goes over the ceiling",
    "throughput": "throughput falls under its minimum",
    "frequency": "overloaded generators are still slowing down",
    "ups_empty": "a UPS runs out",
    "draining": "the store is spent",
}
SEEN_KINDS = {*FAILURE_WORDS, "over_ceiling"}  # that `failures` gives; the rest come from trends


class Threat(NamedTuple):
    """What gives way after the run has ended. `where` names a device, a store or the site."""

    kind: str
    where: str
    in_s: float
    at_peak: bool = False  # whether it takes inference's peak demand

    def figures(self) -> dict[str, Any]:
        detail = _WORDS[self.kind] + f" {AT_PEAK}" * self.at_peak
        in_s = round(float(self.in_s), 6)  # or a store that is spent now would last for 1e-13 s
        return {"kind": self.kind, "where": self.where, "in_s": in_s, "detail": detail}


def in_order(threats: Iterable[Threat]) -> list[Threat]:
    return sorted(threats, key=lambda each: each.in_s)


def put_off(threats: Iterable[Threat], by_s: float) -> list[Threat]:
    return [each._replace(in_s=each.in_s + by_s) for each in threats]


def at_once(threats: Iterable[Threat]) -> list[Threat]:
    return [each._replace(in_s=0.0) for each in threats]


def as_one(threats: Iterable[Threat], within_s: float) -> list[Threat]:
    """Return the first of some threats of one kind, with every place that soon follows it."""
    if not (ordered := in_order(threats)):
        return []
    places = (each.where for each in ordered if each.in_s <= ordered[0].in_s + within_s)
    return [ordered[0]._replace(where=", ".join(dict.fromkeys(places)))]


def failures(future: Future) -> list[Threat]:
    """Return the first failure of each kind so far, with each building where racks went down."""
    plant, found = future.plant, dict[str, Threat]()
    news = [each for each in future.news() if each.kind in FAILURE_WORDS]
    for each in news:
        found.setdefault(each.kind, Threat(each.kind, each.target, future.since_end_s(each.time_s)))
    if not blackout_counts(plant):
        found.pop("island_blackout", None)
    # The log tells only of a building's first hot rack, which may have shut down in the run itself.
    hot = np.flatnonzero(plant.state.cooling.buildings["shutdowns"] > future.shutdowns)
    down = {
        "racks_dropped": [each.target for each in news if each.kind == "racks_dropped"],
        "heat_shutdown": [plant.spec.topology.building_ids[each] for each in hot],
    }
    for kind, names in down.items():
        if names:
            in_s = found[kind].in_s if kind in found else future.elapsed_s
            found[kind] = Threat(kind, ", ".join(dict.fromkeys(names)), in_s)
    if (over_s := future.over_ceiling_in_s()) is not None:
        found["over_ceiling"] = Threat("over_ceiling", "site", over_s)
    return list(found.values())


def blackout_s(future: Future) -> float | None:
    """Return when the island blacked out, even if backup has carried the load since."""
    times_s = (each.time_s for each in future.news() if each.kind == "island_blackout")
    return next(map(future.since_end_s, times_s), None)


def unserved(future: Future) -> list[Threat]:
    """Return any loss of load before the first failure, as of fabric that no rack battery feeds."""
    run, tick = future.plant.spec.run, future.plant.state.meter.record[0]["unserved_first_tick"]
    in_s = future.since_end_s(run.seconds(int(tick)))
    first_s = min((each.in_s for each in failures(future)), default=math.inf)
    alone = tick >= 0 and 0 <= in_s < first_s - run.seconds(run.frame_ticks)
    return [Threat("unserved", "site", in_s)] * bool(alone)


def uncut_failures(future: Future) -> list[Threat]:
    """Return the failures so far in order, timed as if `wait_out` had cut no event short."""
    return in_order(each._replace(in_s=future.uncut_s(each.in_s)) for each in failures(future))


def still_dark(future: Future) -> list[Threat]:
    """Return the buildings whose racks lost power in the run, and have not got it back."""
    plant = future.plant
    dark = plant.spec.topology.sum_racks(plant.racks.is_out(LOST_POWER)) > 0
    nodes = np.flatnonzero(dark & (plant.spec.topology.kind == BUILDING))
    where = ", ".join(plant.spec.topology.ids[node] for node in nodes)
    unserved = plant.ledger.last[plant.columns["unserved_mw"]] > 0
    return [Threat("still_dark", where or "site", 0.0)] * bool(where or unserved)
