"""Events that break the cooling, and what they leave of it."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Literal

import numpy as np

from powerctl.models.cooling import aalc
from powerctl.models.cooling.design import AALC
from powerctl.models.cooling.fluids import W_K_PER_L_MIN
from powerctl.models.cooling.water_plant import WATER_COOLED
from powerctl.models.core.arrays import Flags, Floats, Records, Value
from powerctl.models.core.device import Fields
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
            problem = f"the {reached[0]} serve a whole building. Name one, or none."
            raise SpecError("target", problem)


class PumpFailure(Fault):
    """Pumps stop, and their flow coasts down. With two of its three failed, a sidecar stops."""

    kind: Literal["pump_failure"]
    part: Literal["racks", "mains"] = key("racks")
    """The racks' loops, or a building's mains. An air-cooled hall has only mains."""
    count: int | None = key(None, ge=1, le=10000)
    """Pumps lost on each loop; default: all."""

    def equipment(self) -> dict[str, str]:
        if self.part == "mains":
            return dict.fromkeys(WATER_COOLED, "mains pumps")
        return {"aalc": "sidecar pumps", "facility": "cdu pumps", "air": "mains pumps"}


class FanFailure(Fault):
    """Fans stop. With two of its 14 fan boards failed, a sidecar runs the rest at full speed."""

    kind: Literal["fan_failure"]
    part: Literal["coils", "hall", "coolers"] = key("coils")
    """coils: of sidecars, a facility's coolers or air handlers; hall: of a hall with sidecars or
    air handlers; coolers: of dry coolers or towers."""
    count: int | None = key(None, ge=1, le=10000)
    """Boards lost on each rack, or banks in each building; default: all."""

    def equipment(self) -> dict[str, str]:
        if self.part == "hall":
            return {"aalc": "hall fans", "air": "hall fans"}
        if self.part == "coolers":
            return dict.fromkeys(WATER_COOLED, "coolers")
        return {"aalc": "sidecar fans", "facility": "coolers", "air": "hall fans"}


class ChillerTrip(Fault):
    """Chillers stop. They cool again `chiller_restart_s` after the event ends."""

    kind: Literal["chiller_trip"]
    count: int | None = key(None, ge=1, le=10000)
    """Chillers lost in each building; default: all."""

    def equipment(self) -> dict[str, str]:
        return dict.fromkeys(WATER_COOLED, "chillers")

    def check(self, spec: Spec) -> None:
        super().check(spec)
        tables = compress(spec.topology.tables, spec.topology.buildings_under(self.target))
        own = [keys for name in tables if (keys := spec.buildings[name]).cooling in WATER_COOLED]
        if not any(map(spec.cooling.has_chiller, own)):
            problem = f"cooling.{own[0].cooling}.chiller is false. Set it, or drop the event."
            raise SpecError("kind", problem)


class Leak(Fault):
    """A leak is detected, and every drive on the target's loops stops."""

    kind: Literal["leak"]

    def equipment(self) -> dict[str, str]:
        return {"aalc": "sidecar pumps", "facility": "cdu pumps"}


FAULTS = (PumpFailure, FanFailure, ChillerTrip, Leak)


def flow_share(pumps: int, spares: int, failed: Value, droop_share: float) -> Value:
    """Return the share of the full flow that is left when some parallel pumps have failed.

    A pump's head is H₀ (1 − d q²) at a flow q relative to its duty point, and the loop's head goes
    as flow². With a share r of the duty pumps running, they meet at r ÷ √((1 − d) r² + d).
    """
    running = np.clip((pumps - failed) / (pumps - spares), 0, 1)
    return running / np.sqrt((1 - droop_share) * running**2 + droop_share)


def _failed(spec: Spec, faults: Sequence[Fault], equipment: str, units: Records) -> Floats:
    counts = np.zeros(len(units))
    for fault in faults:
        hit = fault.racks(spec, equipment)[units["first_rack"]]
        counts[hit] += getattr(fault, "count", None) or np.inf
    return counts


def left_in_loops(spec: Spec, faults: Sequence[Fault], loops: Records, designs: Records) -> Fields:
    """Return the fields of the loops' records that say what the faults leave of their drives."""
    failed, keys = partial(_failed, spec, faults, units=loops), spec.cooling
    plant, droop = keys.facility, keys.pump_droop_share
    own, pumps = spec.topology.building[loops["row"]], failed("sidecar pumps")
    flow = flow_share(aalc.PUMPS, keys.aalc.spare_pumps, pumps, droop)
    flow_l_min = flow * keys.pump_speed_share * designs["flow_w_k"][own] / W_K_PER_L_MIN
    running = (pumps < aalc.STOP_FAILED_PUMPS) & (flow_l_min >= aalc.STOP_FLOW_L_MIN)
    cdu_flow = flow_share(plant.cdu_pumps, plant.cdu_spare_pumps, failed("cdu pumps"), droop)
    return {
        "pumps_left": np.where(designs["kind"][own] == AALC, flow * running, cdu_flow),
        "fans_left": np.maximum(1 - failed("sidecar fans") / aalc.FAN_BOARDS, 0) * running,
        "boosted": failed("sidecar fans") >= aalc.BOOST_FAILED_FANS,
    }


def left_in_buildings(spec: Spec, faults: Sequence[Fault], buildings: Records) -> Fields:
    """Return the same for the equipment that serves a whole building."""
    failed, plant = partial(_failed, spec, faults, units=buildings), spec.cooling.facility
    mains = plant.mains_pumps, plant.mains_spare_pumps, failed("mains pumps")
    return {
        "hall_fans_left": np.maximum(1 - failed("hall fans") / spec.cooling.hall.fan_banks, 0),
        "cooler_fans_left": np.maximum(1 - failed("coolers") / plant.cooler_fans, 0),
        "mains_pumps_left": flow_share(*mains, spec.cooling.pump_droop_share),
        "chillers_left": np.maximum(1 - failed("chillers") / plant.chillers, 0),
    }
