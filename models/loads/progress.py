"""A job is work, not a waveform: it moves through its phases, or its trace, at its own pace.

Each step yields three means over the step. `busy` is the share of it spent computing at the cap.
`active` is the share spent at some other level, and `level` is that level times its share. The
remainder is idle. All are linear in time, so a coarse step still gets the energy right.

The job also counts where its scheduled time goes, for `fleet.goodput`. `trained_s` is the time in
work that still stands; `stepped_s` and `checkpointed_s` are its values at the last step's end and
the last checkpoint.
"""

from powerctl.models.core.arrays import Flags, Floats, Record, Records, record_type
from powerctl.models.core.compiled import clip, equation, kernel
from powerctl.models.core.draws import uniform
from powerctl.models.loads.speed import speed_at

COMPUTE, COMMUNICATE, CHECKPOINT = range(3)

JOB = record_type(
    floats="""
        compute_s communicate_s compute_share compute_level trough jitter_share ramp_s edge_s skew_s
        checkpoint_every_s checkpoint_s checkpoint_level overshoot_share overshoot_s repay_s
        trace_interval_s trace_position trace_peak outside_level
        envelope left_s phase_age_s step_scale since_checkpoint_s warning_s warned_s
        cap_share top_share top_level stretch speed racks rated_w gpus cap_mean_w lowest_share
        highest_share
        busy active level overshoot pace running_s work_s whole_work_s gpu_work_s paced_gpus
        it_w it_j gpu_j rested_s cap_sum_w
        working_share stagger_s fibre_share
        scheduled_s due_s trained_s stepped_s checkpointed_s saving_s ramping_s in_fibre_s
        demand demand_from_s demand_interval_s demand_edge_share base_power_share wake_share
        full_w full_gpus up_share capacity serving_pace demand_s served_s
    """,
    ints="""index stream phase step_index platform trace_first trace_count checkpoints
        first_section section waits_in demand_first demand_count""",
    flags="""scheduled paused stalled ended per_gpu at_meter trace_loop outside synchronised
        under_floor own_table serves demand_held was_outside has_waited""",
)


@kernel
def is_due(job: Record) -> bool:
    """Whether the job ought to be training, whether or not it can."""
    return job.scheduled and not (job.paused or job.ended)


def walks_phases(jobs: Record | Records) -> Flags:
    """Return which jobs take steps of their own, and so pause for their checkpoints."""
    return jobs["synchronised"] & (jobs["trace_count"] == 0) & ~jobs["outside"]


@kernel
def step_job(
    job: Record, platform: Record, speeds: Floats, traces: Floats, sections: Records, step_s: float
) -> None:
    """Advance one step. `platform` and `speeds` are those of the job's slowest rack."""
    job.busy = job.active = job.level = job.overshoot = job.pace = 0.0
    share = _step_envelope(job, step_s)
    training = is_due(job) and not job.stalled
    working = job.working_share if training else 0.0
    if share < 1.0:  # no step ends until every rack is back
        job.ramping_s += working * step_s
        working = 0.0
    if job.scheduled and not job.ended:
        job.scheduled_s += step_s
        job.due_s += step_s if is_due(job) else 0.0
    if share > 0.0:
        if job.outside or job.trace_count > 0 or not job.synchronised:
            _count_without_phases(job, working, step_s)
        if job.serves:
            job.active, job.pace = 1.0, job.serving_pace
            job.level = job.outside_level  # or else it differs by platform, as in `wave.rest_w`
        elif job.outside:
            job.active, job.pace = 1.0, job.speed
            job.level = job.outside_level
        elif job.trace_count > 0:
            _step_trace(job, platform, speeds, traces, sections, step_s)
        elif job.synchronised:
            _step_phases(job, working, step_s)
        else:
            _mix_phases(job)
        job.busy *= share
        job.active *= share
        job.level *= share
        job.overshoot *= share
    if share < 1.0 or job.phase == CHECKPOINT or job.under_floor:
        job.rested_s += step_s
    if training:
        job.running_s += step_s
        job.work_s += job.pace * step_s
        # The pace of inference has its lost racks in it already.
        gpus = job.full_gpus if job.serves else job.gpus
        job.gpu_work_s += step_s * (job.paced_gpus if is_many_jobs(job) else gpus * job.pace)
        job.whole_work_s += job.pace * (1.0 if job.serves else job.working_share) * step_s
    else:
        job.pace = 0.0


