"""The whole scenario: the plant's tables, the controller, and the events."""

from typing import Annotated, Any, Literal

from pydantic import Field, PrivateAttr

from powerctl.controllers.settings import ControllerSettings
from powerctl.models.cooling.events import ChillerTrip, FanFailure, Leak, PumpFailure
from powerctl.models.core.events import Event
from powerctl.models.core.parameters import REQUIRED, Name, SpecError, key
from powerctl.models.distribution.events import Ceiling, StorageOutage, UtilityLoss
from powerctl.models.loads.events import PauseJob
from powerctl.models.loads.fleet.events import BurnIn, Interruption
from powerctl.models.plant.sensors import TelemetryLoss
from powerctl.models.plant.spec import PlantSpec
from powerctl.scenario.bodies import check_names
from powerctl.scenario.hil import Hil
from powerctl.scenario.limits import MAX_LIMITS, Limit

VERSION = 1
MAX_EVENTS = 100_000


class SetKey(Event):
    """Changes a live key until it ends. Of several on one key, the latest that is left counts."""

    kind: Literal["set"]
    value: bool | int | float | str = key(REQUIRED, "Its new value")
    key: str = key(REQUIRED, "A dotted key that is marked live")


AnyEvent = Annotated[
    PauseJob
    | Interruption
    | BurnIn
    | Ceiling
    | SetKey
    | UtilityLoss
    | StorageOutage
    | TelemetryLoss
    | PumpFailure
    | FanFailure
    | ChillerTrip
    | Leak,
    Field(discriminator="kind"),
]


class Scenario(PlantSpec):
    """A checked, frozen scenario. `powerctl.load` makes one."""

    version: int = key(VERSION, "Format of the file", ge=1, le=VERSION)
    name: str = key("scenario", "Heads the summary; default: the file's name", max_length=200)
    controller: ControllerSettings = ControllerSettings()
    limits: dict[Name, Limit] = key({}, "", max_length=MAX_LIMITS)
    hil: Hil | None = None
    events: list[AnyEvent] = key([], "", max_length=MAX_EVENTS)
    _source: str = PrivateAttr("scenario")

    @property
    def source(self) -> str:
        """The file or bundled name, for messages."""
        return self._source

    def tables(self) -> dict[str, Any]:
        """Every key that has a value, as nested dictionaries."""
        return self.model_dump(exclude_none=True)

    def check(self) -> None:
        super().check()
        check_names(self.site.grid_rules)
        if self.hil:
            self.hil.check(self)
        platforms = self.platforms_used().values()
        low_w = min(each.gpu_min_w for each in platforms)
        high_w = max(each.gpu_limit_w for each in platforms)
        for name in ("gpu_cap_w", "initial_cap_w"):
            cap_w = getattr(self.controller, name)
            if cap_w is not None and not low_w <= cap_w <= high_w:
                problem = (
                    f"these GPUs cannot be capped at {cap_w:g} W. Use {low_w:g} to {high_w:g}."
                )
                raise SpecError(f"controller.{name}", problem)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scenario) and self.tables() == other.tables()
