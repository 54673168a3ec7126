"""One step of every job."""

from powerctl.models.compiled import Record, kernel
from powerctl.models.racks import Racks
from powerctl.models.workload.progress import is_due, step_job
from powerctl.models.workload.state import Workload
from powerctl.models.workload.wave import SPECIAL_LANES, lane_of, step_lane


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
def close_jobs(workload: Workload, racks: Racks, frame_s: float) -> None:
    """Add up what each job's racks drew in the frame."""
    for job in workload.jobs:
        job.it_w = 0.0
    it_w = gpu_w = 0.0
    count = len(racks.job)
    for rack in range(count):
        it_w += racks.mean_it_w[rack]
        gpu_w += racks.mean_gpu_w[rack] * racks.working_gpus[rack]
        index = racks.job[rack]
        if rack + 1 == count or racks.job[rack + 1] != index:  # a job's racks lie in long runs
            if index >= 0:
                workload.jobs[index].it_w += it_w
                workload.jobs[index].it_j += it_w * frame_s
                workload.jobs[index].gpu_j += gpu_w * frame_s
            it_w = gpu_w = 0.0
