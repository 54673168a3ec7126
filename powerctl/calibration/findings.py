"""What a fit found, what it could not, and how it fared on data that it had not seen."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from powerctl.models.core.arrays import Floats
from powerctl.scenario import schema

DIGITS = 4
_OPEN_BOUND = 1e-3


class Range(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def about(cls, value: float, error: float) -> "Range":
        return cls(value, value - error, value + error)


class Fit(NamedTuple):
    """A key's value and range: numbers, or whole speed tables."""

    value: Any
    low: Any
    high: Any
    source: str


class Check(NamedTuple):
    """A prediction of data that the fit had not seen."""

    what: str
    error: float  # a share of the measured value, or in `unit`
    unit: str = ""


class Line(NamedTuple):
    label: str
    x: Floats
    y: Floats
    role: str  # measured, points, modelled, range or before


class Chart(NamedTuple):
    title: str
    lead: str
    x_title: str
    y_title: str
    lines: list[Line]


@dataclass
class Findings:
    fits: dict[str, Fit] = field(default_factory=dict)
    undetermined: dict[str, str] = field(default_factory=dict)  # by key, the reason
    checks: dict[str, Check] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how the data was read
    charts: list[Chart] = field(default_factory=list)

    @property
    def values(self) -> dict[str, Any]:
        return {dotted: fit.value for dotted, fit in self.fits.items()}

    def add(self, dotted: str, found: Range, source: str) -> None:
        """Keep a number and its range, rounded, and within what the key allows."""
        least, most = bounds_of(dotted)
        ends = (min(found), max(found))
        value, low, high = (rounded(min(max(each, least), most)) for each in (found.value, *ends))
        self.fits[dotted] = Fit(value, low, high, source)
        self.undetermined.pop(dotted, None)

    def take(self, other: "Findings") -> None:
        """Add a later fit's findings. A key that either has fitted is not undetermined."""
        self.fits |= other.fits
        self.checks |= other.checks
        reasons = other.undetermined | self.undetermined
        self.undetermined = {key: text for key, text in reasons.items() if key not in self.fits}
        self.warnings += other.warnings
        self.notes += other.notes
        self.charts += other.charts

    def give_up(self, table: str, names: tuple[str, ...], reason: str) -> None:
        keys = (f"{table}.{name}" for name in names)
        self.undetermined |= {
            each: reason for each in keys if each not in self.fits and each not in self.undetermined
        }


def rounded(value: float) -> float:
    return float(f"{value:.{DIGITS}g}")


def bounds_of(dotted: str) -> tuple[float, float]:
    declared = schema.field_at(dotted)
    assert declared is not None
    given = {
        name: getattr(each, name)
        for each in declared.metadata
        for name in ("ge", "gt", "le", "lt")
        if hasattr(each, name)
    }
    least = given["ge"] if "ge" in given else given["gt"] + _OPEN_BOUND
    return least, given["le"] if "le" in given else given["lt"] - _OPEN_BOUND
