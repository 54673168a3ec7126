"""Backup that is being sized must do its own work, even where other equipment would cover for it.

A site holds if its standby generators trip and a UPS carries the rest of the outage. That is no
size at which to order those generators.
"""

from powerctl.scenario.model import Scenario

Forbidden = frozenset[tuple[str, str]]  # the `kind` and `where` of an outlook's `backup_failures`


def forbidden_by(key: str, scenario: Scenario) -> Forbidden:
    """Return the failures of the equipment that a key belongs to."""
    match key.split("."):
        case ["buildings", name, "standby" | "ups" as table, _]:
            kind = "standby_trip" if table == "standby" else "ups_overload"
            return frozenset((kind, each) for each in scenario.topology.buildings_of(name))
        case ["generators", name, _]:
            return frozenset([("frequency_trip", name)])
    return frozenset()
