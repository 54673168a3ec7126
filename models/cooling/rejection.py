"""How a water plant sends its heat outdoors: dry coolers, pads or towers, and then chillers."""

import numpy as np

from powerctl.models.cooling.exchanger import look_up
from powerctl.models.cooling.fluids import EVAPORATION_J_KG
from powerctl.models.cooling.tower import WATER_J_KG_K, tower_heat_w
from powerctl.models.core.arrays import Floats, Record, Value
from powerctl.models.core.compiled import clip, equation, kernel, within

REJECTIONS = ("dry", "adiabatic", "tower")
DRY, ADIABATIC, TOWER = range(3)
STAGING_GAP_K = 2.0
"""In air this near the water, chillers that waited for the fans would start and stop."""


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
def full_drive(design: Record) -> float:
    """The coolers' drive runs their fans from 0 to 1, and then wets their pads from 1 to 2."""
    return 2.0 if design.rejection == ADIABATIC else 1.0


@equation
def coolest_air_c(design: Record, dry_c: Value, wet_c: Value) -> Value:
    """Return the temperature toward which the coolers or towers can cool the water."""
    return dry_c - design.wetting_share * (dry_c - wet_c)


@equation
def fan_limit(design: Record, gap_k: Value) -> Value:
    """Return the share of their speed that an economiser's fans may use, at a gap to the air."""
    if design.economiser_gap_k == 0.0:
        return 1.0 + 0.0 * gap_k
    return within(gap_k / design.economiser_gap_k, 0.0, 1.0)


@equation
def coolers_heat_w(
    design: Record,
    table: Floats,
    flow: Value,
    drive: Value,
    fans_left: Value,
    return_c: Value,
    dry_c: Value,
    wet_c: Value,
) -> tuple[Value, Value]:
    """Return the heat that the coolers or towers can take in W, and what they evaporate in kg/s.

    Pads evaporate the air's cooling ÷ the latent heat.
    """
    limit = fan_limit(design, return_c - coolest_air_c(design, dry_c, wet_c))
    air = np.minimum(drive, 1.0) * limit * fans_left
    if design.rejection == TOWER:
        return tower_heat_w(design, design.cold_w_k * flow, air, return_c, dry_c, wet_c)
    cooled_k = np.maximum(drive - 1.0, 0.0) * design.wetting_share * (dry_c - wet_c)
    heat_w = cooler_w_k(design, table, flow, air) * np.maximum(return_c - dry_c + cooled_k, 0.0)
    air_w_k = design.cooler_air_w_k * np.maximum(air, design.cooler_fans_off_share)
    return heat_w, air_w_k * cooled_k / EVAPORATION_J_KG


@equation
def chiller_w(
    design: Record, chilled_w: Value, dry_c: Value, wet_c: Value, water_c: Value
) -> Value:
    """Return the chillers' power. COP = rated COP × rated lift ÷ lift, within its two bounds.

    With towers they are water-cooled, so their lift follows the wet bulb.
    """
    air_c = wet_c if design.rejection == TOWER else dry_c
    lift_k = np.maximum(air_c - water_c + design.chiller_lift_k + design.rated_over_air_k, 1.0)
    share = within(design.chiller_lift_k / lift_k, design.least_cop_share, design.most_cop_share)
    return chilled_w / (design.chiller_cop * share)


@equation
def water_kg_s(
    design: Record, flow: Value, evaporated_kg_s: Value, condenser_w: Value
) -> tuple[Value, Value, Value]:
    """Return the plant's evaporation, its drift and its blowdown.

    With towers, the chillers' condensers have cells of their own, whose cooling is wholly latent.
    """
    wet = 1.0 if design.rejection == TOWER else 0.0
    evaporated_kg_s = evaporated_kg_s + wet * condenser_w / EVAPORATION_J_KG
    sprayed_w_k = wet * (design.cold_w_k * flow + condenser_w / design.tower_range_k)
    drift_kg_s = design.tower_drift_share * sprayed_w_k / WATER_J_KG_K
    return evaporated_kg_s, drift_kg_s, evaporated_kg_s / (design.cycles_of_concentration - 1)


@kernel
def reject_heat(
    building: Record,
    design: Record,
    table: Floats,
    flow: float,
    return_c: float,
    air: Record,
    sample_s: float,
) -> tuple[float, float]:
    """Cool the returning water by the coolers or towers first, and then by the chillers.

    Returns the heat that they take and the power that they draw, in watts for one rack. The fans
    draw P₀ × speed³.
    """
    dry_c, wet_c = air.dry_c, air.wet_c
    water_w_k, gap_k = design.cold_w_k * flow, return_c - coolest_air_c(design, dry_c, wet_c)
    wanted_w = max(water_w_k * (return_c - building.water_setpoint_c), 0.0)
    fans_left = building.cooler_fans_left * building.powered
    drive = building.cooler_drive * building.powered
    able_w, wet_kg_s = coolers_heat_w(design, table, flow, drive, fans_left, return_c, dry_c, wet_c)
    # Water bypasses the coolers when they would overcool it, or warm it.
    cooled_w = min(able_w, wanted_w)
    # The fan loop's gain falls as the gap grows, so that it is as quick in winter as in summer.
    error = (wanted_w - able_w) / (max(water_w_k, 1e-9) * max(gap_k, 1.0)) if gap_k > 0.0 else -1.0
    rise = clip(error, -1.0, 1.0) * sample_s / design.cooler_loop_s
    building.cooler_drive = drive = clip(building.cooler_drive + rise, 0.0, full_drive(design))
    fan = min(drive, 1.0) * fan_limit(design, gap_k)
    building.cooler_fan = fan * fans_left

    building.chiller_wait_s = max(building.chiller_wait_s - sample_s, 0.0)
    if not building.powered:
        building.chiller_wait_s = design.chiller_restart_s + sample_s
        building.chillers_running = 0.0
    elif building.chiller_wait_s == 0.0:
        building.chillers_running = building.chillers_left
    most_w = design.chiller_w * building.chillers_running
    if design.rejection == TOWER:  # the condensers' cells lose the same share of their fans
        most_w *= max(building.cooler_fans_left, design.tower_draught_share)
    staged = drive == full_drive(design) or gap_k <= max(STAGING_GAP_K, design.economiser_gap_k)
    asked_w = min(wanted_w - cooled_w, most_w) if staged else 0.0
    chilled_w = building.chilled_w + (asked_w - building.chilled_w) * sample_s / design.chiller_s
    building.chilled_w = chilled_w = min(chilled_w, most_w, wanted_w)

    work_w = chiller_w(design, chilled_w, dry_c, wet_c, building.water_c)
    through = cooled_w / able_w if able_w > 1e-6 else 0.0
    evaporated, drift, blowdown = water_kg_s(design, flow, wet_kg_s * through, chilled_w + work_w)
    rack_s = design.racks * sample_s
    building.evaporated_kg += evaporated * rack_s
    building.drift_kg += drift * rack_s
    building.blowdown_kg += blowdown * rack_s
    return cooled_w + chilled_w, design.fan_w * fans_left * fan * fan * fan + work_w
