"""A run's figures: what `summary.json` holds."""

from importlib.metadata import version
from typing import Any, NamedTuple

from powerctl.limits.assessment import assess_run
from powerctl.models.plant.plant import Plant
from powerctl.results.assumptions import assumed_values
from powerctl.results.cost import Rates, run_costs
from powerctl.results.series import Series
from powerctl.results.verdict import failures, store_figures
from powerctl.scenario.model import Scenario

FORMAT = 1


class RunFacts(NamedTuple):
    """What the summary needs to know of a run, beside its plant and its series."""

    scenario: Scenario  # with every injected event
    controller: str
    meter_interval_s: float
    wall_s: float
    job_logs: dict[str, dict[str, Any]]  # by job, the fields that describe its log
    rates: Rates


def summarize(
    plant: Plant,
    facts: RunFacts,
    series: Series,
    warnings: list[str],
    outlook: dict[str, Any] | None,
) -> dict[str, Any]:
    scenario, figures = facts.scenario, plant.figures()
    if plant.metered:
        figures["pue_reason"] = "a log of the site's meter does not tell cooling from IT load"
    limits = assess_run(series, scenario, facts.meter_interval_s, facts.job_logs.values())
    failed = failures(plant, figures["throughput"], limits)
    stores, import_mw = store_figures(plant, series), plant.devices["meter"].import_mean_mw()
    threats = outlook["threats"] if outlook else []
    spent_in_s = {each["where"]: each["in_s"] for each in threats if each["kind"] == "draining"}
    for name, store in stores.items():
        store |= {"draining": outlook and name in spent_in_s, "empty_in_s": spent_in_s.get(name)}
    for name, fields in facts.job_logs.items():
        figures["jobs"][name] |= fields
    return {
        "format": FORMAT,
        "powerctl": version("powerctl"),
        "name": scenario.name,
        "status": "complete" if plant.tick >= scenario.run.steps else "interrupted",
        "holds": not failed,
        "sustained": outlook and not threats,
        "outlook": outlook,
        "failures": [each._asdict() for each in failed],
        "controller": facts.controller,
        **figures,
        **run_costs(facts.rates, series, plant.tick, scenario.run.step_s, import_mw),
        "meter_interval_s": facts.meter_interval_s,
        "wall_s": facts.wall_s,
        "stores": stores,
        "limits": limits,
        "warnings": warnings,
        "assumed": assumed_values(scenario, plant, facts.controller),
    }
