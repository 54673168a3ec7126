"""The tables of a scenario that every device reads: the run, the site and its buildings."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from powerctl.models.core import platforms
from powerctl.models.core.arrays import Floats, Ints
from powerctl.models.core.clock import Run
from powerctl.models.core.parameters import (
    REQUIRED,
    Name,
    Parameters,
    SpecError,
    assumed,
    key,
    suggest,
)
from powerctl.models.core.platforms import Platform
from powerctl.models.core.topology import Building, Topology, build_topology

MAX_RACKS, MAX_BUILDINGS, MAX_JOBS, MAX_PLATFORMS = 200_000, 1000, 100, 16
SUPPLY_EVENTS = frozenset({"utility_loss", "feed_loss", "voltage_dip"})
"""The kinds of event that can take a building's supply away."""


def supply_may_fail(scenario: Any) -> bool:
    """Return whether an event, a feed's breaker, a weak grid or an island could cut a supply."""
    return bool(SUPPLY_EVENTS & scenario.event_kinds or scenario.feeds or scenario.utility)


class Site(Parameters):
    """The connection to the utility, and what counts as holding."""

    ceiling_mw: float = key(REQUIRED, gt=0, le=1e6, live=True)
    """Most power at the utility meter."""
    ceiling_window_s: float = key(1, gt=0, le=3600)
    """The meter's trailing mean is judged over this."""
    min_throughput: float = key(0, ge=0, le=1)
    """Least throughput at which the site holds."""
    grid_rules: list[str] = key([], max_length=100)
    """Bundled grid limits, by name."""
    power_factor: float | None = key(None, gt=0, le=1)
    """Adds reactive power to exports."""
    support_on_backup: bool = assumed(True, (False, True))
    """Without a supply, network and cooling run on backup outside the model, if it has none."""

    def uses(self, name: str, scenario: Any) -> bool:
        return name != "support_on_backup" or supply_may_fail(scenario)


class Spec(Parameters):
    """A scenario has these tables, and those that the devices declare."""

    STORES: ClassVar[tuple[str, ...]] = ()
    """The names of the devices that store energy."""

    run: Run = Run()
    site: Site
    platforms: dict[Name, Platform] = key({}, max_length=MAX_PLATFORMS)
    buildings: dict[Name, Building] = key(REQUIRED, min_length=1, max_length=MAX_BUILDINGS)

    if TYPE_CHECKING:

        def __getattr__(self, table: str) -> Any: ...

    def platform_of(self, building: str) -> Platform:
        name = self.buildings[building].platform
        known = platforms.BUNDLED | self.platforms
        if name not in known:
            problem = f"no platform is named '{name}'. {suggest(name, known)}"
            raise SpecError(f"buildings.{building}.platform", problem)
        return known[name]

    def platforms_used(self) -> dict[str, Platform]:
        return {keys.platform: self.platform_of(name) for name, keys in self.buildings.items()}

    @cached_property
    def racks_each(self) -> dict[str, int]:
        """By building table, the racks in each of its buildings."""
        return {
            name: keys.rack_count(self.platform_of(name)) for name, keys in self.buildings.items()
        }

    def network_share_of(self, building: str) -> float:
        """Return its network's load ÷ its racks' nameplate, with any part-filled fabric counted."""
        gpus = self.platform_of(building).gpus * self.racks_each[building]
        factor = self.fabric.factor(gpus) if self.fabric else 1.0
        return self.buildings[building].network_share * factor

    def nameplate_shares(self) -> Floats:
        """Return each building's share of the nameplate power of all the racks."""
        tables = self.topology.tables
        rated_kw = np.array([self.platform_of(e).rack_kw * self.racks_each[e] for e in tables])
        return rated_kw / rated_kw.sum()

    @property
    def rack_count(self) -> int:
        return sum(keys.count * self.racks_each[name] for name, keys in self.buildings.items())

    @property
    def is_island(self) -> bool:
        """Whether the site has no utility at all."""
        return bool(self.utility and not self.utility.connected)

    @property
    def has_min_throughput(self) -> bool:
        """Whether the site or any job must keep a least throughput."""
        return any(each.min_throughput for each in (self.site, *self.jobs.values()))

    @property
    def ceiling_column(self) -> str:
        """The series column that is held to the ceiling."""
        return "generation_mw" if self.is_island else "grid_mw"

    @cached_property
    def topology(self) -> Topology:
        return build_topology(self.buildings, self.racks_each)

    def platform_by_rack(self) -> Ints:
        """Indices into `platforms_used`."""
        used = list(self.platforms_used())
        return np.repeat(
            [used.index(keys.platform) for keys in self.buildings.values()],
            [keys.count * self.racks_each[name] for name, keys in self.buildings.items()],
        )

    def store_tables(self, store: str) -> list[Any]:
        """Return the tables of that kind of store. A building's own replaces the site's."""
        own = (getattr(keys, store, None) for keys in self.buildings.values())
        return [table for each in own if (table := each or getattr(self, store))]

    def find_jobs(self, target: str | None) -> list[int]:
        """The indices of the jobs that a name stands for. No name stands for all."""
        if target is not None and target not in self.jobs:
            raise SpecError("target", f"no job is named '{target}'. {suggest(target, self.jobs)}")
        return [index for index, name in enumerate(self.jobs) if target in (None, name)]

    def check(self) -> None:
        """Raise SpecError for the first keys that do not fit together."""
        for name, racks in self.racks_each.items():
            if racks == 0:
                rack_mw = self.platform_of(name).rack_kw / 1e3
                problem = f"not one rack fits. Raise it to at least {rack_mw:g}."
                raise SpecError(f"buildings.{name}.fill_mw", problem)
        buildings = sum(keys.count for keys in self.buildings.values())
        for count, most, what in (
            (self.rack_count, MAX_RACKS, "racks"),
            (buildings, MAX_BUILDINGS, "buildings"),
        ):
            if count > most:
                problem = f"{count:,} {what} are past the limit of {most:,}. Use fewer."
                raise SpecError("buildings", problem)
        copied = [name for name, keys in self.buildings.items() if keys.count > 1]
        names = Counter(["site", *self.STORES, *copied, *self.topology.building_ids])
        for name, uses in names.items():
            if uses > 1:
                raise SpecError(f"buildings.{name}", "that name is taken. Choose another.")
