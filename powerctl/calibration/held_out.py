"""Runs a fitted job in the emulator, and sets what a sensor would log of it beside a real log."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from powerctl.calibration import bench
from powerctl.calibration.findings import Chart, Check, Findings, Line
from powerctl.calibration.levels import (
    is_shallow,
    percentile_levels,
    plateau_noise_w,
    training_mask,
)
from powerctl.calibration.workload import Known, WorkloadFit, fit_workload
from powerctl.models.core.arrays import Floats
from powerctl.report.trace_wording import unit_for
from powerctl.scenario.model import Scenario
from powerctl.traces import Trace
from powerctl.traces.period import Steps

POOR = 0.1


def part_of(trace: Trace, from_s: float, to_s: float) -> Trace:
    """Return a stretch of a trace, on a clock that starts with it."""
    inside = (trace.time_s >= from_s) & (trace.time_s <= to_s)
    time_s, power_w, devices = trace.time_s[inside], trace.power_w[inside], []
    for each in trace.by_device:
        own = (each.time_s >= time_s[0]) & (each.time_s <= time_s[-1])
        if own.sum() < 2:
            own = np.ones(len(own), bool)
        own_s, own_w = each.time_s[own] - time_s[0], each.power_w[own]
        devices.append(replace(each, time_s=own_s, power_w=own_w, mean_w=float(own_w.mean())))
    figures: dict[str, Any] = {"mean_w": float(power_w.mean()), "by_device": tuple(devices)}
    return replace(trace, time_s=time_s - time_s[0], power_w=power_w, **figures)


def modelled_w(
    fit: WorkloadFit, scenario: Scenario, job: str, time_s: Floats, **keys: Any
) -> Floats:
    """Return what the log's sensor would read of the fitted job; NaN beyond the longest run.

    Time 0 is the middle of a compute phase. `keys` replace the job's.
    """
    assert fit.scale is not None and fit.levels is not None
    keys, until_s = fit.keys | keys, float(time_s[-1]) + 1
    run_s, share = bench.emulate_gpu_share(scenario, job, keys, until_s, fit.scale.whole)
    load_w = fit.scale.load_w(share)
    step_s = float(run_s[1] - run_s[0])
    ends_s, energy_j = step_s * np.arange(len(run_s) + 1), np.r_[0, load_w.cumsum() * step_s]
    half_s = max(fit.levels.averaging_s, step_s) / 2
    first_s, last_s = np.maximum(time_s - half_s, 0), time_s + half_s
    used_j = np.interp(last_s, ends_s, energy_j, right=np.nan) - np.interp(
        first_s, ends_s, energy_j
    )
    return used_j / (last_s - first_s)


def check_second_half(
    trace: Trace, whole: WorkloadFit, known: Known, scenario: Scenario, job: str
) -> Findings:
    """Fit the first half of the training alone, and predict the second half's mean and swing."""
    found, steps = Findings(), whole.period.steps
    if steps is None or whole.scale is None:
        return found
    training = training_mask(trace, steps, whole.pauses)
    middle_s = float(np.median(trace.time_s[training]))
    settled = replace(known, period_s=steps.cycles.period_s)
    half = fit_workload(part_of(trace, 0, middle_s), settled, scenario, job)
    if half.scale is None or half.period.period_s is None:
        found.warnings.append(
            "Half of the log is too little to fit, so the fit was not checked on unseen data."
        )
        return found
    later_s = np.concatenate([np.diff(run[run > middle_s]) for run in steps.cycles.runs])
    every_s = None  # deep pauses are left out of both, so that their number does not decide it
    if half.levels and half.levels.warning:  # it was fitted to the trace, and not to the readings
        measured_w, noise_w = trace.power_w[training & (trace.time_s > middle_s)], 0.0
        if any(is_shallow(each, steps.wave) for each in half.pauses):
            every_s = half.keys.get("checkpoint_every_s")
        swing_w = percentile_levels(measured_w, plateau_noise_w(trace, steps))[1]
    else:
        measured_w, noise_w = steps.power_w[steps.time_s > middle_s], _noise_w(steps)
        swing_w = _swing_w(measured_w)
    time_s = np.linspace(
        0, max(trace.time_s[training][-1] - middle_s, 20 * steps.cycles.period_s), 20_011
    )
    model_w = modelled_w(half, scenario, job, time_s, checkpoint_every_s=every_s)
    model_w = model_w[np.isfinite(model_w)]
    model_w += np.random.default_rng(0).normal(0, noise_w, len(model_w))
    errors = {
        "mean": model_w.mean() / measured_w.mean() - 1,
        "swing": _swing_w(model_w) / swing_w - 1,
        "period": half.period.period_s / later_s.mean() - 1,
    }
    for name, error in errors.items():
        what = f"The {name} of the log's second half, from a fit to its first"
        found.checks[f"trace_{name}"] = Check(what, float(error))
        if abs(error) > POOR:
            found.warnings.append(
                f"A fit to the log's first half misses the second half's {name} by "
                f"{100 * error:+.0f} %. The job is not one steady square wave: consider replaying "
                "the log itself, as the job's trace."
            )
    return found


