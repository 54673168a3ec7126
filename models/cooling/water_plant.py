"""The keys of a building's water plant: its mains, and its dry coolers, pads or towers."""

import functools
from typing import Any, Self

from pydantic import model_validator

from powerctl.models.cooling.exchanger import Exchanger, counterflow
from powerctl.models.cooling.tower import Tower, rated_exchanger
from powerctl.models.core.parameters import Parameters, Source, assumed, key, published
from powerctl.models.core.topology import Building, Rejection

WATER_COOLED = ("facility", "air")
"""The kinds of cooling that have a water plant."""
_OF_ANY_REJECTION = ("cooler_share", "cooler_fans", "cooler_loop_s")
_rated_exchanger = functools.lru_cache(64)(rated_exchanger)


class WaterPlant(Parameters):
    """The keys of `[cooling.facility]` that facility liquid and air-cooled halls share."""

    rejection: Rejection = key("dry")
    """Dry coolers, the same behind wetted pads, or towers. A building may name its own."""
    mains_delay_s: float = assumed(150, (50, 300), ge=10, le=3600)
    """Each way, at full flow."""
    mains_pump_share: float = assumed(0.01, (0.005, 0.02), ge=0, le=0.1)
    """Mains pumps at full flow, as a share of the design heat."""
    mains_pumps: int = assumed(3, (2, 6), ge=1, le=100)
    """Mains pumps in a building."""
    mains_spare_pumps: int = assumed(1, (0, 1), ge=0)
    """Of those, on standby."""
    cooler_share: float = assumed(1, (0.8, 1.5), ge=0.1, le=10)
    """Rating of the dry coolers or towers, as a share of the design heat."""
    cooler_approach_k: float = published(5.6, Source.BAC, ge=3.5, le=30)
    """Water leaving the dry coolers less outdoor air, at that rating."""
    cooler_range_k: float = published(5.5, Source.BAC, ge=2, le=20)
    """Water's fall in temperature there."""
    cooler_fan_share: float = published(0.0402, Source.BAC, ge=0, le=0.3)
    """Their fans, as a share of that rating."""
    cooler_fans: int = assumed(20, (8, 60), ge=1, le=10000)
    """Fan banks of the dry coolers or towers in a building."""
    bypass_share: float = assumed(0.1, (0.05, 0.25), ge=0.01, le=1)
    """The share of the mains' full flow that keeps moving when the valves shut."""
    static_head_share: float = assumed(0.3, (0.1, 0.5), ge=0, le=1)
    """The share of the mains pumps' head that is held across the valves at any flow."""
    tank_s: float = assumed(60, (30, 600), ge=10, le=86400)
    """Water in the coolers, chillers and buffer, divided by the full flow."""
    cooler_film_ratio: float = assumed(1 / 3, (0.1, 1), ge=0.01, le=100)
    """Film conductance of dry coolers and air handlers, on the air side ÷ the water side."""
    cooler_air_rise_share: float = assumed(0.63, (0.5, 0.8), ge=0.1, le=0.95)
    """The air's rise at their rating, as a share of the gap between their inlets."""
    cooler_fans_off_share: float = published(0.125, Source.BAC, ge=0, le=1)
    """The share of their capacity that is left with the fans off."""
    cooler_loop_s: float = assumed(30, (15, 120), ge=5, le=3600)
    """Integral time of their fans' loop."""
    pad_effectiveness: float = assumed(0.7, (0.6, 0.85), ge=0, le=1)
    """Share of the way to the wet bulb to which wetted pads cool the dry coolers' air."""
    pad_fan_share: float = assumed(0.1, (0.05, 0.25), ge=0, le=2)
    """What the pads' resistance adds to the power of the fans."""
    tower_wet_bulb_c: float = published(25.6, Source.MODELICA, ge=5, le=35)
    """The wet bulb at which the towers are rated."""
    tower_approach_k: float = published(3.9, Source.MODELICA, ge=1, le=20)
    """Water leaving them less that wet bulb."""
    tower_range_k: float = published(5.5, Source.MODELICA, ge=2, le=20)
    """Water's fall in temperature there."""
    tower_water_air_ratio: float = published(1.614, Source.MODELICA, ge=0.2, le=3)
    """Mass of water for each of air there."""
    tower_fan_share: float = published(0.00852, Source.MODELICA, (0.005, 0.03), ge=0, le=0.3)
    """Their fans, as a share of their rating."""
    tower_pump_share: float = assumed(0.006, (0.003, 0.012), ge=0, le=0.1)
    """What lifting the water over them adds to `mains_pump_share`."""
    tower_draught_share: float = published(0.1, Source.MODELICA, ge=0.01, le=1)
    """The share of their air flow that is left with the fans off."""
    tower_drift_share: float = published(8e-5, Source.ENERGYPLUS, ge=0, le=0.01)
    """The share of their water flow that leaves as droplets."""
    cycles_of_concentration: float = published(3, Source.ENERGYPLUS, (2, 10), gt=1, le=100)
    """Of the water in towers and pads. Blowdown is evaporation ÷ (cycles − 1)."""
    chillers: int = assumed(2, (1, 6), ge=1, le=100)
    """Chillers in a building."""
    chiller_restart_s: float = assumed(600, (240, 900), ge=0, le=86400)
    """From a trip's end to cooling."""
    chiller_s: float = assumed(30, (10, 120), ge=2, le=3600)
    """Time constant of the chiller's output."""
    least_cop_share: float = assumed(0.5, (0.3, 0.7), gt=0, le=1)
    """The chiller's lowest COP, as a share of `chiller_cop`."""

    def uses(self, name: str, scenario: Any) -> bool:
        buildings = [keys for keys in scenario.buildings.values() if keys.cooling in WATER_COOLED]
        ways = {self.rejection_of(keys) for keys in buildings}
        if name.startswith("chiller") or name == "least_cop_share":
            return any(scenario.cooling.has_chiller(keys) for keys in buildings)
        if name.startswith("tower_"):
            return "tower" in ways
        if name.startswith("pad_"):
            return "adiabatic" in ways
        if name == "cycles_of_concentration":
            return bool(ways - {"dry"})
        if name == "cooler_film_ratio" and any(keys.cooling == "air" for keys in buildings):
            return True  # the air handlers' coils have it too
        if name.startswith("cooler_") and name not in _OF_ANY_REJECTION:
            return bool(ways - {"tower"})
        return bool(ways)

    @model_validator(mode="after")
    def _check_towers(self) -> Self:
        self._rated_tower()[0].check("Raise tower_approach_k, or lower tower_water_air_ratio.")
        return self

    def rejection_of(self, building: Building) -> str:
        return building.rejection or self.rejection

    def cooler(self, heat_w: float) -> Exchanger:
        air_rise_k = self.cooler_air_rise_share * (self.cooler_approach_k + self.cooler_range_k)
        rates_w_k = heat_w / self.cooler_range_k, heat_w / air_rise_k
        approach_k, film_ratio = self.cooler_approach_k, self.cooler_film_ratio
        return Exchanger(counterflow, heat_w, approach_k, *rates_w_k, film_ratio)

    def tower(self, heat_w: float) -> Tower:
        """Return towers whose UA is fitted to take that heat at their rating."""
        unit, air_kg_s = self._rated_tower()
        ua_kg_s = unit.rated_ua_w_k * air_kg_s / unit.cold_w_k
        sizes = (heat_w * each for each in (ua_kg_s, air_kg_s, unit.hot_w_k))
        return Tower._make([*sizes, self.tower_wet_bulb_c, self.tower_draught_share])

    def _rated_tower(self) -> tuple[Exchanger, float]:
        """For one watt."""
        point = self.tower_wet_bulb_c, self.tower_approach_k, self.tower_range_k
        return _rated_exchanger(1.0, *point, self.tower_water_air_ratio)
