"""Two runs side by side: their series overlaid, and how their figures and keys differ."""

from typing import Any

import numpy as np

from powerctl.dashboard.figures import Span, strip_chart
from powerctl.dashboard.snapshot import Snapshot
from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.panels import Figure, Panel
from powerctl.results.wording import amount
from powerctl.scenario import schema
from powerctl.scenario.model import Scenario

OVERLAID = {
    "grid_mw": ("Utility meter (MW)", 220),
    "gpu_cap_mean_w": ("Mean GPU cap (W)", 120),
    "throughput": ("Throughput (0–1)", 120),
}
FIGURES = {
    "duration_s": "Length (s)",
    "grid_mean_mw": "Meter, mean (MW)",
    "grid_peak_mw": "Meter, peak (MW)",
    "over_ceiling_s": "Over the ceiling (s)",
    "throughput": "Throughput",
    "goodput": "Goodput",
    "interruptions": "Interruptions",
    "breaker_trips": "Breaker trips",
    "unserved_mwh": "Unserved (MWh)",
    "pue": "PUE",
    "gpu_max_c": "Hottest GPU (°C)",
}


def overlay(runs: dict[str, Snapshot], span: Span) -> Figure:
    """`runs` holds A, and perhaps B. Each line keeps its own run's times, and so its own peaks."""
    colours = dict(zip(runs, style.CYCLE, strict=False))
    a, b = runs["A"], runs.get("B")

    def chart(label: str, snapshot: Snapshot) -> Figure:
        panels = [
            Panel(title, {name: style.Signal(label, colours[label])}, height_px)
            for name, (title, height_px) in OVERLAID.items()
        ]
        within = snapshot.between(*span)
        if b is None:
            return strip_chart(panels, snapshot, span, half_width=True)

        def column(name: str) -> Floats:
            if name != "difference":
                return within(name)
            return _meter_at(b, within("time_s")) - _meter_at(a, within("time_s"))

        lines = {"difference": style.Signal("B − A", style.GREY)}
        panels.insert(1, Panel("Difference at the meter (MW)", lines, 120))
        return strip_chart(panels, snapshot, span, column, half_width=True)

    charts = {label: chart(label, snapshot) for label, snapshot in runs.items()}
    finest = min(runs, key=lambda label: runs[label].scenario.run.step_s)
    lines = [
        line
        for label, figure in charts.items()
        for line in figure["data"]
        if line["meta"] != "difference" or label == finest
    ]
    return charts["A"] | {"data": lines}


def _meter_at(run: Snapshot, time_s: Floats) -> Floats:
    if not run.series.rows:
        return np.full(len(time_s), np.nan)
    return np.interp(time_s, run.column("time_s"), run.column("grid_mw"), np.nan, np.nan)


def figure_rows(runs: dict[str, Snapshot]) -> list[list[str]]:
    rows = [["Verdict", *(run.verdict.words for run in runs.values()), *[""] * (len(runs) - 1)]]
    for name, label in FIGURES.items():
        values: list[Any] = [run.figures.get(name) for run in runs.values()]
        if None not in values:
            changes = [_signed(value - values[0]) for value in values[1:]]
            rows.append([label, *map(amount, values), *changes])
    return rows


def key_rows(a: Scenario, b: Scenario) -> list[list[str]]:
    """The keys that differ. A table that only one of them has is one row."""
    ours, theirs = _keys(a), _keys(b)
    tables = [{key.rpartition(".")[0] for key in keys} for keys in (ours, theirs)]
    rows = {}
    for key in ours | theirs:
        table = key.rpartition(".")[0]
        if not all(table in each for each in tables):
            rows[table] = [_gist(keys, table) for keys in (ours, theirs)]
        elif key not in ("name", "run.duration_s") and ours.get(key) != theirs.get(key):
            rows[key] = [ours.get(key, "–"), theirs.get(key, "–")]
    return [[key, *values] for key, values in rows.items()]


def _keys(scenario: Scenario) -> dict[str, str]:
    walked = schema.walk(scenario.tables())
    return {dotted: str(table[name]).removesuffix(".0") for dotted, _, table, name in walked}


def _gist(keys: dict[str, str], table: str) -> str:
    if not any(key.startswith(f"{table}.") for key in keys):
        return "–"
    return keys.get(f"{table}.kind", "present")


def _signed(change: float) -> str:
    return "0" if abs(change) < 1e-9 else f"{'+' if change > 0 else '−'}{amount(abs(change))}"
