"""A grid code's ride-through rule, as a data file gives it."""

import datetime
import os
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError, model_validator

from powerctl.errors import InputError
from powerctl.models.core.parameters import REQUIRED, Parameters, key, suggest
from powerctl.scenario.messages import explain
from powerctl.scenario.text import read_toml

FOLDER = Path(__file__).with_name("codes")
MOST_CASES, LONGEST_S = 100, 3600


class Band(Parameters):
    """A voltage that the site must ride through. A band of the code is given by its far edge."""

    voltage_pu: float = key(REQUIRED, ge=0, le=2)
    duration_s: float = key(REQUIRED, ge=0.01, le=LONGEST_S)
    draw: Literal["any", "proportional", "unchanged"] = key("any")
    """The least power meanwhile: none, in proportion to the voltage, or as before."""
    or_back_in_s: float | None = key(None, gt=0, le=LONGEST_S)
    """The site may draw less than that if it recovers this soon."""
    clause: str = key("")


class Excursion(Parameters):
    """A frequency that the site must ride through."""

    frequency_hz: float = key(REQUIRED, ge=30, le=90)
    duration_s: float = key(REQUIRED, ge=0.01, le=LONGEST_S)
    clause: str = key("")


class Recovery(Parameters):
    share: float = key(0.9, gt=0, le=1)
    within_s: float = key(REQUIRED, gt=0, le=LONGEST_S)
    clause: str = key("")


class Current(Parameters):
    most_share: float = key(REQUIRED, ge=1, le=100)
    """Of the site's highest current in normal operation."""
    clause: str = key("")


class Repeats(Parameters):
    """Dips that come one after another, evenly spread."""

    dips: int = key(REQUIRED, ge=2, le=MOST_CASES)
    every_s: float = key(REQUIRED, gt=0, le=LONGEST_S)
    voltage_pu: float = key(REQUIRED, ge=0, lt=1)
    duration_s: float = key(REQUIRED, ge=0.01, le=LONGEST_S)
    clause: str = key("")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.duration_s >= self.every_s:
            raise ValueError("the dips run into each other. Set every_s above duration_s.")
        return self


class Code(Parameters):
    body: str = key(REQUIRED)
    status: str = key(REQUIRED)
    date: datetime.date = key(REQUIRED)
    """On which it had that status."""
    source: str = key(REQUIRED)
    readings: list[str] = key([])
    """How we read what its text leaves open."""
    not_assessed: list[str] = key([])
    nominal_hz: float | None = key(None, ge=40, le=70)
    voltage: list[Band] = key(REQUIRED, min_length=1, max_length=MOST_CASES)
    frequency: list[Excursion] = key([], max_length=MOST_CASES)
    recovery: list[Recovery] = key(REQUIRED, min_length=1, max_length=MOST_CASES)
    current: Current | None = key(None)
    repeats: Repeats | None = key(None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.frequency and self.nominal_hz is None:
            raise ValueError("its frequencies need a nominal one. Add nominal_hz.")
        return self

    @property
    def headline(self) -> str:
        return f"{self.body}: {self.status}, as of {self.date}"


def bundled_codes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.toml"), key=lambda each: each.stem)}


def code_file(source: str | Path) -> Path:
    """Return the file of a bundled name, or the user's own."""
    path = bundled_codes().get(str(source)) or Path(source).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an overlong name
        fix = suggest(str(source), bundled_codes())
        raise InputError(f"--code {source}: no such file or bundled grid code. {fix}")
    return path


def read_code(source: str | Path) -> Code:
    try:
        return Code.model_validate(read_toml(code_file(source)))
    except ValidationError as error:
        raise InputError(f"{source}: {explain(error)}") from None
