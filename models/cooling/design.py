"""The `[cooling]` table, and the size of a building's cooling that follows from it."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from powerctl.models.cooling import air_hall, facility
from powerctl.models.cooling.aalc import Aalc
from powerctl.models.cooling.air_hall import AirHall
from powerctl.models.cooling.exchanger import FILM_EXPONENT, Exchanger
from powerctl.models.cooling.facility import Facility
from powerctl.models.cooling.fluids import AIR_J_M3_K, W_K_PER_L_MIN
from powerctl.models.cooling.hall import MAX_AIR_C, MIN_AIR_C, Hall
from powerctl.models.cooling.rejection import REJECTIONS
from powerctl.models.core.arrays import Floats, record_type, tuple_type
from powerctl.models.core.parameters import Parameters, Source, SpecError, assumed, published
from powerctl.models.core.platforms import Platform
from powerctl.models.core.spec import Spec
from powerctl.models.core.topology import Building

MIN_SETPOINT_C, MAX_SETPOINT_C = 5.0, 60.0
SETPOINTS = {f"{each}_setpoint_c": (MIN_SETPOINT_C, MAX_SETPOINT_C) for each in ("supply", "water")}
SETPOINTS["air_setpoint_c"] = MIN_AIR_C, MAX_AIR_C
"""The range of each of the cooling's fields in a `Command`."""
NEVER_C = 1e6
LEAST_AISLE_S = 2.0  # a lighter aisle would ring at a step of one second
_OF_AIR_TOO = ("worst_flow_share", "die_s", "restart_under_k", "pump_droop_share", "sensor_s")


class Cooling(Parameters):
    """What the kinds of cooling share. A building's `cooling` chooses between them."""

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
    air: AirHall = AirHall()
    hall: Hall = Hall()

    def uses(self, name: str, scenario: Any) -> bool:
        kinds = {keys.cooling for keys in scenario.buildings.values()} - {"none"}
        shared = name in _OF_AIR_TOO or isinstance(getattr(self, name), Parameters)
        return bool(kinds if shared else kinds - {"air"})

    def has_chiller(self, building: Building) -> bool:
        by_kind = {"facility": self.facility.chiller, "air": self.air.chiller}
        return by_kind.get(building.cooling, False)


KINDS = ("none", "aalc", "facility", "air")
NONE, AALC, FACILITY, AIR = range(4)

_KEYS = [name for table in (Cooling, Aalc, Facility, AirHall, Hall) for name in table.model_fields]
_SIZED = """kind racks gpus limit_w min_w throttle_c shutdown_c liquid_share loss_share network_w
    junction_k_w plate_ua_w_k die_j_k plate_k_j flow_w_k loop_j_k pump_w cold_w_k fan_w
    water_c water_follows hall_w_k aisle_j_k hall_fan_k wet_share
    mains_pump_w chiller_w rated_over_air_k film_exponent server_fan_w wetting_share cooler_air_w_k
    tower_ua_kg_s tower_air_kg_s tower_water_w_k"""
_TABLES = ("aalc", "facility", "air", "hall")
_FIELDS = [*_SIZED.split(), *dict.fromkeys(name for name in _KEYS if name not in _TABLES)]
Design: Any = tuple_type("Design", _FIELDS)
"""A building's cooling: every key under `[cooling]` by its own name, and what `size` derives.

Each power, flow and heat capacity is one rack's part. A name that ends in `_w_k` is a capacity rate
or a conductance. `cold_w_k` is the most of the sidecars' air or the CDUs' water, and `fan_w` is for
the sidecars or the dry coolers. `loss_share` is the supplies' heat divided by the rack's, and
`hall_fan_k` the watts of fan for each W/K of air. The water's setpoint is `water_c`, plus the
coolant's if `water_follows` is 1. `gain_per_k` and `integral_s` are the fans' or the valve's.
`wetting_share` is the share of the way to the wet bulb that pads or towers bring their air.

In an air-cooled hall, the keys of `[cooling.air]` take the place of those with the same name. Its
plates are heat sinks, and `flow_w_k` is the air through a rack.
"""
DESIGN = record_type(floats=" ".join(_FIELDS))


def most_power_w(design: Design) -> tuple[float, float]:
    """Return the most that a rack's cooling draws from its row, and from its building's feed."""
    loop_w, hall_w = design.pump_w + design.fan_w, design.hall_fan_k * design.hall_w_k
    if design.kind in (FACILITY, AIR):
        chiller_w = design.chiller_w / (design.chiller_cop * design.least_cop_share)
        return design.server_fan_w, loop_w + hall_w + design.mains_pump_w + chiller_w
    return (loop_w, hall_w) if design.kind == AALC else (0.0, 0.0)


