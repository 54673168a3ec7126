"""The contract that every controller keeps."""

from typing import Any, Protocol

from powerctl.models.core.signals import Command, Telemetry


class Controller(Protocol):
    def step(self, telemetry: Telemetry) -> Command | None:
        """Answer one reading. None changes nothing."""


class ControllerError(RuntimeError):
    """A controller raised, or returned something that the plant cannot act on."""

    result: Any = None  # the run up to then, where `powerctl.run` raised this
