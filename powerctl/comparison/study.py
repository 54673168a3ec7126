"""Each variant, through the scenario's weather and over a range of temperatures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from powerctl.comparison.faults import seconds_to_throttle
from powerctl.comparison.hours import LEVEL_WITHIN, island_most_mw, site_at_rest
from powerctl.comparison.loads import halls_of
from powerctl.comparison.slow_swings import left_out, unfollowed
from powerctl.comparison.spells import mixed, spells_of
from powerctl.comparison.timing import Billing, billing_of, demand_of
from powerctl.comparison.variants import Variant, as_built, choose
from powerctl.controllers.settings import BUILT_IN
from powerctl.engine.shapes import load_shapes, trace_warnings
from powerctl.engine.weather import read_record
from powerctl.models.cooling import moist_air
from powerctl.models.cooling.weather import HOUR_S, Air, generate, usual_dew_c
from powerctl.models.core.arrays import Floats
from powerctl.results.cooling_wording import heat_path
from powerctl.results.shortfall import shortfall_warnings
from powerctl.scenario.model import Scenario

SWEEP_C = np.arange(-20.0, 46.0)
TABLE_STEP_K = 5
WARM_K = 0.5  # by which the coolant may be over its setpoint and still count as held
HOT_SHARE = 0.01  # of the hours, whose humidity stands for the site's in the sweep
_EXPORTS = (
    "prices: the site may export in the troughs of training, which earns nothing. These figures "
    "price each hour's mean, so the cost and the carbon are then too low. Price a run instead."
)
_WOULD_FAIL = (
    "No cap brings it under, so a run would fail in those hours. Raise the ceiling, or let the "
    "GPUs be capped further."
)
_MAY_BE_SHAVED = (
    "These figures leave out site storage, which lowers the meter's peak and any demand charge "
    "for as long as its charge lasts. Use a run to see whether it does last."
)
_ON_UTC = (
    "weather.file: Its times are in UTC, so any prices or demand on the site's own clock were read "
    "as UTC too. Give run.start_time with the site's offset."
)


@dataclass(frozen=True, eq=False)
class Study:
    scenario: Scenario
    variants: dict[str, Variant]
    buildings: list[str]  # the tables that they apply to
    hours: dict[str, pd.DataFrame]  # by variant, a row an hour
    sweeps: dict[str, pd.DataFrame]  # by variant, a row for each of SWEEP_C
    figures: dict[str, dict[str, Any]]  # by variant
    meter: pd.DataFrame | None  # with a weather file: hour by hour, as built and under each variant
    input_warnings: list[str]

    @property
    def warnings(self) -> list[str]:
        """One that some variants lack is told with the labels of those that have it."""
        labels: dict[str, list[str]] = {}
        for name, figures in self.figures.items():
            for warning in figures["warnings"]:
                labels.setdefault(warning, []).append(self.variants[name].label)
        return self.input_warnings + [
            warning if len(own) == len(self.figures) else f"{', '.join(own)}: {warning}"
            for warning, own in labels.items()
        ]


def compare(
    scenario: Scenario, variants: Sequence[str] = (), buildings: Sequence[str] = ()
) -> Study:
    """`variants` and `buildings` are as `--variant` and `--building` take them."""
    made, chosen, slips = choose(scenario, variants, buildings)
    air, stamps, warnings = _hourly_air(scenario)
    billing = billing_of(scenario, stamps)
    billing.bill(0 * air.time_s)  # a bad file of prices is refused before the work
    shapes, notes = load_shapes(scenario)
    spells, sweep_air = spells_of(scenario, shapes), _sweep_air(air)
    by_spell = [halls_of(scenario, each.shapes, each.followed_shares) for each in spells]
    demand, of_logs = demand_of(scenario, by_spell[0], stamps, len(air.time_s))

    def at_rest(at: Air, asked: Floats | None, variant: Variant | None = None) -> pd.DataFrame:
        sized_by = variant.scenarios if variant else None
        rests = [site_at_rest(scenario, each, at, sized_by, chosen, asked) for each in by_spell]
        return mixed(spells, rests, shapes)

    hours, sweeps = (
        {name: at_rest(at, asked, each) for name, each in made.items()}
        for at, asked in ((air, demand), (sweep_air, None))
    )
    figures = {
        name: _figures(each, chosen, air, billing, hours[name], sweeps[name])
        for name, each in made.items()
    }
    meter = None
    if scenario.weather.file:
        designs = as_built(scenario).designs()
        built = next((hours[name] for name in made if made[name].designs() == designs), None)
        built = at_rest(air, demand) if built is None else built
        local = None if stamps is None else stamps.tz_localize(None)
        meter = _meter(scenario, local, built, hours)
    warnings += [*_of_the_controller(scenario), *unfollowed(scenario, shapes)]
    for name, own in figures.items():
        setpoint_c = made[name].scenarios[chosen[0]].cooling.supply_c
        warm = own["supply_max_c"] > setpoint_c + WARM_K
        own["warnings"] += left_out(scenario, shapes, hours[name], warm, len(spells))
    warnings = slips + trace_warnings(notes) + of_logs + warnings
    return Study(scenario, made, chosen, hours, sweeps, figures, meter, warnings)


def _of_the_controller(scenario: Scenario) -> Iterator[str]:
    kind = scenario.controller.kind
    if kind not in BUILT_IN:
        yield (
            f"controller.kind: {Path(kind).name} cannot be solved at rest. It is taken to cap as "
            "the Dimmer does, to controller.target_share of the ceiling. If it caps nothing, add "
            "--set controller.kind=none."
        )
    elif kind == "predictive" or (kind == "dimmer" and scenario.controller.aim == "peak"):
        key = "kind" if kind == "predictive" else "aim"
        yield (
            f"controller.{key}: These figures hold the mean load under the ceiling, and not its "
            "peaks. A run may cap harder, and so draw less."
        )


def _hourly_air(scenario: Scenario) -> tuple[Air, pd.DatetimeIndex | None, list[str]]:
    """The whole of a file, or else the air in the middle of each hour of the run."""
    time_s: Floats
    stamps, warnings, run = None, [], scenario.run
    if scenario.weather.file:
        record = read_record(scenario)
        air, warnings = record.air, record.warnings
        time_s = HOUR_S * np.arange(max(round((air.time_s[-1] + record.interval_s) / HOUR_S), 1))
        first = record.first_on(run.start_time)
        zone = run.start_time and run.start_time.tzinfo
        if first and not zone and record.zone == UTC and scenario.follows_two_clocks:
            warnings = [*warnings, _ON_UTC]
        stamps = first and first.replace(tzinfo=zone or record.zone) + pd.to_timedelta(time_s, "s")
    else:
        hours = math.ceil(run.duration_s / HOUR_S)
        air = generate(scenario.weather, run.model_copy(update={"duration_s": hours * HOUR_S}))
        time_s = HOUR_S * (0.5 + np.arange(hours, dtype=float))
    hourly = Air(time_s, *(np.interp(time_s, air.time_s, each) for each in air[1:]))
    return hourly, stamps, warnings


def _sweep_air(air: Air) -> Air:
    """As much wetter or drier than the usual air as the site's hottest hours are."""
    hot = air.dry_c >= np.quantile(air.dry_c, 1 - HOT_SHARE)
    wetter_k = np.mean(air.dew_c[hot] - usual_dew_c(air.dry_c[hot]))
    dew_c = np.minimum(usual_dew_c(SWEEP_C) + wetter_k, SWEEP_C)
    return Air(0 * SWEEP_C, SWEEP_C, moist_air.wet_from_dew_c(SWEEP_C, dew_c), dew_c)


