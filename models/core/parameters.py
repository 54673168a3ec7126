"""How a scenario key is declared: once, beside the physics that uses it."""

import difflib
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints


class Source(StrEnum):
    """A source marked second-hand is one that we know only from the accounts of others."""

    BAC = "A BAC dry cooler, second-hand from the Modelica Buildings library"
    COLUMBUS = "The TMY3 weather file of Columbus, Ohio"
    DYNAMO = "Meta's Dynamo paper, ISCA 2016, second-hand"
    ENERGYPLUS = "The defaults of a cooling tower in EnergyPlus"
    MAXWELL = "The Maxwell BMOD0165 data sheet"
    MEGAPACK = "Tesla's figures for the Megapack 2 XL, second-hand"
    META_CAPPING = "Meta's paper on capping, arXiv 2605.24461, second-hand"
    META_HALL = "Meta's 2011 design of a free-air hall, second-hand"
    MODELICA = "The Modelica Buildings library"
    NLR_INFERENCE = "Llama 3.1 70B on four H100s, data.nlr.gov/submissions/312"
    NVIDIA_SMI = "The nvidia-smi captures in github.com/NVIDIA/k8s-test-infra"
    OPENBIC = "The aalc-rpu firmware in github.com/facebook/OpenBIC"
    PNNL = "An air-cooled screw chiller in the report PNNL-26917, second-hand"
    PROMETHEUS = "Meta's article Inside Prometheus, October 2026, second-hand"
    STABILIZATION = "A paper on power stabilization for AI training, arXiv 2508.14318"
    XDU1350 = "The rating of the Vertiv XDU1350, second-hand"
    OPEN_RACK = "The makers' talk to the OCP on the Open Rack v3 power shelf"


REQUIRED: Any = ...
YEAR_S = 366 * 86400

# Names end up in column names, device ids and MQTT topics, so they hold no separator of those.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w -]{0,63}$")]


class Parameters(BaseModel):
    """A scenario table. Strict, so that "70" or true never passes for a number."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
    )

    def uses(self, name: str, scenario: Any) -> bool:
        """Return whether a run of the scenario reads this table's key of that name."""
        return getattr(self, "enabled", True)

    def worked_out(self, name: str) -> float | None:
        """Return the value that a key takes if it is left out, where that follows from others."""
        return None

    def plausible(self, name: str) -> tuple[Any, Any] | None:
        """Return the lowest and highest plausible values of a key's default, if it has a range."""
        marks: Any = type(self).model_fields[name].json_schema_extra or {}
        return marks.get("plausible")


def key(default: Any, *, live: bool = False, path: bool = False, **bounds: Any) -> Any:
    """Declare a key whose default is a plain choice, which claims nothing about equipment.

    The docstring under a key is its description in the manual. A `set` event may change a `live`
    key. A `path` key names an input file, which is saved with the run.
    """
    marks: dict[str, Any] = {"standing": "choice", "live": live, "path": path}
    return Field(default, json_schema_extra=marks, **bounds)


def assumed(default: Any, plausible: tuple[Any, Any], **options: Any) -> Any:
    """Declare a key whose default is our guess, with the lowest and highest plausible values."""
    field = key(default, **options)
    field.json_schema_extra.update(standing="assumed", plausible=plausible)
    return field


def published(
    default: Any, source: Source, plausible: tuple[Any, Any] | None = None, **options: Any
) -> Any:
    """Declare a key whose default is stated in a source, or follows from one.

    It has a `plausible` range if the figure differs from job to job, or from site to site.
    """
    field = key(default, **options)
    field.json_schema_extra.update(standing="published", source=source, plausible=plausible)
    return field


def with_keys(table: Any, path: Sequence[str], values: dict[str, Any]) -> Any:
    """Return a copy with new values in the table at a path, which alone is validated again."""
    if not path:
        return type(table).model_validate(vars(table) | values)
    if isinstance(table, dict):
        return table | {path[0]: with_keys(table[path[0]], path[1:], values)}
    return table.model_copy(update={path[0]: with_keys(getattr(table, path[0]), path[1:], values)})


class SpecError(ValueError):
    """Keys that are each valid but do not fit together."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(place, problem)
        self.place, self.problem = place, problem

    def __str__(self) -> str:
        return f"{self.place}: {self.problem}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest valid one, or else some to choose from."""
    choices = list(choices)
    folded = {each.casefold(): each for each in choices}
    if nearest := difflib.get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean '{folded[nearest[0]]}'?"
    if not choices:
        return "The scenario has none."
    return f"Use one of: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}."
