"""What the cooling's sensors read."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from powerctl.models.cooling.design import FACILITY, NONE
from powerctl.models.cooling.state import Thermal
from powerctl.models.core.signals import CoolingReading, Floats

if TYPE_CHECKING:
    from powerctl.models.core.compiled import Flags


class Temperatures(NamedTuple):
    dry_bulb_c: float
    wet_bulb_c: float
    buildings: dict[str, CoolingReading]
    rack_gpu_c: Floats

    def held(self, old: "Temperatures", lost: set[str], rack_lost: "Flags") -> "Temperatures":
        """With the old readings of the buildings and racks that did not answer."""
        kept = {name: reading for name, reading in old.buildings.items() if name in lost}
        rack_gpu_c = np.where(rack_lost, old.rack_gpu_c, self.rack_gpu_c)
        return self._replace(buildings=self.buildings | kept, rack_gpu_c=rack_gpu_c)


def read_temperatures(thermal: Thermal, names: tuple[str, ...]) -> Temperatures:
    state, kinds, outdoors = thermal.buildings, thermal.designs["kind"], thermal.outdoors[0]
    columns = (
        state["gpu_max_c"],
        state["supply_max_c"],
        state["cold_c"],
        state["water_c"],
        state["fan"],
        state["valve"],
        state["power_w"] / 1e6,
        state["throttled"],
        state["supply_setpoint_c"],
        state["water_setpoint_c"] * (kinds == FACILITY),
        thermal.designs["air_max_c"],
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    buildings = {
        name: CoolingReading(*row)
        for name, kind, row in zip(names, kinds.tolist(), rows, strict=True)
        if kind != NONE
    }
    dry_c, wet_c = float(outdoors["dry_c"]), float(outdoors["wet_c"])
    return Temperatures(dry_c, wet_c, buildings, thermal.chips.worst_die_c.copy())
