"""Sizes a building's cooling from its keys."""

import functools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from powerctl.models.cooling import facility
from powerctl.models.cooling.exchanger import Exchanger
from powerctl.models.cooling.fluids import AIR_J_M3_K, W_K_PER_L_MIN
from powerctl.models.cooling.hall import AISLE_S, RACK_AIR_RISE_K
from powerctl.models.core.compiled import Floats, record_type
from powerctl.models.core.platforms import Platform

if TYPE_CHECKING:
    from powerctl.models.plant.spec import PlantSpec

KINDS = ("none", "aalc", "facility")
NONE, AALC, FACILITY = range(3)
SIDECAR_HEADROOM = 1.25  # gives Catalina the four that it has
FLOW_L_MIN_PER_KW = 160 / 121.5  # of heat to liquid: a rise of 11.3 K
RESTART_UNDER_K = 15.0  # a rack restarts this far under its throttle temperature


class Design(NamedTuple):
    """A building's cooling. Each power, flow and heat capacity is one rack's part of it."""

    kind: float
    racks: float
    gpus: float
    limit_w: float
    min_w: float
    junction_k_w: float
    plate_ua_w_k: float
    throttle_c: float
    shutdown_c: float
    restart_c: float
    liquid_share: float
    loss_share: float  # the supplies' heat ÷ the rack's
    network_w: float
    # The loop.
    units: float  # sidecars or CDUs
    flow_w_k: float
    loop_j_k: float
    pump_w: float
    pump_speed: float
    cold_w_k: float  # the sidecars' air or the CDUs' water, at the most
    fan_w: float  # of the sidecars or the dry coolers
    gain_per_k: float  # of the PI law on the sidecars' fans or the CDUs' valves
    integral_s: float
    # Setpoints. The water's is `water_c`, plus the coolant's if `water_follows` is 1.
    supply_c: float
    water_c: float
    water_follows: float
    air_min_c: float
    air_max_c: float
    # The hall.
    hall_w_k: float
    aisle_j_k: float
    hall_fan_k: float  # watts of fan for each W/K of air
    recirculation: float
    evaporation: float
    # The facility.
    dew_margin_k: float
    mains_s: float
    mains_pump_w: float
    chiller_w: float
    chiller_cop: float
    restart_s: float

    @property
    def most_rack_w(self) -> float:
        """The most cooling power that hangs on a rack's row."""
        return self.pump_w + self.fan_w if self.kind == AALC else 0.0

    @property
    def most_w(self) -> float:
        if self.kind == NONE:
            return 0.0
        most_w = self.pump_w + self.fan_w + self.hall_fan_k * self.hall_w_k
        if self.kind == FACILITY:
            least_cop = self.chiller_cop * facility.LEAST_COP_SHARE
            most_w += self.mains_pump_w + self.chiller_w / least_cop
        return most_w


DESIGN = record_type(floats=" ".join(Design._fields))


def liquid_w(platform: Platform) -> float:
    """The design heat: what goes to liquid at the nameplate."""
    return max(platform.liquid_share * platform.rack_kw * 1e3, platform.gpus * platform.gpu_limit_w)


def size(spec: "PlantSpec", table: str) -> tuple[Design, Floats]:
    """The design, and the conductance tables of its loops' exchangers and its dry coolers."""
    keys, platform, cooling = spec.buildings[table], spec.platform_of(table), spec.cooling
    hall, plant, heat_w = cooling.hall, cooling.facility, liquid_w(platform)
    if keys.cooling == "aalc":
        unit, sidecar = cooling.aalc.coil, cooling.aalc
        units: float = keys.sidecars or math.ceil(SIDECAR_HEADROOM * heat_w / unit.heat_w - 1e-9)
        pump_w, fan_w = units * sidecar.pump_kw * 1e3, units * sidecar.fan_kw * 1e3
        gain_per_k, integral_s = sidecar.gain_per_k, sidecar.integral_s
        metal_j_k = units * sidecar.metal_kj_k * 1e3
    else:
        unit = plant.cdu
        units = FLOW_L_MIN_PER_KW * heat_w / 1e3 * W_K_PER_L_MIN / unit.hot_w_k
        units = keys.cdus_per_row / keys.racks_per_row if keys.cdus_per_row else units
        pump_w = units * plant.cdu_pump_kw * 1e3
        fan_w = plant.cooler_share * heat_w * plant.cooler_fan_share
        gain_per_k, integral_s = plant.valve_gain_per_k, plant.valve_integral_s
        metal_j_k = 0.0  # a plate exchanger weighs little beside its coolant

    rack_w, cold_w_k = platform.rack_kw * 1e3, units * unit.cold_w_k
    loss_share, network_w = 1 / spec.losses.supply_efficiency - 1, keys.network_share * rack_w
    air_w = max((1 - platform.liquid_share + loss_share) * rack_w + network_w, 0.01 * rack_w)
    drawn_w_k = air_w / RACK_AIR_RISE_K + (cold_w_k if keys.cooling == "aalc" else 0.0)
    design = Design(
        kind=KINDS.index(keys.cooling),
        racks=spec.racks_each[table],
        gpus=platform.gpus,
        limit_w=platform.gpu_limit_w,
        min_w=platform.gpu_min_w,
        junction_k_w=platform.junction_k_w / platform.plate_scale,
        plate_ua_w_k=platform.plate_w_k * platform.plate_scale,
        throttle_c=platform.throttle_c,
        shutdown_c=platform.shutdown_c,
        restart_c=platform.throttle_c - RESTART_UNDER_K,
        liquid_share=platform.liquid_share,
        loss_share=loss_share,
        network_w=network_w,
        units=units,
        flow_w_k=units * unit.hot_w_k,
        loop_j_k=cooling.loop_volume_s * units * unit.hot_w_k + metal_j_k,
        pump_w=pump_w,
        pump_speed=cooling.pump_speed_share,
        cold_w_k=cold_w_k,
        fan_w=fan_w,
        gain_per_k=gain_per_k,
        integral_s=integral_s,
        supply_c=cooling.supply_c,
        water_c=-plant.water_offset_k,
        water_follows=1.0,
        air_min_c=hall.supply_min_c,
        air_max_c=hall.supply_max_c,
        hall_w_k=hall.airflow_share * drawn_w_k,
        aisle_j_k=AISLE_S * drawn_w_k,
        hall_fan_k=hall.fan_kw_per_m3_s * 1e3 / AIR_J_M3_K,
        recirculation=hall.recirculation_share,
        evaporation=hall.evaporation * hall.evaporation_effectiveness,
        dew_margin_k=plant.dew_margin_k,
        mains_s=plant.mains_delay_s,
        mains_pump_w=plant.mains_pump_share * heat_w,
        chiller_w=plant.chiller * plant.chiller_share * heat_w,
        chiller_cop=plant.chiller_cop,
        restart_s=plant.chiller_restart_s,
    )
    return design, _tables(unit, units, plant.cooler(plant.cooler_share * heat_w))


@functools.lru_cache(64)
def _tables(unit: Exchanger, units: float, cooler: Exchanger) -> Floats:
    water_share = units * unit.cold_w_k / cooler.hot_w_k
    return np.array([unit.table(units), cooler.table(1, water_share)])
