"""What the predictive controller gives up for a smaller store: work lost, and energy burnt.

It can cap its way under almost any limit with no store at all. So unless the scenario says how much
throughput it needs, a store must let each case do nearly the work that an ample store does.
"""

from collections.abc import Callable
from typing import Any

from powerctl.batch.variants import Keys, variant
from powerctl.scenario.model import Scenario
from powerctl.sizing.bound import Bound, bound_of
from powerctl.sizing.moments import moments_of
from powerctl.sizing.trials import Trials

LOST_WORK_SHARE = 0.0025


def trades_work(scenario: Scenario) -> bool:
    return scenario.controller.kind == "predictive"


def least_throughputs(trials: Trials, ample: Keys) -> dict[str, Keys]:
    """Return the minimum throughputs that each case must keep, where the scenario has none."""
    first = next(iter(trials.scenarios.values()))
    free = [job for job, keys in first.jobs.items() if not keys.min_throughput]
    if first.site.min_throughput or not free:
        return {}
    least: dict[str, Keys] = {}
    for name in trials.scenarios:
        cases = [case for case in trials.cases if case.name == name]
        if "-" in name and len(first.jobs) > 1:  # a later change leaves another mix of jobs
            cases.append(max(moments_of(trials, name), key=lambda case: case.later_s))
        runs = [trials.trial(case, ample, look_ahead=False).summary for case in cases]
        # A minimum for the site would stop a job from giving the work that its own one allows.
        if first.has_min_throughput:
            tables = {f"jobs.{job}": [run["jobs"][job] for run in runs] for job in free}
        else:
            tables = {"site": runs}
        least[name] = {
            f"{table}.min_throughput": round((1 - LOST_WORK_SHARE) * min(map(_judged, figures)), 5)
            for table, figures in tables.items()
        }
    return least


def _judged(figures: dict[str, Any]) -> float:
    """Return the figure of a site or a job that its `min_throughput` is held against."""
    served = figures.get("served_share")
    return float(figures["throughput"] if served is None else served)


def keeping(cases: dict[str, Scenario], least: dict[str, Keys]) -> dict[str, Scenario]:
    return {
        name: variant(case, least[name]) if name in least else case for name, case in cases.items()
    }


def trade_figures(
    trials: Trials, keys: Keys, ample: Keys, rows: list[dict[str, Any]], warn: Callable[[str], None]
) -> dict[str, Any]:
    """Add each case's costs to its row, and return the largest of each, with the fair bound."""
    bounds = []
    for case, row in zip(trials.cases, rows, strict=True):
        sized, unshaped = trials.run(case, keys), trials.run(case, ample)
        summary, full = sized.summary, unshaped.summary["throughput"]
        row["work_lost_share"] = max(1 - summary["throughput"] / full, 0.0) if full else 0.0
        row["burnt_mwh"] = summary["burnt_mwh"]
        # With no store in the answer, there is nothing to bound.
        stored = sized.scenario.site_storage and sized.scenario.site_storage.enabled
        bounds.append(bound_of(sized, warn, unshaped) if stored else Bound(0.0, 0.0))
    return {
        **{name: max(row[name] for row in rows) for name in ("work_lost_share", "burnt_mwh")},
        "bound": {name: max(getattr(each, name) for each in bounds) for name in Bound._fields},
    }
