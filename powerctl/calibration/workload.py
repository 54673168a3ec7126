"""Fits a job's step and checkpoints to a power log."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np

from powerctl.calibration import bench
from powerctl.calibration.checkpoints import Checkpoints, fit_checkpoints
from powerctl.calibration.findings import Findings, Range
from powerctl.calibration.levels import Levels, Unresolved, fit_levels
from powerctl.calibration.meter import Logged
from powerctl.calibration.scale import MOST_LEVEL, Scale, find_scale
from powerctl.calibration.stores import hidden_by_site
from powerctl.models.core.platforms import Platform
from powerctl.models.loads.measured import Scope
from powerctl.scenario.model import Scenario
from powerctl.traces import Trace
from powerctl.traces.period import MAX_POINTS, Period, Steps, dominant_period
from powerctl.traces.steps.cycles import LONGEST_STEP_S
from powerctl.traces.steps.pauses import Pause, find_pauses

LEVEL_KEYS = ("swing", "compute_share", "compute_level")
SHOWS_ANY_STEP_S = 0.15  # a log this fine would show the steps between checkpoints
LEAST_COVER = 0.55  # of the time at a high load
LEAST_PERIOD_ERROR = 0.002
UNDER_SWING = 0.1  # a meter this share of the swing under its troughs shows no training
MOST_DRIFT_SHARE, LONG_REST_S = 0.005, 60.0


@dataclass(frozen=True)
class Known:
    """What is known of a log, from the user or from the log itself."""

    name: str
    scope: Scope
    limit_w: float | None = None
    averaging_s: float | None = None
    period_s: float | None = None


@dataclass
class WorkloadFit:
    period: Period
    findings: Findings = field(default_factory=Findings)
    pauses: list[Pause] = field(default_factory=list)
    levels: Levels | None = None
    scale: Scale | None = None  # only where the levels became keys

    @property
    def keys(self) -> dict[str, float]:
        """The fitted values, by their names in the job's table."""
        return {dotted.rpartition(".")[2]: each for dotted, each in self.findings.values.items()}


def fit_workload(trace: Trace, known: Known, scenario: Scenario, job: str) -> WorkloadFit:
    fit = WorkloadFit(dominant_period(trace, known.averaging_s, known.period_s))
    found, steps, table = fit.findings, fit.period.steps, f"jobs.{job}"
    stall = (
        "checkpoint_s" if scenario.jobs[job].checkpoint_mode == "blocking" else "checkpoint_copy_s"
    )
    checkpoint_keys = ("checkpoint_every_s", stall, "checkpoint_level")
    sampling = fit.period.sampling
    resolution_s = max(sampling.interval_s, sampling.averaging_s or 0)
    if steps is None or _may_be_checkpoints(steps, known, fit.period):
        reason = fit.period.reason or (
            f"The log repeats every {fit.period.period_s:,.4g} s, which is long for a step. Those "
            "may be checkpoints, in a log that is too slow to show the steps between them. If "
            "they are the steps, say so with --period-s."
        )
        found.give_up(table, ("period_s", *LEVEL_KEYS, *checkpoint_keys), reason)
        return fit

    period_s, count = steps.cycles.period_s, len(steps.cycles.lengths_s)
    source = f"{count:,} steps in {known.name}"
    # Three standard errors, since that error is itself estimated from the same few steps.
    error_s = max(3 * steps.cycles.period_error_s, LEAST_PERIOD_ERROR * period_s)
    found.add(f"{table}.period_s", Range.about(period_s, error_s), source)
    found.warnings += [fit.period.doubt, *_left_out(trace, steps)]
    fit.pauses = find_pauses(trace, steps.cycles, steps.wave, resolution_s)
    checkpoints = None
    try:
        checkpoints = fit_checkpoints(fit.pauses, steps, resolution_s)
    except Unresolved as error:
        no_checkpoints = str(error)
    try:
        if known.scope == "site" and (reason := hidden_by_site(scenario)):
            if len(scenario.jobs) > 1:
                found.warnings.append("The period is the site's, and may be that of another job.")
            raise Unresolved(reason)
        fit.levels = fit_levels(trace, steps, sampling, fit.pauses)
        logged = Logged(fit.levels, period_s, checkpoints, float(trace.time_s[-1]))
        if known.scope == "site":
            logged = _with_its_start(logged, trace, steps)
            found.warnings += _warming(logged, steps)
        scale = find_scale(trace, known.scope, known.limit_w, logged, scenario, job)
        _add_levels(found, fit.levels, scale, known.scope, scenario, job, source)
        fit.scale = scale
    except Unresolved as error:
        found.give_up(table, LEVEL_KEYS, str(error))
    if checkpoints:
        _add_checkpoints(fit, checkpoints, scenario, job, stall, known.name)
        found.give_up(table, checkpoint_keys, "It is a share of the levels, which are unknown.")
    else:
        found.give_up(table, checkpoint_keys, no_checkpoints)
    found.warnings[:] = filter(None, found.warnings)
    return fit


