"""The comparison's page."""

from itertools import cycle

import numpy as np
import pandas as pd

from powerctl.comparison import wording
from powerctl.comparison.study import SWEEP_C, Study
from powerctl.report import html, style
from powerctl.report.panels import Figure, Panel, time_chart
from powerctl.report.style import SIGNALS

COLOURS = (style.ORANGE, style.BLUE, style.GREEN, style.PURPLE, style.SKY, *style.CYCLE)
DASHES = ("solid", "dash", "dot", "dashdot")  # where several hold a setpoint, all stay in sight
TITLES = {
    "supply_max_c": "Supply (°C)",
    "gpu_max_c": "Hottest GPU (°C)",
    "cooling_mw": "Cooling (MW)",
    "pue": "PUE",
    "water_m3_h": "Water (m³/h)",
    "it_mw": "IT load (MW)",
    "grid_mw": "Meter (MW)",
}
DIGITS = {"supply_max_c": 1, "gpu_max_c": 1, "grid_mw": 2}
_WATER = (
    "Water is what towers and pads evaporate, with their blowdown and drift. The free-air hall of "
    "a liquid-cooled building takes some too, in hot weather. Server fans count as cooling."
)
_SWEEP = (
    "The site at rest in each outdoor temperature, with training at work and inference at its "
    "mean. Where GPUs are capped for the ceiling or throttled by heat, the IT load falls."
)


def comparison_html(study: Study) -> str:
    name = study.scenario.name
    parts = [
        html.tag("p", name, "lead"),
        html.tag("h1", wording.headline(study)),
        html.tag("p", wording.scope(study), "lead"),
        html.bullets(study.warnings, "warn"),
        html.table(*wording.totals(study)),
        html.section("What is compared", _WATER, html.table(*wording.heat_paths(study))),
        html.section("By outdoor temperature", _SWEEP, html.chart(_sweep_chart(study))),
    ]
    if len(next(iter(study.hours.values()))) > 2:
        parts.append(html.section("Hour by hour", "", html.chart(_hours_chart(study))))
    parts += [
        html.section(variant.label, "", html.table(*wording.by_dry_bulb(study, design)))
        for design, variant in study.variants.items()
    ]
    footer = (
        "An emulation, not a measurement. Most ratings are assumed, and costs leave out equipment."
    )
    return html.document(f"{name}: cooling", [*parts, html.tag("footer", footer)])


def _sweep_chart(study: Study) -> Figure:
    known = all(each["pue"] for each in study.figures.values())
    panels = _panels(study, [name for name in TITLES if known or name != "pue"], DASHES)
    return _chart(study.sweeps, panels, SWEEP_C, "Outdoor dry bulb (°C)")


def _hours_chart(study: Study) -> Figure:
    first, hours = next(iter(study.hours.items()))
    outdoors = {f"{first}.{name}": SIGNALS[name] for name in ("dry_bulb_c", "wet_bulb_c")}
    columns = [name for name in TITLES if name != "pue"]
    panels = [Panel("Outdoors (°C)", outdoors), *_panels(study, columns, ("solid",))]
    return _chart(study.hours, panels, np.arange(len(hours)) / 24, "Days from the start")


def _panels(study: Study, columns: list[str], dashes: tuple[str, ...]) -> list[Panel]:
    looks = zip(study.variants.items(), COLOURS, cycle(dashes))
    lines = {name: style.Signal(variant.label, *look) for (name, variant), *look in looks}
    return [
        Panel(TITLES[column], {f"{name}.{column}": line for name, line in lines.items()}, 120)
        for column in columns
    ]


def _chart(
    frames: dict[str, pd.DataFrame], panels: list[Panel], x: np.ndarray, title: str
) -> Figure:
    def column(name: str) -> np.ndarray:
        design, _, own = name.partition(".")
        # Rounded, so that an axis does not zoom in on the solver's last digits.
        return frames[design][own].to_numpy().round(DIGITS.get(own, 4)) if own else x

    figure = time_chart(panels, column, points=1500)
    figure["layout"]["xaxis"]["title"] = {"text": title}
    return figure
