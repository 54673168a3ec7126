"""An air-cooled hall: heat sinks and server fans, and air handlers on chilled water."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.cooling.chip import Chips, warm_chip
from powerctl.models.cooling.exchanger import SHARES, Exchanger, counterflow, look_up
from powerctl.models.cooling.fluids import AIR_J_M3_K
from powerctl.models.cooling.hall import MAX_AIR_C, MIN_AIR_C, air_flows_w_k, hall_fan_w, mix_aisles
from powerctl.models.cooling.loop import plate_conductances_w_k
from powerctl.models.core.arrays import Floats, Record, Records, Value
from powerctl.models.core.compiled import clip, equation, kernel
from powerctl.models.core.parameters import Parameters, Source, assumed, key, published

SINK_LIMIT_W = 700.0
RATED_WATER_OVER_AIR_K = 6.7 - 35  # the point of `chiller_cop`


class AirHall(Parameters):
    """An air-cooled hall. Its mains and heat rejection are set in `[cooling.facility]`."""

    supply_c: float = assumed(24, (18, 27), ge=MIN_AIR_C, le=MAX_AIR_C, live=True)
    """Setpoint of the air that leaves the air handlers."""
    max_rack_kw: float = key(50, gt=0, le=5000)
    """A denser rack is refused."""
    server_air_m3_s_kw: float = assumed(0.09, (0.07, 0.12), ge=0.02, le=0.3)
    """Air through a rack with its fans at full speed, for each kW of its nameplate."""
    server_fan_share: float = assumed(0.15, (0.08, 0.2), ge=0, le=0.5)
    """Those fans at full speed, as a share of the nameplate. They draw on top of it."""
    least_speed_share: float = assumed(0.3, (0.2, 0.4), ge=0.1, le=1)
    """Their lowest speed."""
    gpu_target_c: float = assumed(72, (65, 80), ge=30, le=130)
    """They speed up to hold the rack's hottest GPU at this."""
    gain_per_k: float = assumed(0.05, (0.02, 0.08), gt=0, le=100)
    """Fan speed for each kelvin of error."""
    integral_s: float = assumed(60, (30, 120), ge=1, le=1e5)
    """Integral time of the fan loop."""
    fan_s: float = assumed(5, (2, 10), ge=2, le=600)
    """Time constant of the fans' speed."""
    gpu_air_share: float = assumed(0.6, (0.5, 0.8), ge=0.1, le=1)
    """The share of a rack's air that passes through its GPUs' heat sinks."""
    sink_w_k: float = assumed(60, (45, 90), ge=10, le=1000)
    """UA of a heat sink at full air flow, for each 700 W of the GPU's limit."""
    sink_s: float = assumed(25, (15, 45), ge=2, le=600)
    """Heat capacity of a heat sink, divided by that UA."""
    inlet_shutdown_c: float = assumed(55, (45, 60), ge=35, le=100)
    """A rack shuts down when its inlet air reaches this."""
    hall_m3_kw: float = assumed(0.7, (0.4, 1.5), ge=0, le=100)
    """The hall's volume of air, for each kW of its racks' nameplate."""
    steel_kj_k_kw: float = assumed(5, (2, 10), ge=1.5, le=1000)
    """Heat capacity of the racks, chassis and coils that warm with the air, likewise."""
    coil_approach_k: float = assumed(6, (4, 7), ge=1, le=30)
    """Supply air less entering water, at the air handlers' full flow and design heat."""
    coil_range_k: float = assumed(10, (6, 12), ge=2, le=30)
    """The water's rise there."""
    valve_s: float = assumed(15, (8, 60), ge=5, le=3600)
    """Integral time of their valves' loop."""
    water_offset_k: float = assumed(7, (6, 12), ge=0, le=30, live=True)
    """The chilled water's setpoint is this far under the air's."""
    economiser_gap_k: float = assumed(8, (4, 12), ge=0, le=30)
    """Chillers cost less than dry coolers in air within this of the water, so the fans slow."""
    chiller: bool = key(True)
    """Whether there are chillers behind the economiser."""
    chiller_share: float = assumed(1.25, (1, 1.5), gt=0, le=3)
    """Their capacity, as a share of the design heat."""
    chiller_cop: float = published(2.96, Source.PNNL, (2.8, 4), ge=1, le=20)
    """With 6.7 °C water in 35 °C air."""
    chiller_lift_k: float = assumed(45, (35, 50), ge=1, le=100)
    """Condensing less evaporating temperature at that point."""
    most_cop_share: float = assumed(2, (1.5, 3), ge=1, le=10)
    """Their highest COP, as a share of `chiller_cop`."""

    def uses(self, name: str, scenario: Any) -> bool:
        of_chillers = name.startswith(("chiller_", "economiser_", "most_cop_"))
        built = any(keys.cooling == "air" for keys in scenario.buildings.values())
        return built and (self.chiller or not of_chillers)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.supply_c >= self.inlet_shutdown_c:
            raise ValueError("the racks would shut down in their supply air. Lower supply_c.")
        return self

    def coil(self, heat_w: float, air_w_k: float, film_ratio: float) -> Exchanger:
        """The air is the hot stream. `film_ratio` is the air side's film ÷ the water side's."""
        water_w_k = heat_w / self.coil_range_k
        return Exchanger(
            counterflow, heat_w, self.coil_approach_k, air_w_k, water_w_k, 1 / film_ratio
        )

    def aisle_j_k(self, rack_kw: float) -> float:
        return rack_kw * (self.hall_m3_kw * AIR_J_M3_K + self.steel_kj_k_kw * 1e3) / 2


