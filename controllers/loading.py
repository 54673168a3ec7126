"""Makes the controller that a scenario names."""

import hashlib
import importlib.machinery
import importlib.util
import sys
import traceback
from pathlib import Path

import cloudpickle

from powerctl.controllers.base import Controller, ControllerError
from powerctl.controllers.dimmer import Dimmer
from powerctl.controllers.predictive.controller import Predictive
from powerctl.controllers.settings import ControllerSettings
from powerctl.controllers.static import Static
from powerctl.controllers.three_band import ThreeBand
from powerctl.models.core.parameters import suggest

BuiltIn = Dimmer | Predictive | ThreeBand | Static


def make_controller(settings: ControllerSettings, code: bytes | None = None) -> Controller:
    """`code` is the source of a user's file, where that has been read already."""
    kinds: dict[str, type[BuiltIn]] = {
        "dimmer": Dimmer,
        "predictive": Predictive,
        "three-band": ThreeBand,
        "static": Static,
        "none": Static,
    }
    if settings.kind in kinds:
        return kinds[settings.kind](settings)
    file, _, name = settings.kind.rpartition(":")
    try:
        names = _run_file(Path(file), code)
        controller = names[name](**settings.options) if name in names else None
    except (Exception, SystemExit) as error:
        raise ControllerError(f"{settings.kind} could not be loaded: {describe(error)}") from error
    if controller is None:
        classes = [each for each, value in names.items() if hasattr(value, "step")]
        raise ControllerError(
            f"{file} has no class '{name}'. " + suggest(name, classes or ["a class with a step"])
        )
    if not callable(getattr(controller, "step", None)):
        raise ControllerError(f"{settings.kind} has no step(telemetry) method. Add one.")
    return controller


def describe(error: BaseException) -> str:
    """An exception in one line, with the place that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    place = (
        f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if len(frames) > 1 else ""
    )
    return f"{type(error).__name__}: {error}{'' if isinstance(error, SyntaxError) else place}"


def _run_file(path: Path, code: bytes | None) -> dict:
    # A name of its own, so that a user's `models.py` or `control.py` shadows nothing.
    name = f"powerctl_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    module.__file__ = str(path)
    sys.modules[name] = module
    cloudpickle.register_pickle_by_value(module)  # no other process can import it by that name
    exec(compile(path.read_bytes() if code is None else code, path, "exec"), vars(module))
    return vars(module)
