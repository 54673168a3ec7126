"""A comparison as tables, for the terminal and the page alike."""

from typing import Any

from powerctl.comparison.faults import LOSSES, WATCH_S
from powerctl.comparison.study import DESIGNS, Study
from powerctl.results.wording import amount, span

Table = tuple[list[tuple[str, ...]], tuple[str, ...]]  # rows and head
_LOSS_NAMES = dict(zip(LOSSES, ("all pumps", "all fans", "the chillers"), strict=True))


def headline(study: Study) -> str:
    figures = study.figures["aalc"]
    weather = f"At {figures['dry_bulb_max_c']:.1f} °C outdoors"
    if figures["hours"] > 1:
        weather = f"Over {figures['hours']:,} hours, of mean {figures['dry_bulb_mean_c']:.1f} °C"
    aalc, facility = (study.figures[design]["cooling_share"] for design in DESIGNS)
    return f"{weather}, AALC adds {aalc:.1%} to the IT energy, and facility liquid {facility:.1%}."


def totals(study: Study) -> Table:
    left, right = (_cells(study.figures[design]) for design in DESIGNS)
    return [(label, left[label], right[label]) for label in left], ("", *DESIGNS.values())


def _cells(figures: dict[str, Any]) -> dict[str, str]:
    def pair(name: str) -> str:
        return f"{amount(figures[f'{name}_mean_mw'])}, {amount(figures[f'{name}_peak_mw'])} MW"

    cells = {
        "PUE": f"{figures['pue']:.3f}",
        "IT load, mean": f"{amount(figures['it_mean_mw'])} MW",
        "Cooling, mean and peak": pair("cooling"),
        "Meter, mean and peak": pair("grid"),
        "Warmest supply": f"{figures['supply_max_c']:.1f} °C",
        "Hottest GPU": f"{figures['gpu_max_c']:.1f} °C",
        "Throttled by heat": f"{figures['throttled_h']:,} h",
        "Too hot to run": f"{figures['shut_down_h']:,} h",
        "Capped for the ceiling": f"{figures['capped_h']:,} h",
        "Evaporated": f"{amount(figures['evaporated_m3'])} m³",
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
            f"{row['pue']:.3f}",
            amount(row["evaporated_m3_h"]),
            next(
                (name for name in ("shut_down", "throttled", "capped") if row[name]), "free"
            ).replace("_", " "),
        )
        for row in study.figures[design]["by_dry_bulb"]
    ]
    return rows, head
