"""The cooling as a device: its faults and setpoints, its sensors, its log and its figures."""

from collections.abc import Mapping, Sequence
from itertools import compress
from operator import attrgetter

import numpy as np

from powerctl.models.cooling import steady
from powerctl.models.cooling.design import (
    AALC,
    AIR,
    KINDS,
    NONE,
    SETPOINTS,
    Cooling,
    check_buildings,
    most_power_w,
)
from powerctl.models.cooling.events import FAULTS, Fault, left_in_buildings, left_in_loops
from powerctl.models.cooling.heating import opening_heating
from powerctl.models.cooling.opening import settle_cooling
from powerctl.models.cooling.state import Thermal, build_thermal, designs_of, heat_balance_error
from powerctl.models.core.arrays import Floats
from powerctl.models.core.commands import Checker, CommandError, Commands
from powerctl.models.core.device import J_PER_MWH, Device, Fields, Opening, Poll
from powerctl.models.core.ledger import Channel
from powerctl.models.core.parameters import Parameters
from powerctl.models.core.signals import KEEP, Command, CoolingReading
from powerctl.models.core.spec import Spec
from powerctl.models.core.topology import ROW
from powerctl.words import count_of

_HOTTEST = ("gpu_max_c", "supply_max_c")


class CoolingPlant(Device):
    name, events, commands = "cooling", FAULTS, tuple(SETPOINTS)
    channels = (
        *map(Channel, (*_HOTTEST, "throttled_racks")),
        *(Channel(name, per="building") for name in (*_HOTTEST, "fan_share", "valve_share")),
    )

    class Tables(Parameters):
        cooling: Cooling = Cooling()

    @classmethod
    def check_keys(cls, spec: Spec) -> None:
        check_buildings(spec)

    def build(self, spec: Spec) -> Thermal:
        thermal, nodes = build_thermal(spec, self.places), spec.topology
        count = len(thermal.buildings)
        row_w, feed_w = np.transpose([most_power_w(thermal.design(each)) for each in range(count)])
        rack_w = np.where(nodes.kind == ROW, row_w[nodes.building], 0.0)
        rack_w[1 : 1 + count] = feed_w
        self.shared.rated_w += rack_w * (nodes.last_rack - nodes.first_rack)
        self._logged = np.zeros((count, 2), np.bool_)
        return thermal

    def in_force(self, spec: Spec, events: Sequence[Fault], commands: Commands) -> tuple:
        """The designs under any commanded setpoints, and what the faults leave."""
        designs = designs_of(spec)[self.state.buildings["table"]]
        for field, key_c in zip(SETPOINTS, ("supply_c", "water_c", "supply_max_c"), strict=True):
            asked_c = np.full(len(designs), np.nan)
            for name, value in commands.get(field, {}).items():
                asked_c[spec.topology.buildings_under(name)] = value
            asked = ~np.isnan(asked_c)
            designs[key_c][asked] = np.clip(asked_c[asked], *SETPOINTS[field])
            designs["water_follows"][asked] *= key_c != "water_c"
        by_air = designs["kind"] == AIR  # whose only supply is its air
        designs["supply_c"][by_air] = designs["supply_max_c"][by_air]
        loops = left_in_loops(spec, events, self.state.loops, designs)
        return designs, loops, left_in_buildings(spec, events, self.state.buildings)

    def follow(self, setting: tuple) -> None:
        """A chiller stops at once, and cools again only after its restart time."""
        thermal, buildings = self.state, self.state.buildings
        thermal.designs[:], in_loops, in_buildings = self.setting = setting
        returning = in_buildings["chillers_left"] > buildings["chillers_left"]
        buildings["chiller_wait_s"][returning] = self.spec.cooling.facility.chiller_restart_s
        for records, fields in ((thermal.loops, in_loops), (buildings, in_buildings)):
            for field, values in fields.items():
                records[field] = values
        running = np.minimum(buildings["chillers_running"], buildings["chillers_left"])
        buildings["chillers_running"], buildings["pumps_moving"] = running, True

    def chillers_due_s(self) -> Floats:
        """Return, by building, how soon its chillers restart, or infinity if none is waiting to."""
        each = self.state.buildings
        waiting = each["powered"] & (each["chillers_left"] > each["chillers_running"])
        waiting &= (each["chiller_wait_s"] > 0) & ~np.isin(self.state.designs["kind"], (NONE, AALC))
        return np.where(waiting, each["chiller_wait_s"], np.inf)

    def settle(self, opening: Opening) -> None:
        racks, air = self.racks, self.shared.devices["weather"].state.now.item(0)[:3]
        heating, opening.cooling_w = opening_heating(opening, racks), self.state.node_w
        opening.unsettled |= settle_cooling(self.state, racks, heating, steady.Outdoors(*air))

    def observe(self) -> None:
        buildings, names = self.state.buildings, self.spec.topology.building_ids
        now = np.column_stack([buildings["throttling"], buildings["shut_down"] > 0])
        for index, column in zip(*np.nonzero(now != self._logged), strict=True):
            kind, limit = (("throttle", "throttle_c"), ("heat_shutdown", "shutdown_c"))[column]
            reached = f"the first GPU reached {self.state.designs[limit][index]:g} °C"
            inlet_c = self.state.designs["inlet_shutdown_c"][index]
            if column and buildings["cold_c"][index] >= inlet_c:
                reached = f"the racks' inlet air reached {inlet_c:g} °C"
            kind, detail = (kind, reached) if now[index, column] else (f"{kind}_end", "")
            self.shared.note(kind, names[index], detail)
        self._logged = now

    def check(self, command: Command, checker: Checker) -> None:
        nodes = self.spec.topology
        for field, ends_c in SETPOINTS.items():
            if isinstance(value := getattr(command, field), Mapping):
                names = dict.fromkeys((*nodes.tables, *nodes.building_ids))
                for name, each in checker.by_name(field, value, "building", names).items():
                    checker.number(f"{field}.{name}", each, *ends_c)
                    if field == "supply_setpoint_c":
                        self._refuse_air_cooled(name)
            elif value is not KEEP and value is not None:
                checker.number(field, value, *ends_c)

    def _refuse_air_cooled(self, name: str) -> None:
        if AIR in self.state.designs["kind"][self.spec.topology.buildings_under(name)]:
            problem = "that hall is air-cooled, and has no coolant. Send air_setpoint_c."
            raise CommandError(f"supply_setpoint_c.{name}: {problem}")

    def poll(self, poll: Poll) -> Fields:
        state, designs = self.state.buildings, self.state.designs
        columns = [state[each] for each in (*_HOTTEST, "cold_c", "water_c", "fan", "valve")]
        columns += state["power_w"] / 1e6, state["throttled"], state["supply_setpoint_c"]
        columns += state["water_setpoint_c"], designs["supply_max_c"]
        kinds = [KINDS[int(each)] for each in designs["kind"]]
        readings = map(CoolingReading, *(each.tolist() for each in columns), kinds)
        named = zip(self.spec.topology.building_ids, readings, strict=True)
        buildings = dict(compress(named, designs["kind"] != NONE))
        return {"cooling": buildings, "_rack_gpu_c": self.state.chips.worst_die_c.copy()}

    def read(self, polled: Fields) -> Fields:
        buildings = polled["cooling"].values()
        return {name: max(map(attrgetter(name), buildings), default=0.0) for name in _HOTTEST}

    def figures(self) -> Fields:
        """PUE and WUE are null unless every rack's cooling is modelled."""
        shared, thermal, site = self.shared, self.state, self.state.site[0]
        it_j = shared.total_j("it_mw", "network_mw")  # the Green Grid counts the network as IT
        bare = thermal.designs["racks"] @ (thermal.designs["kind"] == NONE)
        have = "has" if bare == 1 else "have"
        reason = f"{count_of(bare, 'rack')} {have} no cooling model" if bare else None
        if not reason and shared.devices["intake"].state.site["support_left_out"][0]:
            reason = "the power of cooling on backup is not modelled"
        pue = 1 + shared.total_j("cooling_mw", "loss_mw") / it_j if it_j and not reason else None
        parts = ("evaporated", "drift", "blowdown")
        water = {f"{each}_m3": float(thermal.buildings[f"{each}_kg"].sum() / 1e3) for each in parts}
        water["water_m3"] = sum(water.values())
        return {
            "pue": pue,
            "pue_reason": reason,
            "cooling_mean_mw": shared.mean_mw("cooling_mw"),
            "gpu_max_c": float(site["gpu_peak_c"]) if len(thermal.loops) else None,
            "throttled_s": round(float(site["throttled_s"]), 6),
            "heat_shutdowns": int(thermal.buildings["shutdowns"].sum()),
            **water,
            "wue_l_kwh": water["water_m3"] / (it_j / J_PER_MWH) if pue else None,
            "heat_balance_error": heat_balance_error(thermal),
        }
