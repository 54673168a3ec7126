"""Calls a controller on its period, and carries its commands to the plant."""

from dataclasses import dataclass

from powerctl.controllers.base import Controller, ControllerError
from powerctl.controllers.dimmer import Dimmer
from powerctl.controllers.loading import BuiltIn, describe
from powerctl.controllers.three_band import ThreeBand
from powerctl.models.core.signals import Command
from powerctl.models.plant.actuators import CommandError
from powerctl.models.plant.plant import Plant

MAX_SETTLING_MOVES = 200
SETTLED_W = 0.02
_POLLED = (Dimmer, ThreeBand)


@dataclass
class Supervisor:
    controller: Controller
    name: str
    period_ticks: int

    def open(self, plant: Plant, initial_cap_w: float | None) -> None:
        """Settle the plant under the opening caps."""
        if initial_cap_w is not None:
            plant.open_at(Command(gpu_cap_w=initial_cap_w))
        elif isinstance(self.controller, BuiltIn):
            for _ in range(MAX_SETTLING_MOVES):
                before_w = plant.state.racks.cap_w.copy()
                plant.open_at(self.controller.settle(plant.telemetry()))
                if abs(plant.state.racks.cap_w - before_w).max() < SETTLED_W:
                    break

    def step(self, plant: Plant) -> None:
        # These act once a poll, and in between gathering telemetry is most of a small site's cost.
        answered = getattr(self.controller, "poll", None)
        if type(self.controller) in _POLLED and answered == plant.poller.arrived(plant.tick).number:
            return
        telemetry = plant.telemetry()
        try:
            command = self.controller.step(telemetry)
        except ControllerError:
            raise
        except (Exception, SystemExit) as error:
            what = f"Controller {self.name} raised at {plant.time_s:g} s: {describe(error)}."
            raise ControllerError(what) from error
        if command is not None:
            try:
                plant.actuators.apply(command)
            except CommandError as error:
                what = f"Controller {self.name} returned nonsense at {plant.time_s:g} s: {error}"
                raise ControllerError(what) from None
