"""One step of every job."""

import numpy as np

from powerctl.models.core.compiled import Record, Records, kernel, span
from powerctl.models.core.racks import Racks
from powerctl.models.loads.progress import is_due, step_job
from powerctl.models.loads.state import Workload
from powerctl.models.loads.wave import SPECIAL_LANES, lane_of, step_lane


@kernel
def step_jobs(workload: Workload, clock: Record, tick: int, step: int) -> float:
    """Fill the wave for one step of the frame. Returns the running jobs' pace, by racks."""
    platforms, step_s = workload.platforms, clock.step_s
    racks = paced_racks = 0.0
    for index in range(len(workload.jobs)):
        job = workload.jobs[index]
        if index == workload.site_job:
            job.cap_share = job.top_share = 1e30  # measured at the meter: no cap acts on it
        slowest = platforms[job.platform]
        milestones = job.checkpoints + job.ended
        step_job(job, slowest, workload.speeds[job.platform], workload.traces, step_s)
        clock.notable |= job.checkpoints + job.ended != milestones
        workload.wave.working[step, index + SPECIAL_LANES] = job.envelope > 0.0
        for kind in range(len(platforms)):
            lane = lane_of(index, kind, len(platforms))
            step_lane(workload.wave, lane, job, platforms[kind], tick, step, step_s)
        if is_due(job) and not job.stalled:
            racks += job.racks
            paced_racks += job.racks * job.pace
    return paced_racks / racks if racks > 0.0 else 0.0


@kernel
def sum_jobs(sums: Records, racks: Racks, first: int, last: int) -> None:
    """By job, what one building's racks drew in the frame."""
    for each in sums:
        each.it_w = each.gpu_w = 0.0
    while first < last:
        index, end = racks.job[first], first + 1
        while end < last and racks.job[np.uint64(end)] == index:  # a job's racks lie in long runs
            end += 1
        it_w = gpu_w = 0.0
        for rack in span(first, end):
            it_w += racks.mean_it_w[rack]
            gpu_w += racks.mean_gpu_w[rack] * racks.working_gpus[rack]
        if index >= 0:
            sums[index].it_w += it_w
            sums[index].gpu_w += gpu_w
        first = end


@kernel
def close_jobs(workload: Workload, frame_s: float) -> None:
    for index in range(len(workload.jobs)):
        job = workload.jobs[index]
        job.it_w = 0.0
        for building in range(len(workload.sums)):
            job.it_w += workload.sums[building, index].it_w
            job.gpu_j += workload.sums[building, index].gpu_w * frame_s
        job.it_j += job.it_w * frame_s
