"""What every store of energy has in common, and what a battery of any size can do in one step."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags, Floats
from powerctl.models.core.compiled import clip, kernel
from powerctl.models.core.device import J_PER_MWH, Device, Fields, Opening
from powerctl.models.core.events import Event
from powerctl.models.core.ledger import USE, Channel
from powerctl.models.core.parameters import SpecError, suggest
from powerctl.models.core.signals import StoreLayout, StoreReading
from powerctl.models.core.spec import Spec


class Cell(NamedTuple):
    """The quotients are worked out here, because a division in a rack loop costs several sums."""

    capacity_j: float
    power_w: float
    step_s: float
    out_w_per_j: float  # terminal power that takes a joule from the cells in a step
    in_w_per_j: float  # and that puts one in
    out_loss: float  # shares of the terminal power
    in_loss: float


NO_TAPER_W = 1e30
"""A fall in one step that is larger than any power."""


def build_cell(capacity_j: float, power_w: float, round_trip: float, step_s: float) -> Cell:
    one_way = round_trip**0.5
    per_j = one_way / step_s, 1 / (one_way * step_s)
    return Cell(capacity_j, power_w, step_s, *per_j, 1 / one_way - 1, 1 - one_way)


def taper_fall_w(power_w: float, taper_s: float, step_s: float) -> float:
    """Return how far a power that tapers to nothing over `taper_s` falls in one step."""
    return min(power_w * step_s / taper_s, NO_TAPER_W) if taper_s else NO_TAPER_W


@kernel
def tapered_w(left_w: float, fall_w: float) -> float:
    """Return the most that a store may move in a step, as it nears full or empty, in watts.

    The firmware keeps P ≤ √(2 E r), where E is the energy or the room that is left. Power then
    falls at the steady rate r and reaches 0 just as E does, so all of the energy is usable. This is
    the mean of that fall over a step, with `left_w` = E ÷ step and `fall_w` = r × step.
    """
    left_w = max(left_w, 0.0)
    return np.sqrt(2.0 * left_w * fall_w) - 0.5 * fall_w if 2.0 * left_w > fall_w else left_w


@kernel
def cell_flow(
    cell: Cell, energy_j: float, wanted_w: float, keep_j: float, fall_w: float
) -> tuple[float, float]:
    """Return a battery's terminal power (positive out) and its loss for one step, in watts.

    With η the square root of the round-trip efficiency, the cells give P ÷ η when it discharges and
    get η P when it charges. It never discharges below `keep_j`, nor charges past its capacity,
    and it tapers toward either by `fall_w` a step.
    """
    out_w = (energy_j - keep_j) * cell.out_w_per_j
    in_w = (cell.capacity_j - energy_j) * cell.in_w_per_j
    most_w = min(cell.power_w, tapered_w(out_w if wanted_w > 0.0 else in_w, fall_w))
    power_w = clip(wanted_w, -most_w, most_w)
    return power_w, max(power_w * cell.out_loss, -power_w * cell.in_loss)


class StorageOutage(Event):
    """Stores stop working. The target is a kind of store, or a device whose racks' stores stop."""

    kind: Literal["storage_outage"]

    def check(self, spec: Spec) -> None:
        declared = [store for store in spec.STORES if spec.store_tables(store)]
        if not declared or (self.target in spec.STORES and self.target not in declared):
            missing = self.target if self.target in spec.STORES else "store"
            raise SpecError("target", f"the site has no {missing}. Add one, or drop the event.")
        names = (*declared, *spec.topology.tables, *spec.topology.ids)
        if self.target is not None and self.target not in names:
            fix = suggest(self.target, names)
            raise SpecError("target", f"no store or device is named '{self.target}'. {fix}")


class Store(Device):
    """A device that stores energy. Its table has its name, and a key `enabled`.

    Its state has the arrays `energy_j` and `moved_j`, which is what went into and out of the cells.
    Its setting has `in_service`, by unit. It books its terminal power, its loss and its charge.
    """

    label: ClassVar[str]
    events = (StorageOutage,)

    def __init_subclass__(cls) -> None:
        loss = Channel(f"{cls.name}_loss_mw", USE, shown=False)
        cls.channels = Channel(f"{cls.name}_mw"), loss, Channel(f"{cls.name}_soc")

    @property
    def keys(self) -> Any:
        """Its table as it is in force, or None where the site has no such store."""
        return getattr(self.spec, self.name)

    @property
    def enabled(self) -> bool:
        """Whether any of its units is switched on."""
        return bool(self.keys and self.keys.enabled)

    def in_service_share(self) -> float:
        return int(self.setting.in_service.sum()) / len(self.setting.in_service)

    def capacities_j(self) -> Floats:
        """Return the usable energy of each unit."""
        units = len(self.state.energy_j)
        return np.full(units, self.size().energy_mwh * J_PER_MWH / units)

    def counted(self) -> Flags:
        """Return the units that make up its size."""
        return np.ones(len(self.state.energy_j), np.bool_)

    def reserves(self) -> Floats:
        """Return, by unit, the share of its energy that it keeps for a loss of supply."""
        return np.zeros(len(self.state.energy_j))

    def size(self) -> StoreLayout:
        raise NotImplementedError

    def racks_in_service(self, spec: Spec, outages: Sequence[StorageOutage]) -> Flags:
        in_service = np.ones(spec.rack_count, np.bool_)
        for target in (None if each.target == self.name else each.target for each in outages):
            if target not in spec.STORES:
                in_service &= ~spec.topology.racks_under(target)
        return in_service

    def settle(self, opening: Opening) -> None:
        if self.keys:
            capacity_j = self.size().energy_mwh * J_PER_MWH
            self.shared.ledger.last[self.places[2]] = self.stored_j() / capacity_j

    def stored_j(self) -> float:
        return float(self.state.energy_j.sum())

    def layout(self) -> Fields:
        return {"stores": {self.name: self.size()} if self.keys else {}}

    def read(self, polled: Fields) -> Fields:
        if not self.enabled:
            return {}
        last = self.shared.ledger.last
        power_mw, soc = last.item(self.places[0]) * 1e-6, last.item(self.places[2])
        reading = StoreReading(power_mw, min(max(soc, 0.0), 1.0), self.in_service_share())
        return {"stores": {self.name: reading}}
