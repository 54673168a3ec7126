"""`powerctl.calibrate`: fits a scenario to a power log, a cap sweep, or both."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from powerctl import bundled
from powerctl.calibration import bench, held_out
from powerctl.calibration.doubts import doubts
from powerctl.calibration.findings import Findings
from powerctl.calibration.result import Calibration, with_fits
from powerctl.calibration.scale import LEAST_LEVEL, MOST_LEVEL, guess_scope
from powerctl.calibration.speed import fit_sweeps
from powerctl.calibration.thermal import fit_thermal
from powerctl.calibration.workload import Known, fit_workload
from powerctl.errors import InputError
from powerctl.models.loads.job import span_km
from powerctl.models.loads.measured import Scope
from powerctl.scenario.loading import Source, load
from powerctl.scenario.model import Scenario
from powerctl.scenario.validation import check_job
from powerctl.traces import Trace, TraceError, TraceOptions, read_trace
from powerctl.traces.caps import CapOptions, CapTable, Sweep, read_caps
from powerctl.traces.remarks import some
from powerctl.traces.temperatures import read_temperatures

File = str | os.PathLike[str]


def calibrate(
    scenario: Source = bundled.DEFAULT,
    *,
    caps: File | None = None,
    trace: File | None = None,
    job: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    scope: Scope | None = None,
    limit_w: float | None = None,
    averaging_s: float | None = None,
    period_s: float | None = None,
    trace_options: TraceOptions | None = None,
    cap_options: CapOptions | None = None,
) -> Calibration:
    """Fit a scenario to measurements. The keywords are the flags of `powerctl calibrate`."""
    stated = {"limit_w": limit_w, "averaging_s": averaging_s, "period_s": period_s}
    _check_arguments(caps, trace, scope, stated)
    base, found = load(scenario, overrides), Findings()
    trace_options, cap_options = trace_options or TraceOptions(), cap_options or CapOptions()
    try:
        # With both files, the options of a table are the log's.
        table = read_caps(caps, cap_options, None if trace else trace_options) if caps else None
        log = read_trace(Path(trace), trace_options) if trace else None
    except TraceError as error:
        raise InputError(str(error)) from None
    sweeps = _sweeps_by_job(table, base, job, found) if table else {}
    if table is None:
        check_job(base, job)
    if trace and log:
        if job is None or job not in base.jobs:
            job = next(iter(sweeps)) if len(sweeps) == 1 else _first_job(base, found)
        _check_generated(base, job)
        known = Known(Path(trace).name, scope or log.scope or guess_scope(log, base, job), **stated)
        if not (scope or log.scope):
            found.warnings.append(
                f"The log does not say what it measures. By its size, the scope was taken to be "
                f"'{known.scope}'. If that is wrong, set --scope to gpu, node or site."
            )
        swept_w = [cap_options.gpu_limit_w or each.caps_w[-1] for each in sweeps.get(job, ())]
        known = replace(known, limit_w=limit_w or _limit_w(log, known.scope, swept_w))
        _fit_log(found, Path(trace), trace_options, log, known, base, job)
    if caps and table:
        found.warnings += (f"{Path(caps).name}: {each}" for each in table.warnings)
        found.notes += (f"{Path(caps).name}: {each}" for each in table.notes)
        swept_limit_w = cap_options.gpu_limit_w or (None if trace else limit_w)
        for name, own in sweeps.items():
            so_far = with_fits(base, found)
            found.take(fit_sweeps(own, swept_limit_w, Path(caps).name, so_far, name))
    return Calibration.of(scenario, dict(overrides or {}), base, found)


def _check_arguments(
    caps: File | None, trace: File | None, scope: str | None, stated: dict[str, float | None]
) -> None:
    if not (caps or trace):
        raise InputError("There is nothing to fit to. Give --caps, --trace or both.")
    if scope not in (None, *get_args(Scope)):
        raise InputError(f"--scope is {scope!r}. Use gpu, node or site.")
    if scope == "site" and stated["limit_w"] is not None:
        raise InputError("--limit-w is a GPU's or a node's, and --scope is site. Leave one out.")
    for name, value in stated.items():
        flag, least = f"--{name.replace('_', '-')}", 0 if name == "averaging_s" else 1e-3
        if value is not None and not (math.isfinite(value) and least <= value <= 1e9):
            raise InputError(f"{flag} is {value:g}. Give a number from {least:g} to 1e9.")
        if value is not None and not trace and name != "limit_w":
            raise InputError(f"{flag} describes a log. Give --trace too, or leave it out.")


def _first_job(scenario: Scenario, found: Findings) -> str:
    first, *others = scenario.jobs
    if others:
        found.warnings.append(
            f"The scenario has several jobs, and the first, {first}, was fitted. Choose with --job."
        )
    return first


def _check_generated(scenario: Scenario, job: str) -> None:
    if scenario.jobs[job].serves:
        raise InputError(
            f"{scenario.source}: jobs.{job}: an inference job has no training step to fit to a "
            "log. Choose another job with --job."
        )
    if scenario.jobs[job].trace:
        raise InputError(
            f"{scenario.source}: jobs.{job}.trace: this job replays a log, and would not use "
            "the fitted keys. Remove its trace, or choose another job with --job."
        )


def _sweeps_by_job(
    table: CapTable, scenario: Scenario, job: str | None, found: Findings
) -> dict[str, list[Sweep]]:
    """A workload goes to the job of its name. Otherwise one job gets all of them."""
    by_name = {each.name.casefold(): each for each in table.workloads}
    if job is not None and job not in scenario.jobs and job.casefold() in by_name:
        return {_first_job(scenario, found): [by_name[job.casefold()]]}
    check_job(scenario, job)
    jobs = [job] if job else scenario.jobs
    if named := {each: [by_name[each.casefold()]] for each in jobs if each.casefold() in by_name}:
        used = {each.casefold() for each in named}
        if job is None and (left := [e.name for key, e in by_name.items() if key not in used]):
            found.warnings.append(f"No job has the name of these workloads: {some(left)}.")
        return named
    job = job or _first_job(scenario, found)
    if len(table.workloads) > 1:
        found.warnings.append(
            f"No workload is named {job}, so it got the median of all {len(table.workloads)}, with "
            f"a range that holds them all. Choose one with --workload: "
            f"{some((each.name for each in table.workloads), 8)}."
        )
    return {job: list(table.workloads)}


def _limit_w(log: Trace, scope: Scope, swept_w: list[float]) -> float | None:
    """Return the log's own limit, or that of a sweep which seems to be of the same GPUs."""
    if log.limit_w or scope != "gpu" or not swept_w:
        return log.limit_w
    level = log.peak_w / log.devices / max(swept_w)
    return max(swept_w) if LEAST_LEVEL <= level <= 1.2 * MOST_LEVEL else None


