"""Keeps a run's weather, demand and prices on one clock where the scenario gives no start."""

from datetime import UTC

from powerctl.engine.prices import load_rates
from powerctl.engine.requests import load_demands
from powerctl.engine.weather import Record
from powerctl.errors import InputError
from powerctl.models.loads.demand import DemandShape
from powerctl.results.cost import Rates
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

_UNDATED = (
    "weather.file: It has no dates, so its first row is taken to be at noon, where a generated "
    "demand or a daily tariff opens. If it is not, set run.start_time."
)
_IN_UTC = (
    "weather.file: Its times are in UTC, and with no run.start_time that was taken for the site's "
    "own time of day. Set run.start_time, with its offset."
)


def load_on_one_clock(
    scenario: Scenario, inputs: InputFiles, weather: Record | None
) -> tuple[Rates, dict[str, DemandShape], list[str]]:
    """Return the prices, each inference job's demand, and the warnings of both."""
    timed, warnings = _started_by_the_weather(scenario, weather)
    try:
        rates = inputs.opened(timed, load_rates, "prices")
    except InputError:  # a file that lacks a start which nobody asked for is not refused for that
        rates = inputs.opened(scenario, load_rates, "prices")
    demands, of_logs = inputs.opened(timed, load_demands, "jobs")
    if timed is not scenario:
        of_logs = [as_the_weathers_start(each) for each in of_logs]
    return rates, demands, warnings + rates.warnings + of_logs


def as_the_weathers_start(warning: str) -> str:
    return warning.replace("run.start_time", "the weather file's first hour")


def _started_by_the_weather(
    scenario: Scenario, record: Record | None
) -> tuple[Scenario, list[str]]:
    if scenario.run.start_time or not (record and scenario.follows_two_clocks):
        return scenario, []
    if record.first is None:
        return scenario, [_UNDATED]
    run = scenario.run.model_copy(update={"start_time": record.first.replace(tzinfo=record.zone)})
    return scenario.model_copy(update={"run": run}), [_IN_UTC] * (record.zone == UTC)
