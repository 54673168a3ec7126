"""What every event has in common. Each kind is declared by the device that it acts on."""

from typing import ClassVar, Literal

from powerctl.models.core.parameters import REQUIRED, YEAR_S, Parameters, SpecError, key
from powerctl.models.core.spec import Spec


class Event(Parameters):
    """Something that happens during a run."""

    needs_racks: ClassVar[bool] = False
    """Whether it acts on racks, and so cannot act on a trace of the site's meter."""
    instant: ClassVar[bool] = False
    """Whether it is over as soon as it has happened, and so is never among the active events."""

    kind: str
    at_s: float | None = key(None, ge=0, le=YEAR_S)
    """When it begins; default: at once."""
    duration_s: float | None = key(None, gt=0, le=YEAR_S)
    """How long it lasts; default: to the end."""
    target: str | None = key(None)
    """A job, building or device; default: all that it applies to."""

    def check(self, spec: Spec) -> None:
        """Raise SpecError, with one of the event's keys as the place, if it does not fit."""
        spec.topology.find(self.target)

    def moments_s(self) -> list[float]:
        """Return the times at which it has changed the site: once begun, and once ended."""
        begun_s = self.at_s or 0.0
        return [begun_s, begun_s + self.duration_s] if self.duration_s else [begun_s]

    def replaces(self, other: "Event") -> bool:
        """Return whether an earlier event has no effect for as long as this one lasts."""
        return not self.needs_racks and type(other) is type(self) and other.target == self.target


class SetKey(Event):
    """Changes a live key until it ends. Of several on one key, the latest that is left counts."""

    kind: Literal["set"]
    value: bool | int | float | str = key(REQUIRED)
    """Its new value."""
    key: str = key(REQUIRED)
    """A dotted key that is marked live."""

    def replaces(self, other: Event) -> bool:
        return isinstance(other, SetKey) and other.key == self.key


class End(Event):
    """Ends the active events of one kind that have this same target, before their time.

    An event without a duration replaces earlier ones of its kind, and those do not come back.
    """

    instant = True

    kind: Literal["end"]
    event: str = key(REQUIRED)
    """The kind of event that it ends."""
    began_s: float | None = key(None, ge=0, le=YEAR_S)
    """Only those with this at_s; default: all."""
    key: str | None = key(None)
    """Only the set events of this key; default: all."""

    def check(self, spec: Spec) -> None:
        if self.duration_s is not None:
            raise SpecError("duration_s", "an end takes no time. Leave duration_s out.")

    def ends(self, other: Event) -> bool:
        same = other.kind == self.event and other.target == self.target
        began = self.began_s in (None, other.at_s)
        return same and began and self.key in (None, getattr(other, "key", None))
