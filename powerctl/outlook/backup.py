"""Where the batteries that back the racks up, and the generators' speed, are heading."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from powerctl.models.core.arrays import Flags
from powerctl.models.core.device import Entry
from powerctl.outlook import stores
from powerctl.outlook.allowance import allowance_s
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat, as_one, failures

PLAYED_SHARE = 1.2  # of the time that a UPS has left at its present load
SLOWING_HZ = 0.002  # from one window to the next
_FAILURE_WORDS = {
    "standby_trip": "the standby generators of {} trip",
    "ups_overload": "the UPS of {} is overloaded",
    "ups_empty": "the UPS of {} runs out",
    "ups_cut_short": "the UPS of {} runs out before its supply has taken the load back",
    "frequency_trip": "the generators {} trip on frequency",
}
_PEAK_FIELDS = {"standby": "peak_share", "ups": "load_peak_share", "generators": "peak_load_share"}


def backup_failures(entries: Iterable[Entry]) -> list[dict[str, str]]:
    """Return the backup that gave way. The site may hold all the same, if the rest covers it."""
    failed = dict.fromkeys((e.kind, e.target) for e in entries if e.kind in _FAILURE_WORDS)
    return [
        {"kind": kind, "where": where, "detail": _FAILURE_WORDS[kind].format(where)}
        for kind, where in failed
    ]


def overloads(figures: dict[str, Any]) -> dict[tuple[str, str], float]:
    """Return the highest share of its rating, for the backup that has gone over that rating.

    `figures` are a plant's or a summary's. Each key is the equipment's table, and its name.
    """
    return {
        (table, where): each[field]
        for table, field in _PEAK_FIELDS.items()
        for where, each in figures[table].items()
        if each[field] > 1
    }


def backup_threats(future: Future, windows: Sequence[Window]) -> list[Threat]:
    """Return the first UPSs to run out, and generators that slow down, if all stays as it is.

    A UPS that ran out while it was watched counts too, even if rack batteries then took over.
    """
    threats = as_one(
        [*emptied_batteries(future), *_emptying(future, windows[-3:])], future.window_s
    )
    bus, standby = slowing(windows)
    # Under their limit, generators on droop slow down only because their load is rising.
    overloaded = bool(standby or (bus and windows[-1].flat_out))
    return threats + [Threat("frequency", "site", future.elapsed_s)] * overloaded


def next_to_run_out(future: Future, windows: Sequence[Window]) -> list[Threat]:
    """Return what follows on a UPS, in an outage in which something else has failed already.

    It is played and not foretold, since racks with no cooling shut down and so spare the battery.
    """
    now_s, coming = future.elapsed_s, _emptying(future, windows[-2:]) if len(windows) > 1 else ()
    left_s = min((each.in_s - now_s for each in coming if each.in_s > now_s), default=math.inf)
    if left_s > min(allowance_s(future.plant.spec), future.next_end_s() - now_s):
        return []
    trial, known = future.fork(), {each.kind for each in failures(future)}
    trial.run.advance(PLAYED_SHARE * left_s + future.window_s)
    hot = [each for each in failures(trial) if each.kind in {"heat_shutdown"} - known]
    return hot + as_one((e for e in emptied_batteries(trial) if e.in_s > now_s), future.window_s)


def slowing(windows: Sequence[Window]) -> Flags:
    """Return whether the site bus is slowing down, and whether standby generators are.

    Generators that are only just overloaded do so for minutes before a relay trips them.
    """
    falls_hz = -np.diff([each.frequency_hz for each in windows[-3:]], axis=0)
    return (falls_hz > SLOWING_HZ).sum(axis=0) == 2


def is_overloading(windows: Sequence[Window]) -> bool:
    """Peaks just over a UPS's rating can add to its timer for minutes before it drops the load."""
    return bool((windows[-1].ups_overloading & windows[-2].ups_overloading).any())


def emptied_batteries(future: Future) -> list[Threat]:
    emptied = (each for each in future.news() if each.kind == "ups_empty")
    return [Threat("ups_empty", each.target, future.since_end_s(each.time_s)) for each in emptied]


def _emptying(future: Future, windows: Sequence[Window]) -> Iterator[Threat]:
    plant, units = future.plant, future.plant.state.ups.units
    switch_ticks = plant.devices["intake"].next_switch_ticks()
    first, last = windows[-2:]
    # On a weak supply a UPS goes to its battery and back again and again, and drains all the same.
    falling = (np.diff([each.ups_j for each in windows], axis=0) < 0).all(axis=0)
    cycling = falling & (len(windows) > 2)
    for at in np.flatnonzero(units["on_battery"] & ~units["input_good"] | cycling):
        load_w = (first.ups_j[at] - last.ups_j[at]) / (last.end_s - first.end_s)
        left_s = units["energy_j"][at] / load_w if load_w > 0 else math.inf
        if left_s < (switch_ticks[at] - plant.tick) * plant.spec.run.step_s:
            name = plant.spec.topology.building_ids[at]
            yield Threat("ups_empty", name, future.elapsed_s + float(left_s))


def timed_by_lost_racks(future: Future, draining: list[Threat], seen: list[Threat]) -> list[Threat]:
    """In an outage, rack batteries are spent when their racks lose power, which is exact."""
    if (out_s := _batteries_ran_out_s(future, seen)) is None:
        return draining
    return [
        each._replace(in_s=out_s) if each.where == "rack_battery" else each for each in draining
    ]


def _batteries_ran_out_s(future: Future, threats: list[Threat]) -> float | None:
    """Return when racks with batteries lost power. That is when those ran out, whatever came after.

    A building that has none may go dark long before.
    """
    dropped = [each for each in threats if each.kind == "racks_dropped"]
    if not dropped or "rack_battery" not in future.plant.layout.stores:
        return None
    topology = future.plant.spec.topology
    fitted = topology.rack_building[stores.unit_j(future, "rack_battery") > 0]
    names = {topology.building_ids[each] for each in np.unique(fitted)}
    news = [each for each in future.news() if each.kind == "racks_dropped"]
    if not news:  # so it was seen in a further fork
        return dropped[0].in_s
    return next((future.since_end_s(e.time_s) for e in news if e.target in names), None)
