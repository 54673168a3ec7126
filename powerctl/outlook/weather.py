"""A fork's weather stays as the run left it."""

import numpy as np

from powerctl.models.cooling.weather import Air
from powerctl.models.plant.plant import Plant


def warmer_k(plant: Plant) -> float:
    """Return how far the dry or the wet bulb rises in the next day, if any cooling feels it."""
    air = plant.devices["weather"].opening
    if all(each.cooling == "none" for each in plant.spec.buildings.values()):
        return 0.0
    times_s = plant.time_s + np.linspace(0, 86400, 1441)
    bulbs_c = (np.interp(times_s, air.time_s, each) for each in (air.dry_c, air.wet_c))
    return max(float(each.max() - each[0]) for each in bulbs_c)


def hold_weather(plant: Plant) -> None:
    """Hold the scenario's own weather as it is now. A `set` event overrides it until it ends."""
    weather = plant.devices["weather"]
    own, overridden = weather.opening, weather.setting is not weather.opening
    now = (np.full(2, np.interp(plant.time_s, own.time_s, each)) for each in own[1:])
    weather.opening = Air(np.arange(2.0), *now)
    if not overridden:
        weather.follow(weather.opening)
        plant.state = plant.state._replace(weather=weather.state)
