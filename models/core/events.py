"""What every event has in common. Each kind is declared beside the equipment that it touches."""

from typing import TYPE_CHECKING, ClassVar

from powerctl.models.core.parameters import YEAR_S, Parameters, key

if TYPE_CHECKING:
    from powerctl.models.plant.plant import Plant
    from powerctl.models.plant.spec import PlantSpec


class Event(Parameters):
    """Something that happens during a run."""

    needs_racks: ClassVar[bool] = False  # and so cannot act on a trace of the site's meter

    kind: str
    at_s: float | None = key(None, "When it begins; default: at once", ge=0, le=YEAR_S)
    duration_s: float | None = key(None, "How long it lasts; default: to the end", gt=0, le=YEAR_S)
    target: str | None = key(None, "A job, building or device; default: all that it applies to")

    @property
    def lasts_s(self) -> float | None:
        """From `begin` to `end`."""
        return self.duration_s

    def check(self, spec: "PlantSpec") -> None:
        """Raise SpecError, with one of the event's keys as the place, if it does not fit."""

    def begin(self, plant: "Plant") -> None:
        raise NotImplementedError

    def end(self, plant: "Plant") -> None:
        raise NotImplementedError
