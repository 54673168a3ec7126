"""How a site's meter follows its only job, found by running the site at the job's own load."""

from typing import Any, NamedTuple

import numpy as np

from powerctl.calibration import bench
from powerctl.calibration.checkpoints import Checkpoints
from powerctl.calibration.levels import Levels, Unresolved
from powerctl.engine.emulator import Emulator
from powerctl.models.core.arrays import Floats
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

LONGEST_RUN_S, LONGEST_WARMING_S, LEAST_STEPS = 300.0, 3000.0, 4
LEAST_LEVEL, LEAST_SWING = 0.3, 0.01  # of a trial run; with no swing it would give no slope
UNDER_TROUGH = 0.03  # of a GPU's limit: a load this far under the troughs is a checkpoint
MOST_ROUNDS, SETTLED = 20, 5e-4
DAMPING = 0.8  # the cooling answers a lower level with less power, so a full correction overshoots


class Logged(NamedTuple):
    """A job as a log shows it, in the log's own watts."""

    levels: Levels
    period_s: float
    checkpoints: Checkpoints | None
    length_s: float
    starts: bool = False  # the job starts in the log, and then trains for `length_s`


def meter_line_w(scenario: Scenario, job: str, logged: Logged) -> tuple[float, float]:
    """Return base and full in: meter = base + full × the GPUs' draw as a share of their limit.

    Fans and chillers follow the mean load, so the line holds only for the job that it was taken
    with. That job is in turn read from the log through the line. So the two are found in turns,
    until the job no longer changes.
    """
    own, levels, pauses = scenario.jobs[job], logged.levels, logged.checkpoints
    keys: dict[str, Any] = {"period_s": logged.period_s, "checkpoint_mode": "blocking"}
    keys |= {"compute_share": levels.compute_share.value, "checkpoint_every_s": None}
    if logged.starts:  # the cooling is then still warming up, and draws less than it will
        keys |= {"start_s": 0.0, "ramp_s": own.ramp_s}
    if pauses:
        keys |= {"checkpoint_every_s": pauses.every_s.value, "checkpoint_s": pauses.length_s.value}
    tried = np.r_[runnable(scenario, job, own.compute_level, own.swing), 1.0]
    for _ in range(MOST_ROUNDS):
        level, swing = runnable(scenario, job, *tried[:2])
        keys |= {"compute_level": level, "swing": swing, "checkpoint_level": float(tried[2])}
        base_w, full_w = _line_w(scenario, job, keys, logged.length_s)
        change = _read_job(scenario, job, logged, base_w, full_w) - tried
        if abs(change).max() < SETTLED:
            return base_w, full_w
        tried += DAMPING * change
    raise Unresolved(
        "No steady job was found with which the scenario's site draws what the log shows. Check "
        "its cooling, or use a log of the GPUs or nodes."
    )


def _read_job(scenario: Scenario, job: str, logged: Logged, base_w: float, full_w: float) -> Floats:
    """Return the compute_level, swing and checkpoint_level that a line makes of the log."""
    platform, levels = bench.main_platform(scenario, job)[1], logged.levels
    top = (levels.high_w.value - base_w) / full_w
    trough, idle = top - levels.swing_w.value / full_w, platform.gpu_idle_w / platform.gpu_limit_w
    swing = bench.swing_of(scenario, job, top, top - trough, whole=True)
    pause = 1.0
    if logged.checkpoints and trough > idle + UNDER_TROUGH:
        pause = ((logged.checkpoints.mean_w.value - base_w) / full_w - idle) / (trough - idle)
    return np.array([*runnable(scenario, job, top, swing), np.clip(pause, 0, 1)])


def runnable(scenario: Scenario, job: str, level: float, swing: float) -> tuple[float, float]:
    """Return the nearest compute_level and swing that the job's racks can run."""
    level = float(np.clip(level, LEAST_LEVEL, 1))
    most = min(each.max_swing(level) for each in bench.platforms_of(scenario, job).values())
    return level, float(min(max(swing, LEAST_SWING), most))


def run_site(
    scenario: Scenario, job: str, keys: dict[str, Any], length_s: float, controlled: bool
) -> Emulator:
    """Run whole steps of the job with these keys on its site, with nothing else happening.

    Unless it is `controlled`, nothing caps the job, and no breaker trips for want of a cap.
    """
    tables, period_s = scenario.tables(), keys["period_s"]
    for table in ("events", "hil", "limits", "fitted", "maintenance"):
        tables.pop(table, None)
    where = {name: tables["jobs"][job].get(name) for name in ("racks", "buildings", "floor_share")}
    where["round_trips"] = 0  # a logged period has the fibre's delay in it
    tables["jobs"] = {job: bench.step_keys(scenario, job) | where | keys}
    if not controlled:
        tables["controller"] = {"kind": "none"}
        tables["feeds"] = {name: {"rating_mw": 1e6} for name in scenario.feeds}
        for building in tables["buildings"].values():
            building.update(row_rating_kw=None, switchboard_rating_mw=None, rating_mw=None)
    longest_s = LONGEST_WARMING_S if "start_s" in keys else LONGEST_RUN_S
    length_s = period_s * max(min(length_s, longest_s) // period_s, LEAST_STEPS)
    step_s = 0.05 if length_s <= 10 * LONGEST_RUN_S else 0.5
    duration_s = max(min(length_s, scenario.run.duration_s), step_s)  # its weather may end there
    tables["site"]["grid_rules"] = []
    site = Emulator(load(tables, {"run.duration_s": duration_s, "run.step_s": step_s}))
    site.drop_the_end()
    site.advance(length_s + keys.get("ramp_s", 0))
    return site


def _line_w(
    scenario: Scenario, job: str, keys: dict[str, Any], length_s: float
) -> tuple[float, float]:
    site = run_site(scenario, job, keys, length_s, controlled=False)
    series, racks = site.series(), site.plant.racks
    # The job's own series is by frames, so the site's is used, less any racks that have no job.
    it_mw, own_mw = series["it_mw"], series[f"job.{job}.it_mw"]
    idle_mw = it_mw.mean() - own_mw.mean() if (racks.job < 0).any() else 0.0
    # The job's load with its GPUs at nothing and at their limit, over all of its platforms.
    ends_w = np.array([[e.fixed_w, e.working_w] for e in scenario.platforms_used().values()])
    fixed_w, working_w = (racks.gain * (racks.job >= 0)) @ ends_w[racks.platform]
    share = ((it_mw - idle_mw) * 1e6 - fixed_w) / (working_w - fixed_w)
    platform = bench.main_platform(scenario, job)[1]
    trough_w = bench.rack_w_of(platform, keys["compute_level"]) * (1 - keys["swing"])
    stepping = share > min(bench.gpu_share_of(platform, trough_w), share.median()) - UNDER_TROUGH
    stepping |= keys["checkpoint_every_s"] is None
    stepping &= series["time_s"] >= keys.get("ramp_s", 0)
    full_w, base_w = np.polyfit(share[stepping], series["grid_mw"][stepping] * 1e6, 1)
    if series["unserved_mw"].any() or not full_w > (working_w - fixed_w) / 2:
        raise Unresolved(
            "In a run of the scenario, the meter does not follow the job. Run it with `powerctl "
            "run` to see why, or use a log of the GPUs or nodes."
        )
    return float(base_w), float(full_w)
