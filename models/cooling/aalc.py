"""Air-assisted liquid cooling: sidecar coils, under the fan law of Meta's OpenBIC firmware."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.cooling.exchanger import Exchanger, crossflow
from powerctl.models.cooling.fluids import AIR_J_M3_K, W_K_PER_L_MIN
from powerctl.models.core.arrays import Record, Value
from powerctl.models.core.compiled import clip, equation, inlined
from powerctl.models.core.parameters import Parameters, Source, assumed, published

# Fan duty by temperature: each level applies up to its edge, and the last one past the last edge.
AIR_EDGES_C = np.array([30.0, 31, 32, 33, 34, 35, 36])
AIR_DUTIES = np.array([5, 7, 9, 11, 13, 15, 17, 19]) / 100
COOLANT_EDGES_C = np.array([33, 34, 35, 36, 37, 38, 39, 41.2, 41.5])
COOLANT_DUTIES = np.array([5, 11, 13, 15, 17, 19, 21, 23, 25, 27]) / 100
MAX_INTEGRAL, MIN_DUTY = 0.9, 0.1
BOOST_COOLANT_C, BOOST_AIR_C = 55.0, 42.0
FAN_BOARDS, PUMPS = 14, 3
BOOST_FAILED_FANS, STOP_FAILED_PUMPS, STOP_FLOW_L_MIN = 2, 2, 10.0


class Aalc(Parameters):
    """One sidecar of air-assisted liquid cooling. A building's `sidecars` says how many."""

    rating_kw: float = assumed(40, (32, 45), ge=1, le=5000)
    """Heat that it moves at its rating."""
    approach_k: float = assumed(10.6, (10, 15), ge=1, le=50)
    """Coolant supply less air inlet there."""
    flow_l_min: float = assumed(40, (30, 50), ge=1, le=10000)
    """Coolant flow."""
    air_m3_s: float = assumed(2.6, (2.4, 3.5), ge=0.05, le=500)
    """Air flow at full speed."""
    fan_kw: float = assumed(3, (1.5, 5), ge=0, le=500)
    """Fans at full speed."""
    pump_kw: float = assumed(0.5, (0.3, 1), ge=0, le=100)
    """Pumps at full speed."""
    metal_kj_k: float = assumed(50, (20, 100), ge=0, le=1e5)
    """Heat capacity of its coil and pipes."""
    spare_pumps: int = published(0, Source.OPENBIC, ge=0, le=1)
    """Of a rack's three pumps, on standby."""
    gain_per_k: float = published(0.15, Source.OPENBIC, gt=0, le=100)
    """Fan duty for each kelvin of error."""
    integral_s: float = published(125, Source.OPENBIC, ge=1, le=1e5)
    """Integral time of the fan loop."""
    fan_s: float = assumed(3, (2, 10), ge=2, le=600)
    """Time constant of its fans' speed."""
    film_ratio: float = assumed(1 / 3, (0.1, 1), ge=0.01, le=100)
    """The air side's film conductance divided by the coolant side's."""
    sizing_share: float = assumed(1.25, (1, 1.5), ge=0.1, le=10)
    """Without `sidecars`, a rack gets enough for this many times its heat to liquid."""

    def uses(self, name: str, scenario: Any) -> bool:
        return any(keys.cooling == "aalc" for keys in scenario.buildings.values())

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.coil.check("Raise approach_k or air_m3_s, or lower rating_kw.")
        return self

    @property
    def coil(self) -> Exchanger:
        w_k = self.flow_l_min * W_K_PER_L_MIN, self.air_m3_s * AIR_J_M3_K
        return Exchanger(crossflow, self.rating_kw * 1e3, self.approach_k, *w_k, self.film_ratio)


@equation
def air_duty(air_c: Value) -> Value:
    """Return the fan duty that OpenBIC's table of inlet air temperatures asks for."""
    passed: Value = 0
    for edge_c in AIR_EDGES_C:
        passed = passed + (air_c > edge_c)
    return AIR_DUTIES[passed]


@equation
def fan_w(design: Record, fans_left: Value, speed: Value) -> Value:
    """Return the fans' watts by the fan law: P = P₀ × the share left × speed³."""
    return design.fan_w * fans_left * speed * speed * speed


@inlined
def drive_sidecars(
    loop: Record, design: Record, air_c: float, base_duty: float, sample_s: float
) -> None:
    """Take one sample of the fan law in Meta's OpenBIC firmware (aalc-rpu).

    duty = air table + coolant table + K e + (K ÷ T) ∫ e dt, where e is the coolant's excess over
    its setpoint in kelvins. It stays within 10 to 100 %, and we floor the last two terms' sum at
    zero. Hot coolant, hot air or failed fans put every drive at full speed.
    """
    error_k, passed = loop.sensed_c - design.supply_c, 0
    for edge_c in COOLANT_EDGES_C:
        passed += loop.sensed_c > edge_c
    gained = design.gain_per_k / design.integral_s * error_k * sample_s
    loop.integral = clip(loop.integral + gained, 0.0, MAX_INTEGRAL)
    trim = max(design.gain_per_k * error_k + loop.integral, 0.0)
    duty = base_duty + COOLANT_DUTIES[passed] + trim
    loop.speed = design.pump_speed_share
    if loop.boosted or loop.sensed_c > BOOST_COOLANT_C or air_c > BOOST_AIR_C:
        duty = loop.speed = 1.0
    loop.drive += (clip(duty, MIN_DUTY, 1.0) - loop.drive) * sample_s / design.fan_s
