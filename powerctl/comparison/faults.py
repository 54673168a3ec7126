"""How long GPUs at full power last after a loss, by running the dynamic model on one row."""

from typing import Any

from powerctl.engine.emulator import Emulator
from powerctl.scenario.loading import load
from powerctl.scenario.model import Scenario

WATCH_S = 3600.0
LOSSES = ("pump_failure", "fan_failure", "chiller_trip")
_ROW_KEYS = {"platform", "sidecars", "cdus_per_row", "racks_per_row", "network_share"}


def seconds_to_throttle(
    scenario: Scenario, design: str, dry_c: float, wet_c: float
) -> dict[str, float | None]:
    """By loss that the design can suffer: the least over the site's rows; None past WATCH_S."""
    rows = {
        tuple(keys.model_dump(include=_ROW_KEYS).items()) for keys in scenario.buildings.values()
    }
    shared = scenario.model_dump(include={"platforms", "gpu", "losses", "cooling"}) | {
        "run": {"duration_s": WATCH_S, "step_s": 0.1},
        "site": {"ceiling_mw": 1e6},
        "jobs": {"flat": {"swing": 0}},
        "sensors": {"poll_s": WATCH_S},
        "controller": {"kind": "none", "period_s": 60},
        "weather": {"dry_bulb_c": dry_c, "wet_bulb_c": min(wet_c, 45)},
    }
    has_chiller = design == "facility" and scenario.cooling.facility.chiller
    found: dict[str, float | None] = {}
    for loss in LOSSES if has_chiller else LOSSES[:2]:
        times_s = [_first_throttle_s(shared, dict(row) | {"cooling": design}, loss) for row in rows]
        found[loss] = min((each for each in times_s if each is not None), default=None)
    return found


def _first_throttle_s(shared: dict[str, Any], row: dict[str, Any], loss: str) -> float | None:
    building = row | {"racks": min(row["racks_per_row"], 8)}
    emulator = Emulator(
        load(shared | {"buildings": {"row": building}, "events": [{"kind": loss}]}), history_s=1
    )
    if emulator.plant.state.cooling.site["throttled"][0]:
        return 0.0
    while not emulator.finished:
        emulator.advance(60)
        for entry in emulator.plant.log:
            if entry.kind == "throttle":
                return entry.time_s
    return None
