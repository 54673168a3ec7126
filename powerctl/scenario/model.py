"""The whole scenario: the plant's tables, the controller, and the events."""

import operator
from functools import reduce
from typing import Annotated, Any

from pydantic import Field, PrivateAttr

from powerctl.controllers.settings import ControllerSettings
from powerctl.models.core.parameters import Name, SpecError, key
from powerctl.models.plant.devices import EVENTS, PlantSpec
from powerctl.scenario.bodies import check_names
from powerctl.scenario.fitted import MAX_FITTED, Fitted
from powerctl.scenario.hil import Hil
from powerctl.scenario.limits import MAX_LIMITS, Limit
from powerctl.scenario.prices import Prices
from powerctl.scenario.text import MAX_EVENTS

VERSION = 1


AnyEvent: Any = Annotated[reduce(operator.or_, EVENTS), Field(discriminator="kind")]


class Scenario(PlantSpec):
    """A checked, frozen scenario. `powerctl.load` makes one."""

    version: int = key(VERSION, ge=1, le=VERSION)
    """Format of the file."""
    name: str = key("scenario", max_length=200)
    """Heads the summary; default: the file's name."""
    controller: ControllerSettings = ControllerSettings()
    limits: dict[Name, Limit] = key({}, max_length=MAX_LIMITS)
    hil: Hil | None = None
    prices: Prices | None = None
    events: list[AnyEvent] = key([], max_length=MAX_EVENTS)
    fitted: dict[str, Fitted] = key({}, max_length=MAX_FITTED)
    _source: str = PrivateAttr("scenario")

    @property
    def source(self) -> str:
        """The file or bundled name, for messages."""
        return self._source

    @property
    def event_kinds(self) -> set[str]:
        return {event.kind for event in self.events}

    def tables(self) -> dict[str, Any]:
        """Every key that has a value, as nested dictionaries."""
        return self.model_dump(exclude_none=True)

    def tables_to_vary(self) -> dict[str, Any]:
        """The same, but each platform has only its own keys, and so still follows its parent."""
        tables = self.tables()
        for name, platform in self.platforms.items():
            tables["platforms"][name] = platform.model_dump(exclude_unset=True, exclude_none=True)
        return tables

    @property
    def follows_two_clocks(self) -> bool:
        """Whether more than one of the weather, the demands and the prices move with the time."""
        keys, prices = self.weather, self.prices
        moving = [keys.file or keys.kind != "constant", *(e.serves for e in self.jobs.values())]
        moving += [prices.energy_file, prices.carbon_file] if prices else []
        return sum(map(bool, moving)) > 1

    def value_of(self, dotted: str) -> Any:
        """Return a dotted key's value, or None. A bundled platform in use counts as a table."""
        value: Any = self
        for part in dotted.split("."):
            if value is self and part == "platforms":
                value = self.platforms | self.platforms_used()
            else:
                value = value.get(part) if isinstance(value, dict) else getattr(value, part, None)
        return value

    def fitted_ranges(self) -> dict[str, tuple[Any, Any]]:
        """Return the low and high of each fitted key that still has the value of its fit."""
        return {
            dotted: (fit.low, fit.high)
            for dotted, fit in self.fitted.items()
            if (value := self.value_of(dotted)) is not None and fit.value in (None, value)
        }

    def check(self) -> None:
        super().check()
        check_names(self.site.grid_rules)
        if self.hil:
            self.hil.check(self)
        self.check_caps()

    def check_caps(self) -> None:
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
