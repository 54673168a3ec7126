"""An evaporative cooling tower, by Merkel's theory in its ε-NTU form.

The air is an equivalent fluid whose temperature is its wet bulb, and whose specific heat is the
slope of the saturated enthalpy. The corrections of UA are those of the Modelica Buildings library
(CoolingTowers.Merkel), which has them from EnergyPlus.
"""

from typing import NamedTuple

import numpy as np

from powerctl.models.cooling.exchanger import Exchanger, counterflow
from powerctl.models.cooling.fluids import EVAPORATION_J_KG
from powerctl.models.cooling.moist_air import saturated_j_kg
from powerctl.models.core.arrays import Record, Value
from powerctl.models.core.compiled import equation, within
from powerctl.models.core.roots import rising_root

WATER_J_KG_K, MOIST_AIR_J_KG_K = 4184.0, 1030.0
PASSES = 4  # for the leaving air's wet bulb; a fifth moves the heat by under 0.1 %
HOTTEST_AIR_C = 70.0  # the saturated enthalpy has a pole at boiling


class Tower(NamedTuple):
    """Towers at their rating. These are fields of a building's design too."""

    tower_ua_kg_s: float  # UA ÷ the air's specific heat
    tower_air_kg_s: float
    tower_water_w_k: float
    tower_wet_bulb_c: float
    tower_draught_share: float


def rated_exchanger(
    heat_w: float, wet_c: float, approach_k: float, range_k: float, water_air_ratio: float
) -> tuple[Exchanger, float]:
    """Return the towers at their rating as an exchanger, and their air flow in kg/s."""
    air_kg_s = heat_w / (range_k * WATER_J_KG_K * water_air_ratio)
    leaving_j_kg = saturated_j_kg(wet_c) + heat_w / air_kg_s
    leaving_c = rising_root(lambda c: saturated_j_kg(c) - leaving_j_kg, wet_c, 95.0, 1e-7)
    air_w_k = heat_w / float(leaving_c - wet_c)
    return Exchanger(counterflow, heat_w, approach_k, heat_w / range_k, air_w_k, 1.0), air_kg_s


@equation
def tower_heat_w(
    design: Record, water_w_k: Value, fan: Value, water_c: Value, dry_c: Value, wet_c: Value
) -> tuple[Value, Value]:
    """Return the heat that the towers take from the water in W, and what they evaporate in kg/s.

    Q = ε C_min (water − wet bulb) for counterflow, with
    UA = UA₀ (1 + 0.0081 (rated − actual wet bulb)) (1.3 a − 0.3 a²) (0.1082 + 1.667 w − 0.7713 w²)
    at shares a of the air flow and w of the water flow. The air leaves saturated. What is not
    sensible heat, which is negative in air that is hotter than that, evaporates water.
    """
    air = np.maximum(fan, design.tower_draught_share)
    water = np.minimum(water_w_k / design.tower_water_w_k, 1.0)
    by_wet = 1 + 0.0081 * within(design.tower_wet_bulb_c - wet_c, -10.0, 25.0)
    by_flows = (1.3 * air - 0.3 * air * air) * (0.1082 + 1.667 * water - 0.7713 * water * water)
    air_kg_s, ua_kg_s = design.tower_air_kg_s * air, design.tower_ua_kg_s * by_wet * by_flows
    gap_k, entering_j_kg = np.maximum(water_c - wet_c, 0.0), saturated_j_kg(wet_c)
    rise_k, heat_w = 0.8 * gap_k, 0.0 * gap_k
    for _ in range(PASSES):
        over_k = within(rise_k, 1e-3, HOTTEST_AIR_C - wet_c)
        slope_j_kg_k = (saturated_j_kg(wet_c + over_k) - entering_j_kg) / over_k
        air_w_k = air_kg_s * slope_j_kg_k
        least_w_k = np.maximum(np.minimum(air_w_k, water_w_k), 1e-9)
        ratio = least_w_k / np.maximum(air_w_k, water_w_k)
        heat_w = counterflow(ua_kg_s * slope_j_kg_k / least_w_k, ratio) * least_w_k * gap_k
        rise_k = heat_w / air_w_k
    sensible_w = air_kg_s * MOIST_AIR_J_KG_K * (wet_c + rise_k - dry_c)
    return heat_w, np.maximum(heat_w - sensible_w, 0.0) / EVAPORATION_J_KG
