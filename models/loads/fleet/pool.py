"""Which racks can work, which job each belongs to, and which are spare."""

import math
from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from powerctl.models.core.compiled import Flags, Ints
from powerctl.models.core.racks import NO_JOB

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant


class Pool:
    """Arrays are by rack."""

    def __init__(self, plant: "Plant") -> None:
        self._plant = plant
        racks, topology = plant.state.racks, plant.spec.topology
        count = len(racks.job)
        self.platform = racks.platform
        self.building = np.repeat(
            np.arange(len(topology.tables)),
            (topology.last_rack - topology.first_rack)[1 : 1 + len(topology.tables)],
        )
        self.owner = racks.job.copy()
        self.installed_gpus = plant.state.workload.platforms["gpus"][racks.platform]
        self.working_gpus = racks.working_gpus.copy()
        self.failed_gpus = np.zeros(count, np.int64)
        self.failed = np.zeros(count, np.bool_)  # as a whole
        self.serviced = np.zeros(count, np.bool_)  # held by a maintenance train
        self.unplugged = np.zeros(count, np.bool_)  # by that train
        self.burn_ins = np.zeros(count, np.int64)
        self.dark = np.zeros(count, np.bool_)  # from a trip, a utility loss or heat
        self._off = np.zeros(count, np.bool_)
        # (tick, rack). Every repair of a kind takes as long, so they stay in order.
        self._gpu_repairs: deque[tuple[int, int]] = deque()
        self._rack_repairs: deque[tuple[int, int]] = deque()

    @property
    def next_tick(self) -> float:
        queues = (self._gpu_repairs, self._rack_repairs)
        return min((queue[0][0] for queue in queues if queue), default=math.inf)

    def in_repair(self) -> Flags:
        return self.failed | (self.failed_gpus > self.installed_gpus - self.working_gpus)

    def burning(self) -> Flags:
        """A burn-in waits for other work on a rack to end."""
        return (self.burn_ins > 0) & ~self.serviced & ~self.in_repair()

    def usable(self) -> Flags:
        return ~(self.in_repair() | self.serviced | self.dark) & (self.burn_ins == 0)

    def spare(self) -> Flags:
        return self.usable() & (self.owner == NO_JOB)

    def fail_gpu(self, rack: int) -> None:
        self.failed_gpus[rack] += 1
        self._gpu_repairs.append((self._after(self._plant.spec.fleet.gpu_repair_s), rack))

    def fail_rack(self, rack: int) -> None:
        if not self.failed[rack]:
            self.failed[rack] = True
            self._rack_repairs.append((self._after(self._plant.spec.fleet.rack_repair_s), rack))

    def finish_repairs(self) -> None:
        plant = self._plant
        while self._gpu_repairs and self._gpu_repairs[0][0] <= plant.tick:
            self.failed_gpus[self._gpu_repairs.popleft()[1]] -= 1
        while self._rack_repairs and self._rack_repairs[0][0] <= plant.tick:
            rack = self._rack_repairs.popleft()[1]
            self.failed[rack] = False
            plant.note("rack_repaired", self.row_of(rack))

    def switch_racks(self) -> None:
        """Cut the power of racks that are being worked on, and find those that lack it."""
        plant, off = self._plant, self.failed | self.unplugged
        if (off != self._off).any():
            plant.state.tree.rack_stops[:] += off.astype(np.int64) - self._off
            self._off = off
            plant.racks_changed()
        plant.refresh()
        self.dark = ~plant.state.racks.powered & ~off

    def stand_ins(self, racks: Ints, spare: Flags) -> Ints | None:
        """A spare of the same platform for each rack, from its building if it has one."""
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
        self._plant.actuators.swap_caps(racks, spares)

    def row_of(self, rack: int) -> str:
        topology = self._plant.spec.topology
        feeding = (topology.first_rack <= rack) & (rack < topology.last_rack)
        return topology.ids[np.flatnonzero(feeding)[-1]]

    def _after(self, seconds: float) -> int:
        return self._plant.tick + self._plant.spec.run.period_ticks(seconds)
