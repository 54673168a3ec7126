"""Where a building's water plant comes to rest. Arrays are [case, 1], and for one rack."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from powerctl.models.cooling import rejection
from powerctl.models.cooling.design import Design
from powerctl.models.core.arrays import Floats, Value
from powerctl.models.core.compiled import within
from powerctl.models.core.roots import rising_root

MAX_WATER_RISE_K = 500.0


class Outdoors(NamedTuple):
    dry_c: Value
    wet_c: Value
    dew_c: Value


class Water(NamedTuple):
    supply_c: Value = 0.0
    return_c: Value = 0.0
    setpoint_c: Value = 0.0
    valve: Value = 0.0
    drive: Value = 0.0  # of the coolers' fans and pads
    chilled_w: Value = 0.0
    power_w: Value = 0.0  # mains pumps, coolers or towers, and chillers
    evaporated_kg_s: Value = 0.0
    drift_kg_s: Value = 0.0
    blowdown_kg_s: Value = 0.0


class RestingPlant(NamedTuple):
    design: Design
    cooler: Floats  # the dry coolers' table
    air: Outdoors
    load_w: Floats  # the heat that the hall gives to the water
    setpoint_c: Value

    def supply_c(self, valve_for: Callable[[Value], Floats]) -> Floats:
        """The water holds its setpoint, or warms until the coolers and chillers take the heat.

        `valve_for` gives the mean opening of the hall's valves at a water temperature.
        """

        def spare_w(water_c: Value) -> Floats:
            flow, heat_w, return_c = self._mains(water_c, valve_for(water_c))
            able_w = self._coolers(flow, rejection.full_drive(self.design), return_c)[0]
            return self.design.chiller_w - (heat_w - able_w)

        water_c = self.setpoint_c + np.zeros_like(self.load_w + self.air.dry_c)
        if (short := spare_w(water_c) < 0).any():
            water_c = rising_root(spare_w, water_c, water_c + MAX_WATER_RISE_K * short, 1e-5)
        return water_c

    def water(self, water_c: Floats, valve: Floats) -> Water:
        design, (dry_c, wet_c, _) = self.design, self.air
        (flow, heat_w, return_c), full = self._mains(water_c, valve), rejection.full_drive(design)
        drive = rising_root(lambda at: self._coolers(flow, at, return_c)[0] - heat_w, 0, full, 1e-6)
        gap_k = return_c - rejection.coolest_air_c(design, dry_c, wet_c)
        drive = np.round(np.where(gap_k > 0, drive, 0.0), 4)
        able_w, wet_kg_s = self._coolers(flow, drive, return_c)
        chilled_w = within(heat_w - self._coolers(flow, full, return_c)[0], 0.0, design.chiller_w)
        work_w = rejection.chiller_w(design, chilled_w, dry_c, wet_c, water_c)
        fans_w = design.fan_w * (np.minimum(drive, 1.0) * rejection.fan_limit(design, gap_k)) ** 3
        power_w = rejection.mains_pump_w(design, flow) + fans_w + work_w
        through = np.minimum(heat_w / np.maximum(able_w, 1e-6), 1.0) * (able_w > 1e-6)
        taken = rejection.water_kg_s(design, flow, wet_kg_s * through, chilled_w + work_w)
        return Water(water_c, return_c, self.setpoint_c, valve, drive, chilled_w, power_w, *taken)

    def _mains(self, water_c: Value, valve: Floats) -> tuple[Floats, Floats, Floats]:
        """Return their flow, the heat that they carry, and the returning water's temperature."""
        flow = within(valve, self.design.bypass_share, 1.0)
        heat_w = self.load_w + rejection.mains_pump_w(self.design, flow)
        return flow, heat_w, water_c + heat_w / (self.design.cold_w_k * flow)

    def _coolers(self, flow: Floats, drive: Value, return_c: Floats) -> tuple[Floats, Floats]:
        return rejection.coolers_heat_w(
            self.design, self.cooler, flow, drive, 1.0, return_c, self.air.dry_c, self.air.wet_c
        )