def _figures(
    variant: Variant,
    chosen: list[str],
    air: Air,
    billing: Billing,
    hours: pd.DataFrame,
    sweep: pd.DataFrame,
) -> dict[str, Any]:
    total, most, hottest = hours.sum(), hours.max(), int(np.argmax(air.dry_c))
    dry_c, wet_c = float(air.dry_c[hottest]), float(air.wet_c[hottest])
    scenario, water_m3 = variant.scenarios[chosen[0]], float(total["water_m3_h"])
    costs = billing.bill(hours["grid_mw"].to_numpy(), water_m3)
    price_warnings = costs.pop("warnings")
    if costs["cost"] is not None and scenario.generators:
        price_warnings.append(
            "prices: the generators' fuel has no price, so the cost leaves it out."
        )
    if costs["energy_cost"] is not None or costs["carbon_kg"] is not None:
        price_warnings += [_EXPORTS] * _exports_in_troughs(scenario, hours)
    bare = [name for name, keys in scenario.buildings.items() if keys.cooling == "none"]
    it_mwh, table = total["it_mw"] + total["network_mw"], sweep.loc[:, :"water_m3_h"]
    table = table[table["dry_bulb_c"] % TABLE_STEP_K == 0]
    return {
        "hours": len(hours),
        "dry_bulb_mean_c": float(air.dry_c.mean()),
        "dry_bulb_max_c": dry_c,
        "cooling_share": float(total["cooling_mw"] / total["cooled_it_mw"]),
        "pue": None
        if bare
        else float(hours["pue"] @ (hours["it_mw"] + hours["network_mw"]) / it_mwh),
        "pue_reason": f"no cooling is modelled in {', '.join(bare)}" if bare else None,
        "gpu_max_c": float(most["gpu_max_c"]),
        "supply_max_c": float(most["supply_max_c"]),
        "inlet_max_c": float(most["inlet_max_c"]) if "inlet_max_c" in most else None,
        "throttled_h": int(total["throttled"]),
        "shut_down_h": int(total["shut_down"]),
        "capped_h": int(total["capped"]),
        "it_mean_mw": float(total["it_mw"] / len(hours)),
        "cooling_mean_mw": float(total["cooling_mw"] / len(hours)),
        "cooling_peak_mw": float(most["cooling_mw"]),
        "grid_mean_mw": float(total["grid_mw"] / len(hours)),
        "grid_peak_mw": float(most["grid_mw"]),
        "generation_mean_mw": float(total["generation_mw"] / len(hours)),
        "generation_peak_mw": float(most["generation_mw"]),
        "evaporated_m3": float(total["evaporated_m3_h"]),
        "water_m3": water_m3,
        "water_peak_m3_h": float(most["water_m3_h"]),
        "wue_l_kwh": None if bare else float(water_m3 / it_mwh),
        **costs,
        "buildings": {name: heat_path(scenario, name) for name in chosen},
        "compared_pue": float(total["compared_feed_mw"] / total["compared_it_mw"]),
        "compared_wue_l_kwh": float(total["compared_water_m3_h"] / total["compared_it_mw"]),
        "throttles_after_s": seconds_to_throttle(scenario, chosen, dry_c, wet_c),
        "by_dry_bulb": (table.assign(pue=None) if bare else table).to_dict("records"),
        "warnings": _shortfalls(variant, air) + _overloads(scenario, hours) + price_warnings,
    }


