"""Buildings, and the tree of rows and switchboards that feeds their racks."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.core.arrays import Flags, Floats, Ints
from powerctl.models.core.parameters import (
    Parameters,
    Source,
    SpecError,
    assumed,
    key,
    published,
    suggest,
)
from powerctl.models.core.platforms import Platform

KINDS = ("site", "building", "switchboard", "row")
SITE, BUILDING, SWITCHBOARD, ROW = range(4)
Rejection = Literal["dry", "adiabatic", "tower"]


class Building(Parameters):
    """One or more identical buildings. Copies are named NAME-1, NAME-2 and so on."""

    count: int = key(1, ge=1, le=1000)
    """Identical buildings."""
    racks: int | None = key(None, ge=1)
    """Racks in each."""
    fill_mw: float | None = key(None, gt=0, le=1e5)
    """In place of racks: as many as this nameplate power takes."""
    working_gpus: int | None = key(None, ge=1, le=10**9)
    """In place of racks: enough for these GPUs, with spare racks."""
    spare_rack_share: float = published(0.02, Source.PROMETHEUS, ge=0, le=1)
    """With working_gpus: spare racks for each working rack."""
    platform: str = key("clemente")
    """catalina, clemente, san-miguel, hgx-h100, or the file's own."""
    cooling: Literal["aalc", "facility", "air", "none"] = key("aalc")
    """Air-assisted liquid, facility liquid or air; none leaves heat and cooling power out."""
    rejection: Rejection | None = key(None)
    """facility and air: default: cooling.facility.rejection."""
    sidecars: int | None = key(None, ge=1, le=1000)
    """aalc: for each rack; default: as cooling.aalc.sizing_share gives."""
    cdus_per_row: float | None = key(None, ge=0.01, le=1000)
    """facility: default: as cooling.facility.flow_l_min_kw gives."""
    racks_per_row: int = assumed(8, (4, 16), ge=1, le=10000)
    """Racks behind one row breaker."""
    rows_per_switchboard: int = assumed(2, (1, 4), ge=1, le=10000)
    """Rows on one switchboard."""
    row_rating_kw: float | None = key(None, gt=0)
    """Default: carries its racks at full power."""
    switchboard_rating_mw: float | None = key(None, gt=0)
    """Default: likewise."""
    rating_mw: float | None = key(None, gt=0)
    """Of each building; default: likewise."""
    fibre_km: float = key(0, ge=0, le=10000)
    """Fibre to the hub that joins the buildings."""
    network_share: float = assumed(0.08, (0.05, 0.12), ge=0, le=1)
    """Fabric and support load, as a share of the racks' nameplate."""

    if TYPE_CHECKING:  # devices add keys and tables of their own

        def __getattr__(self, name: str) -> Any: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(size is not None for size in (self.racks, self.fill_mw, self.working_gpus)) != 1:
            raise ValueError("its size is unclear. Give either racks or fill_mw, or working_gpus.")
        return self

    def rack_count(self, platform: Platform) -> int:
        working = self.working_racks(platform)
        spares = math.ceil(round(working * self.spare_rack_share, 9)) if self.working_gpus else 0
        return working + spares

    def working_racks(self, platform: Platform) -> int:
        """Return how many racks are open to jobs. Any spare racks come after them."""
        if self.working_gpus:
            return math.ceil(self.working_gpus / platform.working_gpus)
        return self.racks or int((self.fill_mw or 0) * 1e3 / platform.rack_kw + 1e-9)


