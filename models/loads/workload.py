"""All jobs together: their state as a scenario builds it, and its step."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, Ints, Record, Records, record_type
from powerctl.models.core.compiled import inlined, kernel, span
from powerctl.models.core.draws import generator, stream_key
from powerctl.models.core.ledger import book
from powerctl.models.core.platforms import Platform
from powerctl.models.core.racks import Racks
from powerctl.models.core.spec import Spec
from powerctl.models.loads.demand import STEADY, DemandShape, demand_at
from powerctl.models.loads.job import Job
from powerctl.models.loads.measured import OPENING_LEVELS, MeasuredShape
from powerctl.models.loads.progress import COMPUTE, JOB, is_due, is_many_jobs, step_job
from powerctl.models.loads.sections import (
    SECTION,
    TROUGH_PERCENTILE,
    list_levels,
    mean_compute_share,
    sections_of,
)
from powerctl.models.loads.serving import count_served, step_demand
from powerctl.models.loads.speed import speed_curve
from powerctl.models.loads.wave import (
    SKEWS,
    SPECIAL_JOBS,
    Wave,
    build_wave,
    step_waveform,
    waveform_of,
)

# A level is a share of the rack's full working load; `share_per_level` turns a change in it into
# a change in the GPUs' share of their limit.
PLATFORM = record_type(floats="limit_w min_w idle_w overhead_w gpus working_gpus share_per_level")
CAPS = record_type(floats="mean_w min_w")
JOB_SUMS = record_type(floats="it_w gpu_w")
_GET_PLATFORM = attrgetter("gpu_limit_w", "gpu_min_w", "gpu_idle_w", *(PLATFORM.names or ())[3:])
NEVER_S = 1e30  # in place of infinity, which kernels cannot take


class Workload(NamedTuple):
    places: tuple[int, ...]
    jobs: Records
    platforms: Records
    speeds: Floats  # by job and platform, a `speed_curve`
    traces: Floats  # the levels of all traces, end to end, each followed by those of its sections
    sections: Records  # and so their sections
    demands: Floats  # and so the samples of all inference jobs
    opening_levels: Floats  # [job, level], for a job with a trace
    skew: Ints  # each rack's timing skew
    wave: Wave
    caps: Records  # in force, over the GPUs of all jobs
    sums: Records  # [building, job], over the last frame


def build_workload(
    spec: Spec,
    shapes: dict[str, MeasuredShape],
    demands: dict[str, DemandShape],
    places: tuple[int, ...],
) -> Workload:
    """An inference job with no shape in `demands` stays at its mean."""
    used = list(spec.platforms_used().values())
    platforms = np.array([_GET_PLATFORM(each) for each in used], PLATFORM)
    speeds = np.array([[_speeds(job, each) for each in used] for job in spec.jobs.values()])

    jobs = np.zeros(len(spec.jobs), JOB)
    jobs["index"], traces, samples = range(len(jobs)), [np.zeros(0)], [np.zeros(0)]
    sections = [np.zeros(0, SECTION)]
    opening_levels = np.zeros((len(jobs), OPENING_LEVELS))
    for index, (name, keys) in enumerate(spec.jobs.items()):
        _open_job(jobs[index], name, keys, spec)
        if shape := shapes.get(name):
            _follow_trace(jobs[index], keys, shape, first=sum(map(len, traces)))
            traces.append(shape.level)
            own, levels = _open_sections(jobs[index], keys, shape, sum(map(len, sections)))
            own["levels_first"] += sum(map(len, traces))
            sections.append(own)
            traces.append(levels)
            opening_levels[index] = shape.opening_levels()
        if keys.utilisation is not None:
            demand = demands.get(name, STEADY)
            samples.append(keys.utilisation * demand.level)
            _follow_demand(jobs[index], demand, samples[-1], first=sum(map(len, samples[:-1])))
    return Workload(
        places=places,
        jobs=jobs,
        platforms=platforms,
        speeds=speeds,
        traces=np.concatenate(traces),
        sections=np.concatenate(sections, dtype=SECTION),
        demands=np.concatenate(samples),
        opening_levels=opening_levels,
        skew=generator(spec.run.seed, "rack skew").integers(0, SKEWS, spec.rack_count),
        wave=build_wave(jobs, platforms, spec.run.step_s, spec.run.frame_ticks),
        caps=np.ones(1, CAPS),
        sums=np.zeros((len(spec.topology.tables), len(jobs)), JOB_SUMS),
    )


def _speeds(job: Job, platform: Platform) -> Floats:
    """A job's own table is as it was measured. A platform's is of a job that draws its limit."""
    idle_share = platform.gpu_idle_w / platform.gpu_limit_w
    if job.speed_by_cap:
        return speed_curve(job.speed_by_cap, idle_share)
    table = job.speed_table or platform.speed_by_cap
    return speed_curve(table, idle_share, 1.0 if job.trace else job.compute_level)


def _open_job(job: Record, name: str, keys: Job, spec: Spec) -> None:
    for field in JOB.names or ():
        if field in Job.model_fields and field != "racks":
            job[field] = getattr(keys, field) or 0
    job["checkpoint_every_s"] = keys.checkpoint_every_s or NEVER_S
    job["warning_s"] = min(keys.notice_s, keys.checkpoint_every_s or 0)
    if keys.checkpoint_every_s and keys.checkpoint_first_s:
        job["since_checkpoint_s"] = keys.checkpoint_every_s - keys.checkpoint_first_s
        job["warned_s"] = max(job["warning_s"] - keys.checkpoint_first_s, 0.0)
    job["checkpoint_s"] = keys.checkpoint_stall_s
    job["compute_s"] = compute_s = keys.period_s * keys.compute_share
    job["communicate_s"] = keys.period_s - compute_s
    job["trough"] = 1 - keys.swing
    # Overshoot needs a rising edge. A short phase pays it back sooner, within itself.
    after_edge_s = max(compute_s * (1 - keys.jitter_share) - keys.edge_s, 0.0)
    if keys.swing > 0 and keys.compute_share < 1:
        job["overshoot_share"] = spec.gpu.overshoot_share
        job["overshoot_s"] = min(spec.gpu.overshoot_s, after_edge_s / 2)
    job["repay_s"] = max(min(spec.gpu.repay_s, after_edge_s - job["overshoot_s"]), 1e-6)
    job["stream"] = stream_key(spec.run.seed, f"jitter of {name}")
    job["phase"], job["step_scale"], job["left_s"] = COMPUTE, 1.0, compute_s
    if keys.start_s is None:
        # Halfway through computing, a store that flattens the wave is at its mean charge.
        job["scheduled"], job["envelope"] = True, 1.0
        job["left_s"] = job["phase_age_s"] = compute_s / 2


def _follow_demand(job: Record, shape: DemandShape, samples: Floats, first: int) -> None:
    job["serves"], job["demand_first"], job["demand_count"] = True, first, len(samples)
    job["demand_from_s"], job["demand_interval_s"] = shape.from_s, shape.interval_s
    job["demand_edge_share"] = shape.edge_share
    job["demand"] = demand_at(samples, shape.from_s / shape.interval_s, shape.edge_share)
    # It has no phases, and nothing to save.
    job["compute_s"] = job["compute_share"] = job["trough"] = 1.0
    job["communicate_s"] = job["edge_s"] = job["skew_s"] = job["overshoot_share"] = 0.0
    job["checkpoint_every_s"], job["warning_s"] = NEVER_S, 0.0


def _follow_trace(job: Record, keys: Job, shape: MeasuredShape, first: int) -> None:
    job["trace_first"], job["trace_count"] = first, len(shape.level)
    job["trace_interval_s"] = shape.interval_s
    job["per_gpu"], job["at_meter"] = shape.scope != "node", shape.scope == "site"
    job["edge_s"], job["compute_level"] = 0.0, 1.0  # a trace has its own edges and levels
    job["trough"], job["trace_peak"] = (
        np.percentile(shape.level, TROUGH_PERCENTILE),
        shape.level.max(),
    )
    job["own_table"] = keys.speed_by_cap is not None


def _open_sections(
    job: Record, keys: Job, shape: MeasuredShape, first: int
) -> tuple[Records, Floats]:
    # No cap acts on a load that was measured at the meter, so it is left in one section.
    interval_s = 0.0 if shape.scope == "site" else shape.interval_s
    sections = sections_of(shape.level, interval_s, keys.busy_level)
    job["first_section"] = job["section"] = first
    job["compute_share"] = mean_compute_share(sections)
    return sections, list_levels(sections, shape.level, interval_s)


@inlined
def step_jobs(workload: Workload, tick: int, step: int, step_s: float, values: Floats) -> bool:
    """Move every job and its waveforms on. Returns whether one ended or began a checkpoint."""
    platforms, speeds, wave = workload.platforms, workload.speeds, workload.wave
    wanted_at, pace_at, cap_at, power_at = workload.places[-4:]
    rated_w, paced_w, milestone = 0.0, 0.0, False
    for index in range(len(workload.jobs)):
        job = workload.jobs[index]
        before = job.checkpoints + job.ended
        table = speeds[index, job.platform]
        if job.serves:
            step_demand(job, workload.demands, tick, step_s)
        step_job(job, platforms[job.platform], table, workload.traces, workload.sections, step_s)
        if job.serves:
            count_served(job, step_s)
            values[wanted_at + index] = job.demand if job.scheduled and not job.ended else 0.0
        milestone |= job.checkpoints + job.ended != before
        wave.working[step, index + SPECIAL_JOBS] = job.envelope > 0.0
        for kind in range(len(platforms)):
            waveform = waveform_of(index, kind, len(platforms))
            step_waveform(wave, waveform, job, platforms[kind], tick, step, step_s)
        if is_due(job) and not job.stalled:
            rated_w += job.rated_w
            paced_w += job.rated_w * job.pace
        places = pace_at + index, cap_at + index, power_at + index
        book(values, places, (job.pace, job.cap_mean_w, job.it_w))
    pace, caps = paced_w / rated_w if rated_w > 0.0 else 0.0, workload.caps[0]
    book(values, workload.places[1:], (pace, caps.mean_w, caps.min_w))
    return milestone


@kernel
def sum_jobs(jobs: Records, sums: Records, racks: Racks, first: int, last: int) -> None:
    """Add up, by job, what one building's racks drew in the frame."""
    for each in sums:
        each.it_w = each.gpu_w = 0.0
    while first < last:
        index, end = racks.job[first], min(racks.alike_until[first], last)
        it_w = gpu_w = 0.0
        for rack in span(first, end):
            it_w += racks.mean_it_w[rack]
            gpu_w += racks.mean_gpu_w[rack] * racks.working_gpus[rack]
        mixed = index >= 0 and is_many_jobs(jobs[index]) and jobs[index].busy > 0.0
        for rack in span(first, end):
            computes = mixed and racks.working_gpus[rack] * racks.mean_gpu_w[rack] > 0.0
            cap_w = min(racks.cap_w[rack], racks.thermal_cap_w[rack])
            racks.busiest_gpu_w[rack] = min(cap_w, racks.uncapped_w[rack]) if computes else 0.0
        if index >= 0:
            sums[index].it_w += it_w
            sums[index].gpu_w += gpu_w
        first = end


@kernel
def close_jobs(workload: Workload, frame_s: float) -> bool:
    """Returns whether racks that wait have come to another section of their log."""
    moved = False
    for index in range(len(workload.jobs)):
        job = workload.jobs[index]
        job.it_w = 0.0
        for building in range(len(workload.sums)):
            job.it_w += workload.sums[building, index].it_w
            job.gpu_j += workload.sums[building, index].gpu_w * frame_s
        job.it_j += job.it_w * frame_s
        moved |= job.waits_in >= 0 and job.waits_in != job.section
    return moved
