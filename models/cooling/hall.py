"""A free-air hall: mixing in winter, evaporation in summer, and hot air that finds its way back."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.cooling.fluids import EVAPORATION_J_KG
from powerctl.models.core.arrays import Record, Value
from powerctl.models.core.compiled import equation, kernel
from powerctl.models.core.parameters import Parameters, Source, assumed, key, published

MIN_AIR_C, MAX_AIR_C = 10.0, 45.0


class Hall(Parameters):
    """The air side of every building. It takes the sidecars' heat, and all that misses liquid."""

    supply_max_c: float = published(29.4, Source.META_HALL, ge=MIN_AIR_C, le=MAX_AIR_C, live=True)
    """Water is evaporated to keep supply air under this."""
    supply_min_c: float = assumed(18.3, (15, 22), ge=0, le=MAX_AIR_C)
    """Return air is mixed in to keep it over this."""
    evaporation: bool = key(True, live=True)
    """Whether water is evaporated at all."""
    evaporation_effectiveness: float = assumed(0.9, (0.7, 0.95), ge=0, le=1)
    """Share of the way to the wet bulb that it reaches."""
    airflow_share: float = assumed(1, (0.6, 1), ge=0.1, le=1)
    """Most supply air, as a share of the most that the equipment draws."""
    recirculation_share: float = assumed(0.1, (0.02, 0.25), ge=0, le=0.8)
    """Least share of hot air in what the equipment draws."""
    fan_kw_per_m3_s: float = assumed(0.5, (0.3, 1), ge=0, le=5)
    """Supply and exhaust fans."""
    fan_banks: int = assumed(20, (4, 60), ge=1, le=10000)
    """Banks of those fans in a building."""
    rack_air_rise_k: float = assumed(12, (8, 20), ge=2, le=40)
    """The rise of the air through a rack, which its own fans hold at any load."""
    aisle_s: float = assumed(12, (6, 60), ge=6, le=3600)
    """Heat capacity of each aisle, divided by the most air that the equipment draws."""
    draught_share: float = assumed(0.05, (0.01, 0.1), ge=0.001, le=0.1)
    """The share of a hall's or a sidecar's full air flow that passes stopped fans."""
    bleed_share: float = assumed(0.5, (0.1, 1), ge=0, le=10)
    """Water bled from the evaporative coolers, as a share of what they evaporate."""

    def uses(self, name: str, scenario: Any) -> bool:
        kinds = {keys.cooling for keys in scenario.buildings.values()} - {"none"}
        of_free_air = name.startswith(("supply_", "evaporation", "aisle_", "bleed_"))
        return bool(kinds - {"air"} if of_free_air else kinds)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.supply_min_c > self.supply_max_c:
            raise ValueError("supply_min_c is over supply_max_c. Lower it.")
        return self


@equation
def supply_air_c(design: Record, dry_c: Value, wet_c: Value) -> Value:
    """Return the supply air's temperature, after mixing in winter or evaporation in summer.

    Evaporation reaches no further than dry − effectiveness × (dry − wet), all in °C.
    """
    coolest_c = dry_c - design.wet_share * (dry_c - wet_c)
    cooled_c = np.maximum(coolest_c, np.minimum(dry_c, design.supply_max_c))
    return np.maximum(cooled_c, np.minimum(design.supply_min_c, design.supply_max_c))


@equation
def hall_dew_c(design: Record, dry_c: Value, wet_c: Value, dew_c: Value) -> Value:
    """Evaporation moves the dew point toward the wet bulb as far as it moves the dry bulb."""
    cooled_k = np.maximum(dry_c - supply_air_c(design, dry_c, wet_c), 0.0)
    return dew_c + (wet_c - dew_c) * cooled_k / np.maximum(dry_c - wet_c, 1e-6)


@equation
def air_flows_w_k(
    design: Record, sidecars_w_k: Value, air_heat_w: Value, fans_left: Value
) -> tuple[Value, Value]:
    """Return the air that the equipment draws and the fresh part of it, both in W/K."""
    draught_w_k = design.draught_share * design.hall_w_k
    drawn_w_k = np.maximum(sidecars_w_k + air_heat_w / design.rack_air_rise_k, draught_w_k)
    most_w_k = np.maximum(design.hall_w_k * fans_left, draught_w_k)
    return drawn_w_k, np.minimum((1 - design.recirculation_share) * drawn_w_k, most_w_k)


@equation
def hall_fan_w(design: Record, fresh_w_k: Value, fans_left: Value) -> Value:
    """Return the watts of the hall's fans, which go in proportion to their flow."""
    return design.hall_fan_k * np.minimum(fresh_w_k, design.hall_w_k * fans_left)


@equation
def evaporated_kg_s(fresh_w_k: Value, dry_c: Value, supply_c: Value) -> Value:
    """Return the water evaporated, which is the air's cooling ÷ the latent heat."""
    return fresh_w_k * np.maximum(dry_c - supply_c, 0.0) / EVAPORATION_J_KG


@kernel
def mix_aisles(
    building: Record,
    design: Record,
    drawn_w_k: float,
    fresh_w_k: float,
    supply_c: float,
    heat_w: float,
    sample_s: float,
) -> None:
    """Step one rack's part of the hall's two aisles.

    M d(cold)/dt = fresh × (supply − cold) + (drawn − fresh) × (hot − cold), and
    M d(hot)/dt = drawn × (cold − hot) + heat, with the flows in W/K and M in J/K.
    """
    cold_c, hot_c, k_per_w = building.cold_c, building.hot_c, sample_s / design.aisle_j_k
    recirculated_w = (drawn_w_k - fresh_w_k) * (hot_c - cold_c)
    building.cold_c += (fresh_w_k * (supply_c - cold_c) + recirculated_w) * k_per_w
    building.hot_c += (drawn_w_k * (cold_c - hot_c) + heat_w) * k_per_w


@kernel
def step_hall(
    building: Record,
    design: Record,
    outdoors: Record,
    sidecars: tuple[float, float],
    it_w: float,
    missed_w: float,
    sample_s: float,
) -> float:
    """Step one rack's part of a free-air hall. Returns the watts of the hall's fans.

    `sidecars` is their air flow and their heat, and `missed_w` is the part of `it_w` that goes
    straight to air.
    """
    fans_left = building.hall_fans_left * building.powered
    support_w = design.loss_share * it_w + design.network_w * building.powered
    drawn_w_k, fresh_w_k = air_flows_w_k(design, sidecars[0], missed_w + support_w, fans_left)
    fans_w = hall_fan_w(design, fresh_w_k, fans_left)
    hot_c, dry_c = building.hot_c, outdoors.dry_c
    supply_c = min(supply_air_c(design, dry_c, outdoors.wet_c), max(hot_c, dry_c))
    if not building.powered:  # no water is sprayed
        supply_c = max(supply_c, dry_c)

    heat_w = sidecars[1] + missed_w + support_w + fans_w
    mix_aisles(building, design, drawn_w_k, fresh_w_k, supply_c, heat_w, sample_s)
    rack_s = design.racks * sample_s
    building.made_j += (it_w + support_w + fans_w) * rack_s
    building.rejected_j += fresh_w_k * (hot_c - supply_c) * rack_s
    evaporated_kg = evaporated_kg_s(fresh_w_k, dry_c, supply_c) * rack_s
    building.evaporated_kg += evaporated_kg
    building.blowdown_kg += design.bleed_share * evaporated_kg
    return fans_w
