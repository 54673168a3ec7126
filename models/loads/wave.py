"""From a job's progress to what each rack's GPUs are asked to draw, with edges and skew.

There is one waveform for each job on each platform. It is delayed by SKEWS evenly spread times,
and each rack follows one of those delayed copies.
"""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Flags, Floats, Record, Records, record_type
from powerctl.models.core.compiled import clip, inlined, kernel, span
from powerctl.models.loads.progress import peak_share
from powerctl.models.loads.serving import serving_level

SKEWS = 16
BUSY, REST_W = 0, 1  # the share of a step at the cap; a GPU's mean draw from the remainder
SPECIAL_JOBS = 2  # FULL_POWER and NO_JOB come before job 0
STEADY = record_type(floats="top_share overshoot", ints="steps")


class Wave(NamedTuple):
    used: Flags  # by waveform: whether any rack follows it
    square: Floats  # [waveform, past step, signal] before the edges
    edged: Floats  # and after them; both are rings
    skewed: Floats  # [step of the frame, waveform × SKEWS + skew, signal]
    working: Flags  # [step of the frame, job + SPECIAL_JOBS]
    # By waveform: its racks' highest draw, its last overshoot, and the steps since anything changed
    steady: Records
    level: Flags  # [step of the frame, waveform]: every skew is alike, and as in the step before


def build_wave(jobs: Records, platforms: Records, step_s: float, frame_ticks: int) -> Wave:
    waveforms = (len(jobs) + SPECIAL_JOBS) * len(platforms)
    longest_s = max(jobs["edge_s"].max(), jobs["skew_s"].max())
    ring = 1 << (int(longest_s / step_s) + 2).bit_length()
    skewed = np.zeros((frame_ticks, len(jobs) + SPECIAL_JOBS, len(platforms), SKEWS, 2))
    skewed[:, 0, ..., BUSY] = 1.0
    skewed[:, 1:, ..., REST_W] = platforms["idle_w"][:, None]
    working = np.zeros((frame_ticks, len(jobs) + SPECIAL_JOBS), np.bool_)
    working[:, 0] = True
    return Wave(
        used=np.zeros(waveforms, np.bool_),
        square=np.zeros((waveforms, ring, 2)),
        edged=np.zeros((waveforms, ring, 2)),
        skewed=skewed.reshape(frame_ticks, waveforms * SKEWS, 2),
        working=working,
        steady=np.zeros(waveforms, STEADY),
        level=np.ones((frame_ticks, waveforms), np.bool_),
    )


@kernel
def waveform_of(job: int, platform: int, platform_count: int) -> int:
    return (job + SPECIAL_JOBS) * platform_count + platform


@kernel
def rest_w(job: Record, platform: Record) -> float:
    """Return a GPU's draw outside the compute phase, as a mean over the whole step."""
    share = level = job.level
    if job.serves and not job.outside:
        level = job.active * min(serving_level(job, platform), job.top_level)
    if not (job.per_gpu or job.outside):
        share = job.active * job.compute_level - (job.active - level) * peak_share(job, platform)
    active_w = max(share * platform.limit_w, job.active * platform.idle_w)
    return active_w + (1.0 - job.busy - job.active) * platform.idle_w


@kernel
def _excess_share(job: Record, platform: Record, top_share: float) -> float:
    """Return the overshoot as a share of what a GPU draws while it computes.

    Measured, it is about the same watts under any cap. It is never more than the rise from idle.
    """
    rise_share = top_share - platform.idle_w / platform.limit_w
    return clip(rise_share, 0.0, job.overshoot_share) / max(top_share, 1e-3)


@inlined
def step_waveform(
    wave: Wave, waveform: int, job: Record, platform: Record, tick: int, step: int, step_s: float
) -> None:
    """Write one step of a waveform and of its delayed copies."""
    square, edged = wave.square[waveform], wave.edged[waveform]
    mask, steady = len(square) - 1, wave.steady[waveform]
    square[tick & mask, BUSY], square[tick & mask, REST_W] = job.busy, rest_w(job, platform)
    if tick == 0:
        _fill_ring(square)
    if not wave.used[waveform]:
        edged[tick & mask, BUSY] = square[tick & mask, BUSY]
        edged[tick & mask, REST_W] = square[tick & mask, REST_W]
        steady.steps = 0
        return

    now, before = square[tick & mask], square[(tick - 1) & mask]
    same = now[BUSY] == before[BUSY] and now[REST_W] == before[REST_W]
    overshoot = job.overshoot * _excess_share(job, platform, steady.top_share)
    steady.steps = steady.steps + 1 if same and overshoot == steady.overshoot else 0
    steady.overshoot = overshoot
    # Most steps come after the last change has passed through the edges and the skews.
    level = steady.steps > (job.edge_s + job.skew_s) / step_s + 3
    wave.level[step, waveform], skewed = level, wave.skewed[step]
    if not level:
        return _shape(square, edged, skewed[waveform * SKEWS :], job, overshoot, tick, step_s)
    for signal in range(2):
        edged[tick & mask, signal] = value = edged[(tick - 1) & mask, signal]
        for skew in span(waveform * SKEWS, (waveform + 1) * SKEWS):
            skewed[skew, signal] = value


@kernel
def _shape(
    square: Floats,
    edged: Floats,
    skewed: Floats,
    job: Record,
    overshoot: float,
    tick: int,
    step_s: float,
) -> None:
    """Give a step of the square wave its edges and its overshoot, and delay it by each skew."""
    # A moving mean turns a square edge into a ramp. Each end of the window weighs half a step,
    # which makes it the exact mean of that ramp over the step.
    width, mask = job.edge_s / step_s, len(square) - 1
    for signal in range(2):
        mean = square[tick & mask, signal]
        if width > 0.0:
            mean = 0.0
            for lag in range(int(width) + 2):
                weight = _tent_area(width - lag) - _tent_area(-float(lag))
                mean += weight / width * square[(tick - lag) & mask, signal]
        edged[tick & mask, signal] = mean
    edged[tick & mask, BUSY] += overshoot
    if tick == 0:
        _fill_ring(edged)

    skew_steps = job.skew_s / step_s
    for skew in range(SKEWS):
        delay = skew_steps * skew / (SKEWS - 1)
        lag = int(delay)
        for signal in range(2):
            late, later = edged[(tick - lag) & mask, signal], edged[(tick - lag - 1) & mask, signal]
            skewed[skew, signal] = late + (delay - lag) * (later - late)


@kernel
def _tent_area(x: float) -> float:
    """Area of the unit triangle on [-1, 1] that lies left of x."""
    outside = max(1.0 - abs(x), 0.0) ** 2 / 2
    return outside if x < 0.0 else 1.0 - outside


@kernel
def _fill_ring(ring: Floats) -> None:
    for past in range(1, len(ring)):
        ring[past, BUSY], ring[past, REST_W] = ring[0, BUSY], ring[0, REST_W]