@equation
def server_fan_w(design: Record, speed: Value) -> Value:
    """Return the watts of a rack's own fans by the fan law: P = P₀ × speed³."""
    return design.server_fan_w * speed * speed * speed


def resting_speed(design: Record, gpu_w: Value, inlet_c: Value) -> Floats:
    """Return the speed at which a rack's fans hold its worst GPU at their target, if they can."""
    room_k = np.maximum(design.gpu_target_c - inlet_c - design.junction_k_w * gpu_w, 1e-9)
    speed = np.interp(gpu_w / room_k, plate_conductances_w_k(design, SHARES)[1], SHARES)
    return np.maximum(speed, design.least_speed_share)


@kernel
def cool_servers(
    loops: Records,
    chips: Chips,
    working_gpus: Floats,
    design: Record,
    constants: tuple[float, float, float, float],
    inlet_c: float,
    row_w: Floats,
    sample_s: float,
) -> tuple[float, float, float, float]:
    """Step each rack's typical GPU and its fans, and add the fans' power to its row's.

    Returns the mean rack's IT power, the heat that it gives to the air, its fans' power and their
    speed. The fans follow speed = K e + (K ÷ T) ∫ e dt, where e is the worst GPU's excess over its
    target in kelvins. They are fed by their rack, so they turn as long as it has power.
    """
    it_w = exhaust_w = fans_w = blowing = 0.0
    for loop in loops:
        rack = loop.first_rack
        made_w, gpus_w = chips.it_j[rack] / sample_s, chips.gpu_j[rack] / sample_s
        plate_c, gpu_w = chips.plate_c[rack], gpus_w / design.gpus
        taken_w = loop.plate_w_k * (plate_c - inlet_c)
        chips.die_c[rack], chips.plate_c[rack] = warm_chip(
            constants, chips.die_c[rack], plate_c, gpu_w, (gpu_w - taken_w) * sample_s
        )
        chips.it_j[rack], chips.gpu_j[rack], chips.inlet_c[rack] = 0.0, 0.0, inlet_c

        # The die's mean over the sample, which a job's period cannot alias.
        gpus = working_gpus[rack] if working_gpus[rack] > 0.0 else design.gpus  # or else all idle
        die_c = chips.worst_plate_c[rack] + design.junction_k_w * gpus_w / gpus
        loop.sensed_c += (die_c - loop.sensed_c) * sample_s / design.sensor_s
        trim = design.gain_per_k * (loop.sensed_c - design.gpu_target_c)
        gained = trim * sample_s / design.integral_s
        loop.integral = clip(loop.integral + gained, design.least_speed_share, 1.0)
        wanted = clip(trim + loop.integral, design.least_speed_share, 1.0)
        loop.drive += (wanted - loop.drive) * sample_s / design.fan_s
        loop.speed = loop.drive if made_w > 0.0 else 0.0
        loop.flow, loop.supply_c = max(loop.speed, design.draught_share), inlet_c
        loop.plate_w_k, chips.worst_w_k[rack] = plate_conductances_w_k(design, loop.flow)

        own_w = server_fan_w(design, loop.speed)
        row_w[loop.row] += own_w
        it_w, fans_w, blowing = it_w + made_w, fans_w + own_w, blowing + loop.flow
        exhaust_w += taken_w * design.gpus + made_w - gpus_w + own_w
    each = 1 / design.racks
    return it_w * each, exhaust_w * each, fans_w * each, blowing * each


@kernel
def handle_air(
    building: Record,
    design: Record,
    coil: Floats,
    water_c: float,
    it_w: float,
    exhaust_w: float,
    sample_s: float,
) -> tuple[float, float]:
    """Step one rack's part of the aisles and the air handlers, whose fans follow the servers'.

    Returns the heat that the coils give to the water, and the watts of the air handlers' fans.
    An integral loop on the valves holds the supply air. Its gain falls as the gap between the air
    and the water grows, so that it is steady at any load.
    """
    fans_left = building.hall_fans_left * building.powered
    support_w = design.loss_share * it_w + design.network_w * building.powered
    servers_w_k = building.fan * design.flow_w_k
    drawn_w_k, handled_w_k = air_flows_w_k(design, servers_w_k, support_w, fans_left)
    fans_w = hall_fan_w(design, handled_w_k, fans_left)
    entering_c = building.hot_c + fans_w / handled_w_k
    water, gap_k = (
        building.valve * building.mains_pumps_left * building.powered,
        entering_c - water_c,
    )
    taken_w = look_up(coil, handled_w_k / design.hall_w_k, water) * gap_k
    supply_c = entering_c - taken_w / handled_w_k

    excess_w = handled_w_k * (supply_c - design.supply_c)
    opened = excess_w / (design.cold_w_k * max(gap_k, 1.0)) * sample_s / design.valve_s
    stroke = sample_s / design.valve_stroke_s
    building.valve = clip(building.valve + clip(opened, -stroke, stroke), 0.0, 1.0)
    mix_aisles(building, design, drawn_w_k, handled_w_k, supply_c, exhaust_w + support_w, sample_s)
    building.made_j += (it_w + support_w + fans_w) * design.racks * sample_s
    return taken_w, fans_w
