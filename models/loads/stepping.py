"""One step of every job."""

import numpy as np

from powerctl.models.core.compiled import Floats, Records, kernel, span
from powerctl.models.core.ledger import book
from powerctl.models.core.racks import Racks
from powerctl.models.loads.progress import is_due, step_job
from powerctl.models.loads.state import Workload
from powerctl.models.loads.wave import SPECIAL_JOBS, step_waveform, waveform_of


@kernel
def step_jobs(workload: Workload, tick: int, step: int, step_s: float, values: Floats) -> bool:
    """Move every job and its waveforms on. Returns whether one ended or began a checkpoint."""
    platforms, wave, (pace_at, cap_at, power_at) = (
        workload.platforms,
        workload.wave,
        workload.places[-3:],
    )
    racks, paced_racks, milestone = 0.0, 0.0, False
    for index in range(len(workload.jobs)):
        job = workload.jobs[index]
        before = job.checkpoints + job.ended
        step_job(
            job, platforms[job.platform], workload.speeds[job.platform], workload.traces, step_s
        )
        milestone |= job.checkpoints + job.ended != before
        wave.working[step, index + SPECIAL_JOBS] = job.envelope > 0.0
        for kind in range(len(platforms)):
            waveform = waveform_of(index, kind, len(platforms))
            step_waveform(wave, waveform, job, platforms[kind], tick, step, step_s)
        if is_due(job) and not job.stalled:
            racks += job.racks
            paced_racks += job.racks * job.pace
        places = pace_at + index, cap_at + index, power_at + index
        book(values, places, (job.pace, job.cap_mean_w, job.it_w))
    pace, caps = paced_racks / racks if racks > 0.0 else 0.0, workload.caps[0]
    book(values, workload.places[1:], (pace, caps.mean_w, caps.min_w))
    return milestone


@kernel
def sum_jobs(sums: Records, racks: Racks, first: int, last: int) -> None:
    """Add up, by job, what one building's racks drew in the frame."""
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