def _fit_log(
    found: Findings,
    path: Path,
    options: TraceOptions,
    log: Trace,
    known: Known,
    scenario: Scenario,
    job: str,
) -> None:
    found.warnings += (f"{path.name}: {each}" for each in log.warnings)
    found.notes += (f"{path.name}: {each}" for each in log.notes)
    fit = fit_workload(log, known, scenario, job)
    found.take(fit.findings)
    found.take(held_out.check_second_half(log, fit, known, scenario, job))
    found.charts += held_out.trace_charts(log, fit, scenario, job)
    if fit.findings.fits:
        found.warnings += _what_else_acts(scenario, job)
        found.warnings += doubts(fit, known.scope, scenario, job)
    if known.scope == "gpu" and (gpus := read_temperatures(path, options)):
        averaging_s = fit.period.sampling.averaging_s or 0.0
        found.take(fit_thermal(gpus, averaging_s, known.limit_w, known.name, scenario, job))


def _what_else_acts(scenario: Scenario, job: str) -> list[str]:
    keys, warnings = scenario.jobs[job], []
    if not keys.synchronised:
        warnings.append(f"jobs.{job}.synchronised is false, so a run shows only the fitted mean.")
    elif keys.round_trips and span_km(scenario, bench.buildings_of(scenario, job)):
        warnings.append(
            f"A run adds the fibre's delay to the period of {job}. If the log was taken across "
            f"these buildings it has that delay already: set jobs.{job}.round_trips to 0."
        )
    return warnings
