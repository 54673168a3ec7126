"""Where the UPS batteries and the generators' speed are heading."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from powerctl.models.core.device import Entry
from powerctl.outlook.future import Future, Window
from powerctl.outlook.threats import Threat, as_one

SLOWING_HZ = 0.002  # from one window to the next
_FAILURE_WORDS = {
    "standby_trip": "the standby generators of {} trip",
    "ups_overload": "the UPS of {} is overloaded",
    "frequency_trip": "the generators {} trip on frequency",
}


def backup_failures(entries: Iterable[Entry]) -> list[dict[str, str]]:
    """Return the backup that gave way. The site may hold all the same, if the rest covers it."""
    failed = dict.fromkeys((e.kind, e.target) for e in entries if e.kind in _FAILURE_WORDS)
    return [
        {"kind": kind, "where": where, "detail": _FAILURE_WORDS[kind].format(where)}
        for kind, where in failed
    ]


def backup_threats(future: Future, windows: Sequence[Window]) -> list[Threat]:
    """Return the first UPSs to run out, and generators that slow down, if all stays as it is."""
    threats = as_one(_empty_batteries(future, windows[-3:]), future.window_s)
    return threats + [Threat("frequency", "site", future.elapsed_s)] * is_slowing(windows)


def is_slowing(windows: Sequence[Window]) -> bool:
    """Generators that are only just overloaded slow down for minutes before a relay trips them."""
    falls_hz = -np.diff([each.frequency_hz for each in windows[-3:]], axis=0)
    return len(falls_hz) == 2 and bool((falls_hz > SLOWING_HZ).all(axis=0).any())


def is_overloading(windows: Sequence[Window]) -> bool:
    """Peaks just over a UPS's rating can add to its timer for minutes before it drops the load."""
    return bool((windows[-1].ups_overloading & windows[-2].ups_overloading).any())


def emptied_batteries(future: Future) -> list[Threat]:
    emptied = (each for each in future.news() if each.kind == "ups_empty")
    return [Threat("ups_empty", each.target, future.since_end_s(each.time_s)) for each in emptied]


def _empty_batteries(future: Future, windows: Sequence[Window]) -> Iterator[Threat]:
    """A UPS that ran out while it was watched counts too, even if rack batteries then took over."""
    yield from emptied_batteries(future)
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
