"""The chart of a run's voltage, frequency and generation."""

from powerctl.report import html
from powerctl.report.charts import signals, without_dead_hz
from powerctl.report.panels import Figure, Panel, time_chart
from powerctl.report.timeline import run_lines
from powerctl.results.record import RunRecord


def supply_panels(result: RunRecord) -> list[Panel]:
    """Only what moved, so a site on a stiff grid has none."""
    summary, utility = result.summary, result.scenario.utility
    if summary.get("voltage_min_pu") is None:
        return []
    voltages = ["voltage_pu", *["meter_voltage_pu"] * bool(utility and utility.transformer_mva)]
    if (summary["voltage_min_pu"], summary["voltage_max_pu"]) == (1, 1):
        voltages = []
    swings = summary["islanded_s"] or summary["frequency_min_hz"] != summary["frequency_max_hz"]
    return [
        Panel("Voltage (pu)", signals(*voltages), 180),
        Panel("Frequency (Hz)", signals(*["frequency_hz"] * bool(swings)), 180),
        Panel("Generation (MW)", signals(*["generation_mw"] * bool(summary["generators"])), 140),
    ]


def supply_chart(result: RunRecord) -> Figure:
    column = without_dead_hz(result.series.column)

    return time_chart(supply_panels(result), column, run_lines(result))


def supply_section(result: RunRecord) -> str:
    if not any(panel.lines for panel in supply_panels(result)):
        return ""
    lead = "These are RMS values at each step, with no waveforms. A dead bus has no frequency."
    return html.section("Supply", lead, html.chart(supply_chart(result)))
