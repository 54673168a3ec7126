"""Several runs on the same panels, each in a colour of its own."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from powerctl.dashboard.figures import Span, headed
from powerctl.dashboard.snapshot import Snapshot
from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.charts import with_gaps, without_dead_hz
from powerctl.report.panels import SHARE_RANGE, Figure, Panel, line, time_chart
from powerctl.report.thinning import keep_extremes
from powerctl.report.timeline import Line

POINTS = 600
DIFFERENCE = "difference"
ON_THE_BUS = ("voltage_pu", "frequency_hz")
QUANTITIES = {  # by column: its name, its unit and its panel's height
    "grid_mw": ("Utility meter", "MW", 220),
    DIFFERENCE: ("Difference at the meter", "MW", 110),
    "generation_mw": ("Generators", "MW", 160),
    "voltage_pu": ("Voltage at the site bus", "pu", 100),
    "frequency_hz": ("Frequency", "Hz", 100),
    "site_storage_soc": ("Site storage's charge", "0–1", 100),
    "rack_battery_soc": ("Rack batteries' charge", "0–1", 100),
    "gpu_cap_mean_w": ("Mean GPU cap", "W", 110),
    "throughput": ("Throughput", "0–1", 110),
    "gpu_max_c": ("Hottest GPU", "°C", 110),
}


class Run(NamedTuple):
    label: str
    colour: str
    snapshot: Snapshot


def overlay(
    runs: Sequence[Run], columns: Sequence[str], span: Span, width_px: float, marks: Sequence[Line]
) -> Figure:
    """Each line keeps its own run's times, and so its own peaks. The top panel has the legend."""
    snapshots = [each.snapshot for each in runs]
    columns = [
        name
        for name in columns
        if (moves(snapshots, name) if name in ON_THE_BUS else any(_has(e, name) for e in snapshots))
    ]
    named = {each.label: style.Signal(each.label, each.colour) for each in runs}
    named["ceiling"] = style.Signal("Ceiling", style.GREY, "dash")
    panels = [
        Panel(f"{title} ({unit})", {name: style.Signal("", "")} if index else named, height_px,
              SHARE_RANGE if name.endswith("_soc") else None)
        for index, name in enumerate(columns)
        for title, unit, height_px in [QUANTITIES[name]]
    ]  # fmt: skip
    figure = time_chart(panels, lambda _: np.empty(0))
    figure["data"] = []
    for index, name in enumerate(columns):
        suffix = str(index + 1) if index else ""
        if name == "throughput":  # or a line that is flat at 1 would get an axis up to 2
            figure["layout"][f"yaxis{suffix}"]["autorangeoptions"] = {"clipmax": SHARE_RANGE[1]}
        place = {"yaxis": f"y{suffix}", "legend": f"legend{suffix}"}
        figure["data"] += [each | place for each in _lines(runs, name, span, not index)]
    return headed(figure, panels, span, width_px, marks)


def moves(runs: Iterable[Snapshot], name: str) -> bool:
    """Return whether the bus is ever dead, or differs within or between the runs.

    A stiff grid holds its voltage and its frequency still.
    """
    columns = [run.column(name) for run in runs if name in run.series.names and run.series.rows]
    ends = {float(end) for each in columns for end in (each.min(), each.max())}
    return len(ends) > 1 or 0 in ends


def _has(run: Snapshot, name: str) -> bool:
    if name.endswith("_soc"):
        return name.removesuffix("_soc") in run.figures["stores"]
    if name == "gpu_max_c":
        return bool(run.last(name))
    if name == "generation_mw":
        return name in run.series.names and bool(run.scenario.generators)
    return not (run.is_island if name in ("grid_mw", DIFFERENCE) else run.metered)


def _lines(runs: Sequence[Run], name: str, span: Span, first: bool) -> list[dict]:
    title, unit, _ = QUANTITIES[name]

    def drawn(x: Floats, y: Floats, signal: style.Signal, what: str, meta: str) -> dict:
        kept, shown_unit = keep_extremes(y, POINTS), unit * (unit != "0–1")
        hover = f"%{{y:.5~g}} {shown_unit}<extra>{what}</extra>"
        return line(x[kept], y[kept], signal) | {"hovertemplate": hover, "meta": meta}

    if name == DIFFERENCE:
        finest = min((each.snapshot for each in runs), key=lambda each: each.scenario.run.step_s)
        time_s, label = finest.between(*span)("time_s"), f"{runs[1].label} − {runs[0].label}"
        a_mw, b_mw = (_meter_at(each.snapshot, time_s) for each in runs)
        return [
            drawn(time_s, b_mw - a_mw, style.Signal(label, style.GREY), f"Meter, {label}", name)
        ]
    lines = []
    for label, colour, run in runs:
        if not (name in run.series.names if name in ON_THE_BUS else _has(run, name)):
            continue
        column = without_dead_hz(with_gaps(run.between(*span), run.as_written, run.lines))
        time_s, grouped = column("time_s"), {"legendgroup": label, "showlegend": first}
        signal = style.Signal(label, colour)
        lines.append(drawn(time_s, column(name), signal, f"{title}, {label}", name) | grouped)
        if name == run.supply:
            dashed, what = signal._replace(dash="dash"), f"Ceiling, {label}"
            ceiling = drawn(time_s, column("ceiling_mw"), dashed, what, "ceiling_mw")
            lines.append(ceiling | grouped | {"showlegend": False})
    # A legend without an entry would lose its title too.
    key = (
        style.Signal("Ceiling", style.GREY, "dash") if first else style.Signal(" ", "rgba(0,0,0,0)")
    )
    return [*lines, line(np.zeros(1), np.full(1, np.nan), key) | {"hoverinfo": "skip"}]


def _meter_at(run: Snapshot, time_s: Floats) -> Floats:
    if not run.series.rows:
        return np.full(len(time_s), np.nan)
    return np.interp(time_s, run.column("time_s"), run.column("grid_mw"), np.nan, np.nan)
