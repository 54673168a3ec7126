"""Events that break the cooling."""

from typing import Literal

import numpy as np

from powerctl.models.core.compiled import Flags
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import SpecError, key
from powerctl.models.core.spec import Spec
from powerctl.models.core.topology import BUILDING


class Fault(Event):
    """An event that takes out cooling equipment. The counts of faults that overlap add up."""

    needs_racks = True

    def equipment(self) -> dict[str, str]:
        """By design that has any, the equipment that it takes out."""
        raise NotImplementedError

    def racks(self, spec: Spec, equipment: str) -> Flags:
        """Those whose `equipment` it takes out."""
        topology, reached = spec.topology, self.equipment()
        has = [reached.get(spec.buildings[table].cooling) == equipment for table in topology.tables]
        return topology.racks_under(self.target) & np.repeat(has, topology.building_racks)

    def check(self, spec: Spec) -> None:
        reached = [each for each in self.equipment().values() if self.racks(spec, each).any()]
        if not reached:
            wanted = " or ".join(f'"{design}"' for design in self.equipment())
            problem = f"nothing there has cooling = {wanted}, so this {self.kind} would do nothing."
            raise SpecError("target", f"{problem} Name a building that has, or drop the event.")
        below = spec.topology.kind[spec.topology.find(self.target)].max() > BUILDING
        if below and not reached[0].startswith(("sidecar", "cdu")):
            raise SpecError(
                "target", f"the {reached[0]} serve a whole building. Name one, or none."
            )


class PumpFailure(Fault):
    """Pumps stop, and their flow coasts down. With two of its three failed, a sidecar stops."""

    kind: Literal["pump_failure"]
    part: Literal["racks", "mains"] = key("racks")
    """The racks' loops, or a facility's mains."""
    count: int | None = key(None, ge=1, le=10000)
    """Pumps lost on each loop; default: all."""

    def equipment(self) -> dict[str, str]:
        if self.part == "mains":
            return {"facility": "mains pumps"}
        return {"aalc": "sidecar pumps", "facility": "cdu pumps"}


class FanFailure(Fault):
    """Fans stop. With two of its 14 fan boards failed, a sidecar runs the rest at full speed."""

    kind: Literal["fan_failure"]
    part: Literal["coils", "hall"] = key("coils")
    """The sidecars' or dry coolers' fans, or those of a hall with sidecars."""
    count: int | None = key(None, ge=1, le=10000)
    """Boards lost on each rack, or banks in each building; default: all."""

    def equipment(self) -> dict[str, str]:
        if self.part == "hall":
            return {"aalc": "hall fans"}
        return {"aalc": "sidecar fans", "facility": "dry coolers"}


class ChillerTrip(Fault):
    """Trim chillers stop. They cool again `chiller_restart_s` after the event ends."""

    kind: Literal["chiller_trip"]
    count: int | None = key(None, ge=1, le=10000)
    """Chillers lost in each building; default: all."""

    def equipment(self) -> dict[str, str]:
        return {"facility": "chillers"}

    def check(self, spec: Spec) -> None:
        super().check(spec)
        if not spec.cooling.facility.chiller:
            raise SpecError("kind", "cooling.facility.chiller is false. Set it, or drop the event.")


class Leak(Fault):
    """A leak is detected, and every drive on the target's loops stops."""

    kind: Literal["leak"]

    def equipment(self) -> dict[str, str]:
        return {"aalc": "sidecar pumps", "facility": "cdu pumps"}
