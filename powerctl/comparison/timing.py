"""Where a comparison's first hour falls in its demand and its prices, by the rules of a run."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import pandas as pd

from powerctl.comparison.loads import Hall, hourly_demand
from powerctl.engine.prices import EPOCH, TYPICAL_START, bill
from powerctl.engine.time_of_day import as_the_weathers_start
from powerctl.models.core.arrays import Floats
from powerctl.models.core.clock import DEFAULT_START_HOUR
from powerctl.scenario.model import Scenario
from powerctl.scenario.prices import Prices
from powerctl.traces import TraceError
from powerctl.traces.tariffs import Quantity, read_tariff


class Billing(NamedTuple):
    """With no date to go by, the files of energy and carbon each open at their own first row."""

    scenario: Scenario
    energy_start: datetime
    carbon_start: datetime

    def bill(self, grid_mw: Floats, water_m3: float = 0.0) -> dict[str, Any]:
        def without(file: str) -> Scenario:
            prices = (self.scenario.prices or Prices()).model_copy(update={file: None})
            return self.scenario.model_copy(update={"prices": prices})

        costs = bill(without("carbon_file"), grid_mw, water_m3, self.energy_start)
        carbon = bill(without("energy_file"), grid_mw, water_m3, self.carbon_start)
        notes = [each for each in carbon["warnings"] if each.startswith("prices.carbon_file")]
        return costs | {"carbon_kg": carbon["carbon_kg"], "warnings": notes + costs["warnings"]}


def billing_of(scenario: Scenario, stamps: pd.DatetimeIndex | None) -> Billing:
    """`stamps` are the hours of a dated weather file."""
    start = _start(scenario, stamps)
    return Billing(
        scenario, start or _opening(scenario, "energy"), start or _opening(scenario, "carbon")
    )


def demand_of(
    scenario: Scenario, halls: list[Hall], stamps: pd.DatetimeIndex | None, hours: int
) -> tuple[Floats, list[str]]:
    """Return [hour, job], and the logs' warnings."""
    start = _start(scenario, stamps)
    if start is None and scenario.weather.file:  # a day opens at midnight, a log at its first row
        jobs = {
            name: job.model_copy(update={"demand_from_s": job.demand_from_s or 0.0})
            for name, job in scenario.jobs.items()
        }
        scenario = scenario.model_copy(update={"jobs": jobs})
    demand, warnings = hourly_demand(scenario, halls, start, hours)
    if stamps is not None:
        warnings = [as_the_weathers_start(each) for each in warnings]
    return demand, warnings


def _start(scenario: Scenario, stamps: pd.DatetimeIndex | None) -> datetime | None:
    return scenario.run.start_time if stamps is None else stamps[0].to_pydatetime()


def _opening(scenario: Scenario, quantity: Quantity) -> datetime:
    """Return a dated file's first row, or else the hour at which a daily tariff opens."""
    usual = TYPICAL_START.replace(hour=0 if scenario.weather.file else DEFAULT_START_HOUR)
    if not (file := getattr(scenario.prices, f"{quantity}_file", None)):
        return usual
    try:
        tariff = read_tariff(file, quantity, getattr(scenario.prices, f"{quantity}_column"))
    except TraceError:  # `bill` refuses it, and names its key
        return usual
    first = EPOCH + timedelta(seconds=tariff.edges_s[0])
    return {"local": first, "utc": first.replace(tzinfo=UTC)}.get(tariff.clock, usual)
