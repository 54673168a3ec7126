"""A run's thermal figures, and the warning for cooling that falls short."""

from typing import Any

from powerctl.models.cooling.design import KINDS
from powerctl.models.cooling.shortfall import shortfall_warnings
from powerctl.models.cooling.state import heat_balance_error
from powerctl.models.plant.plant import Plant
from powerctl.models.plant.spec import PlantSpec


def thermal_figures(plant: Plant) -> dict[str, Any]:
    """Temperatures and PUE are null where no cooling is modelled."""
    thermal, totals = plant.state.thermal, plant.state.meter.totals[0]
    site, cooled = thermal.outdoors[0], len(thermal.loops) > 0
    used_j = sum(totals[f"{use}_j"] for use in ("it", "cooling", "network", "loss"))
    it_j = totals["it_j"] + totals["network_j"]  # the Green Grid counts the network as IT
    return {
        "pue": float(used_j / it_j) if cooled and it_j else None,
        "cooling_mean_mw": float(totals["cooling_j"] / 1e6 / (plant.time_s or 1)),
        "gpu_max_c": float(site["gpu_peak_c"]) if cooled else None,
        "throttled_s": round(float(site["throttled_s"]), 6),
        "heat_shutdowns": int(thermal.buildings["shutdowns"].sum()),
        "evaporated_m3": float(thermal.buildings["water_kg"].sum() / 1e3),
        "heat_balance_error": heat_balance_error(thermal),
    }


def thermal_warnings(plant: Plant, scenario: PlantSpec) -> list[str]:
    """Of the run as it opened, in its hardest weather."""
    thermal = plant.state.thermal
    return shortfall_warnings(scenario, plant.cooling.opening_air) if len(thermal.loops) else []


def thermal_key_in_use(spec: PlantSpec, dotted: str) -> bool:
    """Whether any building reads a key under `[cooling]`."""
    designs, part = {keys.cooling for keys in spec.buildings.values()}, dotted.split(".")[1]
    return part in designs if part in KINDS else designs != {"none"}
