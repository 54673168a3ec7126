"""Between frames: each job's pace is its slowest rack's, and racks that wait draw less."""

from powerctl.models.core.arrays import Record
from powerctl.models.core.compiled import kernel
from powerctl.models.core.racks import METERED, NO_JOB, UNPOWERED, Racks
from powerctl.models.loads.floor import Floors, ramp_limit_share
from powerctl.models.loads.progress import gpu_share, is_many_jobs, level_at
from powerctl.models.loads.speed import compute_stretch, speed_at
from powerctl.models.loads.waiting import waiting_shares
from powerctl.models.loads.wave import SKEWS, SPECIAL_JOBS, waveform_of
from powerctl.models.loads.workload import Workload


@kernel
def _own_limit_share(workload: Workload, floors: Floors, racks: Racks, rack: int) -> float:
    """Return the lower of the thermal throttle and the floor's ramp."""
    platform = workload.platforms[racks.platform[rack]]
    share = min(racks.thermal_cap_w[rack] / platform.limit_w, 1.0)
    return min(share, ramp_limit_share(floors.setting, floors.share[rack], platform))


@kernel
def _cap_share(workload: Workload, floors: Floors, racks: Racks, rack: int) -> float:
    """Return the lowest of those and the power cap."""
    limit_w = workload.platforms[racks.platform[rack]].limit_w
    return min(racks.cap_w[rack] / limit_w, _own_limit_share(workload, floors, racks, rack))


@kernel
def _rack_speed(workload: Workload, job: Record, platform: int, cap_share: float) -> float:
    peak_share = 1.0
    if job.trace_count > 0 and not (job.outside or job.own_table):
        peak_share = max(gpu_share(job, workload.platforms[platform], job.trace_peak), 1e-3)
    return speed_at(workload.speeds[job.index, platform], cap_share / peak_share)


@kernel
def find_slowest(workload: Workload, floors: Floors, racks: Racks) -> None:
    """Set each job's speed to that of its slowest rack, and sum up the caps in force.

    The racks of inference, or of many small jobs, do not wait for each other, so their speeds add
    up in `capacity`.
    """
    for job in workload.jobs:
        job.speed, job.cap_share, job.top_share = 2.0, 1.0, 0.0
        job.highest_share, job.top_level, job.waits_in = 0.0, 0.0, -1
        job.gpus = job.cap_sum_w = job.up_share = job.capacity = job.paced_gpus = 0.0
        job.stalled, job.under_floor = job.working_share == 0.0, False
    caps = workload.caps[0]
    caps.mean_w, caps.min_w, gpus = 0.0, 1e9, 0.0
    for rack in range(len(racks.job)):
        if racks.job[rack] == NO_JOB or racks.working_gpus[rack] == 0.0:
            continue
        gpus += racks.working_gpus[rack]
        caps.mean_w += racks.working_gpus[rack] * racks.cap_w[rack]
        caps.min_w = min(caps.min_w, racks.cap_w[rack])
        if racks.job[rack] < 0:
            continue
        job = workload.jobs[racks.job[rack]]
        job.gpus += racks.working_gpus[rack]
        job.cap_sum_w += racks.working_gpus[rack] * racks.cap_w[rack]
        powered = racks.out[rack] & UNPOWERED == 0
        job.stalled |= not (powered or job.serves)
        job.under_floor |= floors.setting.on and floors.share[rack] < floors.setting.share
        limit_w = workload.platforms[racks.platform[rack]].limit_w
        cap_share = racks.cap_w[rack] / limit_w
        job.lowest_share = min(job.lowest_share, cap_share)
        job.highest_share = max(job.highest_share, cap_share)
        share = _cap_share(workload, floors, racks, rack)
        speed = _rack_speed(workload, job, racks.platform[rack], share)
        if powered and (job.serves or is_many_jobs(job)):
            weight_w = racks.working_gpus[rack] * limit_w if job.serves else racks.rated_w[rack]
            job.up_share += weight_w
            job.capacity += weight_w * speed
            job.paced_gpus += racks.working_gpus[rack] * speed
        if speed < job.speed:
            job.speed, job.cap_share, job.platform = speed, share, racks.platform[rack]
    for job in workload.jobs:
        if job.gpus > 0.0:
            job.cap_mean_w = job.cap_sum_w / job.gpus
        if job.serves:
            job.up_share, job.capacity = job.up_share / job.full_w, job.capacity / job.full_w
        elif is_many_jobs(job):
            job.capacity = job.capacity / job.up_share if job.up_share > 0.0 else 1.0
        job.speed = min(job.speed, 1.0)
        job.stretch = compute_stretch(job.speed, job.compute_share)
        if job.at_meter:  # no cap acts on a load that was measured at the meter
            job.cap_share = job.top_share = 1e30
    caps.mean_w /= max(gpus, 1.0)
    caps.min_w = min(caps.min_w, caps.mean_w)


