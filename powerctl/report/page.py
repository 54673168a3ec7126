"""The run report."""

from powerctl.report import charts, html
from powerctl.report.backup import backup_section
from powerctl.report.breakers import breakers_section
from powerctl.report.limits import limits_section
from powerctl.report.supply import supply_section
from powerctl.report.thermal import thermal_section
from powerctl.report.timeline import most_telling, run_lines
from powerctl.report.wear import wear_section
from powerctl.results import wording
from powerctl.results.record import RunRecord

MAX_EVENT_ROWS = 200
MIN_CHART_ROWS = 8


def report_html(result: RunRecord) -> str:
    parts = [_verdict(result), limits_section(result)]
    if result.series.rows >= MIN_CHART_ROWS:
        parts += [part(result) for part in (_power, _close_up, supply_section, _spectrum)]
        parts += [backup_section(result), thermal_section(result)]
    sections = _details, wear_section, breakers_section, _events, _assumptions
    parts += [part(result) for part in sections]
    footer = f"powerctl {result.summary['powerctl']}. An emulation, not a measurement."
    return html.document(
        f"{result.summary['name']}: powerctl", [*parts, html.tag("footer", footer)]
    )


def _verdict(result: RunRecord) -> str:
    summary = result.summary
    tone = wording.standing(summary)[0]
    tone = "warn" if tone == "good" and summary["status"] != "complete" else tone
    return (
        html.tag("p", summary["name"], "lead")
        + html.tag("h1", wording.headline(summary), tone)
        + html.bullets(wording.reasons(summary))
        + html.bullets(summary["warnings"], "warn")
        + html.tiles(wording.figures(summary))
    )


def _power(result: RunRecord) -> str:
    scenario, givers = (
        result.scenario,
        "stores and generators" if result.scenario.generators else "stores",
    )
    lead = f"The {givers} make up the gap between the load and the meter. "
    lead += "The ceiling applies to the meter's "
    if scenario.is_island:
        lead = "The site is an island. The ceiling applies to the generators' "
    lead += (
        f"mean over {scenario.site.ceiling_window_s:g} s, so a shorter spike may cross it. "
        "Long runs are thinned to each interval's lowest and highest value."
    )
    return html.section("Power", lead, html.chart(charts.power_chart(result)))


def _close_up(result: RunRecord) -> str:
    if result.summary["duration_s"] <= 60:
        return ""
    lead = "The end of the run, step by step."
    return html.section("Close up", lead, html.chart(charts.close_up_chart(result)))


def _spectrum(result: RunRecord) -> str:
    source = result.scenario.ceiling_column
    figure = charts.spectrum_chart(result.series.column, result.scenario.run.step_s, source)
    lead = "The steady swing by frequency: the median over Hann windows through the run."
    return html.section("Spectrum", lead, html.chart(figure))


def _details(result: RunRecord) -> str:
    return html.section("Site, jobs and stores", "", html.table(wording.details(result.summary)))


def _events(result: RunRecord) -> str:
    if not (lines := run_lines(result)):
        return ""
    rows = [
        (f"{each.time_s:,g}", each.label, each.words)
        for each in most_telling(lines, MAX_EVENT_ROWS)
    ]
    lead = "Older routine entries are left out; events.csv has all." * (len(lines) > len(rows))
    return html.section("Events", lead, html.table(rows, ("Time (s)", "Event", "Detail")))


def _assumptions(result: RunRecord) -> str:
    assumed = result.summary["assumed"]
    lead = (
        "These keys stand at defaults that no source gives. Set your own before you size from this."
    )
    listing = html.table(((key, _written(each)) for key, each in assumed.items()), ("Key", "Value"))
    folded = f"<details>{html.tag('summary', f'{len(assumed)} assumed values')}{listing}</details>"
    return html.section("What the verdict rests on", lead, folded)


def _written(value: object) -> object:
    """As a scenario would give it, to six figures."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else value
