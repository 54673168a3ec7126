"""The GPU power floor: firmware that burns power so that the load cannot fall, or rise fast."""

from typing import NamedTuple

from powerctl.models.compiled import Floats, Record, Records, kernel, span
from powerctl.models.parameters import Parameters, key
from powerctl.models.racks import Racks
from powerctl.models.workload.wave import BUSY, SPECIAL_LANES


class GpuFloor(Parameters):
    """A floor under the power of working GPUs. It exists only if this table does."""

    enabled: bool = key(True, "Switch", live=True)
    share: float = key(0.9, "The floor, as a share of the GPU's limit", "published", gt=0, le=0.9)
    ramp_up_w_per_s: float = key(20, "A starting GPU's rise to the floor", "published", gt=0)
    ramp_down_w_per_s: float = key(20, "The floor's fall once work stops", "published", gt=0)
    hold_s: float = key(10, "Wait before that fall", "published", ge=0, le=86400)


class Floor(NamedTuple):
    on: bool
    share: float
    rise_w: float  # in a step
    fall_w: float
    hold_s: float


def build_floor(keys: GpuFloor | None, step_s: float) -> Floor:
    keys = keys or GpuFloor(enabled=False)
    rise_w, fall_w = keys.ramp_up_w_per_s * step_s, keys.ramp_down_w_per_s * step_s
    return Floor(keys.enabled, keys.share, rise_w, fall_w, keys.hold_s)


@kernel
def step_floor_level(floor: Floor, job: Record, platform: Record, step_s: float) -> None:
    if job.envelope > 0.0:
        job.floor_idle_s = 0.0
        from_share = max(job.floor_share, platform.idle_w / platform.limit_w)
        job.floor_share = min(from_share + floor.rise_w / platform.limit_w, floor.share)
    else:
        job.floor_idle_s += step_s
        if job.floor_idle_s > floor.hold_s:
            job.floor_share = max(job.floor_share - floor.fall_w / platform.limit_w, 0.0)


@kernel
def ramp_limit_share(floor: Floor, job: Record, platform: Record) -> float:
    """Until the floor is reached, it limits a GPU from above as well."""
    if not floor.on or job.floor_share >= floor.share:
        return 1.0
    return max(job.floor_share, platform.idle_w / platform.limit_w)


@kernel
def step_floor(
    racks: Racks, platforms: Records, slots: Floats, floor_share: Floats, first: int, last: int
) -> float:
    """Lift GPUs to the floor, which never exceeds the cap. Returns the power burnt."""
    burnt_w = 0.0
    limit_w = platforms[racks.platform[first]].limit_w
    for rack in span(first, last):
        cap_w = min(racks.cap_w[rack], racks.thermal_cap_w[rack])
        floor_w = min(floor_share[racks.job[rack] + SPECIAL_LANES] * limit_w, cap_w)
        busy, top_w = slots[racks.slot[rack], BUSY], racks.top_w[rack]
        # Each part of the step is lifted apart, or a coarse step would hide the trough.
        other_w = racks.gpu_w[rack] - busy * top_w
        lifted_w = busy * max(top_w, floor_w) + max(other_w, (1.0 - busy) * floor_w)
        burnt_w += (lifted_w - racks.gpu_w[rack]) * racks.gpu_count[rack]
        racks.gpu_w[rack] = lifted_w
    return burnt_w
