"""Fits a job's speed table and compute level to a cap sweep."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from powerctl.calibration import bench
from powerctl.calibration.findings import Chart, Check, Findings, Fit, Line, Range, rounded
from powerctl.calibration.scale import SAME
from powerctl.errors import InputError
from powerctl.models.core.arrays import Floats
from powerctl.models.core.platforms import MAX_SPEED_POINTS, Platform
from powerctl.models.loads.job import Job
from powerctl.models.loads.speed import speed_curve, speeds_at
from powerctl.scenario.model import Scenario
from powerctl.traces.caps import Sweep

Table = list[list[float]]
LEAST_ERROR = 0.01
UNCHECKED_ERROR = 0.1  # of a table with no cap to spare for a check
POOR = 0.03
MAX_DRAWN = 8


class SpeedFit(NamedTuple):
    table: Table
    low: Table
    high: Table
    errors: Floats  # at each inner cap, of a fit without that cap


def speed_table(shares: Floats, speeds: Floats) -> Table:
    """Return the nearest table that never falls and ends at [1, 1], for rising cap ÷ limit."""
    speeds = optimize.isotonic_regression(speeds).x
    kept = np.unique(np.linspace(0, len(shares) - 1, MAX_SPEED_POINTS).round().astype(int))
    points = {
        rounded(a): rounded(b) for a, b in zip(shares[kept], speeds[kept] / speeds[-1], strict=True)
    }
    return [[share, speed] for share, speed in points.items() if share < 1] + [[1.0, 1.0]]


def predict_speeds(table: Table, shares: Floats, idle_share: float = 0.0) -> Floats:
    """Return the speeds that the emulator takes from a table at these caps ÷ limit."""
    return speeds_at(speed_curve(table, idle_share), shares)


def fit_speeds(sweep: Sweep, limit_w: float) -> SpeedFit:
    shares, speeds = np.array(sweep.caps_w) / limit_w, np.array(sweep.speeds)
    table, errors = speed_table(shares, speeds), []
    for at in range(1, len(shares) - 1):
        without = speed_table(np.delete(shares, at), np.delete(speeds, at))
        errors.append(predict_speeds(without, shares[[at]])[0] / speeds[at] - 1)
    error = float(np.sqrt(np.mean(np.square(errors)))) if errors else UNCHECKED_ERROR
    error = min(max(error, LEAST_ERROR), 0.5)
    low, high = (
        [[cap, rounded(min(speed * factor, 1))] for cap, speed in table[:-1]] + table[-1:]
        for factor in (1 - error, 1 + error)
    )
    return SpeedFit(table, low, high, np.array(errors))


def _together(fits: list[SpeedFit]) -> SpeedFit:
    """Return the median of several workloads, with a range that holds them all."""
    lowest = max(each.table[0][0] for each in fits)
    shares = np.unique([cap for each in fits for cap, _ in each.table if cap >= lowest])
    tables = (
        speed_table(shares, pick([predict_speeds(each[at], shares) for each in fits], axis=0))  # type: ignore[arg-type, operator]
        for at, pick in enumerate((np.median, np.min, np.max))
    )
    return SpeedFit(
        next(tables), next(tables), next(tables), np.concatenate([e.errors for e in fits])
    )


def fit_sweeps(
    sweeps: list[Sweep], limit_w: float | None, name: str, scenario: Scenario, job: str
) -> Findings:
    """`scenario` has what a log gave already. Without `limit_w` the highest cap is the limit."""
    found, table = Findings(), f"jobs.{job}"
    platform_name, platform = bench.main_platform(scenario, job)
    limits_w = [limit_w or each.caps_w[-1] for each in sweeps]
    if (top_w := max(each.caps_w[-1] for each in sweeps)) > 1.001 * max(limits_w):
        problem = f"it has a cap of {top_w:g} W, above the GPUs' limit of {limit_w:g} W."
        raise InputError(f"{name}: {problem} Correct --gpu-limit-w, or leave it out.")
    fits = list(map(fit_speeds, sweeps, limits_w))
    fit = fits[0] if len(fits) == 1 else _together(fits)
    what = f"{len(sweeps[0].caps_w)} caps of '{sweeps[0].name}'"
    source = f"{what if len(sweeps) == 1 else f'the median of {len(sweeps)} workloads'} in {name}"
    found.fits[f"{table}.speed_by_cap"] = Fit(fit.table, fit.low, fit.high, source)
    if abs(max(limits_w) / platform.gpu_limit_w - 1) > SAME:
        found.warnings.append(
            f"The sweep's GPUs were taken to have a limit of {max(limits_w):,.0f} W, and those of "
            f"{platform_name} have {platform.gpu_limit_w:,.0f} W. Its caps were carried over as "
            "shares of the limit, which is only a guide for another GPU."
            + " If the sweep stops short of its GPUs' limit, give that with --gpu-limit-w."
            * (limit_w is None)
        )
    if (top := min(e.caps_w[-1] / w for e, w in zip(sweeps, limits_w, strict=True))) < 1 - SAME:
        found.warnings.append(
            f"The sweep's highest cap is {100 * top:.0f} % of the limit, and was taken to cost no "
            "speed. If the job is faster uncapped, every speed is too high: add an uncapped row."
        )
    if len(fit.errors):
        worst = float(fit.errors[np.abs(fit.errors).argmax()])
        what = f"The speed of {job} at each inner cap, from a fit to the others; the worst"
        found.checks[f"speed.{job}"] = Check(what, worst)
    else:
        found.warnings.append(f"Two caps give {job} only a straight line, and none to check it on.")
    if (lowest := fit.table[0][0]) > 1.5 * platform.gpu_min_w / platform.gpu_limit_w + 0.1:
        found.warnings.append(
            f"The sweep stops at {100 * lowest:.0f} % of the limit. Under that, the speed of {job} "
            "is a guess: a straight line down to idle power."
        )
    _fit_level(found, sweeps, limits_w, source, scenario, job)
    found.charts.append(_chart(sweeps, limits_w, fit, scenario.jobs[job], platform, job))
    return found


def _mean_share(platform: Platform, keys: Job, level: float) -> float:
    """Return an uncapped GPU's mean draw over a step, as a share of its limit."""
    if keys.serves:  # a sweep is taken at saturation, where inference has no trough
        return level
    trough = bench.gpu_share_of(platform, (1 - keys.swing) * bench.rack_w_of(platform, level))
    return keys.compute_share * level + (1 - keys.compute_share) * trough


