"""A power and cooling control-loop emulator for AI training sites."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from powerctl.controllers.base import ControllerError
    from powerctl.controllers.linear import LinearController
    from powerctl.emulator import Emulator
    from powerctl.errors import InputError
    from powerctl.models.signals import Command, Telemetry
    from powerctl.results.folder import open_run
    from powerctl.results.result import Result
    from powerctl.running import run
    from powerctl.scenario.loading import load
    from powerctl.scenario.model import Scenario

__all__ = [
    "Command",
    "ControllerError",
    "Emulator",
    "InputError",
    "LinearController",
    "Result",
    "Scenario",
    "Telemetry",
    "load",
    "open_run",
    "run",
]

# Imported on first use, so that `powerctl --help` does not wait for Numba and pandas.
_HOMES = {
    "Command": "models.signals",
    "ControllerError": "controllers.base",
    "Emulator": "emulator",
    "InputError": "errors",
    "LinearController": "controllers.linear",
    "Result": "results.result",
    "Scenario": "scenario.model",
    "Telemetry": "models.signals",
    "load": "scenario.loading",
    "open_run": "results.folder",
    "run": "running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'powerctl' has no attribute '{name}'")
    return getattr(importlib.import_module(f"powerctl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
