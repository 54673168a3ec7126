"""By how much a job's racks scale the log that drives them, and how to have it unscaled."""

from typing import Any

import numpy as np

from powerctl.models.core.arrays import Ints
from powerctl.models.core.platforms import Platform
from powerctl.models.loads.placement import place
from powerctl.results.wording import amount
from powerctl.scenario.model import Scenario
from powerctl.traces import Trace


def scaling(trace: Trace, scenario: Scenario, job: str, note: dict[str, Any]) -> dict[str, Any]:
    """Return `scale`, which is the load asked of the racks ÷ the log's, and `scaling` in words.

    A device at its limit stands for racks at full load, or at `gpu` scope for GPUs at their limit:
    scale = that full load ÷ (devices × limit).
    """
    scope, limit_w = note["scope"], note["limit_w"]
    if scope == "site":
        return {"scale": 1.0, "scaling": ""}
    kinds = kinds_of_racks(scenario, job)
    each_w = [full_rack_w(each, scope) for each in scenario.platforms_used().values()]
    full_w = float(np.array(each_w)[kinds].sum())
    scale = full_w / (trace.devices * limit_w)
    if abs(scale - 1) < 5e-4:
        return {"scale": scale, "scaling": ""}
    top = "limit" if scenario.jobs[job].trace_limit_w or trace.limit_w else "peak"
    onto = "the limit of the GPUs in" if scope == "gpu" else "the full working load of"
    alone = "" if len(scenario.jobs) == 1 else ", in a scenario with no other job"
    stored = " before site storage acts" if scenario.site_storage else ""
    text = (
        f"The log is scaled by a factor of {amount(scale)}: its {top} of {trace.devices:,} × "
        f"{limit_w:,.0f} W is {'stretched' if scale > 1 else 'shrunk'} to {onto} {len(kinds):,} "
        f"racks, {full_w / 1e3:,.1f} kW, and the rest of the site's load comes on top. To replay "
        f"it unscaled, with its measured mean of {amount(trace.mean_w / 1e3)} kW at the meter"
        f'{stored}, use --scope site (in a scenario, trace_scope = "site"){alone}.'
    )
    return {"scale": scale, "scaling": text}


def kinds_of_racks(scenario: Scenario, job: str) -> Ints:
    """Return, for each of a job's racks, its index among the platforms in use."""
    return scenario.platform_by_rack()[place(scenario) == list(scenario.jobs).index(job)]


def full_rack_w(platform: Platform, scope: str) -> float:
    """Return the load of a rack that a device at its limit stands for."""
    return platform.working_gpus * platform.gpu_limit_w if scope == "gpu" else platform.working_w
