"""Facility liquid: CDUs with their valve loop, then dry coolers and a trim chiller."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.cooling.exchanger import Exchanger, counterflow, look_up
from powerctl.models.cooling.fluids import COOLANT_J_KG_K
from powerctl.models.core.arrays import Floats, Record, Value
from powerctl.models.core.compiled import clip, equation, kernel, within
from powerctl.models.core.parameters import Parameters, Source, assumed, key, published

RATED_WATER_OVER_AIR_K = 1.0  # `chiller_cop` is for 36 °C water in 35 °C air


class Facility(Parameters):
    """Facility liquid. The CDU's defaults are a Vertiv XDU1350's, and the dry cooler's a BAC's."""

    cdu_rating_kw: float = published(1368, Source.XDU1350, ge=1, le=1e5)
    """Heat that one CDU moves."""
    cdu_approach_k: float = published(4, Source.XDU1350, ge=0.5, le=30)
    """Coolant less water supply there."""
    cdu_flow_kg_s: float = published(20.6, Source.XDU1350, ge=0.05, le=5000)
    """Its flow to the racks."""
    cdu_water_kg_s: float = published(20.6, Source.XDU1350, ge=0.05, le=5000)
    """Its water flow, valve open."""
    cdu_pump_kw: float = published(13.7, Source.XDU1350, ge=0, le=1000)
    """Its pumps."""
    cdu_pumps: int = assumed(2, (2, 3), ge=1, le=20)
    """Pumps on a row's loop."""
    cdu_spare_pumps: int = assumed(1, (0, 1), ge=0)
    """Of those, on standby."""
    valve_gain_per_k: float = published(0.1, Source.MODELICA, gt=0, le=100)
    """Opening for each kelvin."""
    valve_integral_s: float = published(120, Source.MODELICA, ge=1, le=1e5)
    """Integral time of the valve."""
    dew_margin_k: float = assumed(2, (1, 4), ge=0, le=10)
    """Coolant is kept this far over the hall's dew point."""
    water_offset_k: float = assumed(4, (3, 8), ge=0, le=30, live=True)
    """The water's setpoint is this far under the coolant's."""
    mains_delay_s: float = assumed(150, (50, 300), ge=10, le=3600)
    """Each way, at full flow."""
    mains_pump_share: float = assumed(0.01, (0.005, 0.02), ge=0, le=0.1)
    """Mains pumps at full flow, as a share of the design heat."""
    mains_pumps: int = assumed(3, (2, 6), ge=1, le=100)
    """Mains pumps in a building."""
    mains_spare_pumps: int = assumed(1, (0, 1), ge=0)
    """Of those, on standby."""
    cooler_share: float = assumed(1, (0.8, 1.5), ge=0.1, le=10)
    """Dry coolers' rating, as a share of the design heat."""
    cooler_approach_k: float = published(5.6, Source.BAC, ge=3.5, le=30)
    """Water leaving less outdoor air, at that rating."""
    cooler_range_k: float = published(5.5, Source.BAC, ge=2, le=20)
    """Water's fall in temperature there."""
    cooler_fan_share: float = published(0.0402, Source.BAC, ge=0, le=0.3)
    """Their fans, as a share of that rating."""
    cooler_fans: int = assumed(20, (8, 60), ge=1, le=10000)
    """Fan banks in a building."""
    chiller: bool = key(True)
    """Whether there is a trim chiller."""
    chiller_share: float = assumed(0.6, (0.3, 1), gt=0, le=2)
    """Its capacity, as a share of the design heat."""
    chillers: int = assumed(2, (1, 6), ge=1, le=100)
    """Machines that share that capacity."""
    chiller_cop: float = assumed(4.5, (3, 6), ge=1, le=20)
    """With 36 °C water in 35 °C air."""
    chiller_restart_s: float = assumed(600, (240, 900), ge=0, le=86400)
    """From a trip's end to cooling."""
    chiller_s: float = assumed(30, (10, 120), ge=2, le=3600)
    """Time constant of the chiller's output."""
    chiller_lift_k: float = assumed(20, (15, 30), ge=1, le=100)
    """Condensing less evaporating temperature, at the point of `chiller_cop`."""
    least_cop_share: float = assumed(0.5, (0.3, 0.7), gt=0, le=1)
    """The chiller's lowest COP, as a share of `chiller_cop`."""
    most_cop_share: float = assumed(1.5, (1.2, 2.5), ge=1, le=10)
    """Its highest, likewise."""
    flow_l_min_kw: float = assumed(160 / 121.5, (1, 1.6), ge=0.1, le=20)
    """Without `cdus_per_row`, the coolant's flow for each kW of heat to liquid."""
    cdu_film_ratio: float = published(0.5, Source.MODELICA, ge=0.01, le=100)
    """The water side's film conductance divided by the coolant side's."""
    valve_stroke_s: float = published(120, Source.MODELICA, ge=1, le=3600)
    """The time that the valve takes from shut to open."""
    bypass_share: float = assumed(0.1, (0.05, 0.25), ge=0.01, le=1)
    """The share of the mains' full flow that keeps moving when the valves shut."""
    static_head_share: float = assumed(0.3, (0.1, 0.5), ge=0, le=1)
    """The share of the mains pumps' head that is held across the valves at any flow."""
    tank_s: float = assumed(60, (30, 600), ge=10, le=86400)
    """Water in the coolers, chillers and buffer, divided by the full flow."""
    cooler_film_ratio: float = assumed(1 / 3, (0.1, 1), ge=0.01, le=100)
    """The dry coolers' film conductance on the air side divided by the water side's."""
    cooler_air_rise_share: float = assumed(0.63, (0.5, 0.8), ge=0.1, le=0.95)
    """The air's rise at their rating, as a share of the gap between their inlets."""
    cooler_fans_off_share: float = published(0.125, Source.BAC, ge=0, le=1)
    """The share of their capacity that is left with the fans off."""
    cooler_loop_s: float = assumed(30, (15, 120), ge=5, le=3600)
    """Integral time of their fans' loop."""

    def uses(self, name: str, scenario: Any) -> bool:
        return any(keys.cooling == "facility" for keys in scenario.buildings.values())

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
        rates_w_k = self.cdu_flow_kg_s * COOLANT_J_KG_K, self.cdu_water_kg_s * COOLANT_J_KG_K
        heat_w = self.cdu_rating_kw * 1e3
        return Exchanger(counterflow, heat_w, self.cdu_approach_k, *rates_w_k, self.cdu_film_ratio)

    def cooler(self, heat_w: float) -> Exchanger:
        air_rise_k = self.cooler_air_rise_share * (self.cooler_approach_k + self.cooler_range_k)
        rates_w_k = heat_w / self.cooler_range_k, heat_w / air_rise_k
        approach_k, film_ratio = self.cooler_approach_k, self.cooler_film_ratio
        return Exchanger(counterflow, heat_w, approach_k, *rates_w_k, film_ratio)


