"""Which job each rack belongs to, which racks are spare, and which are being repaired."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core import racks as reason
from powerctl.models.core.arrays import Flags, Ints
from powerctl.models.core.device import Shared
from powerctl.models.core.queue import Rank
from powerctl.models.core.racks import NO_JOB
from powerctl.models.loads.placement import allowed_racks


class Repair(NamedTuple):
    rack: int
    whole: bool  # or else one of its GPUs


class Pool:
    """Its arrays are by rack. Why a rack cannot work is in `Racks.out`."""

    def __init__(self, shared: Shared) -> None:
        self._shared, self.racks = shared, shared.racks
        self.building, self.platform = shared.spec.topology.rack_building, self.racks.platform
        self.owner, self.working_gpus = self.racks.job.copy(), self.racks.working_gpus.copy()
        self.installed_gpus = shared.devices["jobs"].state.platforms["gpus"][self.platform]
        self._allowed = [allowed_racks(shared.spec, name) for name in shared.spec.jobs]
        self.failed_gpus = np.zeros(len(self.owner), np.int64)
        self.dropped = np.zeros(len(self.owner), np.bool_)  # in a recent utility loss

    def lost_power(self) -> Flags:
        is_out = self.racks.is_out
        return is_out(reason.LOST_POWER) & ~is_out(reason.SWITCHED_OFF) | self.dropped

    def why_lost(self, rack: int) -> str:
        out = self.racks.out[rack] | reason.NO_SUPPLY * self.dropped[rack]
        supply = "utility_loss" if out & reason.NO_SUPPLY else "thermal_shutdown"
        return "breaker_trip" if out & reason.TRIPPED else supply

    def usable(self) -> Flags:
        return ~self.racks.is_out(~reason.METERED)

    def spare(self) -> Flags:
        return self.usable() & (self.owner == NO_JOB)

    def fail(self, rack: int, whole: bool) -> None:
        """Fail a rack or one of its GPUs, and queue the repair."""
        shared, keys = self._shared, self._shared.spec.fleet
        if not (whole and self.racks.out[rack] & reason.FAILED):
            self._count(rack, whole, +1)
            ticks = shared.spec.run.period_ticks(keys.rack_repair_s if whole else keys.gpu_repair_s)
            shared.queue.add(shared.tick + ticks, Rank.FAULT, "fleet", Repair(rack, whole))

    def repair(self, rack: int, whole: bool) -> None:
        self._count(rack, whole, -1)
        if whole:
            self._shared.note("rack_repaired", self._shared.spec.topology.row_of(rack))

    def _count(self, rack: int, whole: bool, change: int) -> None:
        self.failed_gpus[rack] += 0 if whole else change
        spares = self.installed_gpus[rack] - self.working_gpus[rack]
        out = change > 0 if whole else self.failed_gpus[rack] > spares
        self.racks.mark(reason.FAILED if whole else reason.GPUS_FAILED, rack, out)

    def stand_ins(self, racks: Ints, spare: Flags) -> Ints | None:
        """Return a spare of the same platform for each rack, from its own building if it can."""
        if len(racks) > spare.sum():
            return None
        left, found = np.flatnonzero(spare), []
        for rack in racks:
            allowed = self._allowed[self.owner[rack]][left]
            alike = left[allowed & (self.platform[left] == self.platform[rack])]
            if not len(alike):
                return None
            found.append(alike[np.argmax(self.building[alike] == self.building[rack])])
            left = left[left != found[-1]]
        return np.array(found, np.int64)

    def swap(self, racks: Ints, spares: Ints) -> None:
        """The spares take over the racks' job, and with it their caps."""
        self.owner[spares], self.owner[racks] = self.owner[racks], NO_JOB
        self._shared.devices["caps"].swap(racks, spares)
