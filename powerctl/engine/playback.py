"""commands.jsonl: what the peers did to the plant, and its playback without them."""

import io
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, create_model

from powerctl.controllers.base import Controller
from powerctl.engine.beside_peers import local_controller
from powerctl.errors import InputError
from powerctl.models.core.commands import CommandError
from powerctl.models.core.signals import KEEP, Command
from powerctl.models.plant.plant import Plant
from powerctl.scenario.hil import CAPS, Hil, next_turn_tick
from powerctl.scenario.inputs import InputFiles
from powerctl.scenario.model import Scenario
from powerctl.wire import STRICT, build, explain, wire_fields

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
        plant.apply(command)


class Playback:
    """Parses the file's bytes a line at a time, as the run goes."""

    def __init__(self, scenario: Scenario, hil: Hil, inputs: InputFiles) -> None:
        self._path, self._run = hil.commands or "", scenario.run
        self._data = inputs.bytes_of(self._path)
        self._periods = set(hil.period_ticks(scenario.run, scenario.controller.period_s).values())
        self._number = self._position = 0
        self._next = self._read()

    def play(self, plant: Plant) -> int:
        """Do what was done at this tick. Returns the next tick at which something was."""
        tick = plant.tick
        if any(tick % period == 0 for period in self._periods):
            plant.close_frame()
        while (line := self._next) and line[0] <= tick:
            try:
                enact(plant, *line[1:])
            except CommandError as error:
                raise self._unfit(str(error)) from None
            self._next = self._read()
        turn_tick = next_turn_tick(tick, self._periods)
        return min(turn_tick, line[0]) if line else turn_tick

    def _read(self) -> tuple[int, str, Kind, Command] | None:
        """Return the next line. It keeps a position and no open file, so that it can be copied."""
        try:
            file = io.BytesIO(self._data)
            file.seek(self._position)
            for text in file:
                self._number, self._position = self._number + 1, self._position + len(text)
                if text.strip():
                    line = Line.model_validate_json(text)
                    tick = self._run.ticks(line.time_s)
                    return tick, line.peer, line.kind, build(Command, line)
        except ValidationError as error:
            raise self._unfit(explain(error)[1]) from None
        return None

    def _unfit(self, problem: str) -> InputError:
        fix = "Use the file that this site's run wrote, or remove hil.commands."
        return InputError(f"{self._path}: line {self._number}: {problem} {fix}")


def playback(scenario: Scenario, inputs: InputFiles) -> tuple[Playback | None, Controller | None]:
    """For a scenario with `hil.commands`: their playback, and the controller beside it."""
    hil = scenario.hil
    if hil is None or hil.commands is None:
        return None, None
    return Playback(scenario, hil, inputs), local_controller(scenario, hil, inputs)
