"""A fork's weather stays as the run left it."""

import numpy as np

from powerctl.models.cooling.weather import DAY_S, Air, generate
from powerctl.models.plant.plant import Plant


def warmer_k(plant: Plant) -> float:
    """Return how far the dry or the wet bulb rises in the next day, if any cooling feels it."""
    if all(each.cooling == "none" for each in plant.spec.buildings.values()):
        return 0.0
    now = ahead = plant.devices["weather"].opening
    if not (keys := plant.scenario.weather).file:
        run = plant.spec.run.model_copy(update={"duration_s": plant.time_s + DAY_S})
        ahead = generate(keys, run)
    times_s = plant.time_s + np.linspace(0, DAY_S, 1441)
    return max(
        float(np.interp(times_s, ahead.time_s, then).max() - np.interp(times_s[0], now.time_s, own))
        for own, then in ((now.dry_c, ahead.dry_c), (now.wet_c, ahead.wet_c))
    )


def hold_weather(plant: Plant) -> None:
    """Hold the scenario's own weather as it is now. A `set` event overrides it until it ends."""
    weather = plant.devices["weather"]
    own, overridden = weather.opening, weather.setting is not weather.opening
    now = (np.full(2, np.interp(plant.time_s, own.time_s, each)) for each in own[1:])
    weather.opening = Air(np.arange(2.0), *now)
    if not overridden:
        weather.follow(weather.opening)
        plant.state = plant.state._replace(weather=weather.state)
