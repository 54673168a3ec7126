"""Both designs, through the scenario's weather and over a range of temperatures."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from powerctl.comparison.faults import seconds_to_throttle
from powerctl.comparison.hours import site_at_rest
from powerctl.comparison.loads import halls_of, with_design
from powerctl.engine.shapes import load_shapes, trace_warnings
from powerctl.engine.weather import read_record
from powerctl.models.cooling import moist_air
from powerctl.models.cooling.weather import HOUR_S, Air, generate, usual_dew_c
from powerctl.models.core.arrays import Floats
from powerctl.results.shortfall import shortfall_warnings
from powerctl.scenario.model import Scenario

DESIGNS = {"aalc": "AALC", "facility": "Facility liquid"}
SWEEP_C = np.arange(-20.0, 46.0)
TABLE_STEP_K = 5
HOT_SHARE = 0.01  # of the hours, whose humidity stands for the site's in the sweep


@dataclass(frozen=True, eq=False)
class Study:
    scenario: Scenario
    hours: dict[str, pd.DataFrame]  # by design, a row an hour
    sweeps: dict[str, pd.DataFrame]  # by design, a row for each of SWEEP_C
    figures: dict[str, dict[str, Any]]  # by design
    meter: pd.DataFrame | None  # with a weather file: hour by hour, as built and under each design
    input_warnings: list[str]

    @property
    def warnings(self) -> list[str]:
        own = (each for figures in self.figures.values() for each in figures["warnings"])
        return [*self.input_warnings, *own]


def compare(scenario: Scenario) -> Study:
    air, stamps, warnings = _hourly_air(scenario)
    shapes, notes = load_shapes(scenario)
    halls, sweep_air = halls_of(scenario, shapes), _sweep_air(air)
    variants = {design: with_design(scenario, design) for design in DESIGNS}
    hours = {design: site_at_rest(each, halls, air) for design, each in variants.items()}
    sweeps = {design: site_at_rest(each, halls, sweep_air) for design, each in variants.items()}
    figures = {
        design: _figures(each, design, air, hours[design], sweeps[design])
        for design, each in variants.items()
    }
    meter = None
    if scenario.weather.file:
        same = (hours[design] for design, each in variants.items() if each == scenario)
        built = next(same, None)
        built = site_at_rest(scenario, halls, air) if built is None else built
        meter = _meter(scenario, stamps, built, hours)
    return Study(scenario, hours, sweeps, figures, meter, trace_warnings(notes) + warnings)


def _hourly_air(scenario: Scenario) -> tuple[Air, pd.DatetimeIndex | None, list[str]]:
    """The whole of a file, or else the air as each hour of the run ends."""
    time_s: Floats
    stamps, warnings, run = None, [], scenario.run
    if scenario.weather.file:
        record = read_record(scenario)
        air, warnings = record.air, record.warnings
        time_s = HOUR_S * np.arange(max(round((air.time_s[-1] + record.interval_s) / HOUR_S), 1))
        stamps = record.first and record.first + pd.to_timedelta(time_s, unit="s")
    else:
        air = generate(scenario.weather, run)
        time_s = HOUR_S * (1 + np.arange(math.ceil(run.duration_s / HOUR_S), dtype=float))
    hourly = Air(time_s, *(np.interp(time_s, air.time_s, each) for each in air[1:]))
    return hourly, stamps, warnings


def _sweep_air(air: Air) -> Air:
    """As much wetter or drier than the usual air as the site's hottest hours are."""
    hot = air.dry_c >= np.quantile(air.dry_c, 1 - HOT_SHARE)
    wetter_k = np.mean(air.dew_c[hot] - usual_dew_c(air.dry_c[hot]))
    dew_c = np.minimum(usual_dew_c(SWEEP_C) + wetter_k, SWEEP_C)
    return Air(0 * SWEEP_C, SWEEP_C, moist_air.wet_from_dew_c(SWEEP_C, dew_c), dew_c)


def _figures(
    scenario: Scenario, design: str, air: Air, hours: pd.DataFrame, sweep: pd.DataFrame
) -> dict[str, Any]:
    total, most, hottest = hours.sum(), hours.max(), int(np.argmax(air.dry_c))
    dry_c, wet_c = float(air.dry_c[hottest]), float(air.wet_c[hottest])
    return {
        "hours": len(hours),
        "dry_bulb_mean_c": float(air.dry_c.mean()),
        "dry_bulb_max_c": dry_c,
        "cooling_share": float(total["cooling_mw"] / total["it_mw"]),
        "pue": float(total["grid_mw"] / (total["it_mw"] + total["network_mw"])),
        "gpu_max_c": float(most["gpu_max_c"]),
        "supply_max_c": float(most["supply_max_c"]),
        "throttled_h": int(total["throttled"]),
        "shut_down_h": int(total["shut_down"]),
        "capped_h": int(total["capped"]),
        "it_mean_mw": float(total["it_mw"] / len(hours)),
        "cooling_mean_mw": float(total["cooling_mw"] / len(hours)),
        "cooling_peak_mw": float(most["cooling_mw"]),
        "grid_mean_mw": float(total["grid_mw"] / len(hours)),
        "grid_peak_mw": float(most["grid_mw"]),
        "evaporated_m3": float(total["evaporated_m3_h"]),
        "throttles_after_s": seconds_to_throttle(scenario, design, dry_c, wet_c),
        "by_dry_bulb": sweep[sweep["dry_bulb_c"] % TABLE_STEP_K == 0].to_dict("records"),
        "warnings": shortfall_warnings(scenario, {scenario.cooling: air}),
    }


def _meter(
    scenario: Scenario,
    stamps: pd.DatetimeIndex | None,
    built: pd.DataFrame,
    hours: dict[str, pd.DataFrame],
) -> pd.DataFrame:
    meter = built[["dry_bulb_c", "wet_bulb_c", "grid_mw", "it_mw", "cooling_mw"]].copy()
    meter.insert(0, "hour", np.arange(len(meter)))
    if stamps is not None:
        meter.insert(1, "timestamp", stamps.strftime("%Y-%m-%dT%H:%M:%S"))
    if power_factor := scenario.site.power_factor:
        meter["grid_mvar"] = meter["grid_mw"] * math.tan(math.acos(power_factor))
    for design, each in hours.items():
        for column in ("grid_mw", "cooling_mw", "supply_max_c", "gpu_max_c"):
            meter[f"{design}_{column}"] = each[column]
    return meter
