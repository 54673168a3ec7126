"""A building's cooling in words."""

from powerctl.scenario.model import Scenario

_AT_THE_RACK = {
    "aalc": "cold plates, sidecars, a free-air hall",
    "facility": "cold plates, CDUs",
    "air": "server fans, air handlers",
    "none": "not modelled",
}
_OUTDOORS = {"dry": "dry coolers", "adiabatic": "adiabatic coolers", "tower": "towers"}


def heat_path(scenario: Scenario, table: str) -> str:
    keys, cooling = scenario.buildings[table], scenario.cooling
    if keys.cooling in ("aalc", "none"):
        return _AT_THE_RACK[keys.cooling]
    outdoors = _OUTDOORS[cooling.facility.rejection_of(keys)]
    chillers = "and chillers" if cooling.has_chiller(keys) else "alone"
    return f"{_AT_THE_RACK[keys.cooling]}, {outdoors} {chillers}"
