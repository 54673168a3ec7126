"""Air-assisted liquid cooling: sidecar coils, under the fan law of Meta's OpenBIC firmware."""

from typing import Self

import numpy as np
from pydantic import model_validator

from powerctl.models.cooling.equations import Value, equation
from powerctl.models.cooling.exchanger import Exchanger, crossflow
from powerctl.models.cooling.fluids import AIR_J_M3_K, W_K_PER_L_MIN
from powerctl.models.core.compiled import Record, clip, kernel
from powerctl.models.core.parameters import Parameters, key

# Fan duty by temperature: each level applies up to its edge, and the last one past the last edge.
AIR_EDGES_C = np.array([30.0, 31, 32, 33, 34, 35, 36])
AIR_DUTIES = np.array([5, 7, 9, 11, 13, 15, 17, 19]) / 100
COOLANT_EDGES_C = np.array([33, 34, 35, 36, 37, 38, 39, 41.2, 41.5])
COOLANT_DUTIES = np.array([5, 11, 13, 15, 17, 19, 21, 23, 25, 27]) / 100
MAX_INTEGRAL, MIN_DUTY = 0.9, 0.1
BOOST_COOLANT_C, BOOST_AIR_C = 55.0, 42.0
FAN_BOARDS, PUMPS = 14, 3
BOOST_FAILED_FANS, STOP_FAILED_PUMPS, STOP_FLOW_L_MIN = 2, 2, 10.0

FAN_S = 3.0  # assumed
FILM_RATIO = 1 / 3  # assumed: the air side is the weaker


class Aalc(Parameters):
    """One sidecar of air-assisted liquid cooling. A building's `sidecars` says how many."""

    rating_kw: float = key(40, "Heat that it moves at its rating", "assumed", ge=1, le=5000)
    approach_k: float = key(10.6, "Coolant supply less air inlet there", "assumed", ge=1, le=50)
    flow_l_min: float = key(40, "Coolant flow", "assumed", ge=1, le=10000)
    air_m3_s: float = key(2.6, "Air flow at full speed", "assumed", ge=0.05, le=500)
    fan_kw: float = key(3, "Fans at full speed", "assumed", ge=0, le=500)
    pump_kw: float = key(0.5, "Pumps at full speed", "assumed", ge=0, le=100)
    metal_kj_k: float = key(50, "Heat capacity of its coil and pipes", "assumed", ge=0, le=1e5)
    spare_pumps: int = key(0, "Of a rack's three pumps, on standby", "published", ge=0, le=1)
    gain_per_k: float = key(0.15, "Fan duty for each kelvin of error", "published", gt=0, le=100)
    integral_s: float = key(125, "Integral time of the fan loop", "published", ge=1, le=1e5)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.coil.check("Raise approach_k or air_m3_s, or lower rating_kw.")
        return self

    @property
    def coil(self) -> Exchanger:
        streams_w_k = self.flow_l_min * W_K_PER_L_MIN, self.air_m3_s * AIR_J_M3_K
        return Exchanger(crossflow, self.rating_kw * 1e3, self.approach_k, *streams_w_k, FILM_RATIO)


@equation
def air_duty(air_c: Value) -> Value:
    passed: Value = 0
    for edge_c in AIR_EDGES_C:
        passed = passed + (air_c > edge_c)
    return AIR_DUTIES[passed]


@equation
def fan_w(design: Record, fans_left: Value, speed: Value) -> Value:
    return design.fan_w * fans_left * speed * speed * speed


@kernel
def drive_sidecars(
    loop: Record, design: Record, air_c: float, base_duty: float, sample_s: float
) -> None:
    """Duty = air table + coolant table + PI. Heat or failed fans put every drive at full speed."""
    error_k, passed = loop.sensed_c - design.supply_c, 0
    for edge_c in COOLANT_EDGES_C:
        passed += loop.sensed_c > edge_c
    gained = design.gain_per_k / design.integral_s * error_k * sample_s
    loop.integral = clip(loop.integral + gained, 0.0, MAX_INTEGRAL)
    trim = max(design.gain_per_k * error_k + loop.integral, 0.0)
    duty = base_duty + COOLANT_DUTIES[passed] + trim
    loop.speed = design.pump_speed
    if loop.boosted or loop.sensed_c > BOOST_COOLANT_C or air_c > BOOST_AIR_C:
        duty = loop.speed = 1.0
    loop.drive += (clip(duty, MIN_DUTY, 1.0) - loop.drive) * sample_s / FAN_S
