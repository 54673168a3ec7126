"""Runs a controller as a peer: turns in, commands out."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from powerctl.controllers.base import Controller, ControllerError
from powerctl.controllers.loading import BuiltIn, describe, make_controller
from powerctl.controllers.predictive.controller import OWN_FIELDS, Predictive
from powerctl.controllers.settings import BUILT_IN, ControllerSettings
from powerctl.errors import InputError
from powerctl.hil import messages
from powerctl.hil.address import Broker
from powerctl.hil.watch import Watch
from powerctl.models.core.parameters import suggest
from powerctl.models.core.signals import KEEP, Command
from powerctl.wire import encode

LOOK_S = 0.1
OFFLINE_S = 5.0  # a plant that lost only its connection is back well within this
RECONNECT_S = 30.0
UNHEARD_S = 10.0  # a plant repeats its first turn several times a second
_TURNS = {"telemetry": messages.TelemetryMessage, "meter": messages.MeterMessage}
_BAD_VALUES = ("malformed", "oversized", "non_finite", "out_of_range", "not_owned")


class PlantLost(Exception):
    """The plant or the broker went away in the middle of a run."""


class Agent(Watch):
    topics = ("status", "layout", "telemetry", "meter", "error")

    def __init__(
        self,
        settings: ControllerSettings,
        broker: Broker,
        site_id: str,
        peer: str,
        tell: Callable[[str], None] = lambda text: None,
    ) -> None:
        super().__init__(broker, site_id)
        self.peer, self._settings, self._tell = peer, settings, tell
        self.run: str | None = None
        self.steps = self.refused = 0
        self._in_force, self._controller = settings, make_controller(settings)
        self._turns: deque[Any] = deque(maxlen=1)  # one that is behind skips to the latest
        self._errors: deque[messages.Error] = deque(maxlen=100)
        self._released: dict[str, Any] = {}  # what a controller that was replaced hands back
        self._told: set[str] = set()
        self._step, self._answer, self._version = -1, b"", 0
        self._status_session = 0
        self._unheard_since_s: float | None = None
        self._seen_s = self._connected_s = time.monotonic()

    def __enter__(self) -> Self:
        """Only MQTT 5 says why a command is refused. Raises InputError as Watch does."""
        self.link.open(try_v5=not self.link.broker.embedded)
        return self

    def take(self, topic: str, payload: bytes) -> None:
        if topic in _TURNS:
            turn = _TURNS[topic].model_validate_json(payload)
            if self.peer in turn.due:
                self._turns.append(turn)
        elif topic == "error":
            if (error := messages.Error.model_validate_json(payload)).peer == self.peer:
                self._errors.append(error)
        else:
            super().take(topic, payload)
            if topic == "status":
                self._status_session = self.link.sessions

    def serve(self, reconnect_s: float = RECONNECT_S) -> messages.Status:
        """Wait for a plant, and answer it until it finishes. Returns its last status."""
        while True:
            self.news.wait(LOOK_S)
            self.news.clear()
            self.link.check()
            status, terms = self.status, self.terms
            if status and status.run == self.run and status.state == "finished":
                return status
            if status and terms and status.state == "running" and status.run == terms.run:
                self._follow(terms)
                self._heed_errors(terms)
                self._answer_turn()
            self._check_plant(status, reconnect_s)
            self._check_hearing(status)

    def _follow(self, terms: messages.Terms) -> None:
        if terms.run != self.run:
            self._join(terms)
        if terms.version != self._version:
            self._version = terms.version
            self._retune(terms.controller)
            if isinstance(self._controller, Predictive):
                self._fit(self._controller, terms)

    def _fit(self, controller: Predictive, terms: messages.Terms) -> None:
        """It plans with what this peer owns. Against the clock, a solve has half of a turn."""
        peer = terms.peers[self.peer]
        others = (each.owns for name, each in terms.peers.items() if name != self.peer)
        controller.keep_off(set(OWN_FIELDS).difference(peer.owns).union(*others))
        in_time_s = peer.period_s / terms.speed / 2
        controller.time_limit_s = in_time_s if terms.mode == "realtime" else None

    def _join(self, terms: messages.Terms) -> None:
        if self.peer not in terms.peers:
            fix = suggest(self.peer, terms.peers)
            raise InputError(f"--peer {self.peer}: the plant has no peer of that name. {fix}")
        if terms.peers[self.peer].reads == "meter" and isinstance(self._controller, BuiltIn):
            fix = "Set controller.kind to your own class, or let the peer read telemetry."
            raise InputError(
                f"--peer {self.peer}: built-in controllers cannot read the meter. {fix}"
            )
        if self.run is not None:
            self._in_force, self._controller = self._settings, make_controller(self._settings)
        self.run, self._step, self._version = terms.run, -1, 0
        self._tell(f"Joined run {terms.run} of {terms.name!r} in {terms.mode}, as {self.peer}.")

    def _retune(self, changed: dict[str, Any]) -> None:
        """Follow the plant's `set` events. Only a built-in kind is ever taken from a message."""
        if self._settings.kind not in BUILT_IN:
            return
        try:
            settings = ControllerSettings.model_validate(self._settings.model_dump() | changed)
        except ValidationError:
            return self._tell("Warning: the plant's `set` event does not fit this controller.")
        if settings.kind in BUILT_IN:
            if settings.kind != self._in_force.kind:
                if isinstance(self._controller, Predictive):
                    self._released = dict.fromkeys(self._controller.owns)
                self._controller = make_controller(settings)
            self._in_force = self._controller.settings = settings  # type: ignore[attr-defined]

    def _answer_turn(self) -> None:
        if not self._turns:
            return
        turn, known = self._turns.pop(), self.description
        # The plant repeats a turn that it needs answered, so one that cannot be read yet may go.
        if known is None or known.terms.run != self.run or (reading := self.reading(turn)) is None:
            return
        self._follow(known.terms)
        if turn.step > self._step:  # a repeat gets the same answer: the controller steps once
            self._step, self.steps = turn.step, self.steps + 1
            head, self._released = {"run": self.run, "step": turn.step} | self._released, {}
            self._answer = _answer(self._controller, reading, head)
            while isinstance(self._controller, Predictive) and self._controller.notes:
                kind, detail = self._controller.notes.pop(0)
                fell = "Warning: it fell back to the Dimmer's law, because " * ("fallback" in kind)
                self._tell(f"{fell or 'Now '}{detail} (at {reading.time_s:g} s).")
        self.link.send(f"command/{self.peer}", self._answer)

    def _heed_errors(self, terms: messages.Terms) -> None:
        while self._errors:
            error = self._errors.popleft()
            if error.run != self.run:
                continue
            self.refused += 1
            if error.reason not in self._told:
                self._told.add(error.reason)
                self._tell(f"Warning: the plant refused a command ({error.reason}): {error.detail}")
            ours = error.step == self._step and error.reason in _BAD_VALUES
            if ours and terms.mode == "lockstep":  # or time would stand still for good
                self._answer = encode({"run": self.run, "step": self._step})
                self.link.send(f"command/{self.peer}", self._answer)

    def _check_hearing(self, status: messages.Status | None) -> None:
        """A broker withholds what a user may not read, and does not say so."""
        if self.steps or "unheard" in self._told or not (status and status.state == "running"):
            return
        self._unheard_since_s = self._unheard_since_s or time.monotonic()
        if time.monotonic() - self._unheard_since_s > UNHEARD_S:
            self._told.add("unheard")
            self._tell(
                f"Warning: a plant is running, but no turn has come in {UNHEARD_S:g} s. Check that "
                "the broker's access list lets this user read layout, telemetry and meter."
            )

    def _check_plant(self, status: messages.Status | None, reconnect_s: float) -> None:
        now_s, link = time.monotonic(), self.link
        fresh = link.connected and status and self._status_session == link.sessions
        state = status.state if status and fresh else None
        if state == "running" or (self.run is None and link.connected):
            self._seen_s = now_s
        if not link.connected:
            self._connected_s = now_s
        if state == "offline" and now_s - max(self._seen_s, self._connected_s) > OFFLINE_S:
            raise PlantLost("the plant went offline before it finished. Start it again.")
        if now_s - self._seen_s > reconnect_s:
            what = "the plant" if link.connected else "the broker"
            raise PlantLost(f"{what} has been gone for {reconnect_s:g} s. Start it again.")


def _answer(controller: Controller, reading: Any, head: dict[str, Any]) -> bytes:
    who = f"Controller {type(controller).__name__}"
    try:
        command = controller.step(reading)
    except (Exception, SystemExit) as error:
        raise ControllerError(
            f"{who} raised at {reading.time_s:g} s: {describe(error)}."
        ) from error
    try:
        if not isinstance(command, Command | None):
            raise ValueError(f"expected a powerctl.Command, got {type(command).__name__}")
        sent = {name: each for name, each in vars(command or Command()).items() if each is not KEEP}
        payload = encode(head | sent)
        messages.CommandMessage.model_validate_json(payload)
    except ValidationError as error:
        problem = f"{error.errors()[0]['loc'][0]} must hold only finite numbers"
    except (ValueError, PydanticSerializationError) as error:
        problem = str(error)
    else:
        return payload
    raise ControllerError(f"{who} returned nonsense at {reading.time_s:g} s: {problem}.")
