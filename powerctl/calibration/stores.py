"""The stores and other jobs that hide a job's levels from the site's meter."""

from typing import Any

from powerctl.scenario.model import Scenario


def hidden_by_site(scenario: Scenario) -> str:
    """Return why the site's meter does not show one job's levels, if it does not."""
    if scenario.is_island:
        return "An island has no meter. Use a log of this job's own GPUs or nodes."
    if len(scenario.jobs) > 1:
        return "A site's meter adds up all its jobs. Use a log of this job's own GPUs or nodes."
    own = [name for name in ("site_storage", "gpu_floor") if _is_on(getattr(scenario, name))]
    if not (acting := [*rack_stores(scenario), *own]):
        return ""
    flags = " ".join(f"--set {each}.enabled=false" for each in acting)
    return (
        f"The scenario has {' and '.join(acting)}, which would smooth what the meter shows. Use a "
        f"log of the GPUs or nodes, or {flags} if none of that acted while the log was taken."
    )


def rack_stores(scenario: Scenario) -> list[str]:
    """Return the tables of the stores that act in any rack. A building's replaces the site's."""
    tables = []
    for store in ("capacitor", "rack_battery"):
        for name, building in scenario.buildings.items():
            own = getattr(building, store)
            keys = own or getattr(scenario, store)
            full_kw = scenario.platforms_used()[building.platform].rack_kw
            if _is_on(keys) and not (store == "rack_battery" and _only_backs_up(keys, full_kw)):
                tables.append(f"buildings.{name}.{store}" if own else store)
    return list(dict.fromkeys(tables))


def _only_backs_up(battery: Any, full_kw: float) -> bool:
    never_shaves = battery.reserve_share == 1 or (battery.threshold_kw or 0) >= full_kw
    return bool(never_shaves and battery.initial_soc == 1)


def _is_on(keys: Any) -> bool:
    return bool(keys and keys.enabled)
