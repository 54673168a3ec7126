"""The site bus: its RMS voltage and its frequency, and whether it is live."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats, Record, Records, record_type
from powerctl.models.core.commands import Commands
from powerctl.models.core.compiled import kernel
from powerctl.models.core.device import Device, Fields, Opening
from powerctl.models.core.events import Event
from powerctl.models.core.ledger import SOURCE, Channel, book
from powerctl.models.core.parameters import Parameters
from powerctl.models.core.spec import Spec
from powerctl.models.sources.utility import (
    NO_SOLUTION,
    STIFF,
    FrequencyExcursion,
    Utility,
    VoltageDip,
    constant_power_pu,
    current_limited_pu,
)

GENERATION = Channel("generation_mw", SOURCE)
NOW = record_type(
    floats="""voltage_pu meter_voltage_pu frequency_hz nominal_hz speed_pu import_w
    voltage_min_pu voltage_max_pu frequency_min_hz frequency_max_hz collapse_w""",
    flags="live islanded collapsed blacked_out",
)
"""The bus as other devices read it, at a frame boundary. It is true of the step that comes next.

It is not `live` after a voltage collapse, nor without the utility unless generators or site storage
hold an island. So a `utility_loss` of the whole site reaches the buildings through `live` alone.
A bus that is not live has 0 pu and 0 Hz. A dip, even to 0 pu, leaves it live.
`speed_pu` is the frequency's error, as a share of the nominal.
"""


class Grid(NamedTuple):
    """The utility as it is in force. Each drop is for one watt of net import."""

    nominal_hz: float
    frequency_hz: float
    source_pu: float  # behind the grid's impedance, or in a dip at the meter
    along_per_w: float  # from there to the bus
    across_per_w: float
    transformer_along_per_w: float
    transformer_across_per_w: float
    current_limit_pu: float
    connected: bool
    dipping: bool


GRID = record_type(floats=" ".join(Grid._fields[:-2]), flags=" ".join(Grid._fields[-2:]))


class Bus(NamedTuple):
    now: Records
    grid: Records
    places: tuple[int, ...]


class SiteBus(Device):
    name, events, heeds = "bus", (VoltageDip, FrequencyExcursion), ("utility_loss",)
    channels = (GENERATION, *map(Channel, ("voltage_pu", "meter_voltage_pu", "frequency_hz")))

    class Tables(Parameters):
        utility: Utility | None = None

    @classmethod
    def check_keys(cls, spec: Spec) -> None:
        (spec.utility or STIFF).check(spec)

    def build(self, spec: Spec) -> Bus:
        now = np.zeros(1, NOW)
        now["voltage_min_pu"] = now["frequency_min_hz"] = math.inf
        self._logged_collapse = False
        return Bus(now, np.zeros(1, GRID), self.places)

    def in_force(self, spec: Spec, events: Sequence[Event], commands: Commands) -> Grid:
        keys: Utility = spec.utility or STIFF
        dips = [each.voltage_pu for each in events if isinstance(each, VoltageDip)]
        moved = [each.frequency_hz for each in events if isinstance(each, FrequencyExcursion)]
        lost = any(each.kind in self.heeds and each.target in (None, "site") for each in events)
        # (R + jX)(P − jQ) has RP + XQ as its real part, and XP − RQ as its imaginary part.
        va_per_w = complex(1, -math.tan(math.acos(spec.site.power_factor or keys.power_factor)))
        transformer = keys.transformer_per_va() * va_per_w
        whole = transformer + (0 if dips else keys.grid_per_va() * va_per_w)
        return Grid(
            *(keys.frequency_hz, [keys.frequency_hz, *moved][-1], [1.0, *dips][-1]),
            *(whole.real, whole.imag, transformer.real, transformer.imag, keys.current_limit_pu),
            connected=keys.connected and not lost,
            dipping=bool(dips),
        )

    def follow(self, setting: Grid) -> None:
        """A dead bus stays dead until the utility returns from a loss."""
        if self.setting and setting.connected and not self.setting.connected:
            self.state.now[["collapsed", "blacked_out"]] = False, False
            self._logged_collapse = False
        self.setting = self.state.grid[0] = setting
        self.state.now["nominal_hz"] = setting.nominal_hz

    def settle(self, opening: Opening) -> None:
        self.state.now["import_w"] = opening.load_w - opening.supplied_w

    def observe(self) -> None:
        now, grid = self.state.now[0], self.setting
        if now["collapsed"] and not self._logged_collapse:
            self._logged_collapse = True
            along = math.copysign(1, now["collapse_w"]) * grid.along_per_w
            most_mw = 0.5e-6 / (along + math.hypot(grid.along_per_w, grid.across_per_w))
            detail = f"the grid and the transformer carry at most {most_mw:,.4g} MW, "
            detail += f"and were asked for {abs(now['collapse_w']) / 1e6:,.4g} MW"
            self.shared.note("voltage_collapse", "site", detail)

    def read(self, polled: Fields) -> Fields:
        now = self.state.now
        return {name: now[name].item() for name in ("voltage_pu", "frequency_hz", "islanded")}

    def figures(self) -> Fields:
        """The extremes are those of the steps in which the bus was live."""
        now, names = (
            self.state.now,
            "voltage_min_pu voltage_max_pu frequency_min_hz frequency_max_hz",
        )
        ever_live = math.isfinite(now["voltage_min_pu"].item())
        return {name: now[name].item() if ever_live else None for name in names.split()}


@kernel
def _solve(now: Record, grid: Record) -> bool:
    """Set the voltages and the frequency. Returns whether the net import is past the nose."""
    if not now.live:
        now.voltage_pu = now.meter_voltage_pu = now.frequency_hz = 0.0
        return False
    if now.islanded:  # the exciters and the inverter are taken to hold the voltage
        now.voltage_pu = now.meter_voltage_pu = 1.0
        now.frequency_hz = grid.nominal_hz * (1.0 + now.speed_pu)
        return False
    now.frequency_hz, now.speed_pu = grid.frequency_hz, grid.frequency_hz / grid.nominal_hz - 1.0
    now.voltage_pu = now.meter_voltage_pu = grid.source_pu
    if grid.along_per_w == 0.0:
        return False
    along_pu, across_pu = grid.along_per_w * now.import_w, grid.across_per_w * now.import_w
    voltage_pu = constant_power_pu(grid.source_pu, along_pu, across_pu)
    if grid.dipping or voltage_pu == NO_SOLUTION:
        limit = grid.current_limit_pu
        now.voltage_pu = current_limited_pu(grid.source_pu, along_pu, across_pu, limit)
        return not grid.dipping
    current = now.import_w / voltage_pu
    along_pu = voltage_pu + grid.transformer_along_per_w * current
    across_pu = grid.transformer_across_per_w * current
    now.voltage_pu, now.meter_voltage_pu = voltage_pu, math.sqrt(along_pu**2 + across_pu**2)
    return False


@kernel
def switch_bus(bus: Bus, formed: bool) -> None:
    """After a change at a frame boundary. `formed` says whether the site could hold an island."""
    now, grid = bus.now[0], bus.grid[0]
    now.islanded = formed and not (grid.connected or now.collapsed or now.blacked_out)
    now.live = now.islanded or (grid.connected and not now.collapsed)
    _solve(now, grid)


@kernel
def step_bus(bus: Bus, import_w: float, generation_w: float, values: Floats) -> bool:
    """Solve and book one step. Returns whether the voltage collapsed in it."""
    now = bus.now[0]
    now.import_w = import_w
    collapsing = _solve(now, bus.grid[0])
    if collapsing:
        now.collapsed, now.live, now.collapse_w = True, False, import_w
        now.voltage_pu = now.meter_voltage_pu = now.frequency_hz = 0.0
    if now.live:
        now.voltage_min_pu = min(now.voltage_min_pu, now.voltage_pu)
        now.voltage_max_pu = max(now.voltage_max_pu, now.voltage_pu)
        now.frequency_min_hz = min(now.frequency_min_hz, now.frequency_hz)
        now.frequency_max_hz = max(now.frequency_max_hz, now.frequency_hz)
    book(values, bus.places, (generation_w, now.voltage_pu, now.meter_voltage_pu, now.frequency_hz))
    return collapsing
