"""The `[cooling]` table, and the size of a building's cooling that follows from it."""

import functools
import math
from typing import Any

import numpy as np

from powerctl.models.cooling.aalc import Aalc
from powerctl.models.cooling.exchanger import Exchanger
from powerctl.models.cooling.facility import Facility
from powerctl.models.cooling.fluids import AIR_J_M3_K, W_K_PER_L_MIN
from powerctl.models.cooling.hall import MAX_AIR_C, MIN_AIR_C, Hall
from powerctl.models.core.arrays import Floats, record_type, tuple_type
from powerctl.models.core.parameters import Parameters, Source, assumed, published
from powerctl.models.core.spec import Spec

MIN_SETPOINT_C, MAX_SETPOINT_C = 5.0, 60.0
SETPOINTS = {f"{each}_setpoint_c": (MIN_SETPOINT_C, MAX_SETPOINT_C) for each in ("supply", "water")}
SETPOINTS["air_setpoint_c"] = MIN_AIR_C, MAX_AIR_C
"""The range of each of the cooling's fields in a `Command`."""


class Cooling(Parameters):
    """What both designs share. A building's `cooling` chooses between them."""

    supply_c: float = published(40, Source.OPENBIC, ge=MIN_SETPOINT_C, le=MAX_SETPOINT_C, live=True)
    """Setpoint of the coolant that goes to the racks."""
    pump_speed_share: float = published(1, Source.OPENBIC, ge=0.05, le=1, live=True)
    """Speed of the pumps on the racks' loops."""
    loop_volume_s: float = assumed(60, (30, 180), ge=10, le=3600)
    """Coolant in a rack's loop ÷ its full flow."""
    plate_flow_share: float = assumed(0.85, (0.7, 0.95), ge=0.1, le=1)
    """The share of a rack's coolant that passes through its GPUs' cold plates."""
    worst_flow_share: float = assumed(0.9, (0.75, 1), ge=0.1, le=1)
    """The flow through a rack's worst cold plate, as a share of the mean."""
    die_s: float = assumed(0.18, (0.05, 0.5), ge=0.01, le=2)
    """Time constant of a GPU's die behind its cold plate."""
    plate_s: float = assumed(2.4, (2, 6), ge=2, le=100)
    """Heat capacity of a cold plate with its coolant, divided by its UA."""
    restart_under_k: float = assumed(15, (5, 25), ge=1, le=60)
    """A rack that shut down restarts this far under its throttle temperature."""
    coast_s: float = assumed(3, (1, 10), gt=0, le=600)
    """Time constant with which the flow follows its pumps."""
    pump_droop_share: float = assumed(0.25, (0.1, 0.5), gt=0, le=1)
    """The share of its shut-off head that a pump has lost at its duty point."""
    sensor_s: float = assumed(5, (2, 15), ge=2, le=600)
    """Time constant of the coolant's temperature sensor."""
    aalc: Aalc = Aalc()
    facility: Facility = Facility()
    hall: Hall = Hall()

    def uses(self, name: str, scenario: Any) -> bool:
        return any(keys.cooling != "none" for keys in scenario.buildings.values())


KINDS = ("none", "aalc", "facility")
NONE, AALC, FACILITY = range(3)

_KEYS = [name for table in (Cooling, Aalc, Facility, Hall) for name in table.model_fields]
_SIZED = """kind racks gpus limit_w min_w throttle_c shutdown_c liquid_share loss_share network_w
    junction_k_w plate_ua_w_k die_j_k plate_j_k flow_w_k loop_j_k pump_w cold_w_k fan_w
    water_c water_follows hall_w_k aisle_j_k hall_fan_k wet_share
    mains_pump_w chiller_w"""
_FIELDS = [*_SIZED.split(), *(name for name in _KEYS if name not in ("aalc", "facility", "hall"))]
Design: Any = tuple_type("Design", _FIELDS)
"""A building's cooling: every key under `[cooling]` by its own name, and what `size` derives.

Each power, flow and heat capacity is one rack's part. A name that ends in `_w_k` is a capacity rate
or a conductance. `cold_w_k` is the most of the sidecars' air or the CDUs' water, and `fan_w` is for
the sidecars or the dry coolers. `loss_share` is the supplies' heat divided by the rack's, and
`hall_fan_k` the watts of fan for each W/K of air. The water's setpoint is `water_c`, plus the
coolant's if `water_follows` is 1. `gain_per_k` and `integral_s` are the fans' or the valve's.
"""
DESIGN = record_type(floats=" ".join(_FIELDS))


