"""Moist air, by the equations of the ASHRAE Handbook, on arrays.

PsychroLib has the same ones, but it takes one value at a time, and beside Numba it compiles for
seconds in every process. The tests compare these with CoolProp.
"""

import numpy as np

from powerctl.models.core.arrays import Value
from powerctl.models.core.compiled import equation
from powerctl.models.core.roots import rising_root

SEA_LEVEL_PA = 101325.0
DRIEST_C = -100.0
_MASS_RATIO = 0.621945


@equation
def _over_water_pa(air_c: Value) -> Value:
    return 611.21 * np.exp((18.678 - air_c / 234.5) * air_c / (257.14 + air_c))


@equation
def saturated_j_kg(air_c: Value) -> Value:
    """Return the enthalpy of saturated air at sea level, for each kilogram of dry air."""
    vapour_pa = _over_water_pa(air_c)
    ratio = _MASS_RATIO * vapour_pa / (SEA_LEVEL_PA - vapour_pa)
    return 1006 * air_c + ratio * (2.501e6 + 1860 * air_c)


def saturation_pa(air_c: Value) -> Value:
    """Return the saturation pressure by Buck's formulas, within 0.1 % of the Handbook's."""
    ice = 611.15 * np.exp((23.036 - air_c / 333.7) * air_c / (279.82 + air_c))
    return np.where(air_c >= 0, _over_water_pa(air_c), ice)


def _vapour_pa(dry_c: Value, wet_c: Value, pressure_pa: Value) -> Value:
    """Return the vapour pressure, from the Handbook's humidity ratio for a wet bulb."""
    saturated_pa = saturation_pa(wet_c)
    saturated = _MASS_RATIO * saturated_pa / (pressure_pa - saturated_pa)
    latent, per_wet_k, liquid = (
        np.where(wet_c >= 0, *pair) for pair in ((2501, 2830), (2.326, 0.24), (4.186, 2.1))
    )
    ratio = (latent - per_wet_k * wet_c) * saturated - 1.006 * (dry_c - wet_c)
    ratio /= latent + 1.86 * dry_c - liquid * wet_c
    return pressure_pa * ratio / (_MASS_RATIO + ratio)


def _dew_c(vapour_pa: Value, dry_c: Value) -> Value:
    return rising_root(lambda dew_c: saturation_pa(dew_c) - vapour_pa, DRIEST_C, dry_c, 1e-6)


def dew_from_wet_c(dry_c: Value, wet_c: Value, pressure_pa: Value = SEA_LEVEL_PA) -> Value:
    return _dew_c(_vapour_pa(dry_c, wet_c, pressure_pa), wet_c)


def dew_from_humidity_c(dry_c: Value, humidity_share: Value) -> Value:
    return _dew_c(humidity_share * saturation_pa(dry_c), dry_c)


def wet_from_dew_c(dry_c: Value, dew_c: Value, pressure_pa: Value = SEA_LEVEL_PA) -> Value:
    vapour_pa = saturation_pa(dew_c)
    return rising_root(lambda c: _vapour_pa(dry_c, c, pressure_pa) - vapour_pa, dew_c, dry_c, 1e-6)
