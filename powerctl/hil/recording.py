"""commands.jsonl: what the peers did to the plant, and its playback without them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, create_model

from powerctl.controllers.base import Controller, ControllerError
from powerctl.controllers.loading import make_controller
from powerctl.controllers.settings import BUILT_IN
from powerctl.errors import InputError
from powerctl.hil.messages import STRICT
from powerctl.hil.peers import period_ticks
from powerctl.hil.screening import explain
from powerctl.hil.settings import CAPS, FIELDS, JOB_LOAD, Hil
from powerctl.hil.wire import build, wire_fields
from powerctl.models.actuators import CommandError
from powerctl.models.plant import Plant
from powerctl.models.signals import KEEP, Command, Telemetry
from powerctl.scenario.model import Scenario

COMMANDS = "commands.jsonl"
Kind = Literal["command", "peer_lost", "peer_back"]


class Head(BaseModel):
    model_config = STRICT
    time_s: float
    peer: str
    kind: Kind = "command"
    step: int | None = None
    round_trip_ms: float | None = None


Line: Any = create_model("Line", __base__=Head, **wire_fields(Command))


def enact(plant: Plant, peer: str, kind: Kind, command: Command) -> None:
    """The one way into the plant, live and in playback alike."""
    fields = [field for field, value in vars(command).items() if value is not KEEP]
    if kind == "peer_lost":
        fates = [f"{each} to {'the safe cap' if each == CAPS else 'firmware'}" for each in fields]
        plant.note(kind, peer, ", ".join(["silent", *fates]))
    elif kind == "peer_back":
        plant.note(kind, peer, "in control again")
    if fields:
        plant.close_frame()
        plant.actuators.apply(command)


class Peers:
    """Stands where the scenario's controller would, when peers do all its work."""

    def step(self, telemetry: Telemetry) -> None:
        return None


class BesidePeers:
    """A user's controller in the plant's process, kept off the actuators that peers own."""

    def __init__(self, controller: Controller, hil: Hil) -> None:
        self._controller, self._hil = controller, hil

    def step(self, telemetry: Telemetry) -> Command | None:
        command, owner = self._controller.step(telemetry), self._hil.owner
        if not isinstance(command, Command):
            return command
        barred: dict[str, Any] = {field: KEEP for field in FIELDS if owner(field)}
        if isinstance(shares := command.job_load_share, dict):
            barred[JOB_LOAD] = {
                job: each for job, each in shares.items() if not owner(JOB_LOAD, job)
            }
        return replace(command, **barred)


def local_controller(scenario: Scenario, hil: Hil) -> Controller | None:
    """What runs in the plant's process beside the peers. None is the scenario's, as it is."""
    built_in = scenario.controller.kind in BUILT_IN
    if any(peer.owns is None for peer in hil.all_peers.values()) or (built_in and hil.owner(CAPS)):
        return Peers()
    try:
        return None if built_in else BesidePeers(make_controller(scenario.controller), hil)
    except ControllerError as error:
        raise InputError(f"{scenario.source}: controller.kind: {error}") from error


class Playback:
    """Reads the file as the run goes, so that a long one takes no memory."""

    def __init__(self, scenario: Scenario, hil: Hil) -> None:
        self._path, self._run = Path(hil.commands or ""), scenario.run
        self._periods = set(period_ticks(scenario, hil).values())
        self._number = 0
        self._lines = self._read()
        self._next = next(self._lines, None)

    def play(self, plant: Plant) -> float:
        """Do what was done at this tick. Returns the next tick at which something was."""
        tick = plant.tick
        if any(tick % period == 0 for period in self._periods):
            plant.close_frame()
        while (line := self._next) and self._run.ticks(line.time_s) <= tick:
            try:
                enact(plant, line.peer, line.kind, build(Command, line))
            except CommandError as error:
                raise self._unfit(str(error)) from None
            self._next = next(self._lines, None)
        turn_tick = min(tick - tick % period + period for period in self._periods)
        return min(turn_tick, self._run.ticks(line.time_s)) if line else turn_tick

    def _read(self) -> Iterator[Any]:
        try:
            with self._path.open("rb") as file:
                for text in file:
                    self._number += 1
                    if text.strip():
                        yield Line.model_validate_json(text)
        except ValidationError as error:
            raise self._unfit(explain(error).detail) from None
        except OSError as error:
            raise self._unfit(f"cannot be read ({error.strerror}).") from None

    def _unfit(self, problem: str) -> InputError:
        fix = "Use the file that this site's run wrote, or remove hil.commands."
        return InputError(f"{self._path}: line {self._number}: {problem} {fix}")


def playback(scenario: Scenario) -> tuple[Playback | None, Controller | None]:
    """For a scenario with `hil.commands`: their playback, and the controller beside it."""
    hil = scenario.hil
    if hil is None or hil.commands is None:
        return None, None
    return Playback(scenario, hil), local_controller(scenario, hil)