@dataclass(frozen=True, eq=False)
class Topology:
    """The nodes of the power tree, in order: the site, buildings, switchboards and rows.

    Each node feeds a run of consecutive racks. Scenarios and telemetry call a node a device.
    """

    ids: tuple[str, ...]
    kind: Ints
    parent: Ints  # -1 for the site
    building: Ints  # which building it is in; -1 for the site
    first_rack: Ints
    last_rack: Ints  # one past the last
    tables: tuple[str, ...]  # by building: its table in the scenario

    @property
    def building_ids(self) -> tuple[str, ...]:
        return self.ids[1 : 1 + len(self.tables)]

    @property
    def building_racks(self) -> Ints:
        """The number of racks in each building."""
        return (self.last_rack - self.first_rack)[1 : 1 + len(self.tables)]

    @property
    def rack_building(self) -> Ints:
        """The building that each rack is in."""
        return np.repeat(np.arange(len(self.tables)), self.building_racks)

    def buildings_of(self, name: str) -> list[str]:
        """Return the buildings that a table's name or a building's own stands for, if any."""
        copies = zip(self.building_ids, self.tables, strict=True)
        return [each for each, table in copies if name in (each, table)]

    def row_of(self, rack: int) -> str:
        return self.ids[np.flatnonzero((self.first_rack <= rack) & (rack < self.last_rack))[-1]]

    def find(self, target: str | None) -> list[int]:
        """Return the nodes that a name stands for. No name stands for the site."""
        if target in self.tables:
            return [1 + index for index, table in enumerate(self.tables) if table == target]
        if target is not None and target not in self.ids:
            fix = suggest(target, dict.fromkeys((*self.tables, *self.ids)))
            raise SpecError("target", f"no building or device is named '{target}'. {fix}")
        return [self.ids.index(target or "site")]

    def racks_under(self, target: str | None) -> Flags:
        under = np.zeros(self.last_rack[0], np.bool_)
        for device in self.find(target):
            under[self.first_rack[device] : self.last_rack[device]] = True
        return under

    def devices_under(self, target: str | None) -> Flags:
        """Return, by node, whether it is the target or is fed by it."""
        under = np.zeros(len(self.ids), np.bool_)
        under[self.find(target)] = True
        for _ in KINDS[1:]:
            under[1:] |= under[self.parent[1:]]
        return under

    def buildings_under(self, target: str | None) -> Flags:
        return self.devices_under(target)[1 : 1 + len(self.tables)]

    def sum_racks(self, by_rack: Floats | Flags) -> Floats:
        """Return, by node, the sum over the racks that it feeds."""
        running = np.concatenate([[0.0], np.cumsum(by_rack)])
        return running[self.last_rack] - running[self.first_rack]

    def sum_devices(self, by_device: Floats) -> Floats:
        """Return, by node, the sum over itself and all the nodes that it feeds."""
        total = by_device.copy()
        for kind in (ROW, SWITCHBOARD, BUILDING):
            level = self.kind == kind
            total += np.bincount(self.parent[level], total[level], len(total))
        return total


def build_topology(buildings: dict[str, Building], racks_each: dict[str, int]) -> Topology:
    tables, placed, first = [], [], 0
    for table, keys in buildings.items():
        for copy in range(keys.count):
            name = table if keys.count == 1 else f"{table}-{copy + 1}"
            tables.append(table)
            placed.append((name, keys, first, first + racks_each[table]))
            first += racks_each[table]

    devices = [("site", SITE, -1, -1, 0, first)]
    devices += [(name, BUILDING, 0, b, a, z) for b, (name, _, a, z) in enumerate(placed)]
    rows = []
    for building, (name, keys, start, end) in enumerate(placed):
        row_racks = keys.racks_per_row
        switchboard_racks = row_racks * keys.rows_per_switchboard
        for number, a in enumerate(range(start, end, switchboard_racks), 1):
            z = min(a + switchboard_racks, end)
            for row in range(a, z, row_racks):
                row_id = f"{name}/row-{(row - start) // row_racks + 1}"
                rows.append((row_id, ROW, len(devices), building, row, min(row + row_racks, z)))
            switchboard_id = f"{name}/switchboard-{number}"
            devices.append((switchboard_id, SWITCHBOARD, 1 + building, building, a, z))
    ids, *columns = zip(*devices, *rows, strict=True)
    kind, parent, in_building, first_rack, last_rack = (np.array(each) for each in columns)
    return Topology(ids, kind, parent, in_building, first_rack, last_rack, tuple(tables))