def size(spec: Spec, table: str) -> tuple[Design, Floats]:
    """Return the design, and the conductance tables of its exchangers and its dry coolers."""
    keys, platform, cooling = spec.buildings[table], spec.platform_of(table), spec.cooling
    hall, plant = cooling.hall, cooling.facility
    own = vars(cooling.air) | vars(cooling) | vars(hall) | vars(plant) | vars(cooling.aalc)
    own |= {
        "kind": KINDS.index(keys.cooling),
        "racks": spec.racks_each[table],
        "gpus": platform.gpus,
        "limit_w": platform.gpu_limit_w,
        "min_w": platform.gpu_min_w,
        "throttle_c": platform.throttle_c,
        "shutdown_c": platform.shutdown_c,
        "loss_share": 1 / spec.losses.supply_efficiency - 1,
        "network_w": spec.network_share_of(table) * (platform.rack_kw * 1e3),
        "junction_k_w": platform.junction_k_w / platform.plate_scale,
        "hall_fan_k": hall.fan_kw_per_m3_s * 1e3 / AIR_J_M3_K,
        "wet_share": hall.evaporation * hall.evaporation_effectiveness,
    }
    sized = _air_side if keys.cooling == "air" else _liquid_side
    fields, heat_w, unit, units = sized(cooling, keys, platform, own)
    own |= fields | {"cold_w_k": units * unit.cold_w_k}
    cooler = plant.cooler(plant.cooler_share * heat_w)
    own = _water_side(plant, plant.rejection_of(keys), heat_w, cooler) | own
    if keys.cooling != "air" or plant.rejection_of(keys) == "tower" or not own["chiller"]:
        own["economiser_gap_k"] = 0.0
    own |= {
        "rejection": REJECTIONS.index(plant.rejection_of(keys)),
        "die_j_k": cooling.die_s / own["junction_k_w"],
        "water_c": -own["water_offset_k"],
        "water_follows": 1.0,
        "chiller_w": own["chiller"] * own["chiller_share"] * heat_w,
    }
    return Design._make(own[name] for name in _FIELDS), _tables(unit, units, cooler)


class _Side(NamedTuple):
    """What takes the heat from the racks."""

    fields: dict[str, Any]  # of the design
    heat_w: float  # a rack's design heat, for which the water plant is sized
    exchanger: Exchanger
    units: float  # of that exchanger, for each rack


def _liquid_side(cooling: Cooling, keys: Building, platform: Platform, own: dict) -> _Side:
    """Cold plates on sidecars or CDUs, in a free-air hall."""
    hall, plant, sidecar = cooling.hall, cooling.facility, cooling.aalc
    rack_w = platform.rack_kw * 1e3
    heat_w = max(platform.liquid_share * rack_w, platform.gpus * platform.gpu_limit_w)
    units: float
    if keys.cooling == "aalc":
        unit = sidecar.coil
        units = keys.sidecars or math.ceil(sidecar.sizing_share * heat_w / unit.heat_w - 1e-9)
        fields = {"pump_w": units * sidecar.pump_kw * 1e3, "fan_w": units * sidecar.fan_kw * 1e3}
        metal_j_k, air_w_k = units * sidecar.metal_kj_k * 1e3, units * unit.cold_w_k
    else:
        unit = plant.cdu
        units = plant.flow_l_min_kw * heat_w / 1e3 * W_K_PER_L_MIN / unit.hot_w_k
        fitted = units
        if keys.cdus_per_row:  # all rows are cooled as a full one is, but every CDU draws power
            units = keys.cdus_per_row / min(keys.racks_per_row, own["racks"])
            fitted = keys.cdus_per_row * math.ceil(own["racks"] / keys.racks_per_row) / own["racks"]
        fields = {"pump_w": fitted * plant.cdu_pump_kw * 1e3}
        fields |= {"gain_per_k": plant.valve_gain_per_k, "integral_s": plant.valve_integral_s}
        metal_j_k = air_w_k = 0.0  # a plate exchanger weighs little beside its coolant

    air_w = (1 - platform.liquid_share + own["loss_share"]) * rack_w + own["network_w"]
    drawn_w_k = max(air_w, 0.01 * rack_w) / hall.rack_air_rise_k + air_w_k
    ua_w_k = platform.plate_w_k * platform.plate_scale
    fields |= {
        "liquid_share": platform.liquid_share,
        "plate_ua_w_k": ua_w_k,
        "plate_k_j": 1 / (cooling.plate_s * ua_w_k),
        "film_exponent": 0.0,
        "flow_w_k": units * unit.hot_w_k,
        "loop_j_k": cooling.loop_volume_s * units * unit.hot_w_k + metal_j_k,
        "server_fan_w": 0.0,
        "inlet_shutdown_c": NEVER_C,
        "hall_w_k": hall.airflow_share * drawn_w_k,
        "aisle_j_k": hall.aisle_s * drawn_w_k,
        "rated_over_air_k": facility.RATED_WATER_OVER_AIR_K,
    }
    return _Side(fields, heat_w, unit, units)


