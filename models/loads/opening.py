"""The workload's mean draw as a run opens, for settling everything behind it."""

import numpy as np

from powerctl.models.core.arrays import Floats, Records
from powerctl.models.core.racks import FULL_POWER, Racks
from powerctl.models.loads.floor import Floors
from powerctl.models.loads.progress import peak_share, trace_stretch, walks_phases
from powerctl.models.loads.serving import serving_level
from powerctl.models.loads.wave import SPECIAL_JOBS
from powerctl.models.loads.workload import Workload


def opening_gpu_w(workload: Workload, floors: Floors, racks: Racks) -> tuple[Floats, Floats]:
    """Return, by rack, the mean and the standard deviation over time of a working GPU's draw."""
    idle_w = workload.platforms["idle_w"][racks.platform]
    mean_w = np.where(racks.job == FULL_POWER, racks.top_w, idle_w)
    deviation_w = np.zeros_like(mean_w)
    for index, job in enumerate(workload.jobs):
        if job["envelope"] == 0:
            continue
        own = np.flatnonzero(racks.job == index)
        platform = workload.platforms[racks.platform[own]]
        if job["serves"]:
            by_platform = np.array([serving_level(job, each) for each in workload.platforms])
            levels, weights = by_platform[None, racks.platform[own]], np.ones(1)
        else:
            levels, weights = _levels_and_times(workload, index)
            levels = levels[:, None]
        wanted_w = gpu_shares(job, platform, levels) * platform["limit_w"]
        draw_w = np.minimum(np.maximum(wanted_w, platform["idle_w"]), racks.top_w[own])
        if (floor := floors.setting).on:
            draw_w = np.maximum(draw_w, floors.waiting_w[own] * (wanted_w > racks.top_w[own]))
            share = min(floor.share, floor.most_share[SPECIAL_JOBS + index])
            cap_w = np.minimum(racks.cap_w[own], racks.thermal_cap_w[own])
            draw_w = np.maximum(draw_w, np.minimum(share * platform["limit_w"], cap_w))
        mean_w[own] = np.average(draw_w, axis=0, weights=weights)
        deviation_w[own] = np.sqrt(np.average((draw_w - mean_w[own]) ** 2, axis=0, weights=weights))
    return mean_w, deviation_w


def trace_stretches(workload: Workload) -> Floats:
    """Return, by job, how many times as long its trace takes under the cap. NaN is for no trace."""
    return np.array(
        [
            _levels_and_times(workload, index)[1].mean() if job["trace_count"] else np.nan
            for index, job in enumerate(workload.jobs)
        ]
    )


def gpu_shares(jobs: Records, platforms: Records, levels: Floats) -> Floats:
    """`progress.gpu_share`, over arrays."""
    per_level = np.where(jobs["per_gpu"], 1.0, peak_share(jobs, platforms))
    return jobs["compute_level"] - (1 - levels) * per_level


def _levels_and_times(workload: Workload, index: int) -> tuple[Floats, Floats]:
    job = workload.jobs[index]
    if job["trace_count"] == 0:
        times_s = [job["compute_s"] * job["stretch"], job["communicate_s"]]
        return np.array([1.0, job["trough"]]), np.array(times_s)
    levels = workload.opening_levels[index]
    platform, speeds = workload.platforms[job["platform"]], workload.speeds[index, job["platform"]]
    section = workload.sections[job["first_section"]]
    cap_share = job["cap_share"]
    return levels, np.array(
        [trace_stretch(job, platform, speeds, section, e, cap_share) for e in levels]
    )


def earlier_surplus_s(jobs: Records, racks: Racks, top_w: Floats, ago_s: Floats) -> Floats:
    """Return how far the load was over its mean, summed from each of `ago_s` until the run opens.

    The unit is seconds at the site's peak, and a dip is negative. A job opens halfway through
    computing, and its steps are carried back from there. Nothing is known of a trace before it
    begins, so it adds nothing.
    """
    over_w = (racks.fixed_w + racks.gpu_count * top_w - racks.mean_it_w) * (racks.job >= 0)
    shares = np.bincount(np.maximum(racks.job, 0), over_w, len(jobs)) / max(over_w.sum(), 1.0)
    total_s = np.zeros(len(ago_s))
    for job, share in zip(jobs, shares, strict=True):
        if walks_phases(job) and job["communicate_s"] > 0:
            half_s, late_s = (
                job["compute_s"] * job["stretch"] / 2,
                (job["edge_s"] + job["skew_s"]) / 2,
            )
            period_s = 2 * half_s + job["communicate_s"]
            since_s = np.interp(
                ago_s + late_s, [-half_s, half_s], [-half_s, half_s], period=period_s
            )
            total_s += share * (since_s - late_s)
    return total_s


def earlier_pause_w(workload: Workload, racks: Racks, ago_s: Floats) -> Floats:
    """Return how far checkpoints took the load under its mean, between each of `ago_s`.

    A job opens as if a checkpoint had just ended. Only checkpoints that come more often than the
    window is long are counted, because every later window holds one of those too.
    """
    total_w = np.zeros(len(ago_s) - 1)
    for index, job in enumerate(workload.jobs):
        if not (walks_phases(job) and job["envelope"] and job["checkpoint_every_s"] < ago_s[0]):
            continue
        own = racks.job == index
        platform = workload.platforms[racks.platform[own]]
        idle_w, trough = platform["idle_w"], gpu_shares(job, platform, job["trough"])
        rest_w = idle_w + job["checkpoint_level"] * (trough * platform["limit_w"] - idle_w)
        fall_w = racks.gpu_count[own] @ np.maximum(racks.mean_gpu_w[own] - rest_w, 0)
        step_s = job["compute_s"] * job["stretch"] + job["communicate_s"]  # which it may wait for
        period_s = job["checkpoint_every_s"] + step_s + job["checkpoint_s"]
        total_w += fall_w * (ago_s[:-1] % period_s <= job["checkpoint_s"])
    return total_w
