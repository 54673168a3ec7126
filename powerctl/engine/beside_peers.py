"""The controller that runs in the plant's own process while peers own some or all actuators."""

from dataclasses import replace
from typing import Any

from powerctl.controllers.base import Controller, ControllerError
from powerctl.controllers.loading import make_controller
from powerctl.controllers.settings import BUILT_IN
from powerctl.controllers.settling import settler_of
from powerctl.errors import InputError
from powerctl.models.core.signals import KEEP, Command, Telemetry
from powerctl.scenario.hil import CAPS, FIELDS, JOB_LOAD, Hil
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario


class Peers:
    """Stands where the scenario's controller would, when peers do all its work."""

    def step(self, telemetry: Telemetry) -> None:
        return None


class BuiltInBesidePeers(Peers):
    """Stands for the scenario's built-in controller, of whichever kind is in force."""

    def __init__(self, hil: Hil) -> None:
        self.taken = [field for field in FIELDS if hil.owner(field)]


class BesidePeers:
    """A user's controller in the plant's process, kept off the actuators that peers own."""

    def __init__(self, controller: Controller, hil: Hil) -> None:
        self._controller, self._hil = controller, hil

    def step(self, telemetry: Telemetry) -> Command | None:
        return self._kept_off(self._controller.step(telemetry))

    def settle(self, telemetry: Telemetry) -> Command | None:
        settler = None if self._hil.owner(CAPS) else settler_of(self._controller)
        return None if settler is None else self._kept_off(settler.settle(telemetry))

    def _kept_off(self, command: Command | None) -> Command | None:
        owner = self._hil.owner
        if not isinstance(command, Command):
            return command
        barred: dict[str, Any] = {field: KEEP for field in FIELDS if owner(field)}
        if isinstance(shares := command.job_load_share, dict):
            barred[JOB_LOAD] = {
                job: each for job, each in shares.items() if not owner(JOB_LOAD, job)
            }
        return replace(command, **barred)


def local_controller(scenario: Scenario, hil: Hil, inputs: InputFiles) -> Controller:
    """Return what runs in the plant's process beside the peers."""
    built_in = scenario.controller.kind in BUILT_IN
    if any(peer.owns is None for peer in hil.all_peers.values()) or (built_in and hil.owner(CAPS)):
        return Peers()
    if built_in:
        return BuiltInBesidePeers(hil)
    code = inputs.code_of(scenario.controller.kind)
    try:
        return BesidePeers(make_controller(scenario.controller, code), hil)
    except ControllerError as error:
        raise InputError(f"{scenario.source}: controller.kind: {error}") from error
