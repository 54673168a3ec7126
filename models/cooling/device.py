"""The cooling as a device: its faults and setpoints, its sensors, its log and its figures."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.cooling import aalc, steady
from powerctl.models.cooling.design import AALC, FACILITY, NONE, most_power_w
from powerctl.models.cooling.events import ChillerTrip, FanFailure, Fault, Leak, PumpFailure
from powerctl.models.cooling.fluids import W_K_PER_L_MIN
from powerctl.models.cooling.hall import MAX_AIR_C, MIN_AIR_C
from powerctl.models.cooling.heating import opening_heating
from powerctl.models.cooling.keys import MAX_SETPOINT_C, MIN_SETPOINT_C, Cooling
from powerctl.models.cooling.opening import settle_cooling
from powerctl.models.cooling.shortfall import shortfall_warnings
from powerctl.models.cooling.state import Thermal, build_thermal, designs_of, heat_balance_error
from powerctl.models.core.commands import Checker, Commands
from powerctl.models.core.compiled import Floats, Records, Value
from powerctl.models.core.device import Device, Fields, Opening, Poll
from powerctl.models.core.ledger import Channel
from powerctl.models.core.parameters import Parameters
from powerctl.models.core.signals import (
    KEEP,
    Command,
    CoolingReading,
)
from powerctl.models.core.spec import Spec
from powerctl.models.core.topology import ROW

SETPOINTS = {
    "supply_setpoint_c": (MIN_SETPOINT_C, MAX_SETPOINT_C),
    "water_setpoint_c": (MIN_SETPOINT_C, MAX_SETPOINT_C),
    "air_setpoint_c": (MIN_AIR_C, MAX_AIR_C),
}
"""The range of each of its fields in a `Command`."""


class Equipment(NamedTuple):
    """What is in force. The last two hold fields of the loops' and the buildings' records."""

    designs: Records
    loops: dict[str, Any]
    buildings: dict[str, Floats]


def flow_share(pumps: int, spares: int, failed: Value, droop_share: float) -> Value:
    """Return the share of the full flow that is left when some parallel pumps have failed.

    A pump's head is H₀ (1 − d q²) at a flow q relative to its duty point, and the loop's head goes
    as flow². With a share r of the duty pumps running, they meet at r ÷ √((1 − d) r² + d).
    """
    running = np.clip((pumps - failed) / (pumps - spares), 0, 1)
    return running / np.sqrt((1 - droop_share) * running**2 + droop_share)


class CoolingPlant(Device):
    name, commands = "cooling", tuple(SETPOINTS)
    events = (PumpFailure, FanFailure, ChillerTrip, Leak)
    channels = (
        *map(Channel, ("gpu_max_c", "supply_max_c", "throttled_racks")),
        *(
            Channel(name, per="building")
            for name in ("gpu_max_c", "supply_max_c", "fan_share", "valve_share")
        ),
    )

    class Tables(Parameters):
        cooling: Cooling = Cooling()

    def build(self, spec: Spec) -> Thermal:
        thermal, nodes = build_thermal(spec, self.places), spec.topology
        count = len(thermal.buildings)
        row_w, feed_w = np.transpose([most_power_w(thermal.design(each)) for each in range(count)])
        rack_w = np.where(nodes.kind == ROW, row_w[nodes.building], 0.0)
        rack_w[1 : 1 + count] = feed_w
        self.shared.rated_w += rack_w * (nodes.last_rack - nodes.first_rack)
        self._spec, self._logged = spec, np.zeros((count, 2), np.bool_)
        return thermal

    def in_force(self, spec: Spec, events: Sequence[Fault], commands: Commands) -> Equipment:
        loops, buildings, keys, plant = (
            self.state.loops,
            self.state.buildings,
            spec.cooling,
            spec.cooling.facility,
        )
        designs = designs_of(spec)[buildings["table"]]
        designs["water_follows"] = np.isnan(
            self._command(spec, commands, "water", designs["water_c"])
        )
        self._command(spec, commands, "supply", designs["supply_c"])
        self._command(spec, commands, "air", designs["supply_max_c"])

        def failed(equipment: str, units: Records) -> Floats:
            counts = np.zeros(len(units))
            for fault in events:
                counts[fault.racks(spec, equipment)[units["first_rack"]]] += (
                    getattr(fault, "count", None) or np.inf
                )
            return counts

        def left(equipment: str, units: int) -> Floats:
            return np.maximum(1 - failed(equipment, buildings) / units, 0)

        own, droop = spec.topology.building[loops["row"]], keys.pump_droop_share
        pumps, fans = failed("sidecar pumps", loops), failed("sidecar fans", loops)
        flow = flow_share(aalc.PUMPS, keys.aalc.spare_pumps, pumps, droop)
        flow_l_min = flow * keys.pump_speed_share * designs["flow_w_k"][own] / W_K_PER_L_MIN
        running = (pumps < aalc.STOP_FAILED_PUMPS) & (flow_l_min >= aalc.STOP_FLOW_L_MIN)
        cdu_flow = flow_share(
            plant.cdu_pumps, plant.cdu_spare_pumps, failed("cdu pumps", loops), droop
        )
        mains = plant.mains_pumps, plant.mains_spare_pumps, failed("mains pumps", buildings)
        by_loop = {
            "pumps_left": np.where(designs["kind"][own] == AALC, flow * running, cdu_flow),
            "fans_left": np.maximum(1 - fans / aalc.FAN_BOARDS, 0) * running,
            "boosted": fans >= aalc.BOOST_FAILED_FANS,
        }
        by_building = {
            "hall_fans_left": left("hall fans", keys.hall.fan_banks),
            "cooler_fans_left": left("dry coolers", plant.cooler_fans),
            "mains_pumps_left": flow_share(*mains, droop),
            "chillers_left": left("chillers", plant.chillers),
        }
        return Equipment(designs, by_loop, by_building)

    @staticmethod
    def _command(spec: Spec, commands: Commands, fluid: str, setpoints_c: Floats) -> Floats:
        """Lay commanded setpoints over the scenario's. Returns them, or NaN for none."""
        field, asked_c = f"{fluid}_setpoint_c", np.full(len(setpoints_c), np.nan)
        for name, value in commands.get(field, {}).items():
            asked_c[spec.topology.devices_under(name)[1 : 1 + len(asked_c)]] = value
        np.copyto(setpoints_c, np.clip(asked_c, *SETPOINTS[field]), where=~np.isnan(asked_c))
        return asked_c

    def follow(self, setting: Equipment) -> None:
        """A chiller stops at once, and cools again only after its restart time."""
        thermal, buildings, chillers = (
            self.state,
            self.state.buildings,
            setting.buildings["chillers_left"],
        )
        restart_s = self.shared.spec.cooling.facility.chiller_restart_s
        buildings["chiller_wait_s"][chillers > buildings["chillers_left"]] = restart_s
        buildings["chillers_running"] = np.minimum(buildings["chillers_running"], chillers)
        self.setting, thermal.designs[:], buildings["pumps_moving"] = setting, setting.designs, True
        for records, fields in ((thermal.loops, setting.loops), (buildings, setting.buildings)):
            for field, values in fields.items():
                records[field] = values

    def settle(self, opening: Opening) -> None:
        racks, air = self.shared.racks, self.shared.devices["weather"].state.now.item(0)[:3]
        heating, opening.cooling_w = opening_heating(opening, racks), self.state.node_w
        opening.unsettled |= settle_cooling(self.state, racks, heating, steady.Outdoors(*air))

    def observe(self) -> None:
        buildings, names = self.state.buildings, self.shared.spec.topology.building_ids
        now = np.column_stack([buildings["throttling"], buildings["shut_down"] > 0])
        for index, column in zip(*np.nonzero(now != self._logged), strict=True):
            kind, limit = (("throttle", "throttle_c"), ("heat_shutdown", "shutdown_c"))[column]
            reached = f"the first GPU reached {self.state.designs[limit][index]:g} °C"
            kind, detail = (kind, reached) if now[index, column] else (f"{kind}_end", "")
            self.shared.note(kind, names[index], detail)
        self._logged = now

    def check(self, command: Command, checker: Checker) -> None:
        nodes = self.shared.spec.topology
        for field, ends_c in SETPOINTS.items():
            if isinstance(value := getattr(command, field), Mapping):
                names = dict.fromkeys((*nodes.tables, *nodes.building_ids))
                for name, each in checker.by_name(field, value, "building", names).items():
                    checker.number(f"{field}.{name}", each, *ends_c)
            elif value is not KEEP and value is not None:
                checker.number(field, value, *ends_c)

    def poll(self, poll: Poll) -> Fields:
        state, kinds = self.state.buildings, self.state.designs["kind"]
        columns = (
            *(
                state[each]
                for each in ("gpu_max_c", "supply_max_c", "cold_c", "water_c", "fan", "valve")
            ),
            *(state["power_w"] / 1e6, state["throttled"], state["supply_setpoint_c"]),
            *(state["water_setpoint_c"] * (kinds == FACILITY), self.state.designs["supply_max_c"]),
        )
        rows = zip(
            self.shared.spec.topology.building_ids,
            kinds.tolist(),
            *(each.tolist() for each in columns),
            strict=True,
        )
        buildings = {name: CoolingReading(*row) for name, kind, *row in rows if kind != NONE}
        return {"cooling": buildings, "_rack_gpu_c": self.state.chips.worst_die_c.copy()}

    def read(self, polled: Fields) -> Fields:
        buildings = polled["cooling"].values()
        return {
            "gpu_max_c": max((each.gpu_max_c for each in buildings), default=0.0),
            "supply_max_c": max((each.supply_max_c for each in buildings), default=0.0),
        }

    def figures(self) -> Fields:
        """Temperatures and PUE are null where no cooling is modelled."""
        shared, thermal, site = self.shared, self.state, self.state.site[0]
        it_j = shared.total_j("it_mw", "network_mw")  # the Green Grid counts the network as IT
        cooled = len(thermal.loops) > 0
        return {
            "pue": 1 + shared.total_j("cooling_mw", "loss_mw") / it_j if cooled and it_j else None,
            "cooling_mean_mw": shared.mean_mw("cooling_mw"),
            "gpu_max_c": float(site["gpu_peak_c"]) if cooled else None,
            "throttled_s": round(float(site["throttled_s"]), 6),
            "heat_shutdowns": int(thermal.buildings["shutdowns"].sum()),
            "evaporated_m3": float(thermal.buildings["water_kg"].sum() / 1e3),
            "heat_balance_error": heat_balance_error(thermal),
        }

    def warnings(self) -> list[str]:
        """Warn of cooling that falls short of the run as it opened, in its hardest weather."""
        return shortfall_warnings(self._spec, self.shared.devices["weather"].opening)