def _exports_in_troughs(scenario: Scenario, hours: pd.DataFrame) -> bool:
    """A log's swing may be of any depth."""
    swing = max(1.0 if job.trace else job.swing * job.steps for job in scenario.jobs.values())
    near_zero = hours["grid_mw"].abs() < swing * hours["it_mw"]
    return bool(scenario.generators and not scenario.is_island and near_zero.any())


def _shortfalls(variant: Variant, air: Air) -> list[str]:
    return [
        warning
        for table, scenario in variant.scenarios.items()
        for warning in shortfall_warnings(scenario, {scenario.cooling: air}, [table])
    ]


def _overloads(scenario: Scenario, hours: pd.DataFrame) -> list[str]:
    warnings, most_mw, load_mw = [], island_most_mw(scenario), hours["generation_mw"]
    if short_h := int((load_mw > most_mw * (1 + LEVEL_WITHIN)).sum()):
        warnings.append(
            f"generators: the island needs up to {load_mw.max():,.3f} MW, and they give at most "
            f"{most_mw:,.3f} MW. They fall short for {short_h:,} h, which these figures count as "
            "served. Add generators, or cap the GPUs."
        )
    tables = scenario.generators.values() if scenario.is_island else ()
    least_mw = sum(each.least_mw for each in tables)
    if under_h := int((load_mw < least_mw).sum()):
        warnings.append(
            f"generators: the island needs as little as {load_mw.min():,.3f} MW, and they cannot "
            f"go under {least_mw:,.3f} MW. They would overspeed in {under_h:,} h, which these "
            "figures count as served. Lower their count or their min_load_share."
        )
    judged_mw, ceiling_mw = hours[scenario.ceiling_column], scenario.site.ceiling_mw
    if over_h := int((judged_mw > ceiling_mw * (1 + 10 * LEVEL_WITHIN)).sum()):
        store = scenario.site_storage
        warnings.append(
            f"site.ceiling_mw: the mean load is over the ceiling of {ceiling_mw:,g} MW for "
            f"{over_h:,} h, and reaches {judged_mw.max():,.3f} MW. "
            + (_MAY_BE_SHAVED if store and store.enabled and store.hold_ceiling else _WOULD_FAIL)
        )
    nose_mw = scenario.utility.most_mw(scenario) if scenario.utility else math.inf
    if collapsed_h := int((hours["grid_mw"] > nose_mw).sum()):
        warnings.append(
            f"utility: the grid and the transformer carry at most {nose_mw:,.3f} MW. The voltage "
            f"would collapse in {collapsed_h:,} h, which these figures count as served."
        )
    if bypassed_h := int(hours["ups_bypassed"].sum()):
        warnings.append(
            f"A UPS is over its rating for {bypassed_h:,} h. It is then on its bypass, where it "
            "loses nothing and protects nothing. Raise its power_mw."
        )
    if peaks_h := int(hours["ups_peaks_over"].sum()):
        warnings.append(
            f"The peaks of training are over a UPS's rating for {peaks_h:,} h. These figures count "
            "it as on line, but it may go to its bypass. Check with a run, or raise its power_mw."
        )
    return warnings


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
    for design, each in hours.items():
        meter[f"{design}_water_m3_h"] = each["water_m3_h"]
    return meter
