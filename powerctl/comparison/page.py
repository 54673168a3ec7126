"""The comparison's page."""

import numpy as np
import pandas as pd

from powerctl.comparison import wording
from powerctl.comparison.study import DESIGNS, SWEEP_C, Study
from powerctl.report import html, style
from powerctl.report.panels import Figure, Panel, time_chart
from powerctl.report.style import SIGNALS

COLOURS = {"aalc": style.ORANGE, "facility": style.BLUE}
DASHES = {"aalc": "solid", "facility": "dash"}  # where both hold a setpoint, both stay in sight
TITLES = {
    "supply_max_c": "Supply (°C)",
    "gpu_max_c": "Hottest GPU (°C)",
    "cooling_mw": "Cooling (MW)",
    "pue": "PUE",
    "evaporated_m3_h": "Water (m³/h)",
    "it_mw": "IT load (MW)",
    "grid_mw": "Meter (MW)",
}
DIGITS = {"supply_max_c": 1, "gpu_max_c": 1, "grid_mw": 2}
_SWEEP = (
    "The site at rest in each outdoor temperature, with every job training. Where GPUs are capped "
    "for the ceiling or throttled by heat, the IT load falls."
)


def comparison_html(study: Study) -> str:
    name = study.scenario.name
    parts = [
        html.tag("p", name, "lead"),
        html.tag("h1", wording.headline(study)),
        html.bullets(study.warnings, "warn"),
        html.table(*wording.totals(study)),
        html.section("By outdoor temperature", _SWEEP, html.chart(_sweep_chart(study))),
    ]
    if len(study.hours["aalc"]) > 2:
        parts.append(html.section("Hour by hour", "", html.chart(_hours_chart(study))))
    parts += [
        html.section(label, "", html.table(*wording.by_dry_bulb(study, design)))
        for design, label in DESIGNS.items()
    ]
    footer = "An emulation, not a measurement. The sidecars' and chillers' ratings are assumed."
    return html.document(f"{name}: cooling", [*parts, html.tag("footer", footer)])


def _sweep_chart(study: Study) -> Figure:
    return _chart(study.sweeps, _panels(list(TITLES), DASHES), SWEEP_C, "Outdoor dry bulb (°C)")


def _hours_chart(study: Study) -> Figure:
    outdoors = {f"aalc.{name}": SIGNALS[name] for name in ("dry_bulb_c", "wet_bulb_c")}
    columns = [name for name in TITLES if name != "pue"]
    panels = [Panel("Outdoors (°C)", outdoors), *_panels(columns, {})]
    days = np.arange(len(study.hours["aalc"])) / 24
    return _chart(study.hours, panels, days, "Days from the start")


def _panels(columns: list[str], dashes: dict[str, str]) -> list[Panel]:
    return [
        Panel(
            TITLES[column],
            {
                f"{design}.{column}": style.Signal(
                    label, COLOURS[design], dashes.get(design, "solid")
                )
                for design, label in DESIGNS.items()
            },
            120,
        )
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
