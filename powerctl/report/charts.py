"""The charts of a run."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.panels import SHARE_RANGE, Columns, Figure, Panel, line, time_chart
from powerctl.report.thinning import keep_extremes
from powerctl.report.timeline import Line, run_lines
from powerctl.results.record import RunRecord
from powerctl.scenario.model import Scenario

LOAD_PARTS = ("it_mw", "cooling_mw", "network_mw", "loss_mw")
STORES = ("capacitor", "site_storage", "rack_battery")  # drawn in this order, the busiest behind
MAX_NAMED_LINES = 6
SPECTRUM_WINDOW_S = 60.0


def with_load(column: Columns) -> Columns:
    """Adds `load_mw`: what the meter would read if no store acted."""
    return lambda name: (
        np.sum([column(part) for part in LOAD_PARTS], axis=0) if name == "load_mw" else column(name)
    )


def signals(*names: str, **labels: str) -> dict[str, style.Signal]:
    """Lines by column. Those given as keywords get a shorter label, for a narrow chart."""
    short = {name: style.SIGNALS[name]._replace(label=label) for name, label in labels.items()}
    return {name: style.SIGNALS[name] for name in names} | short


def named_lines(group: str, names: list[str], column: str) -> dict[str, style.Signal]:
    """A line for each of the first few jobs or buildings."""
    pairs = zip(names[:MAX_NAMED_LINES], cycle(style.CYCLE))
    return {f"{group}.{name}.{column}": style.Signal(name, colour) for name, colour in pairs}


def is_metered(summary: dict[str, Any]) -> bool:
    """Whether the load is a trace of the site's meter, which leaves no racks to model."""
    traces = (job.get("trace") or {} for job in summary.get("jobs", {}).values())
    return any(each.get("scope") == "site" for each in traces)


def with_gaps(column: Columns, scenario: Scenario, lines: Sequence[Line]) -> Columns:
    """A store that is switched off has a charge of 0 in the series, and must not look drained."""

    def gapped(name: str) -> Floats:
        values, store = column(name), name.removesuffix("_soc")
        if store not in STORES or not (tables := scenario.store_tables(store)) or values.all():
            return values
        switched = [each for each in lines if f"{store}.enabled" in each.detail]
        opens_on = any(each.enabled for each in tables)
        on = np.array([opens_on, *("enabled=True" in each.detail for each in switched)])
        latest = np.searchsorted([each.time_s for each in switched], column("time_s") + 1e-9)
        return np.where((values == 0) & ~on[latest], np.nan, values)

    return gapped


def power_panels(scenario: Scenario, metered: bool = False) -> list[Panel]:
    stores = [
        name for name in (["site_storage"] if metered else STORES) if scenario.store_tables(name)
    ]
    jobs = [] if metered else list(scenario.jobs)
    sources = ["grid_mw"] * (not scenario.is_island)
    sources += ["generation_mw"] * bool(scenario.generators)
    lines = named_lines("job", jobs, "demand_share")  # so that a job has one colour throughout
    demand = {name: each for name, each in lines.items() if scenario.jobs[each.label].serves}
    sources += ["standby_mw"] * any(keys.standby for keys in scenario.buildings.values())
    return [
        Panel("Power (MW)", signals("load_mw", *sources, "ceiling_mw"), 280),
        Panel("Discharge (MW)", signals(*(f"{name}_mw" for name in stores)), 160),
        Panel("Charge (0–1)", signals(*(f"{name}_soc" for name in stores)), 120, SHARE_RANGE),
        Panel("Demand (1 is full)", demand, 120),
        Panel("GPU cap (W)", named_lines("job", jobs, "gpu_cap_w"), 130),
        Panel("Throughput (0–1)", named_lines("job", jobs, "throughput"), 130, SHARE_RANGE),
    ]


def power_chart(result: RunRecord) -> Figure:
    return _run_chart(result, result.series.column)


def close_up_chart(result: RunRecord, seconds: float = 30.0) -> Figure:
    """The end of the run, at a scale where single training steps show."""
    rows = max(result.scenario.run.ticks(seconds), 100)
    return _run_chart(result, lambda name: result.series.column(name)[-rows:], 3)


def _run_chart(result: RunRecord, column: Columns, panels: int | None = None) -> Figure:
    lines, shown = run_lines(result), power_panels(result.scenario, is_metered(result.summary))
    return time_chart(shown[:panels], with_gaps(with_load(column), result.scenario, lines), lines)


def amplitude_spectrum(values: Floats, step_s: float) -> tuple[Floats, Floats]:
    """Hz, and the zero-to-peak amplitude at each: the median over Hann windows.

    The median shows the steady swing; a mean would smear a single pause across every frequency.
    """
    size = min(len(values), max(round(SPECTRUM_WINDOW_S / step_s), 256))
    starts = np.linspace(0, len(values) - size, min(2 * len(values) // size - 1, 24)).astype(int)
    window = np.hanning(size + 2)[1:-1]
    pieces = (values[start : start + size] for start in starts)
    padded = 4 * size  # so that a tone between two bins keeps its height
    spectra = [
        abs(np.fft.rfft((piece - np.average(piece, weights=window)) * window, padded))
        for piece in pieces
    ]
    amplitude = np.median(spectra, axis=0) * 2 / window.sum()
    return np.fft.rfftfreq(padded, step_s)[4:].astype(float), amplitude[4:]


def spectrum_chart(column: Columns, step_s: float, source: str = "grid_mw") -> Figure:
    data = []
    for name, signal in signals("load_mw", source).items():
        hertz, amplitude_mw = amplitude_spectrum(with_load(column)(name), step_s)
        high = 1000 + keep_extremes(amplitude_mw[1000:], 1000)  # a log axis needs the low end whole
        kept = np.concatenate([np.arange(min(1000, len(hertz))), high])
        data.append(line(hertz[kept], amplitude_mw[kept], signal))
    layout = style.base_layout(320) | {
        "xaxis": style.axis("Frequency (Hz)", type="log", dtick=1),
        "yaxis": style.axis("Amplitude, zero to peak (MW)", rangemode="tozero"),
    }
    return {"data": data, "layout": layout}


def without_dead_hz(column: Columns) -> Columns:
    """What is dead has 0 Hz in the series, which would flatten the rest of its line."""

    def drawn(name: str) -> Floats:
        values = column(name)
        return np.where(values > 0, values, np.nan) if name.endswith("_hz") else values

    return drawn
