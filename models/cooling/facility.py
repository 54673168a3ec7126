"""Facility liquid: CDUs with their valve loop, on a water plant with a trim chiller."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.cooling.exchanger import Exchanger, counterflow
from powerctl.models.cooling.fluids import COOLANT_J_KG_K
from powerctl.models.cooling.water_plant import WATER_COOLED, WaterPlant
from powerctl.models.core.arrays import Record, Value
from powerctl.models.core.compiled import clip, equation, kernel
from powerctl.models.core.parameters import Source, assumed, key, published

RATED_WATER_OVER_AIR_K = 1.0  # `chiller_cop` is for 36 °C water in 35 °C air


class Facility(WaterPlant):
    """Facility liquid, and the mains and heat rejection of air-cooled halls too."""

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
    chiller: bool = key(True)
    """Whether there is a trim chiller."""
    chiller_share: float = assumed(0.6, (0.3, 1), gt=0, le=2)
    """Its capacity, as a share of the design heat."""
    chiller_cop: float = assumed(4.5, (3, 6), ge=1, le=20)
    """With 36 °C water in 35 °C air."""
    chiller_lift_k: float = assumed(20, (15, 30), ge=1, le=100)
    """Condensing less evaporating temperature, at the point of `chiller_cop`."""
    most_cop_share: float = assumed(1.5, (1.2, 2.5), ge=1, le=10)
    """Its highest, likewise."""
    flow_l_min_kw: float = assumed(160 / 121.5, (1, 1.6), ge=0.1, le=20)
    """Without `cdus_per_row`, the coolant's flow for each kW of heat to liquid."""
    cdu_film_ratio: float = published(0.5, Source.MODELICA, ge=0.01, le=100)
    """The water side's film conductance divided by the coolant side's."""
    valve_stroke_s: float = published(120, Source.MODELICA, ge=1, le=3600)
    """The time that the valve takes from shut to open."""

    def uses(self, name: str, scenario: Any) -> bool:
        if name in WaterPlant.model_fields:
            return super().uses(name, scenario)
        kinds = {keys.cooling for keys in scenario.buildings.values()}
        if name == "valve_stroke_s":
            return bool(kinds & set(WATER_COOLED))
        of_chillers = name.startswith("chiller_") or name == "most_cop_share"
        return "facility" in kinds and (self.chiller or not of_chillers)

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


@equation
def setpoints_c(design: Record, hall_dew_c: Value) -> tuple[Value, Value]:
    """Return the setpoints of the coolant, which stays over the dew point, and of the water."""
    supply_c = np.maximum(design.supply_c, hall_dew_c + design.dew_margin_k)
    return supply_c, design.water_c + design.water_follows * supply_c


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
