"""How a scenario key is declared: once, beside the physics that uses it."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

Standing = Literal["published", "assumed", "choice"]
REQUIRED: Any = ...
YEAR_S = 366 * 86400

# Names end up in column names, device ids and MQTT topics, so they hold no separator of those.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w -]{0,63}$")]


class Parameters(BaseModel):
    """A scenario table. Strict, so that "70" or true never passes for a number."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, validate_default=True
    )


def key(
    default: Any,
    description: str,
    standing: Standing = "choice",
    *,
    live: bool = False,
    path: bool = False,
    **bounds: Any,
) -> Any:
    """Declare a key.

    `standing` says where the default comes from: a published figure, our assumption about
    equipment, or a plain choice that claims nothing about the world. A `set` event may change a
    `live` key. A `path` key names an input file, which is saved with the run.
    """
    marks: dict[str, Any] = {"standing": standing, "live": live, "path": path}
    return Field(default, description=description, json_schema_extra=marks, **bounds)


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
    if nearest := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    if not choices:
        return "The scenario has none."
    return f"Use one of: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}."
