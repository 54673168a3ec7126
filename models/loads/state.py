"""The workload's state, built from a scenario."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from powerctl.models.core.compiled import Floats, Ints, Record, Records, record_type
from powerctl.models.core.draws import generator, stream_key
from powerctl.models.core.platforms import MAX_SPEED_POINTS, Platform
from powerctl.models.loads.floor import Floor, build_floor
from powerctl.models.loads.job import Job
from powerctl.models.loads.measured import OPENING_LEVELS, MeasuredShape
from powerctl.models.loads.progress import COMPUTE, JOB, REPAY_S
from powerctl.models.loads.wave import TAPS, Wave, build_wave

if TYPE_CHECKING:
    from powerctl.models.plant.spec import PlantSpec

# A level is a share of the rack's full working load; `share_per_level` turns a change in it into
# a change in the GPUs' share of their limit.
PLATFORM = record_type(floats="limit_w min_w idle_w overhead_w gpus working_gpus share_per_level")
CAPS = record_type(floats="mean_w min_w lowest_share")
JOB_SUMS = record_type(floats="it_w gpu_w")
NEVER_S = 1e30


class Workload(NamedTuple):
    jobs: Records
    platforms: Records
    speeds: Floats  # [platform, point, (cap ÷ limit, speed)]
    traces: Floats  # the levels of all traces, end to end
    opening_levels: Floats  # [job, level], for a job with a trace
    tap: Ints  # each rack's timing skew
    wave: Wave
    floor: Floor
    caps: Records  # in force, over the GPUs of all jobs
    sums: Records  # [building, job], over the last frame
    site_job: int  # the job whose trace is the whole site's load, or -1


def build_workload(spec: "PlantSpec", shapes: dict[str, MeasuredShape]) -> Workload:
    used = list(spec.platforms_used().values())
    platforms = np.array([_platform_record(each) for each in used], PLATFORM)
    speeds = np.ones((len(used), MAX_SPEED_POINTS, 2))
    for table, platform in zip(speeds, used, strict=True):
        table[: len(platform.speed_by_cap)] = platform.speed_by_cap

    jobs = np.zeros(len(spec.jobs), JOB)
    traces, site_job = [np.zeros(0)], -1
    opening_levels = np.zeros((len(jobs), OPENING_LEVELS))
    for index, (name, keys) in enumerate(spec.jobs.items()):
        _open_job(jobs[index], name, keys, spec)
        if shape := shapes.get(name):
            _follow_trace(jobs[index], shape, first=sum(map(len, traces)))
            traces.append(shape.level)
            opening_levels[index] = shape.opening_levels()
            site_job = index if shape.scope == "site" else site_job

    step_s = spec.run.step_s
    return Workload(
        jobs=jobs,
        platforms=platforms,
        speeds=speeds,
        traces=np.concatenate(traces),
        opening_levels=opening_levels,
        tap=generator(spec.run.seed, "rack skew").integers(0, TAPS, spec.rack_count),
        wave=build_wave(jobs, platforms, step_s, spec.run.frame_ticks),
        floor=build_floor(spec.gpu_floor, step_s),
        caps=np.ones(1, CAPS),
        sums=np.zeros((len(spec.topology.tables), len(jobs)), JOB_SUMS),
        site_job=site_job,
    )


def _platform_record(platform: Platform) -> tuple[float, ...]:
    return (
        platform.gpu_limit_w,
        platform.gpu_min_w,
        platform.gpu_idle_w,
        platform.overhead_w,
        platform.gpus,
        platform.working_gpus,
        platform.working_w / (platform.working_gpus * platform.gpu_limit_w),
    )


def _open_job(job: Record, name: str, keys: Job, spec: "PlantSpec") -> None:
    for field in JOB.names or ():
        if field in Job.model_fields and field != "racks":
            job[field] = getattr(keys, field) or 0
    job["checkpoint_every_s"] = keys.checkpoint_every_s or NEVER_S
    job["checkpoint_s"] = keys.checkpoint_stall_s
    job["compute_s"] = compute_s = keys.period_s * keys.compute_share
    job["communicate_s"] = keys.period_s - compute_s
    job["trough"] = 1 - keys.swing
    # Overshoot needs a rising edge, and a phase long enough to pay it back.
    has_edge = keys.swing > 0 and keys.compute_share < 1
    if has_edge and compute_s >= keys.edge_s + spec.gpu.overshoot_s + REPAY_S:
        job["overshoot_share"], job["overshoot_s"] = spec.gpu.overshoot_share, spec.gpu.overshoot_s
    job["stream"] = stream_key(spec.run.seed, f"jitter of {name}")
    job["phase"], job["step_scale"], job["left_s"] = COMPUTE, 1.0, compute_s
    if keys.start_s is None:
        # Halfway through computing, a store that flattens the wave is at its mean charge.
        job["scheduled"], job["envelope"] = True, 1.0
        job["left_s"] = job["phase_age_s"] = compute_s / 2


def _follow_trace(job: Record, shape: MeasuredShape, first: int) -> None:
    job["trace_first"], job["trace_count"] = first, len(shape.level)
    job["trace_interval_s"] = shape.interval_s
    job["per_gpu"] = shape.scope != "node"
    job["edge_s"] = 0.0  # a trace has its own edges
    job["trough"], high = np.percentile(shape.level, [5, 95])
    job["trace_peak"] = shape.level.max()
    # The time near its top stands for the compute phase, so that a trace of a square wave slows
    # as much as the generated job would.
    job["compute_share"] = max(np.mean(shape.level >= 0.85 * high), 0.25)
