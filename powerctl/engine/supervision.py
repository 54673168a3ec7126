"""Calls a controller on its period, and carries its commands to the plant."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from powerctl.controllers.base import Controller, ControllerError
from powerctl.controllers.capping import Capping
from powerctl.controllers.dimmer import Dimmer
from powerctl.controllers.loading import BuiltIn, describe, make_controller
from powerctl.controllers.predictive.controller import Predictive
from powerctl.controllers.settling import settler_of
from powerctl.controllers.static import Static
from powerctl.controllers.three_band import ThreeBand
from powerctl.engine.beside_peers import BuiltInBesidePeers
from powerctl.errors import InputError
from powerctl.models.core.commands import CommandError
from powerctl.models.core.queue import Rank
from powerctl.models.core.signals import Command, Telemetry
from powerctl.models.plant.plant import Plant
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario

MAX_SETTLING_MOVES = 200
SETTLED_W = 0.02
_POLLED = (Dimmer, ThreeBand)


class Supervisor:
    """Holds the controller that was passed in, or else the one that the scenario names now."""

    def __init__(
        self, scenario: Scenario, controller: Controller | None, inputs: InputFiles
    ) -> None:
        self._settings, self._source, self._inputs = scenario.controller, scenario.source, inputs
        self._taken: list[str] = []  # the actuators that peers own
        if isinstance(controller, BuiltInBesidePeers):
            self._taken, controller = controller.taken, None
        self._given = controller is not None
        self._wrapped: Any = None  # the controller within this one that gave the opening caps
        self.warnings: list[str] = []
        self.period_ticks = scenario.run.period_ticks(scenario.controller.period_s)
        if controller is None:
            self._load()
        elif isinstance(controller, type) or not callable(getattr(controller, "step", None)):
            raise InputError("controller: pass an instance that has a step(telemetry) method.")
        else:
            self.controller, self.name = controller, type(controller).__name__

    def follow(self, plant: Plant) -> None:
        """Take on the keys in force. A new kind of controller starts afresh."""
        before, settings = self._settings, plant.spec.controller
        self._settings = settings
        if self._given or settings is before:
            return
        if settings.kind != before.kind:
            if isinstance(self.controller, Predictive):
                plant.apply(self.controller.released())
            self._load()
            self._plan(plant, plant.tick)
        elif isinstance(self.controller, BuiltIn):
            self.controller.settings = settings

    def _plan(self, plant: Plant, from_tick: int) -> None:
        self._due_tick = from_tick + -from_tick % self.period_ticks
        plant.queue.add(self._due_tick, Rank.CONTROL, "controller")

    def _load(self) -> None:
        try:
            self.controller = make_controller(
                self._settings, self._inputs.code_of(self._settings.kind)
            )
        except ControllerError as error:
            raise InputError(f"{self._source}: controller.kind: {error}") from error
        if isinstance(self.controller, Predictive) and self._taken:
            self.controller.keep_off(self._taken)
        self.name, self._wrapped = Path(self._settings.kind).name, None

    def open(self, plant: Plant) -> None:
        """Settle the plant under the opening caps, and queue the first call."""
        self._plan(plant, 0)
        if self._settings.initial_cap_w is not None:
            plant.open_at(Command(gpu_cap_w=self._settings.initial_cap_w))
        elif (settler := settler_of(self.controller)) is not None:
            self._wrapped = None if settler is self.controller else settler
            for _ in range(MAX_SETTLING_MOVES):
                before_w = plant.racks.cap_w.copy()
                self._settle_once(plant, settler)
                if abs(plant.racks.cap_w - before_w).max() < SETTLED_W:
                    break

    def _settle_once(self, plant: Plant, settler: Any) -> None:
        command = self._ask(settler.settle, plant, "in settle")
        self._send(plant.open_at, command, "in settle")

    def _ask(self, method: Callable[[Telemetry], Any], plant: Plant, when: str) -> Any:
        telemetry = plant.telemetry()
        try:
            return method(telemetry)
        except ControllerError:
            raise
        except (Exception, SystemExit) as error:
            what = f"Controller {self.name} raised {when}: {describe(error)}."
            raise ControllerError(what) from error

    def _send(self, apply: Callable[[Command], None], command: Command | None, when: str) -> None:
        if command is not None:
            try:
                apply(command)
            except CommandError as error:
                what = f"Controller {self.name} returned nonsense {when}: {error}"
                raise ControllerError(what) from None

    def step(self, plant: Plant) -> None:
        """Call the controller, unless this record was left in the queue by one that it replaced."""
        if plant.tick != self._due_tick:
            return
        plant.close_frame()
        # These act only on a new poll, and calls in between would be much of a small site's cost.
        on_frames = self.period_ticks % plant.spec.run.frame_ticks == 0
        idle = type(self.controller) is Static and self._settings.kind == "none"
        waits = on_frames and (idle or type(self.controller) in _POLLED)
        self._plan(plant, plant.devices["sensors"].next_arrival_tick() if waits else plant.tick + 1)
        when = f"at {plant.time_s:g} s"
        command = self._ask(self.controller.step, plant, when)
        while isinstance(self.controller, Predictive) and self.controller.notes:
            kind, detail = self.controller.notes.pop(0)
            plant.note(kind, None, detail)
        wrapped, self._wrapped = self._wrapped, None
        if isinstance(wrapped, Capping) and wrapped.poll < 0:
            self.warnings.append(
                f"The run opened at the caps of the {type(wrapped).__name__} that {self.name} "
                "holds, but its first step did not call it. To open otherwise, give it a settle "
                "method and opens_settled = True, or set controller.initial_cap_w."
            )
        self._send(plant.apply, command, when)