@kernel
def _step_envelope(job: Record, step_s: float) -> float:
    """Ramp toward running or idle, and return the step's mean share of the job that runs."""
    goal = 1.0 if is_due(job) and not job.stalled else 0.0
    if job.envelope == 1.0:
        job.stagger_s = 0.0
    ramp_s = job.ramp_s + goal * job.stagger_s
    if ramp_s == 0.0 or job.stalled:
        job.envelope = goal
        return goal
    before = job.envelope
    job.envelope = clip(goal, before - step_s / ramp_s, before + step_s / ramp_s)
    ramping = abs(job.envelope - before) * ramp_s / step_s
    return job.envelope - ramping * (job.envelope - before) / 2


@equation
def is_many_jobs(job: Record) -> bool:
    return not (job["synchronised"] or job["serves"] or job["outside"] or job["trace_count"] > 0)


@kernel
def _mix_phases(job: Record) -> None:
    """Step a load of many jobs out of step: at any time each phase has its share of the GPUs."""
    compute_s = job.compute_s * job.stretch
    job.pace, job.busy = job.capacity, compute_s / (compute_s + job.communicate_s)
    job.active = 1.0 - job.busy
    job.level = job.active * job.trough


@kernel
def _count_without_phases(job: Record, working: float, step_s: float) -> None:
    """Such a load has any dips in it already, so a checkpoint only marks the work as saved."""
    job.trained_s += working * step_s
    job.stepped_s = job.trained_s
    job.since_checkpoint_s += step_s
    if job.since_checkpoint_s >= job.checkpoint_every_s:
        _begin_checkpoint(job)


@kernel
def _begin_checkpoint(job: Record) -> None:
    job.since_checkpoint_s, job.checkpointed_s = 0.0, job.trained_s
    job.warned_s = 0.0
    job.checkpoints += 1


@kernel
def _step_phases(job: Record, working: float, step_s: float) -> None:
    """Walk through the phases. `working` is the share of the job whose time counts as training."""
    job.pace = job.speed
    if job.fibre_share > 0.0:  # a cap does not stretch the wait for the fibre
        job.pace = 1.0 / (job.fibre_share + (1.0 - job.fibre_share) / job.speed)
    time_s = step_s
    while time_s > 0.0:
        stretch = job.stretch if job.phase == COMPUTE else 1.0
        spent_s = min(time_s, job.left_s * stretch)
        share = spent_s / step_s
        if job.phase == COMPUTE:
            job.busy += share
            job.overshoot += _overshot_s(job, spent_s) / step_s
        else:
            share *= job.checkpoint_level if job.phase == CHECKPOINT else 1.0
            job.active += share
            job.level += share * job.trough
        if job.phase == CHECKPOINT:
            job.saving_s += working * spent_s
        else:
            in_fibre_s = job.fibre_share * spent_s
            job.in_fibre_s += working * in_fibre_s
            job.trained_s += working * (spent_s - in_fibre_s)
            job.since_checkpoint_s += spent_s
            # Even a checkpoint that is brought forward waits until its notice has run.
            in_notice_s = job.since_checkpoint_s - job.checkpoint_every_s + job.warning_s
            job.warned_s = clip(in_notice_s, 0.0, job.warned_s + spent_s)
        job.phase_age_s += spent_s
        job.left_s -= spent_s / stretch
        time_s -= spent_s
        if time_s > 0.0:
            _next_phase(job)


@kernel
def _next_phase(job: Record) -> None:
    job.phase_age_s = 0.0
    if job.phase == COMPUTE:
        job.phase, job.left_s = COMMUNICATE, job.communicate_s * job.step_scale
        return
    job.stepped_s = job.trained_s
    if job.since_checkpoint_s >= job.checkpoint_every_s and job.warned_s >= job.warning_s - 1e-6:
        job.phase, job.left_s = CHECKPOINT, job.checkpoint_s
        _begin_checkpoint(job)
    else:
        job.step_index += 1
        job.step_scale = 1.0 + job.jitter_share * uniform(job.stream, job.step_index)
        job.phase, job.left_s = COMPUTE, job.compute_s * job.step_scale


