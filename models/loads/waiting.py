"""What a rack draws when it needs only part of the slowest rack's compute phase.

It waits out the rest at the trough. The model has one top for each rack, so that top is lowered
until the rack's energy is right.
"""

from powerctl.models.core.arrays import Record
from powerctl.models.core.compiled import kernel
from powerctl.models.loads.progress import gpu_share, is_many_jobs, trace_stretch
from powerctl.models.loads.speed import compute_stretch, speed_at
from powerctl.models.loads.workload import Workload

NO_WAIT = 1e-9


@kernel
def waiting_shares(
    workload: Workload, job: Record, kind: int, cap_share: float, floor: float
) -> tuple[float, float]:
    """Return a GPU's top as a share of its limit, and what its floor lifts that to."""
    if job.trace_count > 0:
        return _in_a_log(workload, job, kind, cap_share, floor)
    speed, top = (
        speed_at(workload.speeds[job.index, kind], cap_share),
        min(cap_share, job.compute_level),
    )
    working = compute_stretch(speed, job.compute_share) / job.stretch
    if is_many_jobs(job):  # it does not wait, and so begins its next step sooner
        working *= speed / job.speed
    if working > 1.0 - NO_WAIT:
        return top, 0.0
    job.has_waited = True
    trough = _draw_share(job, workload.platforms[kind], job.trough, top)
    lifted = working * max(top, floor) + (1.0 - working) * max(trough, floor)
    return top - (1.0 - working) * (top - trough), lifted


@kernel
def _draw_share(job: Record, platform: Record, level: float, cap_share: float) -> float:
    return min(max(gpu_share(job, platform, level), platform.idle_w / platform.limit_w), cap_share)


@kernel
def _stretch(workload: Workload, job: Record, kind: int, level: float, cap_share: float) -> float:
    speeds, section = workload.speeds[job.index, kind], workload.sections[job.section]
    return trace_stretch(job, workload.platforms[kind], speeds, section, level, cap_share)


@kernel
def _in_a_log(
    workload: Workload, job: Record, kind: int, cap_share: float, floor: float
) -> tuple[float, float]:
    """Work over the levels of the section that is playing, each stretched by the slowest rack."""
    section, platform = workload.sections[job.section], workload.platforms[kind]
    levels = workload.traces[section.levels_first : section.levels_first + section.levels_count]
    trough, job.waits_in = _draw_share(job, platform, section.trough, cap_share), job.section
    saved = floored = 0.0  # the energy that waiting saves, and that of the section with the floor
    for level in levels:
        draw = _draw_share(job, platform, level, cap_share)
        whole = _stretch(workload, job, job.platform, level, job.cap_share)
        waits = max(whole - _stretch(workload, job, kind, level, cap_share), 0.0)
        saved += waits * max(draw - trough, 0.0)
        floored += (whole - waits) * max(draw, floor) + waits * max(min(trough, draw), floor)
    if saved < NO_WAIT:
        return cap_share, 0.0
    job.has_waited = True
    top, time, energy = -1.0, 0.0, 0.0  # the last two are of the levels that the top cuts
    for level in levels:
        draw = _draw_share(job, platform, level, cap_share)
        whole = _stretch(workload, job, job.platform, level, job.cap_share)
        if time == 0.0 or draw > top:
            time, energy = time + whole, energy + whole * draw
            top = (energy - saved) / time
        else:
            floored -= whole * max(draw, floor)
    return top, floored / time
