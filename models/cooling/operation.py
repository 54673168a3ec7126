"""The cooling as Python sees it: faults, setpoints, live keys, and its lines of the log."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from powerctl.models.cooling import aalc
from powerctl.models.cooling.design import AALC
from powerctl.models.cooling.equations import Value
from powerctl.models.cooling.events import Fault
from powerctl.models.cooling.fluids import W_K_PER_L_MIN
from powerctl.models.cooling.hall import FAN_BANKS, MAX_AIR_C, MIN_AIR_C
from powerctl.models.cooling.keys import MAX_SETPOINT_C, MIN_SETPOINT_C
from powerctl.models.cooling.state import put_setpoints_in_force
from powerctl.models.cooling.weather import generate
from powerctl.models.core.compiled import Floats

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant

# By field of `Command`: its range.
SETPOINTS = {
    "supply_setpoint_c": (MIN_SETPOINT_C, MAX_SETPOINT_C),
    "water_setpoint_c": (MIN_SETPOINT_C, MAX_SETPOINT_C),
    "air_setpoint_c": (MIN_AIR_C, MAX_AIR_C),
}


def pumps_left(pumps: int, spares: int, failed: Value) -> Value:
    """The share of the full flow. Pumps in parallel lose a quarter of their shut-off head at
    their duty point, and the loop's head goes as flow²."""
    running = np.clip((pumps - failed) / (pumps - spares), 0, 1)
    return 2 * running / np.sqrt(3 * running**2 + 1)


class Operation:
    def __init__(self, plant: "Plant") -> None:
        self.faults: list[Fault] = []
        self._plant = plant
        self._opening_weather, self.opening_air = plant.spec.weather, plant.state.thermal.air
        self._told = np.zeros((len(plant.state.thermal.buildings), 2), bool)
        self.apply_faults()

    def retune(self) -> None:
        """Take on the live keys. A file's weather gives way for as long as a bulb is changed."""
        plant = self._plant
        keys, thermal = plant.spec.weather, plant.state.thermal
        air = self.opening_air if keys == self._opening_weather else generate(keys, plant.spec.run)
        thermal.outdoors["index"] = 0
        plant.state = plant.state._replace(thermal=thermal._replace(air=air))
        put_setpoints_in_force(thermal, plant.spec)
        self.apply_faults()

    def order(self, field: str, value: Any) -> None:
        """Put in force a checked setpoint of a `Command`."""
        spec, thermal = self._plant.spec, self._plant.state.thermal
        orders_c = thermal.buildings[field.replace("setpoint", "order")]
        before_c = orders_c.copy()
        for name, order_c in value.items() if isinstance(value, Mapping) else [(None, value)]:
            own = slice(None) if name is None else np.array(spec.topology.find(name)) - 1
            orders_c[own] = 0.0 if order_c is None else np.clip(order_c, *SETPOINTS[field])
        if not np.array_equal(orders_c, before_c):
            put_setpoints_in_force(thermal, spec)

    def apply_faults(self) -> None:
        self._break_loops()
        self._break_buildings()

    def _failed(self, equipment: str, at_racks: Value) -> Floats:
        failed = np.zeros(len(at_racks))
        for fault in self.faults:
            own = fault.racks(self._plant.spec, equipment)[at_racks]
            failed[own] += getattr(fault, "count", None) or np.inf
        return failed

    def _break_loops(self) -> None:
        spec, thermal = self._plant.spec, self._plant.state.thermal
        loops, keys = thermal.loops, spec.cooling
        designs, at = thermal.designs[spec.topology.building[loops["row"]]], loops["first_rack"]
        pumps, fans = self._failed("sidecar pumps", at), self._failed("sidecar fans", at)
        flow = pumps_left(aalc.PUMPS, keys.aalc.spare_pumps, pumps)
        flow_l_min = flow * keys.pump_speed_share * designs["flow_w_k"] / W_K_PER_L_MIN
        running = (pumps < aalc.STOP_FAILED_PUMPS) & (flow_l_min >= aalc.STOP_FLOW_L_MIN)
        cdus = keys.facility.cdu_pumps, keys.facility.cdu_spare_pumps, self._failed("cdu pumps", at)
        loops["pumps_left"] = np.where(designs["kind"] == AALC, flow * running, pumps_left(*cdus))
        loops["fans_left"] = np.maximum(1 - fans / aalc.FAN_BOARDS, 0) * running
        loops["boosted"] = fans >= aalc.BOOST_FAILED_FANS
        thermal.buildings["pumps_moving"] = True

    def _break_buildings(self) -> None:
        buildings, keys = self._plant.state.thermal.buildings, self._plant.spec.cooling.facility
        at = buildings["first_rack"]

        def left(equipment: str, units: int) -> Floats:
            return np.maximum(1 - self._failed(equipment, at) / units, 0)

        buildings["hall_fans_left"] = left("hall fans", FAN_BANKS)
        buildings["cooler_fans_left"] = left("dry coolers", keys.cooler_fans)
        failed = self._failed("mains pumps", at)
        buildings["mains_pumps_left"] = pumps_left(keys.mains_pumps, keys.mains_spare_pumps, failed)
        chillers = left("chillers", keys.chillers)
        buildings["chiller_wait_s"][chillers > buildings["chillers_left"]] = keys.chiller_restart_s
        buildings["chillers_running"] = np.minimum(buildings["chillers_running"], chillers)
        buildings["chillers_left"] = chillers

    def news(self) -> Iterator[tuple[str, str, str]]:
        """Kind, target and detail of what began or ended since the last call."""
        thermal = self._plant.state.thermal
        now = np.column_stack([thermal.buildings["throttling"], thermal.buildings["shut_down"] > 0])
        for index, column in zip(*np.nonzero(now != self._told), strict=True):
            design, name = thermal.design(index), self._plant.spec.topology.building_ids[index]
            kind, limit_c = (
                ("heat_shutdown", design.shutdown_c) if column else ("throttle", design.throttle_c)
            )
            if now[index, column]:
                yield kind, name, f"the first GPU reached {limit_c:g} °C"
            else:
                yield f"{kind}_end", name, ""
        self._told = now
