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
from powerctl.models.core.ledger import IT, SOURCE, UNSERVED, USE, Channel, book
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
LOADS = (IT, *(Channel(name, USE) for name in ("cooling_mw", "network_mw", "loss_mw")))
EXTREMES = ("voltage_min_pu", "voltage_max_pu", "frequency_min_hz", "frequency_max_hz")
NOW = record_type(
    floats="""voltage_pu meter_voltage_pu frequency_hz nominal_hz speed_pu mean_speed_pu
    load_w import_w generation_w available_w inertia_j lost_w last_available_w
    voltage_min_pu voltage_max_pu frequency_min_hz frequency_max_hz generation_peak_w""",
    ints="island_ticks",
    flags="live islanded permanent_island collapsed blacked_out island_failed overloaded",
)
"""The bus as other devices read it, at a frame boundary. It is true of the step that comes next.

It is not `live` after a voltage collapse, nor without the utility unless generators or site storage
hold an island. So a `utility_loss` of the whole site reaches the buildings through `live` alone.
A bus that is not live has 0 pu and 0 Hz. A dip, even to 0 pu, leaves it live.

`speed_pu` is the frequency's error as a share of the nominal, and `inertia_j` is Σ(H S) of the
generators that run. `available_w` is their dispatch, or in an island the most that they can give.
`lost_w` is the load at a collapse or a blackout. Site storage is `overloaded` if it holds an island
alone and cannot carry it.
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
    transfer_limit_pu: float
    connected: bool
    permanent_island: bool
    dipping: bool


GRID = record_type(floats=" ".join(Grid._fields[:-3]), flags=" ".join(Grid._fields[-3:]))


class Bus(NamedTuple):
    now: Records
    grid: Records
    places: tuple[int, ...]


class SiteBus(Device):
    name, events, heeds = "bus", (VoltageDip, FrequencyExcursion), ("utility_loss",)
    channels = (
        GENERATION,
        *map(Channel, ("voltage_pu", "meter_voltage_pu", "frequency_hz")),
        *(UNSERVED, *LOADS),
    )

    class Tables(Parameters):
        utility: Utility | None = None

    @classmethod
    def check_keys(cls, spec: Spec) -> None:
        (spec.utility or STIFF).check(spec)

    def build(self, spec: Spec) -> Bus:
        now = np.zeros(1, NOW)
        now["voltage_min_pu"] = now["frequency_min_hz"] = math.inf
        now["permanent_island"] = spec.is_island
        self._logged = {"collapsed": False, "island_failed": False, "islanded": False}
        self._logged["islanded"] = spec.is_island
        return Bus(now, np.zeros(1, GRID), self.places)

    def in_force(self, spec: Spec, events: Sequence[Event], commands: Commands) -> Grid:
        keys: Utility = spec.utility or STIFF
        dips = [each.voltage_pu for each in events if isinstance(each, VoltageDip)]
        moved = [each.frequency_hz for each in events if isinstance(each, FrequencyExcursion)]
        lost = any(each.kind in self.heeds and each.target in (None, "site") for each in events)
        va_per_w = keys.va_per_w(spec)
        transformer = keys.transformer_per_va() * va_per_w
        whole = transformer + (0 if dips else keys.grid_per_va() * va_per_w)
        return Grid(
            *(keys.frequency_hz, [keys.frequency_hz, *moved][-1], [1.0, *dips][-1]),
            *(whole.real, whole.imag, transformer.real, transformer.imag, keys.current_limit_pu),
            transfer_limit_pu=keys.transfer_limit_pu,
            connected=keys.connected and not lost,
            permanent_island=not keys.connected,
            dipping=bool(dips),
        )

    def follow(self, setting: Grid) -> None:
        """A dead bus stays dead until the utility returns from a loss."""
        if self.setting and setting.connected and not self.setting.connected:
            self.state.now[["collapsed", "blacked_out", "island_failed"]] = False, False, False
        self.setting = self.state.grid[0] = setting
        self.state.now["nominal_hz"] = setting.nominal_hz

    def settle(self, opening: Opening) -> None:
        now = self.state.now
        now["load_w"], now["generation_w"] = opening.load_w, opening.generation_w
        now["import_w"] = opening.load_w - opening.supplied_w - opening.generation_w

    def observe(self) -> None:
        now, before = self.state.now[0], self._logged
        self._logged = {name: bool(now[name]) for name in before}
        new = {name for name in before if now[name] and not before[name]}
        if "islanded" in new:
            holder = "generators" if now["inertia_j"] else "site storage"
            detail = f"{now['load_w'] / 1e6:,.4g} MW of load passed to "
            self.shared.note(
                "islanded", "site", f"{detail}{now['available_w'] / 1e6:,.4g} MW of {holder}"
            )
        if "collapsed" in new:
            self.shared.note("voltage_collapse", "site", self._collapse_words(now["lost_w"]))
        if "island_failed" in new:
            self.shared.note("island_blackout", "site", self._blackout_words(now))

    def _collapse_words(self, import_w: float) -> str:
        most_mw = (self.spec.utility or STIFF).most_mw(self.spec, import_w > 0)
        words = f"the grid and the transformer carry at most {most_mw:,.4g} MW, "
        return f"{words}and were asked for {abs(import_w) / 1e6:,.4g} MW"

    def _blackout_words(self, now: Record) -> str:
        load = f"{now['lost_w'] / 1e6:,.4g} MW of load"
        supply = f"{now['last_available_w'] / 1e6:,.4g} MW"
        last = self.shared.log[-1] if self.shared.log else None
        if last and last.kind == "frequency_trip" and last.time_s == self.shared.time_s:
            words = f"{last.detail}, with {load} on {supply} of generators"
            peak_w = now["generation_peak_w"]
            if now["lost_w"] < now["last_available_w"] < peak_w:  # it tripped in a trough
                words += f", which had carried peaks of {peak_w / 1e6:,.4g} MW"
            return words
        store = self.shared.devices["site_storage"]
        if store.setting.on and store.setting.forming and store.setting.in_service[0]:
            soc = store.stored_j() / store.setting.cell.capacity_j
            size = f"{store.keys.power_mw:,g} MW and {soc:.0%} of its charge"
            if now["lost_w"] < store.setting.cell.power_w and soc > 0.01:
                load = f"the peaks of {load}"  # which came earlier in the frame
            return f"site storage, with {size}, could not carry {load} alone"
        return f"no generator or grid-forming store was left for {load}"

    def read(self, polled: Fields) -> Fields:
        now = self.state.now
        fields = {
            name: now[name].item()
            for name in ("voltage_pu", "frequency_hz", "islanded", "permanent_island")
        }
        return fields | {
            "generation_mw": now["generation_w"].item() / 1e6,
            "generation_available_mw": now["available_w"].item() / 1e6,
        }

    def figures(self) -> Fields:
        """The extremes are those of the steps in which the bus was live."""
        now = self.state.now[0]
        ever_live = math.isfinite(now["voltage_min_pu"])
        return {name: float(now[name]) if ever_live else None for name in EXTREMES} | {
            "generation_peak_mw": float(now["generation_peak_w"] / 1e6),
            "islanded_s": self.spec.run.seconds(int(now["island_ticks"])),
        }


@kernel
def solve_bus(now: Record, grid: Record) -> bool:
    """Set the voltages and the frequency. Returns whether the net import is past the nose."""
    if not now.live:
        now.voltage_pu = now.meter_voltage_pu = now.frequency_hz = 0.0
        return False
    if now.islanded:  # the exciters and the inverter are taken to hold the voltage
        now.voltage_pu = now.meter_voltage_pu = 1.0
        now.frequency_hz = grid.nominal_hz * (1.0 + now.mean_speed_pu)
        return False
    now.frequency_hz = grid.frequency_hz
    now.speed_pu = now.mean_speed_pu = grid.frequency_hz / grid.nominal_hz - 1.0
    now.voltage_pu = now.meter_voltage_pu = grid.source_pu
    if grid.along_per_w == 0.0:
        return False
    along_pu, across_pu = grid.along_per_w * now.import_w, grid.across_per_w * now.import_w
    if grid.dipping:
        limit = grid.current_limit_pu
        now.voltage_pu = current_limited_pu(grid.source_pu, along_pu, across_pu, limit)
        return False
    voltage_pu = constant_power_pu(grid.source_pu, along_pu, across_pu)
    if voltage_pu == NO_SOLUTION:
        return True  # at a boundary the voltage stays up, or racks would drop and hide the collapse
    current = now.import_w / voltage_pu
    along_pu = voltage_pu + grid.transformer_along_per_w * current
    across_pu = grid.transformer_across_per_w * current
    now.voltage_pu, now.meter_voltage_pu = voltage_pu, math.sqrt(along_pu**2 + across_pu**2)
    return False


@kernel
def step_bus(bus: Bus, import_w: float, values: Floats) -> bool:
    """Solve and book one step. Returns whether the voltage collapsed, or an inverter gave way.

    An island imports nothing. What neither its inverter nor the buildings' batteries can give is
    unserved until the frame ends.
    """
    now, unserved = bus.now[0], bus.places[-5]
    if now.islanded and import_w > 0.0:
        now.overloaded = True
        for load in bus.places[-4:]:
            short_w = min(import_w, values[load])
            book(values, (unserved, load), (short_w, -short_w))
            import_w -= short_w
    now.import_w = import_w
    collapsing = solve_bus(now, bus.grid[0])
    if collapsing:
        now.collapsed, now.live, now.lost_w = True, False, import_w
        now.voltage_pu = now.meter_voltage_pu = now.frequency_hz = 0.0
    if now.live:
        now.voltage_min_pu = min(now.voltage_min_pu, now.voltage_pu)
        now.voltage_max_pu = max(now.voltage_max_pu, now.voltage_pu)
        now.frequency_min_hz = min(now.frequency_min_hz, now.frequency_hz)
        now.frequency_max_hz = max(now.frequency_max_hz, now.frequency_hz)
    now.generation_peak_w = max(now.generation_peak_w, now.generation_w)
    now.island_ticks += now.islanded
    booked = now.generation_w, now.voltage_pu, now.meter_voltage_pu, now.frequency_hz
    book(values, bus.places, booked)
    return collapsing or now.overloaded
