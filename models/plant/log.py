"""Turns what the compiled plant did into lines of the event log."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.topology import KINDS
from powerctl.models.plant.spec import PlantSpec
from powerctl.models.plant.state import PlantState


class Entry(NamedTuple):
    time_s: float
    kind: str
    target: str
    detail: str


class Watcher:
    """Compares the plant with how it stood after the last notable frame."""

    def __init__(self, spec: PlantSpec, state: PlantState) -> None:
        self._spec, self._state = spec, state
        self._remember()

    def _remember(self) -> None:
        tree = self._state.tree
        self._tripped, self._starved = tree.tripped.copy(), tree.starved.copy()
        self._jobs = self._state.workload.jobs.copy()

    def news(self, time_s: float) -> list[Entry]:
        tree, topology, found = self._state.tree, self._spec.topology, []
        for device in np.flatnonzero(tree.tripped & ~self._tripped):
            racks = topology.last_rack[device] - topology.first_rack[device]
            detail = (
                f"{KINDS[tree.kind[device]]} breaker rated {tree.rating_w[device] / 1e6:.4g} MW "
                f"dropped {racks:,} racks"
            )
            found.append(Entry(time_s, "breaker_trip", topology.ids[device], detail))
        dropped = topology.sum_racks(tree.starved & ~self._starved)
        for name, racks in zip(topology.building_ids, dropped[1:], strict=False):
            if racks:
                detail = f"{racks:,.0f} racks lost power: their stores could not carry them"
                found.append(Entry(time_s, "racks_dropped", name, detail))
        for name, job, before in zip(
            self._spec.jobs, self._state.workload.jobs, self._jobs, strict=True
        ):
            if job["checkpoints"] > before["checkpoints"]:
                found.append(Entry(time_s, "checkpoint", name, f"{job['checkpoint_s']:g} s"))
            if job["ended"] and not before["ended"]:
                found.append(Entry(time_s, "job_stop", name, ""))
        self._remember()
        return found