def _air_side(cooling: Cooling, keys: Building, platform: Platform, own: dict) -> _Side:
    """Heat sinks and air handlers. The air through a rack stands where the coolant does."""
    air, hall, rack_w = cooling.air, cooling.hall, platform.rack_kw * 1e3
    flow_w_k = air.server_air_m3_s_kw * platform.rack_kw * AIR_J_M3_K
    support_w = own["loss_share"] * rack_w + own["network_w"]
    drawn_w_k = flow_w_k + support_w / hall.rack_air_rise_k
    hall_w_k, fans_w = hall.airflow_share * drawn_w_k, air.server_fan_share * rack_w
    heat_w = rack_w + fans_w + support_w + own["hall_fan_k"] * hall_w_k
    ua_w_k = air.sink_w_k * platform.gpu_limit_w / air_hall.SINK_LIMIT_W
    fields = vars(air) | {
        "liquid_share": 1.0,
        "plate_ua_w_k": ua_w_k,
        "plate_k_j": 1 / (air.sink_s * ua_w_k),
        "plate_flow_share": air.gpu_air_share,
        "film_exponent": FILM_EXPONENT,
        "flow_w_k": flow_w_k,
        "loop_j_k": 0.0,
        "pump_w": 0.0,
        "server_fan_w": fans_w,
        "supply_max_c": air.supply_c,
        "hall_w_k": hall_w_k,
        "aisle_j_k": max(air.aisle_j_k(platform.rack_kw), LEAST_AISLE_S * drawn_w_k),
        "rated_over_air_k": air_hall.RATED_WATER_OVER_AIR_K,
    }
    return _Side(fields, heat_w, air.coil(heat_w, hall_w_k, cooling.facility.cooler_film_ratio), 1)


def _water_side(plant: Facility, rejection: str, heat_w: float, cooler: Exchanger) -> dict:
    """The mains' pumps, and the dry coolers, pads or towers."""
    fan_share, pump_share, wetting_share = {
        "dry": (plant.cooler_fan_share, 0.0, 0.0),
        "adiabatic": (
            plant.cooler_fan_share * (1 + plant.pad_fan_share),
            0,
            plant.pad_effectiveness,
        ),
        "tower": (plant.tower_fan_share, plant.tower_pump_share, 1.0),
    }[rejection]
    return plant.tower(cooler.heat_w)._asdict() | {
        "fan_w": cooler.heat_w * fan_share,
        "mains_pump_w": (plant.mains_pump_share + pump_share) * heat_w,
        "wetting_share": wetting_share,
        "cooler_air_w_k": cooler.cold_w_k,
    }


def check_buildings(spec: Spec) -> None:
    """Raise SpecError for a building whose cooling cannot be built."""
    air, cooling = spec.cooling.air, spec.cooling
    for table, keys in spec.buildings.items():
        if keys.cooling != "air":
            continue
        platform = spec.platform_of(table)
        if platform.rack_kw > air.max_rack_kw:
            raise SpecError(
                f"buildings.{table}.cooling",
                f"a {keys.platform} rack is too dense for air. Its {platform.rack_kw:g} kW would "
                f"need {air.server_air_m3_s_kw * platform.rack_kw:.1f} m³/s through one rack, and "
                f"cooling.air.max_rack_kw is {air.max_rack_kw:g}. Use aalc or facility, a lighter "
                "platform such as hgx-h100, or raise that key if your racks can pass the air.",
            )
        design = size(spec, table)[0]
        heat_w = design.cold_w_k * air.coil_range_k
        try:
            coil = air.coil(heat_w, design.hall_w_k, cooling.facility.cooler_film_ratio)
            coil.check("Raise coil_approach_k, or lower coil_range_k.")
        except ValueError as error:
            raise SpecError("cooling.air", f"in {table}, {error}") from None


@functools.lru_cache(64)
def _tables(unit: Exchanger, units: float, cooler: Exchanger) -> Floats:
    water_share = units * unit.cold_w_k / cooler.hot_w_k
    return np.array([unit.table(units), cooler.table(1, water_share)])
