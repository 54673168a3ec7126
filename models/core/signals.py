"""What crosses the plant's edge: `Telemetry` out to controllers, `Command` back."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, Ints

JobState = Literal["waiting", "running", "paused", "stalled", "finished"]
Change = Literal["start", "stop", "checkpoint"]


class Keep(enum.Enum):
    KEEP = "keep"


KEEP = Keep.KEEP


class JobLayout(NamedTuple):
    priority: int
    compute_share: float
    gpu_limit_w: float  # means over its GPUs, which may be of several platforms
    gpu_min_w: float
    gpu_trough_w: float  # between compute phases; a cap below it bites all the time
    trough_s: float = 0.0  # how long that lasts; 0 for a trace
    compute_level: float = 1.0  # the most that its GPUs draw ÷ limit; a higher cap saves nothing


class StoreLayout(NamedTuple):
    """All units of one kind of store together."""

    energy_mwh: float
    power_mw: float
    target_soc: float


class JobShape(NamedTuple):
    """How a job's load moves, for a controller that looks ahead. Shares are of the GPUs' limit."""

    idle_share: float
    peak_share: float  # the most that its GPUs draw uncapped, apart from overshoot
    overshoot_share: float  # on top of that, as a compute phase begins
    overshoot_s: float
    swings: bool  # false for many small jobs, whose sum is steady
    checkpoints: bool  # whether its load falls for checkpoints
    notice_s: float  # how early its changes are announced; 0 for not at all


class InverterLayout(NamedTuple):
    """How site storage follows what it is asked for."""

    lag_s: float  # its delay and its time constant together
    taper_s: float
    round_trip_efficiency: float


class FloorLayout(NamedTuple):
    """The GPU floor's firmware, with the keys of its table."""

    share: float
    ramp_up_w_per_s: float
    ramp_down_w_per_s: float
    hold_s: float


class GridLimit(NamedTuple):
    """A limit on how the meter may move, with the keys of its table. One that is not set is 0."""

    kind: str
    max_mw: float
    window_s: float
    average_s: float
    low_hz: float
    high_hz: float
    combine: str


@dataclass(frozen=True, eq=False)
class Layout:
    """How the site is wired. Device 0 is the site; a parent comes before its children."""

    device_ids: tuple[str, ...]
    device_kinds: tuple[str, ...]
    device_parent: Ints  # -1 for the site
    device_rating_mw: Floats  # 0 for the site, which has a ceiling instead
    device_first_rack: Ints
    device_last_rack: Ints  # one past the last
    rack_job: Ints  # an index into `jobs`; negative for none
    rack_gpus: Floats  # working GPUs that answer to a cap
    rack_cap_min_w: Floats
    rack_cap_max_w: Floats
    jobs: dict[str, JobLayout]
    stores: dict[str, StoreLayout]
    job_shapes: dict[str, JobShape] = field(default_factory=dict)
    job_floor_shares: dict[str, float] = field(default_factory=dict)  # of the jobs that have one
    inverter: InverterLayout | None = None
    gpu_floor: FloorLayout | None = None  # while it is switched on
    limits: dict[str, GridLimit] = field(default_factory=dict)
    ceiling_window_s: float = 1.0  # the meter's trailing mean is judged over this
    cap_delay_s: float = 0.0  # from a cap command to its effect
    job_rated_mw: dict[str, float] = field(default_factory=dict)  # the weights of throughput
    job_overhead_mw: dict[str, float] = field(default_factory=dict)  # rated, beside working GPUs
    # A plant of an older release leaves this one empty.
    rack_full_gpus: Floats = field(default_factory=lambda: np.zeros(0))  # with its replica in

    def device_gpus(self) -> Floats:
        """[device, job]: the job's working GPUs that the device feeds."""
        by_rack = (self.rack_job[:, None] == np.arange(len(self.jobs))) * self.rack_gpus[:, None]
        running = np.vstack([np.zeros(len(self.jobs)), np.cumsum(by_rack, axis=0)])
        return running[self.device_last_rack] - running[self.device_first_rack]


class JobReading(NamedTuple):
    state: JobState  # from the scheduler, at once
    cap_w: float  # in force, mean over its GPUs
    power_mw: float  # polled: its racks' electronics
    gpu_w: float  # polled: mean over its GPUs
    rest_share: float  # polled: the share of the poll for which it did not train in full
    throughput: float  # polled


class DemandReading(NamedTuple):
    """An inference job's demand, from its load balancer and at once."""

    demand_share: float  # of what its racks can serve uncapped
    uncapped_w: float  # what a GPU would draw for that with no cap


class Notice(NamedTuple):
    """A change in a job's load, as the scheduler announces it."""

    job: str
    kind: Change
    in_s: float  # until it begins; 0 while it is overdue, and negative once it has begun
    duration_s: float  # of a start's or a stop's ramp, or of a checkpoint's pause
    spread_s: float  # how much later it may begin, since a checkpoint waits for a step to end


class StoreReading(NamedTuple):
    power_mw: float  # positive when discharging
    soc: float
    in_service_share: float = 1.0  # of its units, that no outage has stopped


