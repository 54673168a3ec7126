"""Facility liquid: CDUs with their valve loop, then dry coolers and a trim chiller."""

from typing import Self

import numpy as np
from pydantic import model_validator

from powerctl.models.cooling.equations import Value, equation, within
from powerctl.models.cooling.exchanger import Exchanger, counterflow, look_up
from powerctl.models.cooling.fluids import COOLANT_J_KG_K
from powerctl.models.core.compiled import Floats, Record, clip, kernel
from powerctl.models.core.parameters import Parameters, key

# The valve loop and the CDU's film ratio are those of the Modelica Buildings library.
VALVE_STROKE_S = 120.0
CDU_FILM_RATIO = 0.5
FANS_OFF_SHARE = 0.125  # of a dry cooler's capacity is left, by its maker's figure
# The rest is assumed.
COOLER_FILM_RATIO = 1 / 3
COOLER_AIR_RISE_SHARE = 0.63  # of the gap between its inlets, at its rating
FAN_LOOP_S = 30.0
CHILLER_S = 30.0
CHILLER_RATED_LIFT_K, CHILLER_EXTRA_LIFT_K = 20.0, 21.0
LEAST_COP_SHARE, MOST_COP_SHARE = 0.5, 1.5
MIN_MAINS_FLOW = 0.1  # a bypass keeps this share moving when the valves close
STATIC_HEAD_SHARE = 0.3  # of the mains pumps' head is held across the valves at any flow


class Facility(Parameters):
    """Facility liquid. The CDU's defaults are a Vertiv XDU1350's, and the dry cooler's a BAC's."""

    cdu_rating_kw: float = key(1368, "Heat that one CDU moves", "published", ge=1, le=1e5)
    cdu_approach_k: float = key(4, "Coolant less water supply there", "published", ge=0.5, le=30)
    cdu_flow_kg_s: float = key(20.6, "Its flow to the racks", "published", ge=0.05, le=5000)
    cdu_water_kg_s: float = key(20.6, "Its water flow, valve open", "published", ge=0.05, le=5000)
    cdu_pump_kw: float = key(13.7, "Its pumps", "published", ge=0, le=1000)
    cdu_pumps: int = key(2, "Pumps on a row's loop", "assumed", ge=1, le=20)
    cdu_spare_pumps: int = key(1, "Of those, on standby", "assumed", ge=0)
    valve_gain_per_k: float = key(0.1, "Opening for each kelvin", "published", gt=0, le=100)
    valve_integral_s: float = key(120, "Integral time of the valve", "published", ge=1, le=1e5)
    dew_margin_k: float = key(
        2, "Coolant is kept this far over the hall's dew point", "assumed", ge=0, le=10
    )
    water_offset_k: float = key(
        4, "The water's setpoint is this far under the coolant's", "assumed", ge=0, le=30, live=True
    )
    mains_delay_s: float = key(150, "Each way, at full flow", "assumed", ge=10, le=3600)
    mains_pump_share: float = key(
        0.01, "Mains pumps at full flow, as a share of the design heat", "assumed", ge=0, le=0.1
    )
    mains_pumps: int = key(3, "Mains pumps in a building", "assumed", ge=1, le=100)
    mains_spare_pumps: int = key(1, "Of those, on standby", "assumed", ge=0)
    cooler_share: float = key(
        1, "Dry coolers' rating, as a share of the design heat", "assumed", ge=0.1, le=10
    )
    cooler_approach_k: float = key(
        5.6, "Water leaving less outdoor air, at that rating", "published", ge=3.5, le=30
    )
    cooler_range_k: float = key(5.5, "Water's fall in temperature there", "published", ge=2, le=20)
    cooler_fan_share: float = key(
        0.0402, "Their fans, as a share of that rating", "published", ge=0, le=0.3
    )
    cooler_fans: int = key(20, "Fan banks in a building", "assumed", ge=1, le=10000)
    chiller: bool = key(True, "Whether there is a trim chiller")
    chiller_share: float = key(
        0.6, "Its capacity, as a share of the design heat", "assumed", gt=0, le=2
    )
    chillers: int = key(2, "Machines that share that capacity", "assumed", ge=1, le=100)
    chiller_cop: float = key(4.5, "With 36 °C water in 35 °C air", "assumed", ge=1, le=20)
    chiller_restart_s: float = key(600, "From a trip's end to cooling", "assumed", ge=0, le=86400)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for part in ("cdu", "mains"):
            if getattr(self, f"{part}_spare_pumps") >= getattr(self, f"{part}_pumps"):
                raise ValueError(
                    f"no pump is left to run. Set {part}_spare_pumps under {part}_pumps."
                )
        self.cdu.check("Raise cdu_approach_k or cdu_water_kg_s, or lower cdu_rating_kw.")
        return self

    @property
    def cdu(self) -> Exchanger:
        streams_w_k = self.cdu_flow_kg_s * COOLANT_J_KG_K, self.cdu_water_kg_s * COOLANT_J_KG_K
        heat_w = self.cdu_rating_kw * 1e3
        return Exchanger(counterflow, heat_w, self.cdu_approach_k, *streams_w_k, CDU_FILM_RATIO)

    def cooler(self, heat_w: float) -> Exchanger:
        air_rise_k = COOLER_AIR_RISE_SHARE * (self.cooler_approach_k + self.cooler_range_k)
        streams_w_k = heat_w / self.cooler_range_k, heat_w / air_rise_k
        return Exchanger(
            counterflow, heat_w, self.cooler_approach_k, *streams_w_k, COOLER_FILM_RATIO
        )


