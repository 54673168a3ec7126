"""Finds what gives a controller's opening caps."""

from collections.abc import Iterator
from typing import Any


def settler_of(controller: Any) -> Any:
    """Return the controller if it opens settled, or else the one such that it wraps.

    Where it wraps none or several, nothing says how it would open, and this returns None.
    """
    found = list(_settlers(controller, set()))
    return found[0] if len(found) == 1 else None


def _settlers(each: Any, seen: set[int]) -> Iterator[Any]:
    if id(each) in seen or isinstance(each, type) or not callable(getattr(each, "step", None)):
        return
    seen.add(id(each))
    # A user's class may have a `settle` method of its own meaning, so it has to ask for this.
    ours = any(kind.__module__.startswith("powerctl.") for kind in type(each).__mro__)
    if getattr(each, "opens_settled", ours) and callable(getattr(each, "settle", None)):
        yield each
        return
    for name in (*getattr(each, "__dict__", ()), *getattr(each, "__slots__", ())):
        yield from _settlers(getattr(each, name, None), seen)
