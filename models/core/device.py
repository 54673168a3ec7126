"""The contract that every device keeps, and what devices share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.models.core.clock import CLOCK
from powerctl.models.core.commands import Checker, Commands
from powerctl.models.core.events import Event
from powerctl.models.core.ledger import Channel, arrange, build_ledger
from powerctl.models.core.parameters import Parameters
from powerctl.models.core.queue import Queue
from powerctl.models.core.racks import build_racks
from powerctl.models.core.signals import Command
from powerctl.models.core.spec import Spec

J_PER_MWH = 3.6e9
Fields = dict[str, Any]
"""A device's part of the layout, the telemetry or the summary. Where several devices give the same
field, their dictionaries are united and their numbers are added."""


def unite(parts: Iterable[Fields]) -> Fields:
    whole: Fields = {}
    for part in filter(None, parts):
        for name, value in part.items():
            if name in whole:
                had = whole[name]
                value = unite((had, value)) if isinstance(had, dict) else had + value
            whole[name] = value
    return whole


class Entry(NamedTuple):
    """A line of the event log."""

    time_s: float
    kind: str
    target: str
    detail: str


class Shared:
    """The part of the plant that every device may use."""

    def __init__(self, spec: Spec, channels: Iterable[Channel], inputs: dict[str, Any]) -> None:
        self.spec, self.tick = spec, 0  # the keys in `spec` are those in force
        self.inputs = inputs  # what was read from the scenario's files
        self.clock = np.zeros(1, CLOCK)
        self.clock["step_s"], self.clock["frame_ticks"] = spec.run.step_s, spec.run.frame_ticks
        self.racks, self.queue = build_racks(spec), Queue()
        self.places, self.columns = arrange(channels, spec)
        self.ledger = build_ledger(self.places, self.columns, spec)
        self.rated_w = np.zeros(len(spec.topology.ids))  # by node, the most that hangs on it
        self.devices: dict[str, Any] = {}
        self.polled: list[Any] = []  # those that have a `poll`, since most have none
        self.readable: list[Any] = []  # and a `read`
        self.log: list[Entry] = []

    @property
    def time_s(self) -> float:
        return self.spec.run.seconds(self.tick)

    def note(self, kind: str, target: str | None = None, detail: str = "") -> None:
        self.log.append(Entry(self.time_s, kind, target or "", detail))

    def total_j(self, *names: str) -> float:
        """Return the energy so far of those series columns together."""
        return float(sum(self.ledger.totals[self.columns[name]] for name in names))

    def mean_mw(self, name: str) -> float:
        return self.total_j(name) / 1e6 / (self.time_s or 1)


@dataclass
class Opening:
    """The steady state in which a run opens. Each device fills in its part, in the list's order."""

    # By rack.
    top_w: Any = None  # a GPU's highest draw
    busy_s: Any = None  # how long it stays there
    period_s: Any = None
    deviation_w: Any = None  # the standard deviation over time of the rack's load
    shaved_w: Any = 0.0  # what its stores take off its mean load; negative in a recharge
    # For the site.
    earlier_s: Any = None  # by step of the ceiling's window; see `loads.opening.earlier_surplus_s`
    earlier_pause_w: Any = 0.0  # likewise; see `loads.opening.earlier_pause_w`
    cooling_w: Any = None  # by node
    building_w: Any = None  # by building, what it draws from the bus
    load_w: float = 0.0  # behind site storage
    peak_w: float = 0.0
    supplied_w: float = 0.0  # the part of that load which site storage carries
    generation_w: float = 0.0  # and the part that generators carry
    islanded: bool = False
    unsettled: bool = False  # set by a device that changed the racks' caps, for another pass


class Poll(NamedTuple):
    """One poll of the sensors. The first is of the settled plant, and has no period."""

    period_s: float
    averaged: bool
    bias_mw: float  # the reading in MW for each true watt
    noisy_mw: Floats  # the same by node, with noise
    counters: dict[str, Any]

    def mean(self, name: str, total: Any, settled: Any = 0.0) -> Any:
        """Return the rate at which a running total rose since the last poll."""
        before, self.counters[name] = self.counters.get(name), np.array(total)
        return (total - before) / self.period_s if self.period_s else settled + 0 * total


class Device:
    """One kind of equipment, with all of its parts. `plant/devices.py` lists them.

    A device holds only plain data, and no view of an array, so that a copy of it is whole. Its
    `state` is a named tuple that the compiled loop passes to its kernels as `plant.NAME`.
    """

    name: ClassVar[str]
    Tables: ClassVar[Any] = Parameters
    """Its tables in a scenario. Its setting may depend on no live key outside them."""
    BuildingTables: ClassVar[Any] = Parameters
    """Likewise, its keys and tables inside each `[buildings.NAME]`."""
    events: ClassVar[tuple[type[Event], ...]] = ()
    heeds: ClassVar[tuple[str, ...]] = ()
    """The kinds of other devices' events that `in_force` is given beside its own."""
    commands: ClassVar[tuple[str, ...]] = ()
    """The fields of `Command` that stay in force until the next one."""
    channels: ClassVar[tuple[Channel, ...]] = ()
    state: Any = None
    setting: Any = None
    """What is in force, as `in_force` last gave it."""

    def __init__(self, shared: Shared) -> None:
        self.shared, self.racks = shared, shared.racks
        self.places = tuple(shared.places[each] for each in self.channels)
        self.state = self.build(shared.spec)
        shared.polled += [self] * (type(self).poll is not Device.poll)
        shared.readable += [self] * (type(self).read is not Device.read)

    @property
    def spec(self) -> Spec:
        """The scenario's tables, with the keys as they are in force."""
        return self.shared.spec

    @classmethod
    def check_keys(cls, spec: Spec) -> None:
        """Raise SpecError if its keys do not fit the rest of the scenario."""

    def build(self, spec: Spec) -> Any:
        """Return its state. A field named `setting` is filled in by `follow`."""

    def in_force(self, spec: Spec, events: Sequence[Any], commands: Commands) -> Any:
        """Return its setting under the keys in force, its active events and the latest commands.

        This changes nothing, and reads nothing that changes. Events come oldest first.
        """

    def follow(self, setting: Any) -> None:
        """Take on a new setting. A device that reacts to a change compares it with the old here."""
        self.setting = setting
        if hasattr(self.state, "setting"):
            self.state = self.state._replace(setting=setting)

    def settle(self, opening: Opening) -> None:
        """Put its state at the equilibrium of the opening load."""

    def handle(self, item: Any) -> None:
        """Act on one of its own records in the queue, or on an instant event."""

    def observe(self) -> None:
        """Log what has happened to it. This follows each event, and each frame that asks."""

    def check(self, command: Command, checker: Checker) -> None:
        """Raise CommandError if it cannot act on its fields of a command."""

    def layout(self) -> Fields:
        """Return its part of the `Layout`."""
        return {}

    def poll(self, poll: Poll) -> Fields:
        """Return its polled readings, which reach `Telemetry` late and can be lost.

        A name that is no field of `Telemetry` goes into its `readings`, unless it starts with an
        underscore. One that starts with `device_` is by node, and one with `_rack_` by rack.
        """
        return {}

    def read(self, polled: Fields) -> Fields:
        """Return the readings that reach `Telemetry` at once. `polled` is the newest poll."""
        return {}

    def stored_j(self) -> float:
        """Return the electrical energy that it holds."""
        return 0.0

    def figures(self) -> Fields:
        """Return its part of the summary."""
        return {}
