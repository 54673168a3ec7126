"""The weather that a run sees: constant, generated, or from a file."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from powerctl.models.cooling import moist_air
from powerctl.models.core.arrays import Floats, Record, Records, record_type
from powerctl.models.core.clock import Run
from powerctl.models.core.commands import Commands
from powerctl.models.core.compiled import kernel
from powerctl.models.core.device import Device, Fields, Poll
from powerctl.models.core.events import SetKey
from powerctl.models.core.ledger import Channel
from powerctl.models.core.parameters import YEAR_S, Parameters, Source, assumed, key, published
from powerctl.models.core.spec import Spec

DAY_S, HOUR_S = 86400.0, 3600.0
SPACING_S = 300.0
HOTTEST_HOUR = 15
COLDEST_C, HOTTEST_C = -60.0, 60.0


class Weather(Parameters):
    """Outdoor air. A generated day peaks at 15:00; without `run.start_time` it opens at noon."""

    kind: Literal["constant", "design-day", "heat-wave"] = key("constant")
    """A heat wave is design days with a rise on top."""
    dry_bulb_c: float = assumed(25, (5, 38), ge=COLDEST_C, le=HOTTEST_C, live=True)
    """Temperature; of a design day, its highest."""
    wet_bulb_c: float | None = key(None, ge=COLDEST_C, le=45, live=True)
    """At that dry bulb; default: about 19 at 25 °C, and 24 at 35 °C."""
    daily_range_k: float = published(10.5, Source.COLUMBUS, (6, 16), ge=0, le=30)
    """Of a design day; Columbus's."""
    wave_rise_k: float = assumed(6, (3, 10), ge=0, le=30)
    """What a heat wave adds."""
    wave_start_s: float = key(0, ge=0, le=YEAR_S)
    """When it begins."""
    wave_ramp_s: float = assumed(HOUR_S, (HOUR_S, DAY_S), gt=0, le=YEAR_S)
    """How long it takes to build, and to fade."""
    wave_s: float = assumed(3 * DAY_S, (DAY_S, 7 * DAY_S), ge=0, le=YEAR_S)
    """How long it stays at its height."""
    file: str | None = key(None, path=True)
    """An EPW, TMY3 or CSV file, in place of all the above."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.wet_bulb_c is not None and self.wet_bulb_c > self.dry_bulb_c:
            raise ValueError(
                f"wet_bulb_c ({self.wet_bulb_c:g}) is over dry_bulb_c ({self.dry_bulb_c:g}), which "
                "no air can be. Lower it, or raise dry_bulb_c."
            )
        return self

    def uses(self, name: str, scenario: Any) -> bool:
        if self.file or all(each.cooling == "none" for each in scenario.buildings.values()):
            return False
        if name.startswith("wave"):
            return self.kind == "heat-wave"
        return name != "daily_range_k" or self.kind != "constant"


class Air(NamedTuple):
    """Outdoor air, at rising times."""

    time_s: Floats
    dry_c: Floats
    wet_c: Floats
    dew_c: Floats


def usual_dew_c(dry_c: Floats | float) -> Floats:
    """An assumed humid continental climate: the dew point climbs slowly once it is warm."""
    return np.minimum(dry_c - 6, 16 + 0.3 * (dry_c - 25))


@functools.lru_cache(8)
def generate(keys: Weather, run: Run) -> Air:
    """The air through a run. Its dew point holds, unless the air cools to it."""
    time_s, rise_k = np.array([0.0, run.duration_s]), np.zeros(2)
    corners_s = np.cumsum([keys.wave_start_s, keys.wave_ramp_s, keys.wave_s, keys.wave_ramp_s])
    if keys.kind != "constant":
        # The times do not depend on the run's length, so a shorter run is the start of a longer.
        time_s = np.arange(0, run.duration_s + 2 * SPACING_S, SPACING_S)
        time_s = np.union1d(time_s, corners_s[corners_s < time_s[-1]])
        angle = 2 * np.pi * (run.time_of_day_s + time_s - HOTTEST_HOUR * HOUR_S) / DAY_S
        rise_k = keys.daily_range_k * (np.cos(angle) - 1) / 2
    if keys.kind == "heat-wave":
        rise_k += keys.wave_rise_k * np.interp(time_s, corners_s, [0, 1, 1, 0])
    dry_c = keys.dry_bulb_c + rise_k
    if keys.wet_bulb_c is None:
        dew_c = usual_dew_c(keys.dry_bulb_c)
    else:
        dew_c = moist_air.dew_from_wet_c(keys.dry_bulb_c, keys.wet_bulb_c)
    dew_c = np.minimum(dew_c, dry_c)
    wet_c = moist_air.wet_from_dew_c(dry_c, dew_c)
    if keys.wet_bulb_c is not None:
        wet_c = np.where(rise_k == 0, keys.wet_bulb_c, wet_c)
    return Air(time_s, dry_c, wet_c, dew_c)


class Outdoors(NamedTuple):
    setting: Air
    now: Records
    places: tuple[int, ...]


class OutdoorAir(Device):
    name, channels = "weather", (Channel("dry_bulb_c"), Channel("wet_bulb_c"))
    heeds = ("set",)

    class Tables(Parameters):
        weather: Weather = Weather()

    def build(self, spec: Spec) -> Outdoors:
        if spec.weather.file and self.shared.inputs["air"] is None:
            raise ValueError("The scenario has a weather file. Pass its air to the plant.")
        self._keys = spec.weather
        self.opening = self.shared.inputs["air"] or generate(spec.weather, spec.run)
        now = np.zeros(1, record_type(floats="dry_c wet_c dew_c", ints="index"))
        now[0] = (*(each[0] for each in self.opening[1:]), 0)
        return Outdoors(self.opening, now, self.places)

    def in_force(self, spec: Spec, events: Sequence[SetKey], commands: Commands) -> Air:
        """A file's weather gives way for as long as a `set` event holds either bulb."""
        overridden = spec.weather.file and any(each.key.startswith("weather.") for each in events)
        if spec.weather == self._keys and not overridden:
            return self.opening
        return generate(spec.weather, spec.run)

    def follow(self, setting: Air) -> None:
        self.state.now["index"] = 0
        super().follow(setting)

    def poll(self, poll: Poll) -> Fields:
        return dict(zip(("dry_bulb_c", "wet_bulb_c"), self.state.now.item(0), strict=False))


@kernel
def read_air(air: Air, outdoors: Record, time_s: float) -> None:
    """Interpolate the air into `outdoors`, which remembers how far the search has come."""
    while outdoors.index + 2 < len(air.time_s) and air.time_s[outdoors.index + 1] <= time_s:
        outdoors.index += 1
    at = outdoors.index
    along = min((time_s - air.time_s[at]) / (air.time_s[at + 1] - air.time_s[at]), 1.0)
    outdoors.dry_c = air.dry_c[at] + along * (air.dry_c[at + 1] - air.dry_c[at])
    outdoors.wet_c = air.wet_c[at] + along * (air.wet_c[at + 1] - air.wet_c[at])
    outdoors.dew_c = air.dew_c[at] + along * (air.dew_c[at + 1] - air.dew_c[at])
