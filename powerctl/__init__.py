"""A power and cooling control-loop emulator for AI training sites."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from powerctl.batch.in_python import sweep
    from powerctl.calibration import calibrate
    from powerctl.controllers.base import ControllerError
    from powerctl.controllers.dimmer import Dimmer
    from powerctl.controllers.linear import LinearController
    from powerctl.engine.emulator import Emulator
    from powerctl.engine.result import Result, open_run
    from powerctl.engine.running import run
    from powerctl.engine.trace_reading import read_trace
    from powerctl.errors import InputError
    from powerctl.models.core.signals import Command, Telemetry
    from powerctl.scenario.loading import load
    from powerctl.scenario.model import Scenario
    from powerctl.sizing import size_key, size_storage
    from powerctl.uncertainty.study import sensitivity

__all__ = [
    "Command",
    "ControllerError",
    "Dimmer",
    "Emulator",
    "InputError",
    "LinearController",
    "Result",
    "Scenario",
    "Telemetry",
    "calibrate",
    "load",
    "open_run",
    "read_trace",
    "run",
    "sensitivity",
    "size_key",
    "size_storage",
    "sweep",
]

# Imported on first use, so that `powerctl --help` does not wait for Numba and pandas.
_HOMES = {
    "Command": "models.core.signals",
    "ControllerError": "controllers.base",
    "Dimmer": "controllers.dimmer",
    "Emulator": "engine.emulator",
    "InputError": "errors",
    "LinearController": "controllers.linear",
    "Result": "engine.result",
    "Scenario": "scenario.model",
    "Telemetry": "models.core.signals",
    "calibrate": "calibration",
    "load": "scenario.loading",
    "open_run": "engine.result",
    "read_trace": "engine.trace_reading",
    "run": "engine.running",
    "sensitivity": "uncertainty.study",
    "size_key": "sizing",
    "size_storage": "sizing",
    "sweep": "batch.in_python",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'powerctl' has no attribute '{name}'")
    return getattr(importlib.import_module(f"powerctl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
