"""Backup that is being sized must do its own work, even where other equipment would cover for it.

A site holds if its standby generators trip and a UPS carries the rest of the outage. That is no
size at which to order those generators.
"""

from itertools import product
from typing import Any

from powerctl.scenario.model import Scenario

Forbidden = frozenset[tuple[str, str]]  # the `kind` and `where` of an outlook's `backup_failures`
_PEAKS = {  # where a summary has the highest load of the equipment that fails so
    "standby_trip": ("standby", "peak_share"),
    "ups_overload": ("ups", "load_peak_share"),
    "frequency_trip": ("generators", "peak_load_share"),
}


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


def over_their_rating(summary: dict[str, Any], forbidden: Forbidden) -> list[str]:
    """Return a warning for the backup being sized, if a longer run takes it over its rating.

    Its highest load can come late, as when the chillers restart.
    """
    shares = (
        summary[table][where][field]
        for kind, where in forbidden
        if kind in _PEAKS
        for table, field in [_PEAKS[kind]]
        if where in summary[table]
    )
    if (share := max(shares, default=0.0)) <= 1:
        return []
    return [
        f"In a run of {summary['duration_s']:,g} s, the equipment that was sized carries up to "
        f"{share:.1%} of its rating. Check that with its maker's overload rating."
    ]
