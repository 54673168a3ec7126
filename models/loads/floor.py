"""The GPU power floor: firmware that burns power so that the load cannot fall, or rise fast."""

from typing import NamedTuple

import numpy as np

from powerctl.models.core.compiled import Flags, Floats, Record, Records, kernel, span
from powerctl.models.core.parameters import Parameters, key
from powerctl.models.core.racks import FULL_POWER, Racks
from powerctl.models.loads.wave import BUSY, SPECIAL_LANES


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
    step_s: float


def build_floor(keys: GpuFloor | None, step_s: float) -> Floor:
    keys = keys or GpuFloor(enabled=False)
    rise_w, fall_w = keys.ramp_up_w_per_s * step_s, keys.ramp_down_w_per_s * step_s
    return Floor(keys.enabled, keys.share, rise_w, fall_w, keys.hold_s, step_s)


def open_floors(floor: Floor, racks: Racks, jobs: Records) -> None:
    """As the floor is switched on, racks that work are at it already."""
    running = (racks.job >= 0) & (jobs["envelope"][np.maximum(racks.job, 0)] > 0)
    working = (running | (racks.job == FULL_POWER)) & (racks.working_gpus > 0) & racks.powered
    racks.floor_share[:], racks.floor_idle_s[:] = floor.share * working, 0.0


@kernel
def move_floors(
    floor: Floor, racks: Racks, platform: Record, working: Flags, first: int, last: int
) -> bool:
    """Each rises while its rack works, and falls after the hold. Returns whether any moved."""
    per_w, moved = 1.0 / platform.limit_w, 0
    for rack in span(first, last):
        before, idle_s = racks.floor_share[rack], racks.floor_idle_s[rack] + floor.step_s
        share = max(before - floor.fall_w * per_w, 0.0) if idle_s > floor.hold_s else before
        if not racks.powered[rack]:
            share = 0.0
        elif working[racks.job[rack] + SPECIAL_LANES] and racks.working_gpus[rack] > 0.0:
            share = min(max(before, platform.idle_w * per_w) + floor.rise_w * per_w, floor.share)
            idle_s = 0.0
        racks.floor_share[rack], racks.floor_idle_s[rack] = share, idle_s
        moved += share != before
    return moved > 0


@kernel
def ramp_limit_share(floor: Floor, floor_share: float, platform: Record) -> float:
    """Until the floor is reached, it limits a GPU from above as well."""
    if not floor.on or floor_share >= floor.share:
        return 1.0
    return max(floor_share, platform.idle_w / platform.limit_w)


@kernel
def lift_to_floors(racks: Racks, platform: Record, slots: Floats, first: int, last: int) -> float:
    """A floor never exceeds the cap. Returns the power burnt."""
    burnt_w = 0.0
    for rack in span(first, last):
        cap_w = min(racks.cap_w[rack], racks.thermal_cap_w[rack])
        floor_w = min(racks.floor_share[rack] * platform.limit_w, cap_w)
        busy, top_w = slots[racks.slot[rack], BUSY], racks.top_w[rack]
        # Each part of the step is lifted apart, or a coarse step would hide the trough.
        other_w = racks.gpu_w[rack] - busy * top_w
        lifted_w = busy * max(top_w, floor_w) + max(other_w, (1.0 - busy) * floor_w)
        burnt_w += (lifted_w - racks.gpu_w[rack]) * racks.gpu_count[rack]
        racks.gpu_w[rack] = lifted_w
    return burnt_w
