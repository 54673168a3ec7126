"""Prepares the fork on which a run's outlook is judged."""

import copy
import inspect
from contextlib import suppress
from typing import Any

from powerctl.controllers.base import ControllerError
from powerctl.controllers.loading import BuiltIn
from powerctl.engine.beside_peers import BesidePeers, Peers
from powerctl.errors import InputError
from powerctl.models.core.signals import Command
from powerctl.outlook.backup import backup_failures
from powerctl.outlook.future import MOST_WINDOW_S
from powerctl.outlook.playing import judge_any_site

HELD = (
    "The controller could not be run ahead, so the caps were held as they stand, and everything "
    "else went back to its firmware."
)
RELEASED = "The peers could not be run ahead, so what they command went back to its firmware."


class Lookahead:
    """Copies a run now, so that `outlook` can be worked out later or on another thread."""

    def __init__(self, emulator: Any, controller: Any, driven_from_outside: bool) -> None:
        self._controller = None if driven_from_outside else _copy_of(controller)
        self._fork = copy.deepcopy(emulator, {id(controller): Peers()})

    @property
    def has_controller(self) -> bool:
        """Whether a copy of the run's controller can be run ahead."""
        return self._controller is not None

    def outlook(self, threads: int | None = None) -> dict[str, Any]:
        self._fork.plant.threads = threads or self._fork.plant.threads
        figures, in_the_run = self._judged(), backup_failures(self._fork.plant.log)
        failures = figures["backup_failures"]
        return figures | {
            "backup_failures": [e | {"after_the_run": e not in in_the_run} for e in failures]
        }

    def _judged(self) -> dict[str, Any]:
        if self._controller is not None:
            fork = self._running(self._controller)
            # Any command that a built-in controller does not send came from a peer.
            others = {
                field
                for field, named in fork.plant.commands.items()
                if any(each is not None for each in named.values())
            } - set(getattr(self._controller, "owns", ()))
            from_peers = isinstance(self._controller, BuiltIn) and others
            with suppress(ControllerError, InputError):  # as from a script that has ended
                if from_peers:
                    return judge_any_site(_released(fork)).figures(RELEASED)
                return judge_any_site(fork).figures()
        return judge_any_site(_released(self._running(Peers()))).figures(HELD)

    def _running(self, controller: Any) -> Any:
        fork = self._fork.fork()
        fork.run_past_the_end(controller, history_s=MOST_WINDOW_S)
        return fork


def _released(fork: Any) -> Any:
    """Hand every command other than the caps back to the firmware."""
    fields: dict[str, Any] = {
        field: None if None in named else dict.fromkeys(named)
        for field, named in fork.plant.commands.items()
    }
    fork.plant.apply(Command(**fields))
    return fork


def _copy_of(controller: Any) -> Any:
    """Return None for a controller whose copy would still act on something of the user's."""
    step = inspect.getattr_static(controller, "step", None)
    if isinstance(controller, Peers | BesidePeers) or not inspect.isfunction(step):
        return None
    if set(step.__code__.co_freevars) - {"__class__"} or not getattr(
        controller, "runs_ahead", True
    ):
        return None
    try:
        return copy.deepcopy(controller)
    except Exception:  # it holds a socket, a file or the like
        return None
