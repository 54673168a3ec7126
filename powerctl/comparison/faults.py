"""How long GPUs at full power last after a loss, by running the dynamic model on one row."""

from typing import Any

from powerctl.comparison.variants import BUILDING_KEYS
from powerctl.engine.emulator import Emulator
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

WATCH_S, MOST_RACKS = 3600.0, 8
LOSSES = ("pump_failure", "fan_failure", "chiller_trip")
_ROW_KEYS = {*BUILDING_KEYS, "platform", "racks_per_row", "network_share"}


def seconds_to_throttle(
    scenario: Scenario, tables: list[str], dry_c: float, wet_c: float
) -> dict[str, float | None]:
    """By loss that those buildings can suffer: the least over their rows; None past WATCH_S."""
    rows: list[dict[str, Any]] = []
    chilled: list[dict[str, Any]] = []
    for table in tables:
        if (row := _row(scenario, table)) not in rows:
            rows.append(row)
            if scenario.cooling.has_chiller(scenario.buildings[table]):
                chilled.append(row)
    shared = scenario.model_dump(include={"platforms", "gpu", "losses", "cooling"}) | {
        "run": {"duration_s": WATCH_S, "step_s": 0.1},
        "site": {"ceiling_mw": 1e6},
        "jobs": {"flat": {"swing": 0}},
        "sensors": {"poll_s": WATCH_S},
        "controller": {"kind": "none", "period_s": 60},
        "weather": {"dry_bulb_c": dry_c, "wet_bulb_c": min(wet_c, 45)},
    }
    found: dict[str, float | None] = {}
    for loss in LOSSES if chilled else LOSSES[:2]:
        exposed = chilled if loss == "chiller_trip" else rows
        times_s = [_first_throttle_s(shared | row, loss) for row in exposed]
        found[loss] = min((each for each in times_s if each is not None), default=None)
    return found


def _row(scenario: Scenario, table: str) -> dict[str, Any]:
    """Return the tables of one row of a building, with the same network load for each rack."""
    keys, gpus = scenario.buildings[table], scenario.platform_of(table).gpus
    racks = min(keys.racks_per_row, MOST_RACKS)
    if keys.cdus_per_row:  # which the racks of the fullest row share
        racks = min(keys.racks_per_row, scenario.racks_each[table])
    row = {"buildings": {"row": keys.model_dump(include=_ROW_KEYS) | {"racks": racks}}}
    if not (fabric := scenario.fabric):
        return row
    ports = round(racks * gpus / fabric.filled_share(scenario.racks_each[table] * gpus))
    return row | {"fabric": {"gpus": ports, "spine_share": fabric.spine_share}}


def _first_throttle_s(tables: dict[str, Any], loss: str) -> float | None:
    emulator = Emulator(load(tables | {"events": [{"kind": loss}]}), history_s=1)
    if emulator.plant.state.cooling.site["throttled"][0]:
        return 0.0
    while not emulator.finished:
        emulator.advance(60)
        for entry in emulator.plant.log:
            if entry.kind in ("throttle", "heat_shutdown"):
                return entry.time_s
    return None
