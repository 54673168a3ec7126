"""From a scenario's prices to the rates of a run, and to the bill for a year."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from powerctl.errors import InputError
from powerctl.models.cooling.weather import DAY_S, HOUR_S
from powerctl.models.core.arrays import Floats
from powerctl.models.core.clock import DEFAULT_START_HOUR
from powerctl.results.cost import Rate, Rates
from powerctl.scenario.model import Scenario
from powerctl.scenario.prices import Prices
from powerctl.traces import TraceError
from powerctl.traces.tariffs import Quantity, Tariff, read_tariff
from powerctl.words import OPENS_APART

EPOCH = datetime(1970, 1, 1)
WHOLE_YEAR_S = 364 * DAY_S
TYPICAL_START = datetime(2001, 1, 1)


def load_rates(scenario: Scenario) -> Rates:
    return _rates(scenario, scenario.run.start_time, scenario.run.duration_s)


def bill(
    scenario: Scenario,
    grid_mw: Floats,
    water_m3: float = 0.0,
    start: datetime | None = None,
    interval_s: float = HOUR_S,
) -> dict[str, Any]:
    """Price the meter's mean in each of many hours from `start`, and all the water taken in them.

    `start` is 1 January unless it is given. A part with no price is None, and so is `cost` if
    all three are. The `warnings` say what `cost` leaves out. Raises InputError for a bad file.
    """
    prices, start = scenario.prices or Prices(), start or TYPICAL_START
    grid_mw = np.asarray(grid_mw, float)
    start_s = np.arange(len(grid_mw), dtype=np.float64) * interval_s
    rates = _rates(scenario, start, len(grid_mw) * interval_s)
    energy, carbon_kg = (each and each.total(start_s, interval_s, grid_mw) for each in rates[:2])
    demand, water = prices.demand_per_mw_month, prices.water_per_m3
    parts = {
        "energy_cost": energy,
        "demand_cost": demand and demand * _peak_mw_months(grid_mw, start, interval_s),
        "water_cost": water and water * water_m3,
    }
    priced, warnings = [each for each in parts.values() if each is not None], rates.warnings
    for what, used in (("energy", True), ("water", water_m3 > 0)):
        if priced and used and parts[f"{what}_cost"] is None:
            warnings.append(f"prices: {what} has no price, so the cost leaves it out.")
    cost = sum(priced) if priced else None
    return {"cost": cost, **parts, "carbon_kg": carbon_kg, "warnings": warnings}


def _peak_mw_months(grid_mw: Floats, start: datetime, interval_s: float) -> float:
    """Sum each calendar month's peak. A month that is there in part is charged in that part."""
    times = pd.date_range(start, periods=len(grid_mw), freq=pd.Timedelta(seconds=interval_s))
    rows = pd.DataFrame({"mw": grid_mw.clip(0), "share": interval_s / DAY_S / times.days_in_month})
    months = rows.groupby(np.asarray(12 * times.year + times.month))
    return float(months.mw.max() @ months.share.sum())


def _rates(scenario: Scenario, start: datetime | None, duration_s: float) -> Rates:
    prices = scenario.prices or Prices()
    warnings: list[str] = []

    def rate(quantity: Quantity, constant: float | None) -> Rate | None:
        if (file := getattr(prices, f"{quantity}_file")) is None:
            whole_s = np.array([0, duration_s + scenario.run.step_s])
            return None if constant is None else Rate(whole_s, np.array([constant]))
        place = f"prices.{quantity}_file"
        try:
            tariff = read_tariff(file, quantity, getattr(prices, f"{quantity}_column"))
            start_s, notes = _start_s(tariff, start)
            if start is None and tariff.clock in ("local", "utc") and scenario.follows_two_clocks:
                notes.append(OPENS_APART)
            warnings.extend(f"{place}: {each}" for each in (*tariff.warnings, *notes))
            return _from(tariff, start_s, duration_s)
        except TraceError as error:
            raise InputError(f"{scenario.source}: {place}: {error}") from None

    energy, carbon = rate("energy", prices.energy_per_mwh), rate("carbon", prices.carbon_kg_per_mwh)
    return Rates(energy, carbon, warnings)


def _start_s(tariff: Tariff, start: datetime | None) -> tuple[float, list[str]]:
    """Return where a start is among a file's times: in its own year, or else in the file's."""
    first_s, last_s = tariff.edges_s[[0, -1]]
    if tariff.clock == "daily":
        moment = start or EPOCH.replace(hour=DEFAULT_START_HOUR)
        return (moment.replace(tzinfo=None) - EPOCH).total_seconds() % DAY_S, []
    if tariff.clock == "elapsed" or start is None:
        return first_s, []
    notes = []
    if tariff.clock == "utc" and start.tzinfo:
        start = start.astimezone(UTC)
    elif tariff.clock == "utc":
        notes.append(
            "Its times are in UTC, so the start was read as UTC. Give the start an offset."
        )
    first, last = (EPOCH + timedelta(seconds=each) for each in (first_s, last_s))
    for year in (start.year, *range(first.year, last.year + 1)):
        day = datetime(year, start.month, 1) + timedelta(days=start.day - 1)
        if first <= (moment := datetime.combine(day, start.time())) < last:
            notes += [f"It does not cover {start:%Y-%m-%d}, so that day of {year} was used."] * (
                year != start.year
            )
            return (moment - EPOCH).total_seconds(), notes
    raise TraceError(
        f"it runs from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}, and has no value for the "
        f"start, {start:%Y-%m-%d %H:%M}. Start within it, or give a longer file."
    )


def _from(tariff: Tariff, start_s: float, duration_s: float) -> Rate:
    """Return the part of a file that a run needs. A day's tariff repeats, as a whole year does."""
    edges_s, length_s = tariff.edges_s - start_s, float(np.ptp(tariff.edges_s))
    if edges_s[-1] < duration_s and tariff.clock != "daily" and length_s < WHOLE_YEAR_S:
        raise TraceError(
            f"it ends {edges_s[-1]:,.0f} s into the {duration_s:,.0f} s to be priced. Give a "
            "longer file, or a constant."
        )
    laps = np.arange(2 + duration_s // length_s)
    starts_s = np.add.outer(laps * length_s, edges_s[:-1]).ravel()
    first, last = np.searchsorted(starts_s, [0, duration_s], "right")
    end_s = starts_s[last] if last < len(starts_s) else edges_s[-1] + laps[-1] * length_s
    values = np.tile(tariff.per_mwh, len(laps))[first - 1 : last]
    return Rate(np.r_[0, starts_s[first:last], end_s], values)
