"""What the two stores in a rack share: each building has the site's table, or one of its own."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags, Floats, aligned
from powerctl.models.core.commands import Commands
from powerctl.models.core.device import J_PER_MWH, Opening
from powerctl.models.core.signals import StoreLayout
from powerctl.models.core.spec import Spec
from powerctl.models.core.storage import StorageOutage, Store


class RackBus(NamedTuple):
    """A building's racks in one step, as their stores see them."""

    load_w: Floats  # by rack; each store takes its own power off this
    most_w: Floats  # by rack, what its supply can give while the building is not `fed`
    building: int
    first: int
    last: int
    fed: bool  # every supply can carry its rack


class Fitting(NamedTuple):
    """One kind of store as it is in force."""

    on: Flags  # by building
    constants: Floats  # [building, constant], in the order of `RackStore.constants`
    in_service: Flags  # by rack
    service: Floats  # the same as 1 or 0, by which a vector loop multiplies instead of branching
    capacity_j: float  # of all that are switched on


class RackStore(Store):
    """A store with a unit in every rack that has its table. Its state has `mean_w`, by rack."""

    name = "rack_store"  # each kind has its own
    absent: ClassVar[Any]
    """The keys that stand in where a building has none."""

    def unit(self, keys: Any) -> tuple[float, float, float]:
        """Return one unit's usable energy in joules, its power in watts and its target charge."""
        raise NotImplementedError

    def constants(self, keys: Any, step_s: float) -> tuple[float, ...]:
        """Return what its kernel needs to know of those keys."""
        raise NotImplementedError

    def _tables(self, spec: Spec) -> list[Any]:
        """Return each building's table, or None."""
        sites = getattr(spec, self.name)
        return [
            getattr(spec.buildings[table], self.name) or sites for table in spec.topology.tables
        ]

    @property
    def keys(self) -> Any:
        """The first of its tables that is switched on, or else the first, or None."""
        return self._keys

    def by_rack(self, value_of: Callable[[Any], float]) -> Floats:
        """Return a figure of each rack's table, which is 0 for a rack that has none."""
        values = [float(value_of(keys)) if keys else 0.0 for keys in self._tables(self.spec)]
        return np.repeat(values, self.spec.topology.building_racks)

    def capacities_j(self) -> Floats:
        return self.by_rack(lambda keys: self.unit(keys)[0])

    def counted(self) -> Flags:
        """Return the racks whose units make up its size: those that are on, or else all."""
        on = self.by_rack(lambda keys: keys.enabled) > 0
        return on if on.any() else self.capacities_j() > 0

    def size(self) -> StoreLayout:
        counted = self.counted()
        energy_j = self.capacities_j()[counted]
        power_w = self.by_rack(lambda keys: self.unit(keys)[1])[counted]
        targets = self.by_rack(lambda keys: self.unit(keys)[2])[counted]
        target = targets[0] + np.average(targets - targets[0], weights=energy_j)
        return StoreLayout(math.fsum(energy_j) / J_PER_MWH, math.fsum(power_w) / 1e6, float(target))

    def in_force(self, spec: Spec, events: Sequence[StorageOutage], commands: Commands) -> Fitting:
        tables, racks = [each or self.absent for each in self._tables(spec)], spec.topology
        on = np.array([keys.enabled for keys in tables])
        constants = np.array([self.constants(keys, spec.run.step_s) for keys in tables], np.float64)
        unit_j = np.repeat(on * [self.unit(keys)[0] for keys in tables], racks.building_racks)
        in_service = self.racks_in_service(spec, events)
        return Fitting(on, constants, in_service, aligned(in_service), math.fsum(unit_j))

    def follow(self, setting: Fitting) -> None:
        """A unit that was off was not stepped, so its mean load is out of date."""
        was_off = np.repeat(~self.state.setting.on, self.spec.topology.building_racks)
        np.copyto(self.state.mean_w, self.racks.usual_w, where=was_off)
        # Telemetry asks for these at every control period.
        tables, self._counted = self.spec.store_tables(self.name), self.counted()
        self._keys = max(tables, key=lambda keys: keys.enabled, default=None)
        self._in_service_share = float(setting.in_service[self._counted].mean()) if tables else 1.0
        super().follow(setting)

    def in_service_share(self) -> float:
        return self._in_service_share

    def settle(self, opening: Opening) -> None:
        self.state.mean_w[:] = self.racks.mean_it_w
        if self.keys:
            stored_j, capacity_j = self.state.energy_j, self.capacities_j()
            soc = stored_j[self._counted].sum() / capacity_j[self._counted].sum()
            self.shared.ledger.last[self.places[2]] = soc
