"""The plant as Python sees it: the devices, the events that act on them, and the steps."""

from typing import Any

import numpy as np

from powerctl.models.cooling.exposure import Exposure
from powerctl.models.cooling.weather import Air
from powerctl.models.core.arrays import Floats
from powerctl.models.core.commands import Checker, CommandError, Commands, with_command
from powerctl.models.core.device import Fields, Opening, Shared, unite
from powerctl.models.core.events import End, Event, SetKey
from powerctl.models.core.ledger import SOURCE, USE
from powerctl.models.core.queue import Due, Rank
from powerctl.models.core.signals import Command, Layout, Telemetry
from powerctl.models.loads.metered import without_measured_parts
from powerctl.models.plant import threads
from powerctl.models.plant.devices import CHANNELS, DEVICES, PlantSpec, PlantState
from powerctl.models.plant.in_force import InForce, in_force
from powerctl.models.plant.warm_up import compiled_loop

MAX_SETTLING_PASSES = 60
_NO_ROWS = np.zeros((0, 0))
_TELEMETRY = frozenset(Telemetry.__annotations__)


class Plant(Shared):
    """The whole state of a run's equipment, as plain data. A copy of it is a plant of its own."""

    def __init__(
        self,
        spec: PlantSpec,
        traces: Any = None,
        air: Air | None = None,
        limits: Any = None,
        demands: Any = None,
    ) -> None:
        """`traces` has the `MeasuredShape` of each job with one, and `air` is a file's weather.

        `limits` has each `GridLimit` by name, which the plant only passes on to controllers.
        `demands` has the `DemandShape` of each inference job whose demand is to vary.
        """
        self.metered = any(each.scope == "site" for each in (traces or {}).values())
        self.scenario = without_measured_parts(spec) if self.metered else spec
        inputs = {
            "traces": traces or {},
            "air": air,
            "limits": limits or {},
            "demands": demands or {},
        }
        super().__init__(self.scenario, CHANNELS, inputs)
        for kind in DEVICES:
            self.devices[kind.name] = kind(self)
        self.active: dict[int, Event] = {}  # oldest first, by their numbers in the queue
        self.commands: Commands = {}
        self.clipped: set[str] = set()  # the fields of commands that were asked past their range
        self.threads = threads.thread_count(spec.rack_count, len(spec.topology.tables))
        self._work = threads.build_work()
        self._described: Any = None  # what the layout was made from
        self.in_force: InForce | None = None
        self.exposure = Exposure(self.spec.cooling, self.devices["weather"].opening)
        self._enforce()
        self._opening_j = self.stored_j()
        self.open_at(Command())

    def open_at(self, command: Command) -> None:
        """Before the first step: put a command in force at once, and settle under it."""
        self.apply(command, at_once=True)
        for _ in range(MAX_SETTLING_PASSES):
            self._derive()
            self.opening = Opening()
            for device in self.devices.values():
                device.settle(self.opening)
            if not self.opening.unsettled:
                break
        self._derive()
        self.devices["sensors"].open()

    def advance(self, rows: Floats, close: bool = False) -> int:
        """Take up to one step for each of `rows`, and fill it. Returns how many it took.

        The caller stops at the queue's next tick, and hands what is due there to `handle`.
        """
        loop, clock = compiled_loop(self.state), self.clock[0]
        if self.threads > 1 and len(rows) * len(self.racks.job) >= threads.RACK_STEPS_A_CALL:
            with threads.assisted(self._work, self.threads, loop, self.state, rows, False):
                taken: int = loop(self.state, rows, close, 0)
        else:
            taken = loop(self.state, rows, close, 0)
        self.tick += taken
        if clock["to_log"] and not clock["frame_steps"]:
            clock["to_log"] = False
            self._observe()
        return taken

    def close_frame(self) -> None:
        """Make this tick a frame boundary. Racks and devices change only at one."""
        if self.clock["frame_steps"].item():
            self.advance(_NO_ROWS, close=True)

    def schedule(self, event: Event) -> None:
        self.queue.add(self.spec.run.ticks(event.at_s or 0), Rank.BEGIN, "events", event)

    def handle(self, due: Due) -> None:
        """Do what a record of the queue stands for."""
        if due.rank <= Rank.ARRIVAL:
            return self.devices[due.owner].handle(due.item)
        self.close_frame()
        if due.rank == Rank.BEGIN:
            self._begin(due.number, due.item.model_copy())  # one object may be scheduled twice
        elif due.rank == Rank.NOTICE:
            event = self.active.pop(due.item)
            self._take_effect(due.item, event.model_copy(update={"notice_s": 0.0}))
        elif due.rank == Rank.END:
            self._end(*due.item)
        else:
            self.devices[due.owner].handle(due.item)
        self._derive()
        if due.rank not in (Rank.NOTICE, Rank.CAPS, Rank.FLEET):
            self._observe()

    def check(self, command: Command, strict: bool = False) -> set[str]:
        """Raise CommandError for a bad command. Returns the fields that would be clipped."""
        if not isinstance(command, Command):
            raise CommandError(f"expected a powerctl.Command, got {type(command).__name__}.")
        checker = Checker(strict)
        for device in self.devices.values():
            device.check(command, checker)
        return checker.clipped

    def apply(self, command: Command, at_once: bool = False) -> None:
        """Check a command, and send it to the equipment."""
        self.clipped |= self.check(command)
        self.close_frame()
        self.devices["caps"].send(command, at_once)
        if (commands := with_command(self.commands, command)) is not self.commands:
            self.commands, before = commands, self.in_force
            if self._enforce().inputs != (before and before.inputs):
                self._derive()

    def telemetry(self) -> Telemetry:
        polled = self.devices["sensors"].arrived
        fields = unite([polled, *[each.read(polled) for each in self.readable]])
        others = {name: fields.pop(name) for name in fields.keys() - _TELEMETRY}
        readings = {name: others[name] for name in sorted(others) if name[0] != "_"}
        fields |= {name: _read_only(fields[name]) for name in ("device_mw", "device_hidden_mw")}
        fields |= {name: dict(fields.get(name, ())) for name in ("cooling", "stores")}
        return Telemetry(**fields, layout=self.layout, readings=readings)

    def figures(self) -> Fields:
        """Return the summary's figures that need no series, which are cheap to read at any time."""
        own = {"duration_s": self.time_s, "step_s": self.spec.run.step_s}
        own["energy_balance_error"] = self.energy_balance_error()
        return unite([own, *(each.figures() for each in self.devices.values())])

    def stored_j(self) -> float:
        return sum(each.stored_j() for each in self.devices.values())

    def energy_balance_error(self) -> float:
        """Return what was supplied less every use, loss and gain in store, as a share of it."""
        signs = [each.sign for each in self.places if not each.per]
        used_j, supplied_j = (self.ledger.totals @ np.equal.outer(signs, (USE, SOURCE))).tolist()
        gained_j = self.stored_j() - self._opening_j
        return float(abs(supplied_j - used_j - gained_j) / max(used_j, abs(supplied_j), 1.0))

    def _begin(self, number: int, event: Event) -> None:
        if isinstance(event, End):
            return self._end_early(event)
        if event.needs_racks and self.metered:
            return self.note("event_skipped", event.target, event.kind)
        keys = event.model_dump(exclude={"kind", "at_s", "target"}, exclude_defaults=True)
        if isinstance(event, SetKey):
            keys = {keys.pop("key"): keys.pop("value")} | keys
        detail = ", ".join(f"{name}={value}".removesuffix(".0") for name, value in keys.items())
        self.note(event.kind, event.target, detail)
        if event.instant:
            next(each for each in self.devices.values() if type(event) in each.events).handle(event)
        elif notice_s := getattr(event, "notice_s", 0):
            self.active[number] = event
            self.queue.add(self.tick + self.spec.run.ticks(notice_s), Rank.NOTICE, "events", number)
            self._enforce()
        else:
            self._take_effect(number, event)

    def _take_effect(self, number: int, event: Event) -> None:
        self.active[number] = event
        if isinstance(event, SetKey) and event in self._enforce().refused:
            del self.active[number]
        elif event.duration_s is not None:
            end_tick = self.tick + self.spec.run.period_ticks(event.duration_s)
            self.queue.add(end_tick, Rank.END, "events", (number, event))
        else:  # it lasts, so what it replaces can never count again
            for earlier in [*self.active][:-1]:
                if event.replaces(self.active[earlier]):
                    del self.active[earlier]
        self._enforce()

    def _end(self, number: int, event: Event) -> None:
        self.note(f"{event.kind}_end", event.target, getattr(event, "key", ""))
        self.active.pop(number, None)
        self._enforce()

    def _end_early(self, end: End) -> None:
        ended = {number: each for number, each in self.active.items() if end.ends(each)}
        self.queue.drop(
            lambda due: (
                (due.rank == Rank.NOTICE and due.item in ended)
                or (due.rank == Rank.END and due.item[0] in ended)
            )
        )
        for number, event in ended.items():
            self._end(number, event)
        if not ended:
            self.note("end_missed", end.target, f"no such {end.event} is active")

    def _enforce(self) -> InForce:
        """Compute what is in force, and hand each device its setting if that has changed."""
        known, devices = self.in_force, self.devices.values()
        now = in_force(self.scenario, devices, [*self.active.values()], self.commands, known)
        self.in_force, self.spec = now, now.spec
        self.exposure.follow(now.spec.cooling, now.settings["weather"], self.time_s)
        for event, reason in now.refused.items():
            if known and event not in known.refused:
                self.note("set_refused", None, reason)
        for device in devices:
            if not known or now.settings[device.name] is not known.settings[device.name]:
                device.follow(now.settings[device.name])
        states = (each.state for each in devices)
        self.state = PlantState(self.clock, self.racks, self.ledger, self._work, *states)
        return now

    def _derive(self) -> None:
        """Work out the racks' loads and the layout again. This follows every outside change."""
        self.clock["derive"] = True
        self.advance(_NO_ROWS)
        sets = self.in_force and self.in_force.inputs["set"]
        described = sets, self.racks.job.tobytes(), self.racks.working_gpus.tobytes()
        if described != self._described:
            self._described = described
            fields = unite(each.layout() for each in self.devices.values())
            self.layout = Layout(**{name: _read_only(value) for name, value in fields.items()})

    def _observe(self) -> None:
        for device in self.devices.values():
            device.observe()


def _read_only(value: Any) -> Any:
    """Return a copy of an array that a controller cannot change for those that come after it."""
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.setflags(write=False)
    return value
