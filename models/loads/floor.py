"""The GPU power floor: firmware that burns power so that the load cannot fall, or rise fast."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, Record
from powerctl.models.core.commands import Checker, CommandError, Commands
from powerctl.models.core.compiled import kernel, span
from powerctl.models.core.device import J_PER_MWH, Device, Fields
from powerctl.models.core.events import Event
from powerctl.models.core.ledger import Channel
from powerctl.models.core.parameters import Parameters, Source, assumed, key, published
from powerctl.models.core.racks import FULL_POWER, UNPOWERED, Racks
from powerctl.models.core.signals import KEEP, Command, FloorLayout
from powerctl.models.core.spec import Spec
from powerctl.models.loads.wave import BUSY, REST_W, SPECIAL_JOBS
from powerctl.models.loads.workload import Workload


class GpuFloor(Parameters):
    """A floor under the power of working GPUs. It exists only if this table does."""

    enabled: bool = key(True, live=True)
    """Switch."""
    share: float = published(0.9, Source.STABILIZATION, gt=0, le=0.9)
    """The floor, as a share of the GPU's limit."""
    ramp_up_w_per_s: float = assumed(20, (10, 100), gt=0)
    """A starting GPU's rise to the floor."""
    ramp_down_w_per_s: float = assumed(20, (10, 100), gt=0)
    """The floor's fall once work stops."""
    hold_s: float = assumed(10, (2, 30), ge=0, le=86400)
    """Wait before that fall."""


class Floor(NamedTuple):
    on: bool
    share: float
    rise_w: float  # in a step
    fall_w: float
    hold_s: float
    step_s: float
    most_share: Floats  # by job, after the special ones: what a controller has lowered it to


class Floors(NamedTuple):
    setting: Floor
    place: int
    share: Floats  # by rack, as a share of the GPU's limit
    idle_s: Floats  # by rack, since it last worked
    waiting_w: (
        Floats  # by rack that waits for a slower one: its mean as it computes, with the floor
    )


class PowerFloor(Device):
    name, channels = "gpu_floor", (Channel("burnt_mw"),)
    commands = ("gpu_floor_share",)

    class Tables(Parameters):
        gpu_floor: GpuFloor | None = None

    def build(self, spec: Spec) -> Floors:
        off = self.in_force(spec, (), {})._replace(on=False)
        return Floors(off, self.places[0], *(np.zeros(spec.rack_count) for _ in range(3)))

    def in_force(self, spec: Spec, events: Sequence[Event], commands: Commands) -> Floor:
        keys, step_s = spec.gpu_floor or GpuFloor(enabled=False), spec.run.step_s
        rise_w, fall_w = keys.ramp_up_w_per_s * step_s, keys.ramp_down_w_per_s * step_s
        most_share = np.ones(SPECIAL_JOBS + len(spec.jobs))
        for name, share in commands.get("gpu_floor_share", {}).items():
            most_share[SPECIAL_JOBS + np.array(spec.find_jobs(name))] = (
                1 if share is None else share
            )
        return Floor(keys.enabled, keys.share, rise_w, fall_w, keys.hold_s, step_s, most_share)

    def follow(self, setting: Floor) -> None:
        """As the floor is switched on, the racks that work are at it already."""
        if setting.on and not self.state.setting.on:
            racks, jobs = self.racks, self.shared.devices["jobs"].state.jobs
            running = (racks.job >= 0) & (jobs["envelope"][np.maximum(racks.job, 0)] > 0)
            able = (racks.working_gpus > 0) & ~racks.is_out(UNPOWERED)
            self.state.share[:] = setting.share * (able & (running | (racks.job == FULL_POWER)))
            self.state.idle_s[:] = 0.0
        super().follow(setting)

    def check(self, command: Command, checker: Checker) -> None:
        field, shares = "gpu_floor_share", command.gpu_floor_share
        if isinstance(shares, Mapping):
            named = checker.by_name(field, shares, "job", self.spec.jobs)
            given = {f"{field}.{name}": share for name, share in named.items()}
        else:
            given = {} if shares is KEEP or shares is None else {field: shares}
        for place, share in given.items():
            if not self.spec.gpu_floor:
                raise CommandError(f"{field} is set, but the scenario has no [gpu_floor].")
            checker.number(place, share, 0, 1)

    def layout(self) -> Fields:
        if not ((keys := self.spec.gpu_floor) and keys.enabled):
            return {}
        return {"gpu_floor": FloorLayout(*(getattr(keys, name) for name in FloorLayout._fields))}

    def figures(self) -> Fields:
        return {"burnt_mwh": self.shared.total_j("burnt_mw") / J_PER_MWH}


@kernel
def step_floors(
    floors: Floors, workload: Workload, racks: Racks, step: int, first: int, last: int, into: Floats
) -> bool:
    """Move a building's floors, and lift its GPUs to them. Returns whether any floor moved.

    A floor rises at a fixed rate while its rack works, and falls at another once it has idled for
    the hold time, as in NVIDIA's power smoothing profile. It never exceeds the cap.
    """
    floor, platform = floors.setting, workload.platforms[racks.platform[first]]
    working, skewed = workload.wave.working[step], workload.wave.skewed[step]
    per_w, moved, burnt_w = 1.0 / platform.limit_w, 0, 0.0
    for rack in span(first, last):
        before, idle_s = floors.share[rack], floors.idle_s[rack] + floor.step_s
        share = max(before - floor.fall_w * per_w, 0.0) if idle_s > floor.hold_s else before
        if racks.gpu_count[rack] == 0.0:  # it has no power
            share = 0.0
        elif working[racks.job[rack] + SPECIAL_JOBS] and racks.working_gpus[rack] > 0.0:
            share = min(max(before, platform.idle_w * per_w) + floor.rise_w * per_w, floor.share)
            idle_s = 0.0
        floors.share[rack], floors.idle_s[rack] = share, idle_s
        moved += share != before
    for rack in span(first, last):
        cap_w = min(racks.cap_w[rack], racks.thermal_cap_w[rack])
        share = min(floors.share[rack], floor.most_share[racks.job[rack] + SPECIAL_JOBS])
        floor_w = min(share * platform.limit_w, cap_w)
        busy, top_w = skewed[racks.wave[rack], BUSY], racks.top_w[rack]
        # Each part of the step is lifted apart, or a coarse step would hide the trough. The payback
        # of an overshoot lowers `busy` too, but that is no time in a trough, which draws idle_w.
        other_w, rest_w = racks.gpu_w[rack] - busy * top_w, skewed[racks.wave[rack], REST_W]
        resting = 1.0 - busy
        resting = rest_w / platform.idle_w if rest_w < resting * platform.idle_w else resting
        waiting_w = max(floors.waiting_w[rack], floor_w)
        # A log has no phases. It computes wherever it is held down to a waiting rack's mean.
        least_w = waiting_w if rest_w > other_w + 1e-6 else floor_w
        lifted_w = busy * max(top_w, waiting_w) + max(other_w, resting * least_w)
        burnt_w += (lifted_w - racks.gpu_w[rack]) * racks.gpu_count[rack]
        racks.gpu_w[rack] = lifted_w
    into[floors.place] += burnt_w
    return moved > 0


@kernel
def ramp_limit_share(floor: Floor, floor_share: float, platform: Record) -> float:
    """Until the floor is reached, it limits a GPU from above as well."""
    if not floor.on or floor_share >= floor.share:
        return 1.0
    return max(floor_share, platform.idle_w / platform.limit_w)