@kernel
def _find_tops(workload: Workload) -> None:
    """Set the most that any rack of each job may draw. Each rack is then held to its own cap."""
    for job in workload.jobs:
        for kind in range(len(workload.platforms)):
            waveform = waveform_of(job.index, kind, len(workload.platforms))
            if workload.wave.used[waveform]:
                share = workload.wave.steady[waveform].top_share
                job.top_share = max(job.top_share, share)
                job.top_level = max(job.top_level, level_at(job, workload.platforms[kind], share))


@kernel
def set_rack_loads(workload: Workload, floors: Floors, racks: Racks) -> None:
    """Set what each rack's GPUs draw while they compute, and which waveform they follow."""
    for waveform in range(len(workload.wave.used)):
        workload.wave.used[waveform] = False
        workload.wave.steady[waveform].top_share = 0.0
    floor_share = floors.setting.share if floors.setting.on else 0.0
    asked, waiting = (NO_JOB, 0, 0.0, 0.0), (0.0, 0.0)
    for rack in range(len(racks.job)):
        kind = racks.platform[rack]
        platform = workload.platforms[kind]
        share = _cap_share(workload, floors, racks, rack)
        index, gpus = racks.job[rack], racks.working_gpus[rack]
        if gpus == 0.0:  # its replica is out, so its GPUs idle, or fall from their floor
            index, gpus = NO_JOB, platform.working_gpus
        most_share, lifted = floor_share if index == NO_JOB else 1.0, 0.0
        if index >= 0:
            job = workload.jobs[index]
            most_share = 1.0 if job.outside else max(job.compute_level, floor_share)
            if job.outside:
                # The measured device has had the job's highest cap, but cannot feel a lower one,
                # or our heat, or our floor.
                if racks.cap_w[rack] >= (job.highest_share - 1e-9) * platform.limit_w:
                    share = _own_limit_share(workload, floors, racks, rack)
                share = share if share < 1.0 else 2.0
            elif not job.serves and (share > job.cap_share or kind != job.platform):
                floor = 0.0
                if floors.setting.on:
                    most = floors.setting.most_share[index + SPECIAL_JOBS]
                    floor = min(floors.share[rack], most, share)
                if (index, kind, share, floor) != asked:  # most racks are like the one before
                    asked = index, kind, share, floor
                    waiting = waiting_shares(workload, job, kind, share, floor)
                share, lifted = waiting
            else:
                share = min(share, job.compute_level)
        waveform = waveform_of(index, kind, len(workload.platforms))
        workload.wave.used[waveform] = True
        steady = workload.wave.steady[waveform]
        steady.top_share = max(steady.top_share, share, lifted)
        racks.wave[rack] = waveform * SKEWS + workload.skew[rack]
        racks.top_w[rack] = share * platform.limit_w
        floors.waiting_w[rack] = lifted * platform.limit_w
        racks.uncapped_w[rack] = most_share * platform.limit_w
        gain = 0.0 if racks.out[rack] & (UNPOWERED | METERED) else racks.gain[rack]
        idling_w = (platform.gpus - gpus) * platform.idle_w
        racks.fixed_w[rack] = gain * (platform.overhead_w + idling_w)
        racks.gpu_count[rack] = gain * gpus
    _find_tops(workload)
    end = len(racks.job)
    for rack in range(len(racks.job) - 1, -1, -1):
        alike = racks.wave[rack] // SKEWS == racks.wave[end - 1] // SKEWS
        end = end if alike and racks.job[rack] == racks.job[end - 1] else rack + 1
        racks.alike_until[rack] = end