@equation
def setpoints_c(design: Record, hall_dew_c: Value) -> tuple[Value, Value]:
    """Of the coolant, which must not sweat, and of the water."""
    supply_c = np.maximum(design.supply_c, hall_dew_c + design.dew_margin_k)
    return supply_c, design.water_c + design.water_follows * supply_c


@equation
def mains_pump_w(design: Record, flow: Value) -> Value:
    return design.mains_pump_w * flow * (STATIC_HEAD_SHARE + (1 - STATIC_HEAD_SHARE) * flow * flow)


@equation
def cooler_w_k(table: Floats, flow: Value, air: Value) -> Value:
    return np.maximum(look_up(table, flow, air), FANS_OFF_SHARE * look_up(table, flow, 1.0))


@equation
def chiller_cop(design: Record, dry_c: Value, water_c: Value) -> Value:
    """It goes inversely with the lift, as Carnot's does, within bounds."""
    lift_k = np.maximum(dry_c - water_c + CHILLER_EXTRA_LIFT_K, 1.0)
    share = within(CHILLER_RATED_LIFT_K / lift_k, LEAST_COP_SHARE, MOST_COP_SHARE)
    return design.chiller_cop * share


@kernel
def drive_valve(loop: Record, design: Record, setpoint_c: float, sample_s: float) -> None:
    error_k = loop.sensed_c - setpoint_c
    gained = design.gain_per_k / design.integral_s * error_k * sample_s
    loop.integral = clip(loop.integral + gained, 0.0, 1.0)
    wanted = clip(design.gain_per_k * error_k + loop.integral, 0.0, 1.0)
    stroke = sample_s / VALVE_STROKE_S
    loop.drive += clip(wanted - loop.drive, -stroke, stroke)


@kernel
def reject_heat(
    building: Record,
    design: Record,
    table: Floats,
    flow: float,
    return_c: float,
    dry_c: float,
    sample_s: float,
) -> tuple[float, float]:
    """Dry coolers first, then the chiller. Returns the heat that they take, and their power."""
    water_w_k, gap_k = design.cold_w_k * flow, return_c - dry_c
    wanted_w = max(water_w_k * (return_c - building.water_setpoint_c), 0.0)
    fans_left = building.cooler_fans_left * building.powered
    # Water bypasses the coolers when they would overcool it, or warm it.
    able_w = cooler_w_k(table, flow, building.cooler_fan * fans_left) * max(gap_k, 0.0)
    cooled_w = min(able_w, wanted_w)
    # The fan loop's gain falls as the gap grows, so that it is as quick in winter as in summer.
    error = (wanted_w - able_w) / (max(water_w_k, 1e-9) * max(gap_k, 1.0)) if gap_k > 0.0 else -1.0
    fan = clip(building.cooler_fan + clip(error, -1.0, 1.0) * sample_s / FAN_LOOP_S, 0.0, 1.0)
    building.cooler_fan, building.fan = fan, fan * fans_left

    building.chiller_wait_s = max(building.chiller_wait_s - sample_s, 0.0)
    if not building.powered:
        building.chiller_wait_s, building.chillers_running = design.restart_s + sample_s, 0.0
    elif building.chiller_wait_s == 0.0:
        building.chillers_running = building.chillers_left
    most_w = design.chiller_w * building.chillers_running
    staged = fan == 1.0 or gap_k <= 0.0
    asked_w = min(wanted_w - cooled_w, most_w) if staged else 0.0
    chilled_w = building.chilled_w + (asked_w - building.chilled_w) * sample_s / CHILLER_S
    building.chilled_w = chilled_w = min(chilled_w, most_w, wanted_w)

    cop = chiller_cop(design, dry_c, building.water_c)
    return cooled_w + chilled_w, design.fan_w * fans_left * fan * fan * fan + chilled_w / cop