def most_power_w(design: Design) -> tuple[float, float]:
    """Return the most that a rack's cooling draws from its row, and from its building's feed."""
    loop_w, hall_w = design.pump_w + design.fan_w, design.hall_fan_k * design.hall_w_k
    if design.kind == FACILITY:
        chiller_w = design.chiller_w / (design.chiller_cop * design.least_cop_share)
        return 0.0, loop_w + hall_w + design.mains_pump_w + chiller_w
    return (loop_w, hall_w) if design.kind == AALC else (0.0, 0.0)


def size(spec: Spec, table: str) -> tuple[Design, Floats]:
    """Return the design, and the conductance tables of its loops and its dry coolers."""
    keys, platform, cooling = spec.buildings[table], spec.platform_of(table), spec.cooling
    hall, plant, sidecar = cooling.hall, cooling.facility, cooling.aalc
    rack_w = platform.rack_kw * 1e3
    given = vars(cooling) | vars(hall) | vars(plant) | vars(sidecar)
    heat_w = max(platform.liquid_share * rack_w, platform.gpus * platform.gpu_limit_w)
    if keys.cooling == "aalc":
        unit = sidecar.coil
        units = keys.sidecars or math.ceil(sidecar.sizing_share * heat_w / unit.heat_w - 1e-9)
        pump_w, fan_w = units * sidecar.pump_kw * 1e3, units * sidecar.fan_kw * 1e3
        metal_j_k, air_w_k = units * sidecar.metal_kj_k * 1e3, units * unit.cold_w_k
    else:
        unit = plant.cdu
        units = plant.flow_l_min_kw * heat_w / 1e3 * W_K_PER_L_MIN / unit.hot_w_k
        units = keys.cdus_per_row / keys.racks_per_row if keys.cdus_per_row else units
        pump_w = units * plant.cdu_pump_kw * 1e3
        fan_w = plant.cooler_share * heat_w * plant.cooler_fan_share
        given |= {"gain_per_k": plant.valve_gain_per_k, "integral_s": plant.valve_integral_s}
        metal_j_k = air_w_k = 0.0  # a plate exchanger weighs little beside its coolant

    loss_share, network_w = 1 / spec.losses.supply_efficiency - 1, keys.network_share * rack_w
    air_w = max((1 - platform.liquid_share + loss_share) * rack_w + network_w, 0.01 * rack_w)
    drawn_w_k = air_w / hall.rack_air_rise_k + air_w_k
    junction_k_w = platform.junction_k_w / platform.plate_scale
    ua_w_k = platform.plate_w_k * platform.plate_scale
    design = Design(
        kind=KINDS.index(keys.cooling),
        racks=spec.racks_each[table],
        gpus=platform.gpus,
        limit_w=platform.gpu_limit_w,
        min_w=platform.gpu_min_w,
        throttle_c=platform.throttle_c,
        shutdown_c=platform.shutdown_c,
        liquid_share=platform.liquid_share,
        loss_share=loss_share,
        network_w=network_w,
        junction_k_w=junction_k_w,
        plate_ua_w_k=ua_w_k,
        die_j_k=cooling.die_s / junction_k_w,
        plate_j_k=cooling.plate_s * ua_w_k,
        flow_w_k=units * unit.hot_w_k,
        loop_j_k=cooling.loop_volume_s * units * unit.hot_w_k + metal_j_k,
        pump_w=pump_w,
        cold_w_k=units * unit.cold_w_k,
        fan_w=fan_w,
        water_c=-plant.water_offset_k,
        water_follows=1.0,
        hall_w_k=hall.airflow_share * drawn_w_k,
        aisle_j_k=hall.aisle_s * drawn_w_k,
        hall_fan_k=hall.fan_kw_per_m3_s * 1e3 / AIR_J_M3_K,
        wet_share=hall.evaporation * hall.evaporation_effectiveness,
        mains_pump_w=plant.mains_pump_share * heat_w,
        chiller_w=plant.chiller * plant.chiller_share * heat_w,
        **{name: given[name] for name in _FIELDS if name in given},
    )
    return design, _tables(unit, units, plant.cooler(plant.cooler_share * heat_w))


@functools.lru_cache(64)
def _tables(unit: Exchanger, units: float, cooler: Exchanger) -> Floats:
    water_share = units * unit.cold_w_k / cooler.hot_w_k
    return np.array([unit.table(units), cooler.table(1, water_share)])