@equation
def setpoints_c(design: Record, hall_dew_c: Value) -> tuple[Value, Value]:
    """Return the setpoints of the coolant, which stays over the dew point, and of the water."""
    supply_c = np.maximum(design.supply_c, hall_dew_c + design.dew_margin_k)
    return supply_c, design.water_c + design.water_follows * supply_c


@equation
def mains_pump_w(design: Record, flow: Value) -> Value:
    """Return P = P₀ q (s + (1 − s) q²) in watts, at a share q of the flow and a static head s."""
    static = design.static_head_share
    return design.mains_pump_w * flow * (static + (1 - static) * flow * flow)


@equation
def cooler_w_k(design: Record, table: Floats, flow: Value, air: Value) -> Value:
    """Return the dry coolers' conductance in W/K, which natural convection keeps above zero."""
    fans_off_w_k = design.cooler_fans_off_share * look_up(table, flow, 1.0)
    return np.maximum(look_up(table, flow, air), fans_off_w_k)


@equation
def chiller_cop(design: Record, dry_c: Value, water_c: Value) -> Value:
    """Return COP = rated COP × rated lift ÷ lift, as Carnot's goes, within its two bounds."""
    lift_k = np.maximum(dry_c - water_c + design.chiller_lift_k + RATED_WATER_OVER_AIR_K, 1.0)
    share = within(design.chiller_lift_k / lift_k, design.least_cop_share, design.most_cop_share)
    return design.chiller_cop * share


@kernel
def drive_valve(loop: Record, design: Record, setpoint_c: float, sample_s: float) -> None:
    """Take one sample of a CDU valve's PI law, which is that of the Modelica Buildings library.

    opening = K e + (K ÷ T) ∫ e dt, where e is the coolant's excess over its setpoint in kelvins.
    The valve moves no faster than its stroke time allows.
    """
    error_k = loop.sensed_c - setpoint_c
    gained = design.gain_per_k / design.integral_s * error_k * sample_s
    loop.integral = clip(loop.integral + gained, 0.0, 1.0)
    wanted = clip(design.gain_per_k * error_k + loop.integral, 0.0, 1.0)
    stroke = sample_s / design.valve_stroke_s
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
    """Cool the returning water by the dry coolers first, and then by the chiller.

    Returns the heat that they take and the power that they draw, in watts for one rack. The
    coolers' fans draw P₀ × speed³, and the chiller its heat ÷ COP.
    """
    water_w_k, gap_k = design.cold_w_k * flow, return_c - dry_c
    wanted_w = max(water_w_k * (return_c - building.water_setpoint_c), 0.0)
    fans_left = building.cooler_fans_left * building.powered
    # Water bypasses the coolers when they would overcool it, or warm it.
    able_w = cooler_w_k(design, table, flow, building.cooler_fan * fans_left) * max(gap_k, 0.0)
    cooled_w = min(able_w, wanted_w)
    # The fan loop's gain falls as the gap grows, so that it is as quick in winter as in summer.
    error = (wanted_w - able_w) / (max(water_w_k, 1e-9) * max(gap_k, 1.0)) if gap_k > 0.0 else -1.0
    rise = clip(error, -1.0, 1.0) * sample_s / design.cooler_loop_s
    fan = clip(building.cooler_fan + rise, 0.0, 1.0)
    building.cooler_fan, building.fan = fan, fan * fans_left

    building.chiller_wait_s = max(building.chiller_wait_s - sample_s, 0.0)
    if not building.powered:
        building.chiller_wait_s = design.chiller_restart_s + sample_s
        building.chillers_running = 0.0
    elif building.chiller_wait_s == 0.0:
        building.chillers_running = building.chillers_left
    most_w = design.chiller_w * building.chillers_running
    staged = fan == 1.0 or gap_k <= 0.0
    asked_w = min(wanted_w - cooled_w, most_w) if staged else 0.0
    chilled_w = building.chilled_w + (asked_w - building.chilled_w) * sample_s / design.chiller_s
    building.chilled_w = chilled_w = min(chilled_w, most_w, wanted_w)

    cop = chiller_cop(design, dry_c, building.water_c)
    return cooled_w + chilled_w, design.fan_w * fans_left * fan * fan * fan + chilled_w / cop
