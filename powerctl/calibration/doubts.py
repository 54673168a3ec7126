"""Warnings of what in a scenario may have shaped a log, and so the keys that were fitted to it."""

from collections.abc import Iterator

import numpy as np

from powerctl.calibration import bench
from powerctl.calibration.meter import run_site, runnable
from powerctl.calibration.stores import rack_stores
from powerctl.calibration.workload import WorkloadFit
from powerctl.controllers.settings import BUILT_IN
from powerctl.models.loads.fleet.settings import has_random_faults
from powerctl.models.loads.measured import Scope
from powerctl.scenario.model import Scenario

NEAR = 0.04  # of a GPU's limit: a log this close to a cap or a floor may have been held by it
HEAVIER, TRIAL_S = 0.05, 60.0  # a job with this much more compute_level is tried for this long
SLOWED = 0.999
_IF_HELD = (
    "If so, the fitted period is too long, any fitted level and swing are too low, and a run slows "
    "the job a second time. Log the job while nothing holds it back."
)


def doubts(fit: WorkloadFit, scope: Scope, scenario: Scenario, job: str) -> Iterator[str]:
    if scope == "site" and len(scenario.jobs) == 1 and not scenario.is_island:
        yield from _of_the_site(fit, scenario, job)
        return
    levels, scale, control, floor = fit.levels, fit.scale, scenario.controller, scenario.gpu_floor
    limit_w = bench.main_platform(scenario, job)[1].gpu_limit_w
    cap_w = control.gpu_cap_w if control.kind == "static" and control.gpu_cap_w else limit_w
    top = scale.share(levels.high_w.value) if levels and scale and scale.absolute else None
    if cap_w < limit_w and (top is None or abs(top - cap_w / limit_w) < NEAR):
        yield f"The log may have been taken under the scenario's cap of {cap_w:,g} W. {_IF_HELD}"
    if not (levels and scale):
        return
    trough = scale.share(levels.high_w.value - levels.swing_w.value)
    if floor and floor.enabled and abs(trough - floor.share) < NEAR:
        yield (
            "The log's troughs are at the scenario's gpu_floor. If the floor was on, the job's own "
            "swing is larger than the fitted one. Log the job without it."
        )
    if scope == "node" and (stores := rack_stores(scenario)):
        yield (
            f"The log was taken to be of the nodes themselves. If it is of whole racks' supplies, "
            f"{' and '.join(stores)} may have smoothed it, and the fitted levels are wrong."
        )


def _of_the_site(fit: WorkloadFit, scenario: Scenario, job: str) -> Iterator[str]:
    own_control = scenario.controller.kind not in BUILT_IN
    if own_control or scenario.hil:
        yield f"The scenario's own controller may have capped the job in the log. {_IF_HELD}"
    elif _held_back(fit, scenario, job):
        yield (
            "The log is at about the load to which the scenario's caps or cooling hold this job, "
            f"so it may have been taken while the job was capped or throttled. {_IF_HELD}"
        )
    upses = (each.ups for each in scenario.buildings.values())
    passing = {
        "events": scenario.events,
        "maintenance": scenario.maintenance,
        "random faults": has_random_faults(scenario),
        "a UPS that is recharging": any(each and each.initial_soc < 1 for each in upses),
    }
    if names := [name for name, present in passing.items() if present]:
        yield (
            f"The scenario has {' and '.join(names)}, which the fit leaves out. Choose a part of "
            "the log in which the site ran normally, with --from-s and --to-s."
        )


def _held_back(fit: WorkloadFit, scenario: Scenario, job: str) -> bool:
    """Return whether the site slows a slightly heavier job, and then draws what the log shows."""
    assert fit.period.steps is not None
    keys, wave = bench.step_keys(scenario, job) | fit.keys, fit.period.steps.wave
    level, swing = runnable(scenario, job, keys["compute_level"] + HEAVIER, keys["swing"])
    keys |= {"compute_level": level, "swing": swing, "checkpoint_every_s": None}
    site = run_site(scenario, job, keys, TRIAL_S, controlled=True)
    series = site.series()
    meter_w, mean_w = series["grid_mw"] * 1e6, wave.high_w - wave.swing_w * wave.trough_share
    # A fixed cap sets the top of the load, and a controller mostly its mean.
    gap_w = min(abs(np.percentile(meter_w, 90) - wave.high_w), abs(meter_w.mean() - mean_w))
    gpus_w = site.plant.state.jobs.jobs["full_w"][0]
    return bool(series["throughput"].mean() < SLOWED and gap_w < NEAR * gpus_w)
