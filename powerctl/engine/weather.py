"""From a scenario's weather file to the air that its plant sees."""

from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np

from powerctl.errors import InputError
from powerctl.models.cooling import moist_air
from powerctl.models.cooling.weather import DAY_S, Air, usual_dew_c
from powerctl.scenario.model import Scenario
from powerctl.traces import TraceError
from powerctl.traces.weather import WeatherFile, read_weather
from powerctl.traces.weather.calendar import READ_AS_UTC

EPOCH = datetime(1970, 1, 1)
WHOLE_YEAR_S = 364 * DAY_S
HIGH_M = 500  # the air is 6 % thinner there


class Record(NamedTuple):
    """A file's air, timed from its first reading."""

    air: Air
    first: datetime | None
    warnings: list[str]
    zone: timezone | None  # of the file's clock, where it says

    @property
    def interval_s(self) -> float:
        return float(np.median(np.diff(self.air.time_s)))

    def first_on(self, start: datetime | None) -> datetime | None:
        """Return the first reading's time on the wall clock of `start`, where both have zones."""
        if not (self.first and self.zone and start and start.tzinfo):
            return self.first
        return self.first.replace(tzinfo=self.zone).astimezone(start.tzinfo).replace(tzinfo=None)


def read_record(scenario: Scenario) -> Record:
    try:
        file = read_weather(scenario.weather.file or "")
    except TraceError as error:
        raise InputError(f"{scenario.source}: weather.file: {error}") from None
    wet_c, dew_c, warnings = _moisture(file)
    if (file.elevation_m or 0) >= HIGH_M:
        warnings.append(
            f"It is for an elevation of {file.elevation_m:,.0f} m. Fans and coils are modelled in "
            "sea-level air, so they will cool less there than these figures say."
        )
    air = Air(file.time_s - file.time_s[0], file.dry_c, wet_c, dew_c)
    first = EPOCH + timedelta(seconds=file.time_s[0]) if file.dated else None
    zone = None if file.utc_offset_s is None else timezone(timedelta(seconds=file.utc_offset_s))
    start = scenario.run.start_time
    told = (e for e in file.warnings if not (start and start.tzinfo and e.endswith(READ_AS_UTC)))
    warnings = [f"weather.file: {each}" for each in (*told, *warnings)]
    return Record(air, first, warnings, zone)


def _moisture(file: WeatherFile) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The wet bulb and the dew point, from whichever measure each row has."""
    dry_c, pressure_pa = file.dry_c, file.pressure_pa or moist_air.SEA_LEVEL_PA
    given_c, dew_c, warnings = np.minimum(file.wet_c, dry_c), file.dew_c.copy(), []
    has = np.isfinite(given_c)
    dew_c[has] = moist_air.dew_from_wet_c(dry_c[has], given_c[has], pressure_pa)
    humid = np.isnan(dew_c) & np.isfinite(file.humidity_share)
    dew_c[humid] = moist_air.dew_from_humidity_c(dry_c[humid], file.humidity_share[humid])
    known = np.isfinite(dew_c)
    if known.mean() < 0.5:
        dew_c = np.where(known, dew_c, usual_dew_c(dry_c))
        warnings.append("It gives no wet bulb, dew point or humidity, so a usual one is assumed.")
    elif not known.all():
        dew_c = np.interp(file.time_s, file.time_s[known], dew_c[known])
        warnings.append(f"Missing humidities were interpolated: {(~known).sum():,}.")
    if over := int((np.fmax(file.wet_c, file.dew_c) > dry_c + 0.5).sum()):
        warnings.append(f"Wet bulbs or dew points over the dry bulb were lowered to it: {over:,}.")
    dew_c = np.minimum(dew_c, dry_c)
    wet_c = np.where(has, given_c, moist_air.wet_from_dew_c(dry_c, dew_c, pressure_pa))
    return wet_c, dew_c, warnings


def air_through(record: Record, scenario: Scenario) -> Air:
    """The file's air through the run and a day more. A whole year repeats."""
    duration_s = scenario.run.duration_s
    time_s, step_s = record.air.time_s, record.interval_s
    start_s, length_s = _start_s(record, scenario), time_s[-1] + step_s
    period_s = length_s if length_s >= WHOLE_YEAR_S else None
    if period_s is None and start_s + duration_s > length_s:
        raise InputError(
            f"{scenario.source}: weather.file: it ends {length_s - start_s:,.0f} s into a run of "
            f"{duration_s:,.0f} s. Shorten run.duration_s, or start earlier."
        )
    knots_s = np.concatenate([time_s + laps * length_s - start_s for laps in range(3)])
    until_s = duration_s + DAY_S  # the verdict says how much warmer the next day gets
    inside_s = knots_s[(knots_s > 0) & (knots_s < until_s)]
    # It ends on a reading, so that a shorter run is exactly the start of a longer.
    run_s = np.concatenate([[0.0], inside_s, knots_s[knots_s >= until_s][:1]])
    values = (np.interp(start_s + run_s, time_s, each, period=period_s) for each in record.air[1:])
    return Air(run_s, *values)


def _start_s(record: Record, scenario: Scenario) -> float:
    """Where `run.start_time` is in the file: in its own year, or else in one of the file's."""
    start = scenario.run.start_time
    first = record.first_on(start)
    if start is None or first is None:
        return 0.0
    start, last = start.replace(tzinfo=None), first + timedelta(seconds=record.air.time_s[-1])
    for year in (start.year, *range(first.year, last.year + 1)):
        day = datetime(year, start.month, 1) + timedelta(days=start.day - 1)
        moment = datetime.combine(day, start.time())
        if first - timedelta(seconds=record.interval_s) <= moment <= last:
            return (moment - first).total_seconds()
    raise InputError(
        f"{scenario.source}: run.start_time: the weather file runs from {first:%Y-%m-%d %H:%M} to "
        f"{last:%Y-%m-%d %H:%M}. Start within that, or leave start_time out."
    )
