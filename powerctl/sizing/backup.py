"""Backup that is being sized must do its own work, even where other equipment would cover for it.

A site holds if its standby generators trip and a UPS carries the rest of the outage. That is no
size at which to order those generators.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

from powerctl.outlook.backup import overloads
from powerctl.scenario.model import Scenario

Forbidden = frozenset[tuple[str, str]]  # the `kind` and `where` of an outlook's `backup_failures`
SAME_SHARE = 0.005  # of a rating
_TABLES = {"standby_trip": "standby", "ups_overload": "ups", "frequency_trip": "generators"}


def forbidden_by(key: str, scenario: Scenario) -> Forbidden:
    """Return the failures of the equipment that a key belongs to."""
    match key.split("."):
        case ["buildings", name, "ups", "energy_mwh"]:
            kinds = "ups_overload", "ups_empty", "ups_cut_short"
            return frozenset(product(kinds, scenario.topology.buildings_of(name)))
        case ["buildings", name, "standby" | "ups" as table, _]:
            kind = "standby_trip" if table == "standby" else "ups_overload"
            return frozenset((kind, each) for each in scenario.topology.buildings_of(name))
        case ["generators", name, _]:
            return frozenset([("frequency_trip", name)])
    return frozenset()


def standby_tripped(summary: dict[str, Any], forbidden: Forbidden) -> str:
    """Return the words to add to a failure, such as of heat, that a trip may have led to."""
    sized = sorted(where for kind, where in forbidden if kind == "standby_trip")
    names = ", ".join(each for each in sized if summary["standby"].get(each, {}).get("trips"))
    return f", in a run in which the standby generators of {names} tripped" * bool(names)


def over_their_rating(summary: dict[str, Any], forbidden: Forbidden) -> Iterator[tuple[float, str]]:
    """Yield each share by which a run or its fork overloads the backup being sized, with a warning.

    Its highest load can come late, as when the chillers restart or inference peaks.
    """
    sized = {(_TABLES[kind], where) for kind, where in forbidden if kind in _TABLES}
    if not sized:
        return
    run, in_the_run = f"a run of {summary['duration_s']:,g} s", overloads(summary)
    ahead = (summary["outlook"] or {}).get("backup_overloads", ())
    shares = {(each["kind"], each["where"]): each["peak_share"] for each in ahead}
    for at in sized & {*in_the_run, *shares}:
        share = max(own := in_the_run.get(at, 0.0), shares.get(at, 0.0))
        when = f"In {run}" if share < own + SAME_SHARE else f"If {run} went on"
        words = f"the equipment that was sized carries up to {share:.1%} of its rating"
        yield share, f"{when}, {words}. Check that with its maker's overload rating."