@kernel
def _overshot_s(job: Record, spent_s: float) -> float:
    """Return the excess energy of the next `spent_s` of computing, in seconds at the full excess.

    After its rising edge a GPU overshoots for overshoot_s, and pays that back evenly over repay_s.
    """
    to_edge_s = job.edge_s - job.phase_age_s
    rising_s = clip(to_edge_s, 0.0, spent_s)
    risen_s = clip(to_edge_s + job.overshoot_s, 0.0, spent_s)
    repaid_s = clip(to_edge_s + job.overshoot_s + job.repay_s, 0.0, spent_s)
    return risen_s - rising_s - (repaid_s - risen_s) * job.overshoot_s / job.repay_s


@equation
def gpu_share(job: Record, platform: Record, level: float) -> float:
    """Return a working GPU's draw as a share of its limit, at a level of its job's load.

    A level is a share of the GPU's limit, or else of the rack's load while it computes, of which
    only the GPUs move.
    """
    if job["per_gpu"]:
        return level
    return job["compute_level"] - (1.0 - level) * peak_share(job, platform)


@kernel
def level_at(job: Record, platform: Record, share: float) -> float:
    """Return the level of a job's load at which a working GPU draws that share of its limit."""
    return share if job.per_gpu else 1.0 - (job.compute_level - share) / peak_share(job, platform)


@equation
def peak_share(job: Record, platform: Record) -> float:
    """Return a rack's load while it computes uncapped, as a share of its working GPUs' limits."""
    return platform["share_per_level"] - 1.0 + job["compute_level"]


@equation
def trace_stretch(
    job: Record, platform: Record, speeds: Floats, section: Record, level: float, cap_share: float
) -> float:
    """Return how much longer a trace takes at one of its levels, under a cap.

    Time near the section's top stands for the compute phase, and bears the slowdown of a whole
    step. Where that is too little of the time, the rest bears what is left. A platform's table is
    of a job that draws its limit, so it is read at cap ÷ draw. A job's own is read as it is
    written, except in a rest, which it does not describe.
    """
    as_written = job["own_table"] and not section["rests"]
    wanted = 1.0 if as_written else max(gpu_share(job, platform, level), 1e-3)
    busy = level >= section["busy_from"]
    weight = 1.0 / section["compute_share"] if busy else section["other_weight"]
    return 1.0 + weight * (1.0 / speed_at(speeds, cap_share / wanted) - 1.0)


@kernel
def _step_trace(
    job: Record, platform: Record, speeds: Floats, traces: Floats, sections: Records, step_s: float
) -> None:
    """Walk the trace, slowly wherever the cap holds its computing back."""
    time_s = step_s
    while time_s > 0.0 and not job.ended:
        index = int(job.trace_position)
        while index >= sections[job.section].end:
            job.section += 1
        section = sections[job.section]
        here = traces[job.trace_first + index]
        slope = traces[job.trace_first + index + 1] - here
        along = job.trace_position - index
        # A piece ends where the line crosses into or out of computing, since the pace changes.
        crossing = (section.busy_from - here) / slope if slope != 0.0 else 1.0
        end = crossing if along + 1e-6 < crossing < 1.0 else 1.0
        reach = min(end - along, time_s / job.trace_interval_s)
        ahead = here + slope * (along + reach / 2)
        stretch = trace_stretch(job, platform, speeds, section, ahead, job.cap_share)
        spent_s = min(time_s, (end - along) * job.trace_interval_s * stretch)
        moved = spent_s / (job.trace_interval_s * stretch)
        level = here + slope * (along + moved / 2)
        job.active += spent_s / step_s
        level = min(level, job.top_level) if job.top_share < 1.0 else level
        job.level += spent_s / step_s * level
        job.pace += spent_s / (step_s * stretch)
        time_s -= spent_s
        job.trace_position = index + end if time_s > 0.0 else job.trace_position + moved
        if job.trace_position >= job.trace_count - 1:
            job.trace_position, job.section = 0.0, job.first_section
            job.ended = not job.trace_loop