def _noise_w(steps: Steps) -> float:
    """Return the scatter from one reading to the next about the fitted wave."""
    changes_w = np.diff(steps.power_w - steps.wave.at(steps.phase))
    return float(stats.median_abs_deviation(changes_w, scale="normal") / 2**0.5)


def _swing_w(load_w: Floats) -> float:
    return float(np.ptp(np.percentile(load_w, [5, 95])))


def trace_charts(trace: Trace, fit: WorkloadFit, scenario: Scenario, job: str) -> list[Chart]:
    unit, size_w = unit_for(trace.peak_w)
    axes, steps = ("Time (s)", f"Power ({unit})"), fit.period.steps
    log = Line("Measured", trace.time_s, trace.power_w / size_w, "measured")
    if steps is None or fit.scale is None:
        return [Chart("The log", "No levels were fitted, so no model is drawn.", *axes, [log])]
    period_s, every_s = steps.cycles.period_s, fit.keys.get("checkpoint_every_s")
    # The run starts as the log does after a checkpoint, so that their later ones line up.
    first_s = steps.cycles.runs[0][0] - period_s / 2
    start_s = first_s
    if every_s:
        start_s = fit.pauses[0].end_s + period_s * fit.keys["compute_share"] / 2
        start_s -= fit.pauses[1].end_s - fit.pauses[0].end_s
    time_s = trace.time_s[(trace.time_s >= max(start_s, first_s))]
    time_s = time_s[time_s <= steps.cycles.runs[-1][-1] + period_s / 2]
    model_w = modelled_w(fit, scenario, job, time_s - start_s, checkpoint_every_s=every_s)
    known = np.isfinite(model_w)
    whole = [log, Line("Modelled", time_s[known], model_w[known] / size_w, "modelled")]

    share = np.linspace(0, 1, 400)
    steady = {"checkpoint_every_s": None, "jitter_share": 0.0}
    step_w = modelled_w(fit, scenario, job, (2 + share) * fit.keys["period_s"], **steady)
    some = slice(None, None, len(steps.phase) // 4000 + 1)
    place_s = (steps.phase[some] + 0.5) % 1 * period_s
    folded = [
        Line("Measured", place_s, steps.power_w[some] / size_w, "points"),
        Line("Modelled", share * period_s, step_w / size_w, "modelled"),
    ]
    return [
        Chart(
            "The log",
            "The emulator's run of the fitted job, as the log's sensor would read it. Its steps "
            "have a jitter of their own, so the two drift apart.",
            *axes,
            whole,
        ),
        Chart(
            "One step",
            "The readings of all steps, laid over each other, and the fitted step.",
            "Time in the step (s)",
            axes[1],
            folded,
        ),
    ]
