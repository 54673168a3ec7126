"""A comparison as tables, for the terminal and the page alike."""

from typing import Any

from powerctl.comparison.faults import LOSSES, WATCH_S
from powerctl.comparison.study import Study
from powerctl.results.wording import amount, span

Table = tuple[list[tuple[str, ...]], tuple[str, ...]]  # rows and head
_LOSS_NAMES = dict(zip(LOSSES, ("all pumps", "all fans", "the chillers"), strict=True))
_WUE = "{:.2f} L/kWh"
_COSTS = {
    "cost": "Cost",
    "energy_cost": "Cost of energy",
    "demand_cost": "Cost of demand",
    "water_cost": "Cost of water",
    "carbon_kg": "Carbon (kg)",
}


def headline(study: Study) -> str:
    figures = next(iter(study.figures.values()))
    weather = f"At {figures['dry_bulb_max_c']:.1f} °C outdoors"
    if figures["hours"] > 1:
        weather = f"Over {figures['hours']:,} hours, of mean {figures['dry_bulb_mean_c']:.1f} °C"
    first, *others = (
        (study.variants[name].label, each["cooling_share"]) for name, each in study.figures.items()
    )
    shares = [f"{first[1]:.1%} to the IT energy ({first[0]})"]
    shares += [f"{share:.1%} ({label})" for label, share in others]
    return f"{weather}, cooling adds {' or '.join(shares)}."


def scope(study: Study) -> str:
    """Say which buildings the variants change."""
    others = [name for name in study.scenario.buildings if name not in study.buildings]
    kept = f" The rest stay as built: {', '.join(others)}." if others else ""
    return (
        f"The variants apply to {', '.join(study.buildings)}.{kept} Figures are the whole site's."
    )


def heat_paths(study: Study) -> Table:
    rows: list[tuple[str, ...]] = [
        (study.variants[name].label, table, path)
        for name, figures in study.figures.items()
        for table, path in figures["buildings"].items()
    ]
    return rows, ("Variant", "Building", "Heat path")


def totals(study: Study) -> Table:
    partly = len(study.buildings) < len(study.scenario.buildings)
    any_air = any(each["inlet_max_c"] is not None for each in study.figures.values())
    columns = [_cells(figures, partly, any_air) for figures in study.figures.values()]
    rows: list[tuple[str, ...]] = [
        (label, *(each[label] for each in columns)) for label in columns[0]
    ]
    return rows, ("", *(each.label for each in study.variants.values()))


def _number(value: float | None, form: str) -> str:
    return "not known" if value is None else form.format(value)


def _cells(figures: dict[str, Any], partly: bool, any_air: bool) -> dict[str, str]:
    def pair(name: str) -> str:
        return f"{amount(figures[f'{name}_mean_mw'])}, {amount(figures[f'{name}_peak_mw'])} MW"

    cells = {"PUE": _number(figures["pue"], "{:.3f}"), "WUE": _number(figures["wue_l_kwh"], _WUE)}
    if partly:
        cells["PUE of the compared buildings"] = f"{figures['compared_pue']:.3f}"
        cells["WUE of the compared buildings"] = _WUE.format(figures["compared_wue_l_kwh"])
    cells |= {
        "IT load, mean": f"{amount(figures['it_mean_mw'])} MW",
        "Cooling, mean and peak": pair("cooling"),
        "Meter, mean and peak": pair("grid"),
    }
    if figures["generation_peak_mw"]:
        cells["Generators, mean and peak"] = pair("generation")
    if any_air:
        inlet_c = figures["inlet_max_c"]
        cells["Warmest inlet of an air-cooled rack"] = (
            "has none" if inlet_c is None else f"{inlet_c:.1f} °C"
        )
    cells |= {
        "Warmest supply": f"{figures['supply_max_c']:.1f} °C",
        "Hottest GPU": f"{figures['gpu_max_c']:.1f} °C",
        "Throttled by heat": f"{figures['throttled_h']:,} h",
        "Too hot to run": f"{figures['shut_down_h']:,} h",
        "Capped for the ceiling": f"{figures['capped_h']:,} h",
        "Evaporated": f"{amount(figures['evaporated_m3'])} m³",
        "Water taken": f"{amount(figures['water_m3'])} m³",
        "Water, peak hour": f"{amount(figures['water_peak_m3_h'])} m³/h",
    }
    cells |= {
        label: amount(figures[name]) for name, label in _COSTS.items() if figures[name] is not None
    }
    after_s = figures["throttles_after_s"]
    for loss, name in _LOSS_NAMES.items():
        text = "has none" if loss not in after_s else f"not within {span(WATCH_S)}"
        label = f"To throttle at {figures['dry_bulb_max_c']:.0f} °C, without {name}"
        cells[label] = text if after_s.get(loss) is None else f"{after_s[loss]:,.0f} s"
    return cells


def by_dry_bulb(study: Study, design: str) -> Table:
    head = ("Dry / wet °C", "Supply °C", "GPU °C", "Cooling MW", "PUE", "Water m³/h", "GPUs")
    rows: list[tuple[str, ...]] = [
        (
            f"{row['dry_bulb_c']:.0f} / {row['wet_bulb_c']:.0f}",
            f"{row['supply_max_c']:.1f}",
            f"{row['gpu_max_c']:.1f}",
            amount(row["cooling_mw"]),
            _number(row["pue"], "{:.3f}"),
            amount(row["water_m3_h"]),
            next(
                (name for name in ("shut_down", "throttled", "capped") if row[name]), "free"
            ).replace("_", " "),
        )
        for row in study.figures[design]["by_dry_bulb"]
    ]
    return rows, head
