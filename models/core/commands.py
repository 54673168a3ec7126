"""The checks that devices make on the fields of a `Command`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from powerctl.models.core.parameters import suggest
from powerctl.models.core.signals import KEEP, Command

NONSENSE_FACTOR = 10.0
"""Past this many times its range, a value is in the wrong unit rather than merely saturated."""

Commands = dict[str, dict[str | None, float | None]]
"""The latest commands, by field and then by job or building, oldest first. A name of None stands
for the whole site, and a value of None hands the field back to the firmware."""


class CommandError(ValueError):
    """A command that the plant cannot act on. Nothing of it was applied."""


def with_command(commands: Commands, command: Command) -> Commands:
    """Return the latest commands once this one has come. Caps take their own, delayed way."""
    for field, value in vars(command).items():
        if value is not KEEP and not field.startswith("gpu_cap"):
            named: Any = value if isinstance(value, Mapping) else {None: value}
            older = {} if None in named else commands.get(field, {})
            kept = {name: older[name] for name in older if name not in named}
            newer = {name: None if each is None else float(each) for name, each in named.items()}
            commands = commands | {field: kept | newer}
    return commands


class Checker:
    """Raises CommandError for nonsense, and if `strict` for any value that is out of range."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.clipped: set[str] = set()  # the fields that asked for a little more than their range

    def number(self, field: str, value: Any, low: float, high: float) -> None:
        numeric = isinstance(value, int | float | np.integer | np.floating)
        if isinstance(value, bool) or not numeric or not -1e300 < value < 1e300:
            raise CommandError(f"{field} must be a finite number, not {value!r:.60}.")
        if low - 1e-9 <= value <= high + 1e-9:
            return
        far_low = low / NONSENSE_FACTOR if low > 0 else low * NONSENSE_FACTOR
        if self.strict or not far_low <= value <= high * NONSENSE_FACTOR:
            raise CommandError(f"{field} is {value:g}, outside its range of {low:g} to {high:g}.")
        self.clipped.add(field.partition(".")[0])

    def by_name(self, field: str, value: Any, noun: str, names: Iterable[str]) -> dict[str, Any]:
        """Check the names in a mapping, and return its entries other than None."""
        if not isinstance(value, Mapping):
            raise CommandError(f"{field} must map {noun} names to numbers.")
        for name in value.keys() - set(names):
            fix = suggest(str(name), names)
            raise CommandError(f"{field}: no {noun} is named {name!r:.70}. {fix}")
        return {name: each for name, each in value.items() if each is not None}
