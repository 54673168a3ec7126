"""The kinds of cooling, and the buildings that have each."""

import numpy as np

from powerctl.dashboard.snapshot import SiteState, Snapshot
from powerctl.models.core.arrays import Records
from powerctl.scenario.model import Scenario
from powerctl.words import count_of

DESIGNS = {"aalc": "Air-assisted liquid (AALC)", "facility": "Facility liquid", "air": "Air"}


def buildings_with(design: str, scenario: Scenario) -> dict[str, str]:
    """Return, by the id of a building, the name of its table in the scenario."""
    pairs = zip(scenario.topology.building_ids, scenario.topology.tables, strict=True)
    return {name: table for name, table in pairs if scenario.buildings[table].cooling == design}


def states_of(design: str, scenario: Scenario, site: SiteState) -> Records:
    own = list(buildings_with(design, scenario))
    return site.cooling[np.isin(scenario.topology.building_ids, own)]


def heat_trouble(snapshot: Snapshot, design: str) -> str:
    """Return, in words, the racks that are shut down or throttled. Only a live run knows them."""
    if snapshot.site is None:
        return ""
    own = states_of(design, snapshot.scenario, snapshot.site)
    counts = {"shut down": int(own["shut_down"].sum()), "throttled": int(own["throttled"].sum())}
    return " and ".join(
        f"{count_of(count, 'rack')} {what}" for what, count in counts.items() if count
    )