class CoolingReading(NamedTuple):
    """A building at the instant of a poll. With AALC, the water's and the valves' fields are 0.

    In an air-cooled hall, the supply is the racks' inlet air, and the fans are the servers'.
    """

    gpu_max_c: float
    supply_max_c: float
    air_c: float  # in the cold aisle
    water_c: float  # as it leaves the dry coolers and chillers
    fan_share: float  # of the sidecars' or the dry coolers' full air flow
    valve_share: float
    power_mw: float
    throttled_racks: int
    supply_setpoint_c: float  # in force, after the dew-point guard
    water_setpoint_c: float
    air_setpoint_c: float
    kind: str = ""  # the building's `cooling`


class RackReadings(NamedTuple):
    power_kw: Floats  # polled, at the supply's input
    cap_w: Floats
    gpu_c: Floats  # polled: its hottest GPU


@dataclass(frozen=True, eq=False)
class Telemetry:
    """What a controller sees. A polled value is the mean over one poll, and arrives late."""

    time_s: float
    layout: Layout
    poll: int  # goes up by one with each poll that arrives
    poll_s: float
    grid_mw: float  # polled: the utility meter
    load_peak_mw: float  # polled: highest ceiling-window mean of the load behind site storage
    device_mw: Floats  # polled, in the layout's order; for the site, behind site storage
    device_hidden_mw: Floats  # polled: load that the rack stores beneath it carried instead
    device_age_s: Floats  # since each of those was read
    meter_mw: float  # the fast meter: the last step
    ceiling_mw: float
    next_ceiling_mw: float  # where an announced ceiling will end up
    next_ceiling_in_s: float  # and when it will be there
    next_ceiling_ramp_s: float  # the last part of that time, in which it moves
    utility_lost: bool  # some building is not wholly on good mains
    jobs: dict[str, JobReading]
    stores: dict[str, StoreReading]  # those that are switched on, in the last step
    site_storage_setpoint_mw: float  # what its inverter is asked for, by firmware or command
    site_storage_margin_mw: float  # how far under the ceiling its firmware holds the meter
    racks: RackReadings | None = None  # with `sensors.rack_detail`
    dry_bulb_c: float = 0.0  # polled, outdoors
    wet_bulb_c: float = 0.0
    gpu_max_c: float = 0.0  # polled: the highest in `cooling`
    supply_max_c: float = 0.0
    cooling: dict[str, CoolingReading] = field(default_factory=dict)  # by building that has any
    readings: dict[str, float] = field(default_factory=dict)  # by name: those of other devices
    voltage_pu: float = 1.0  # at the site bus, at once; 0 while it is dead
    frequency_hz: float = 60.0
    islanded: bool = False  # generators or site storage hold the bus, with no utility
    permanent_island: bool = False  # the site has none at all, so the ceiling is on its generators
    generation_mw: float = 0.0  # behind the meter, in the last step
    generation_available_mw: float = 0.0  # its dispatch, or in an island the most that it can give
    meter_peak_mw: float = 0.0  # polled from the fast meter: its highest ceiling-window mean
    notices: list[Notice] = field(default_factory=list)  # with `jobs.NAME.notice_s`, soonest first
    demand: dict[str, DemandReading] = field(default_factory=dict)  # by inference job

    def most_load_mw(self, ceiling_mw: float) -> float:
        """Return the most load that a ceiling and the generation that is left can carry."""
        available_mw = self.generation_available_mw
        if self.permanent_island:
            return min(ceiling_mw, available_mw)
        return available_mw if self.islanded else ceiling_mw + available_mw


@dataclass(frozen=True)
class Command:
    """What a controller asks for. What is left out stays; None hands it back to the firmware."""

    gpu_cap_w: float | Mapping[str, float | None] | Sequence[float] | Floats | Keep | None = KEEP
    """For all GPUs, by job, or by rack."""
    gpu_cap_share: float | Mapping[str, float | None] | Keep | None = KEEP
    """The same as a share of each GPU's limit, which is even across mixed platforms."""
    site_storage_mw: float | Keep | None = KEEP
    """Positive to discharge."""
    site_storage_measured_mw: float | Keep | None = KEEP
    """What a real inverter delivers, in place of the modelled one."""
    job_load_share: Mapping[str, float | None] | Keep = KEEP
    """By job, a real GPU's draw as a share of its limit, in place of the job's own shape."""
    supply_setpoint_c: float | Mapping[str, float | None] | Keep | None = KEEP
    """Of the coolant that goes to the racks, for all buildings or by building."""
    water_setpoint_c: float | Mapping[str, float | None] | Keep | None = KEEP
    """Of facility water, likewise."""
    air_setpoint_c: float | Mapping[str, float | None] | Keep | None = KEEP
    """The hall's supply air, likewise: what air handlers hold, or evaporation keeps it under."""
    meter_setpoint_mw: float | Keep | None = KEEP
    """What site storage holds the meter at. `site_storage_mw` counts before it."""
    gpu_floor_share: float | Mapping[str, float | None] | Keep | None = KEEP
    """Lowers the GPU floor to this share of the limit, for all jobs or by job."""
