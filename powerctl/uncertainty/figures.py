"""Finds a figure in a run's summary by its dotted name."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from powerctl.errors import InputError
from powerctl.models.core.parameters import suggest

_OF_THE_OUTLOOK = ("sustained", "outlook.*", "stores.*.draining", "stores.*.empty_in_s")


def needs_outlook(figure: str) -> bool:
    return any(fnmatchcase(figure, pattern) for pattern in _OF_THE_OUTLOOK)


def figure_of(summary: dict[str, Any] | None, figure: str) -> float | None:
    """Return None where the run has no such number. True and false count as 1 and 0."""
    value = dict(_flattened(summary or {})).get(figure)
    return float(value) if isinstance(value, int | float) else None


def check_figure(summary: dict[str, Any], figure: str) -> None:
    values, place = dict(_flattened(summary)), f"--on {figure}"
    numbers = [name for name, each in values.items() if isinstance(each, int | float)]
    if figure == "wall_s":
        raise InputError(f"{place}: it is this machine's time, not the site's. Choose another.")
    if figure in values and values[figure] is None:
        why = values.get(f"{figure}_reason")
        raise InputError(
            f"{place}: it is null in this run{f' ({why})' if why else ''}. Choose a figure that "
            "`powerctl run --json` gives as a number."
        )
    if figure not in numbers:
        inner = [name for name in numbers if name.startswith(f"{figure}.")]
        near = inner or [name for name in numbers if name.endswith(f".{figure}")]
        fix = f"Use one of: {', '.join(near[:8])}." if near else suggest(figure, numbers)
        raise InputError(f"{place}: the summary has no number of this name. {fix}")


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A limit goes by its name, as in a batch's results.csv, or else by its place in the list."""
    for name, value in table.items():
        if isinstance(value, dict) and prefix + name != "assumed":
            yield from _flattened(value, f"{prefix}{name}.")
        elif prefix + name == "limits":
            for index, limit in enumerate(value):
                yield from _flattened(limit, f"limits.{limit['name']}.")
                yield from _flattened(limit, f"limits.{index}.")
        else:
            yield prefix + name, value
