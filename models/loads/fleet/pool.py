"""Which job each rack belongs to, which racks are spare, and which are being repaired."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags, Ints
from powerctl.models.core.device import Shared
from powerctl.models.core.queue import Rank
from powerctl.models.core.racks import FAILED, GPUS_FAILED, METERED, NO_JOB


class Repair(NamedTuple):
    rack: int
    whole: bool  # or else one of its GPUs


class Pool:
    """Its arrays are by rack. Why a rack cannot work is in `Racks.out`."""

    def __init__(self, shared: Shared) -> None:
        self._shared, self.racks = shared, shared.racks
        counts, self.platform = shared.spec.topology.building_racks, self.racks.platform
        self.building = np.repeat(np.arange(len(counts)), counts)
        self.owner, self.working_gpus = self.racks.job.copy(), self.racks.working_gpus.copy()
        self.installed_gpus = shared.devices["jobs"].state.platforms["gpus"][self.platform]
        self.failed_gpus = np.zeros(len(self.owner), np.int64)

    def usable(self) -> Flags:
        return ~self.racks.is_out(~METERED)

    def spare(self) -> Flags:
        return self.usable() & (self.owner == NO_JOB)

    def fail(self, rack: int, whole: bool) -> None:
        """Fail a rack or one of its GPUs, and queue the repair."""
        shared, keys = self._shared, self._shared.spec.fleet
        if not (whole and self.racks.out[rack] & FAILED):
            self._count(rack, whole, +1)
            ticks = shared.spec.run.period_ticks(keys.rack_repair_s if whole else keys.gpu_repair_s)
            shared.queue.add(shared.tick + ticks, Rank.FAULT, "fleet", Repair(rack, whole))

    def repair(self, rack: int, whole: bool) -> None:
        self._count(rack, whole, -1)
        if whole:
            self._shared.note("rack_repaired", self._shared.spec.topology.row_of(rack))

    def _count(self, rack: int, whole: bool, change: int) -> None:
        self.failed_gpus[rack] += 0 if whole else change
        short = self.failed_gpus[rack] > self.installed_gpus[rack] - self.working_gpus[rack]
        self.racks.mark(FAILED if whole else GPUS_FAILED, rack, change > 0 if whole else short)

    def stand_ins(self, racks: Ints, spare: Flags) -> Ints | None:
        """Return a spare of the same platform for each rack, from its own building if it can."""
        if len(racks) > spare.sum():
            return None
        left, found = np.flatnonzero(spare), []
        for rack in racks:
            alike = left[self.platform[left] == self.platform[rack]]
            if not len(alike):
                return None
            found.append(alike[np.argmax(self.building[alike] == self.building[rack])])
            left = left[left != found[-1]]
        return np.array(found, np.int64)

    def swap(self, racks: Ints, spares: Ints) -> None:
        """The spares take over the racks' job, and with it their caps."""
        self.owner[spares], self.owner[racks] = self.owner[racks], NO_JOB
        self._shared.devices["caps"].swap(racks, spares)