def _fit_level(
    found: Findings,
    sweeps: list[Sweep],
    limits_w: list[float],
    source: str,
    scenario: Scenario,
    job: str,
) -> None:
    """Find the level at which the job, with its swing and compute share, has the measured mean."""
    table, keys, platform = f"jobs.{job}", scenario.jobs[job], bench.main_platform(scenario, job)[1]
    pairs = zip(sweeps, limits_w, strict=True)
    means = [each.power_w[-1] / limit_w for each, limit_w in pairs if each.power_w]
    if keys.trace:
        found.give_up(table, ("compute_level",), "The job replays a log, which has its own levels.")
        return
    if not means:
        found.give_up(table, ("compute_level",), "The sweep does not give the GPUs' mean power.")
        return
    mean, zero = float(np.median(means)), _mean_share(platform, keys, 0)
    level = keys.compute_level
    names = (f"{table}.compute_level", f"{table}.swing")
    sources = [scenario.fitted[each].source for each in names if each in scenario.fitted_ranges()]
    if len(sources) == 2 and sources[0] == sources[1]:  # one log has shown both levels
        what = f"The uncapped mean power of {job} in the sweep, from the fit to the log"
        found.checks[f"power.{job}"] = Check(what, _mean_share(platform, keys, level) / mean - 1)
    else:
        levels = (np.array(means) - zero) / (_mean_share(platform, keys, 1) - zero)
        level = min(float(np.median(levels)), 1.0)
        lowest = _lowest_level(scenario, job)
        if level < lowest:
            why = f"too little for a swing of {keys.swing:g}. Fit the swing too, with --trace."
            if keys.serves:
                why = "no more than idle GPUs draw. Take the sweep with the servers saturated."
            what = f"The sweep's GPUs average only {100 * mean:.0f} % of their limit, which is"
            found.give_up(table, ("compute_level",), f"{what} {why}")
            return
        # With no swing the level is the mean. With twice the job's, it is as far above.
        ends = min(means), 2 * levels.max() - max(means)
        shape = {f"{table}.swing", f"{table}.compute_share"}
        if keys.serves or shape <= set(scenario.fitted_ranges()):
            ends = levels.min() - LEAST_ERROR, levels.max() + LEAST_ERROR
        found.add(f"{table}.compute_level", Range(level, max(ends[0], lowest), ends[1]), source)
    if abs(error := _mean_share(platform, keys, level) / mean - 1) > POOR:
        found.warnings.append(
            f"Uncapped, the sweep's GPUs average {100 * mean:.0f} % of their limit, but those of "
            f"{job} will average {100 * mean * (1 + error):.0f} %, with a swing of {keys.swing:g} "
            f"and a compute share of {keys.compute_share:g}. "
            + (
                "Check that the sweep and the log are of one job."
                if f"{table}.swing" in scenario.fitted_ranges()
                else "A sweep cannot give those two. Fit them with --trace."
            )
        )


def _lowest_level(scenario: Scenario, job: str) -> float:
    """Return the compute level at which the job's troughs are at idle power."""
    swing = scenario.fitted_ranges().get(f"jobs.{job}.swing", [scenario.jobs[job].swing])[-1]
    swing *= not scenario.jobs[job].serves
    return 1e-3 + max(
        bench.gpu_share_of(
            each, bench.rack_w_of(each, each.gpu_idle_w / each.gpu_limit_w) / (1 - swing)
        )
        for each in bench.platforms_of(scenario, job).values()
    )


def _chart(
    sweeps: list[Sweep],
    limits_w: list[float],
    fit: SpeedFit,
    keys: Job,
    platform: Platform,
    job: str,
) -> Chart:
    shares = np.linspace(fit.table[0][0], 1, 100)
    idle_share = platform.gpu_idle_w / platform.gpu_limit_w
    tables = {
        "Before the fit": (keys.speed_by_cap or platform.speed_by_cap, "before"),
        "Low end": (fit.low, "range"),
        "High end": (fit.high, "range"),
        "Modelled": (fit.table, "modelled"),
    }
    lines = [
        Line(label, shares, predict_speeds(table, shares, idle_share), role)
        for label, (table, role) in tables.items()
    ]
    lines += [
        Line(each.name, np.array(each.caps_w) / limit_w, np.array(each.speeds), "points")
        for each, limit_w in zip(sweeps[:MAX_DRAWN], limits_w, strict=False)
    ]
    lead = "The points are measured. The curve was fitted to them, so their agreement is no test."
    return Chart(f"Speed of {job} under a cap", lead, "Cap ÷ limit", "Speed", lines)
