"""The ledger, in which devices book their power and readings at each step.

The series, the run's totals and the energy balance all come from it, so a device that declares a
channel and books it appears in all three.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags, Floats, Ints
from powerctl.models.core.compiled import clip, inlined
from powerctl.models.core.spec import Spec

USE, SOURCE = -1, 1
TIME, FEEDS = 0, 1
"""The ledger's own two channels: the time, and the load on all buildings' feeds."""
_RELEASED_ORDER = """time_s it_mw cooling_mw network_mw loss_mw capacitor_mw rack_battery_mw
    site_storage_mw grid_mw ceiling_mw capacitor_soc rack_battery_soc site_storage_soc
    gpu_cap_mean_w gpu_cap_min_w throughput burnt_mw unserved_mw gpu_max_c supply_max_c
    throttled_racks dry_bulb_c wet_bulb_c building.power_mw building.cooling_mw""".split()  # noqa: SIM905


class Channel(NamedTuple):
    """A quantity that is booked at each step. Devices that declare the same one add to it.

    One whose name ends in `_mw` is booked in watts. `sign` is its side of the energy balance: USE
    for a load or a loss, SOURCE for what supplies them, and 0 for anything else. A channel `per`
    job or building has consecutive places for them. Those that are `shown` are series columns,
    but one that is `serving` is shown only for inference jobs.
    """

    name: str
    sign: int = 0
    per: Literal["", "job", "building", "feed"] = ""
    shown: bool = True
    serving: bool = False

    @property
    def title(self) -> str:
        return f"{self.per}.{self.name}".lstrip(".")


IT, UNSERVED = Channel("it_mw", USE), Channel("unserved_mw")
LOAD = Channel("load_mw", shown=False)  # behind site storage
BUILDING_POWER, JOB_POWER = Channel("power_mw", per="building"), Channel("it_mw", per="job")


class Ledger(NamedTuple):
    """The site's channels come first. Only they can be booked by building, and have totals."""

    by_building: Floats  # [building, step of the frame, place]
    values: Floats  # [step of the frame, place]
    last: Floats  # by place, the last step's
    totals: Floats  # by place, the integral over time
    # By column of the series.
    place: Ints
    scale: Floats
    is_soc: Flags


def arrange(channels: Iterable[Channel], spec: Spec) -> tuple[dict[Channel, int], dict[str, int]]:
    """Return the first place of each channel, and the place of each column of the series."""
    members = {"": [""], "job": list(spec.jobs), "building": spec.topology.building_ids}
    members["feed"] = list(spec.feeds)
    every = dict.fromkeys([Channel("time_s"), Channel("feeds_mw", shown=False), *channels])
    first: dict[Channel, int] = {}
    columns: dict[str, int] = {}
    places = 0
    for per, names in members.items():
        own = [each for each in every if each.per == per]
        first |= {each: places + index * len(names) for index, each in enumerate(own)}
        places += len(own) * len(names)
        # Programs may read an exported series by position, so released columns keep their order.
        own.sort(key=lambda each: [*_RELEASED_ORDER, each.title].index(each.title))
        for index, name in enumerate(names):
            prefix = per and f"{per}.{name}."
            shown = (
                each for each in own if each.shown and (not each.serving or spec.jobs[name].serves)
            )
            columns |= {prefix + each.name: first[each] + index for each in shown}
    return first, columns


def build_ledger(first: dict[Channel, int], columns: dict[str, int], spec: Spec) -> Ledger:
    site, places = sum(not each.per for each in first), max(columns.values()) + 1
    return Ledger(
        by_building=np.zeros((len(spec.topology.tables), spec.run.frame_ticks, site)),
        values=np.zeros((spec.run.frame_ticks, places)),
        last=np.zeros(places),
        totals=np.zeros(site),
        place=np.array(list(columns.values())),
        scale=np.array([1e-6 if name.endswith("_mw") else 1.0 for name in columns]),
        is_soc=np.array([name.endswith("_soc") for name in columns]),
    )


@inlined
def book(values: Floats, places: tuple[int, ...], amounts: tuple[float, ...]) -> None:
    """Add each amount to its place, in the order in which the device declares its channels."""
    for index in range(len(amounts)):
        values[places[index]] += amounts[index]


@inlined
def sum_buildings(ledger: Ledger, step: int) -> float:
    """Add what the buildings booked to the site's values. Returns the load on their feeds."""
    values = ledger.values[step]
    for building in range(len(ledger.by_building)):
        booked = ledger.by_building[building, step]
        for place in range(len(booked)):
            values[place] += booked[place]
            booked[place] = 0.0
    return values[FEEDS]


@inlined
def close_step(ledger: Ledger, step: int, tick: int, step_s: float, row: Floats) -> None:
    """Add a step to the totals, write its row of the series, and clear it for the next frame."""
    values = ledger.values[step]
    values[TIME] = round(tick * step_s * 1e9) / 1e9
    for place in range(len(ledger.totals)):
        ledger.totals[place] += values[place] * step_s
    for column in range(len(row)):
        value = values[np.uint64(ledger.place[column])] * ledger.scale[column]
        # A sum over full stores can round to just past 1.
        row[column] = clip(value, 0.0, 1.0) if ledger.is_soc[column] else value
    for place in range(len(values)):
        ledger.last[place], values[place] = values[place], 0.0
