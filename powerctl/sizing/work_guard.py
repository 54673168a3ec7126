"""Keeps the predictive controller from trading work for a smaller store.

It can cap its way under almost any limit with no store at all. So unless the scenario says how much
throughput it needs, a run must do nearly the work that the same run does with an ample store.
"""

from typing import Any

from powerctl.scenario.model import Scenario

KEPT_SHARE = 0.9975
Summary = dict[str, Any]


def trades_work(scenario: Scenario) -> bool:
    return scenario.controller.kind == "predictive"


def guarded(scenario: Scenario) -> list[str | None]:
    """Return the jobs whose work is guarded. None stands for the site as a whole."""
    if not trades_work(scenario) or scenario.site.min_throughput:
        return []
    # A guard on the site would stop a job from giving up the work that its own minimum allows.
    if scenario.has_min_throughput:
        return [name for name, job in scenario.jobs.items() if not job.min_throughput]
    return [None]


def in_doubt(scenario: Scenario, summary: Summary) -> bool:
    """Return whether a run held, but so slowly that an ample store might do better."""
    slow = (_pace(summary, job) < KEPT_SHARE for job in guarded(scenario))
    return bool(summary["holds"]) and any(slow)


def judged(scenario: Scenario, summary: Summary, with_ample: Summary) -> Summary:
    """Return the summary, as one that fails if the run did too little work."""
    for job in guarded(scenario):
        if (pace := _pace(summary, job)) < KEPT_SHARE * (full := _pace(with_ample, job)):
            whose = "throughput" if job is None else f"the pace of job {job}"
            detail = (
                f"{whose} is {pace:.4f}, under {100 * KEPT_SHARE:g} % of the {full:.4f} that an "
                "ample store gives"
            )
            failure = {"kind": "throughput", "where": job or "site", "at_s": None, "detail": detail}
            return summary | {"holds": False, "failures": [failure]}
    return summary


def _pace(summary: Summary, job: str | None) -> float:
    """Return the figure of the site or a job that a `min_throughput` would be held against."""
    figures = summary if job is None else summary["jobs"][job]
    served = figures.get("served_share")
    return float(figures["throughput"] if served is None else served)
