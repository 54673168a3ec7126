"""The hardest air that a run has met, under each setting of its cooling keys."""

from typing import Any

import numpy as np

from powerctl.models.cooling.weather import Air

MOST_SETTINGS = 16  # each costs a steady solution. Past this, the coolest setpoint is forgotten.


class Exposure:
    """`set` events change both the air and the keys, so a run is a series of spells."""

    def __init__(self, cooling: Any, air: Air) -> None:
        self._cooling, self._air, self._since_s = cooling, air, 0.0
        self._past: dict[Any, Air] = {}

    def follow(self, cooling: Any, air: Air, time_s: float) -> None:
        """Begin a new spell, if either has changed."""
        if air is not self._air or cooling != self._cooling:
            self._past = self.until(time_s)
            self._cooling, self._air, self._since_s = cooling, air, time_s

    def until(self, time_s: float) -> dict[Any, Air]:
        """Return, by the cooling's keys, the hottest and the wettest air up to that time."""
        if time_s <= self._since_s:
            return self._past
        air = self._air
        within = (self._since_s < air.time_s) & (air.time_s < time_s)
        times_s = np.append(air.time_s[within], [self._since_s, time_s])
        spell = np.array([times_s, *(np.interp(times_s, air.time_s, each) for each in air[1:])])
        met = Air(*np.hstack([self._past.get(self._cooling, spell[:, :0]), spell]))
        hardest = [met.dry_c.argmax(), met.wet_c.argmax()]
        found = self._past | {self._cooling: Air(*(each[hardest] for each in met))}
        if len(found) > MOST_SETTINGS:
            del found[min(found, key=lambda keys: keys.supply_c)]
        return found