def _with_its_start(logged: Logged, trace: Trace, steps: Steps) -> Logged:
    """A log has its job's start if it opens under the troughs, for longer than a checkpoint."""
    first_s, last_s = steps.cycles.runs[0][0], steps.cycles.runs[-1][-1]
    trough_w = logged.levels.high_w.value - logged.levels.swing_w.value
    low = trace.power_w[trace.time_s < first_s] < trough_w - UNDER_SWING * steps.wave.swing_w
    pause_s = logged.checkpoints.length_s.high if logged.checkpoints else 0.0
    if low.sum() * trace.time_s[1] <= pause_s + logged.period_s:
        return logged
    return logged._replace(length_s=float(last_s - first_s), starts=True)


def _warming(logged: Logged, steps: Steps) -> Iterator[str]:
    """Cooling that has yet to catch up with the job would be taken off the GPUs' draw."""
    parts = np.array_split(steps.power_w - steps.wave.at(steps.phase), 4)
    drift = (np.median(parts[-1]) - np.median(parts[0])) / steps.wave.high_w
    rest_s = max((b[0] - a[-1] for a, b in pairwise(steps.cycles.runs)), default=0.0)
    if rest_s > LONG_REST_S + (logged.checkpoints.length_s.high if logged.checkpoints else 0):
        yield (
            f"The job rests for {rest_s:,.0f} s within the log. The cooling then winds down, which "
            "the fit leaves out, so compute_level may read low. Fit one stretch of training, with "
            "--from-s and --to-s."
        )
    if logged.starts:
        yield (
            "The job starts within the log, so the site was taken to have been idle for long "
            "before, and its cooling to be warming up. That warming also counts in the errors on "
            "the log's second half. If the job had only paused, leave that out with --from-s."
        )
    elif abs(drift) > MOST_DRIFT_SHARE:
        yield (
            f"The meter drifts by {drift:+.1%} through the log, but the fit takes the cooling to "
            "have settled. So compute_level may be further off than its range says. Use a log "
            "that includes the job's start, or one from half an hour after it."
        )


def _left_out(trace: Trace, steps: Steps) -> Iterator[str]:
    if len(trace.time_s) > MAX_POINTS:
        yield (
            f"Only the log's first {trace.time_s[MAX_POINTS]:,.0f} s were searched for steps. "
            "Choose another part with --from-s."
        )
    stepping_s = steps.cycles.lengths_s.sum()
    busy_s = np.mean(trace.power_w[:MAX_POINTS] > steps.wave.high_w - steps.wave.swing_w / 2)
    busy_s *= trace.time_s[:MAX_POINTS][-1] / (1 - steps.wave.trough_share)
    if stepping_s < LEAST_COVER * busy_s:
        yield (
            f"These steps cover only {stepping_s:,.0f} s of about {busy_s:,.0f} s at a high load. "
            "The rest may be other work: choose the part to fit with --from-s and --to-s."
        )


