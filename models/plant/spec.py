"""The tables of a scenario that describe the plant, and the checks between them."""

from collections import Counter
from functools import cached_property

import numpy as np

from powerctl.models.cooling.keys import Cooling
from powerctl.models.cooling.weather import Weather
from powerctl.models.core import platforms
from powerctl.models.core.clock import Run
from powerctl.models.core.compiled import Ints
from powerctl.models.core.parameters import REQUIRED, Name, Parameters, SpecError, key, suggest
from powerctl.models.core.platforms import Platform
from powerctl.models.core.topology import Building, Topology, build_topology
from powerctl.models.distribution.breaker import Breakers
from powerctl.models.distribution.losses import Losses
from powerctl.models.loads.fleet.maintenance import Maintenance, check_trains
from powerctl.models.loads.fleet.settings import FleetKeys
from powerctl.models.loads.floor import GpuFloor
from powerctl.models.loads.gpu import Gpu
from powerctl.models.loads.job import Job, place
from powerctl.models.loads.network import Fabric
from powerctl.models.plant.sensors import Sensors
from powerctl.models.rack.battery import RackBattery
from powerctl.models.rack.capacitor import Capacitor
from powerctl.models.sources.meter import Site
from powerctl.models.sources.site_storage import SiteStorage

MAX_RACKS = 200_000
MAX_BUILDINGS = 1000
MAX_JOBS = 100
MAX_PLATFORMS = 16


class PlantSpec(Parameters):
    run: Run = Run()
    site: Site
    platforms: dict[Name, Platform] = key({}, "", max_length=MAX_PLATFORMS)
    buildings: dict[Name, Building] = key(REQUIRED, "", min_length=1, max_length=MAX_BUILDINGS)
    jobs: dict[Name, Job] = key(REQUIRED, "", min_length=1, max_length=MAX_JOBS)
    fleet: FleetKeys = FleetKeys()
    maintenance: dict[Name, Maintenance] = key({}, "", max_length=MAX_JOBS)
    fabric: Fabric | None = None
    gpu: Gpu = Gpu()
    gpu_floor: GpuFloor | None = None
    capacitor: Capacitor | None = None
    rack_battery: RackBattery | None = None
    site_storage: SiteStorage | None = None
    cooling: Cooling = Cooling()
    weather: Weather = Weather()
    losses: Losses = Losses()
    breakers: Breakers = Breakers()
    sensors: Sensors = Sensors()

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

    @property
    def rack_count(self) -> int:
        return sum(keys.count * self.racks_each[name] for name, keys in self.buildings.items())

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

    def find_jobs(self, target: str | None) -> list[int]:
        """The indices of the jobs that a name stands for. No name stands for all."""
        if target is not None and target not in self.jobs:
            raise SpecError("target", f"no job is named '{target}'. {suggest(target, self.jobs)}")
        return [index for index, name in enumerate(self.jobs) if target in (None, name)]

    def check(self) -> None:
        """Raise SpecError for the first keys that do not fit together."""
        self._check_size()
        self._check_names()
        check_trains(self)
        self._check_swings()

    def _check_size(self) -> None:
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

    def _check_names(self) -> None:
        copied = [name for name, keys in self.buildings.items() if keys.count > 1]
        taken = ["site", "capacitor", "rack_battery", "site_storage"]
        for name, uses in Counter([*taken, *copied, *self.topology.building_ids]).items():
            if uses > 1:
                raise SpecError(f"buildings.{name}", "that name is taken. Choose another.")

    def _check_swings(self) -> None:
        used = list(self.platforms_used().items())
        job_of_rack, platform_of_rack = place(self), self.platform_by_rack()
        for index, (name, job) in enumerate(self.jobs.items()):
            for kind in np.unique(platform_of_rack[job_of_rack == index]):
                platform_name, platform = used[kind]
                if job.trace is None and job.swing > platform.max_swing:
                    raise SpecError(
                        f"jobs.{name}.swing",
                        f"{platform_name} cannot swing by {job.swing:g}, even with its GPUs idle. "
                        f"Use at most {np.floor(platform.max_swing * 1000) / 1000:g}.",
                    )