def _may_be_checkpoints(steps: Steps, known: Known, period: Period) -> bool:
    fine = max(period.sampling.interval_s, period.sampling.averaging_s or 0) <= SHOWS_ANY_STEP_S
    sharp = steps.wave.blur_share * steps.cycles.period_s < 2 * SHOWS_ANY_STEP_S
    slow = steps.cycles.period_s > 1.05 * LONGEST_STEP_S
    return slow and known.period_s is None and not (fine and sharp)


def _add_levels(
    found: Findings,
    levels: Levels,
    scale: Scale,
    scope: Scope,
    scenario: Scenario,
    job: str,
    source: str,
) -> None:
    table, platforms = f"jobs.{job}", bench.platforms_of(scenario, job)
    name, platform = bench.main_platform(scenario, job)
    top = Range(*map(scale.share, levels.high_w))
    if not 2 * _idle_share(platform) < top.value <= MOST_LEVEL:
        raise Unresolved(
            f"The log's top would be {100 * top.value:.0f} % of the GPUs' limit, which is no "
            "training job's. Check --scope, --limit-w and the log's unit."
        )
    found.add(f"{table}.compute_share", levels.compute_share, source)
    if scale.absolute:
        found.add(f"{table}.compute_level", top, source)
        found.warnings.append(scale.remark)
    else:
        found.give_up(table, ("compute_level",), scale.remark)
    level = found.values.get(f"{table}.compute_level", scenario.jobs[job].compute_level)
    swings = [
        bench.swing_of(scenario, job, top.value, each / scale.full_w, whole=scope == "site")
        for each in levels.swing_w
    ]
    # Each end of the two ranges must make a scenario that runs.
    lowest = found.fits[f"{table}.compute_level"].low if scale.absolute else level
    most = min(each.max_swing(lowest) for each in platforms.values()) - 1e-4
    if swings[0] > most + 0.02:
        found.warnings.append(
            f"The log swings by {swings[0]:.2f}, but {name} can only by {most:.2f}, with its GPUs "
            "idle. The swing was cut to that. Check the platform's gpu_idle_w and rack_kw."
        )
    found.add(f"{table}.swing", Range(*(min(each, most) for each in swings)), source)
    found.warnings.append(levels.warning)
    if levels.averaging_s:
        found.notes.append(f"The sensor's mean over {levels.averaging_s:g} s was taken out.")


def _idle_share(platform: Platform) -> float:
    return platform.gpu_idle_w / platform.gpu_limit_w


def _add_checkpoints(
    fit: WorkloadFit, checkpoints: Checkpoints, scenario: Scenario, job: str, stall: str, name: str
) -> None:
    found, table, source = fit.findings, f"jobs.{job}", f"{checkpoints.seen} pauses in {name}"
    found.add(f"{table}.checkpoint_every_s", checkpoints.every_s, source)
    found.add(f"{table}.{stall}", checkpoints.length_s, source)
    found.notes.append("Regular pauses were taken for checkpoints. Evaluations look the same.")
    if first_s := scenario.jobs[job].checkpoint_first_s:
        found.warnings.append(
            f"{table}.checkpoint_first_s stays at {first_s:g}, since a log cannot show it. Leave "
            "it out to have the first checkpoint come after the fitted interval."
        )
    if checkpoints.seen == 2:
        found.warnings.append("The checkpoints' interval rests on only two pauses.")
    if stall != "checkpoint_s" and checkpoints.length_s.value > scenario.jobs[job].checkpoint_s:
        found.warnings.append(
            f"The pauses outlast {table}.checkpoint_s, which cuts them. Raise it."
        )
    if fit.scale is None or fit.levels is None:
        return
    idle = _idle_share(bench.main_platform(scenario, job)[1])
    troughs = [fit.scale.share(fit.levels.high_w.value - each) for each in fit.levels.swing_w]
    if min(troughs) - idle < 0.03:
        found.give_up(table, ("checkpoint_level",), "The troughs are at idle, so it has no effect.")
        return
    levels = [
        (fit.scale.share(pause_w) - idle) / (trough - idle)
        for pause_w, trough in product(checkpoints.mean_w, troughs)
    ]
    found.add(f"{table}.checkpoint_level", Range(levels[0], min(levels), max(levels)), source)
