"""The chart of a run's feeds, UPS batteries and standby generators."""

from powerctl.report import html
from powerctl.report.charts import named_lines, signals, without_dead_hz
from powerctl.report.panels import SHARE_RANGE, Panel, time_chart
from powerctl.report.timeline import run_lines
from powerctl.results.record import RunRecord

LEAD = (
    "Load on a UPS's battery or on standby generators is not on the meter. The frequency is that "
    "of the slowest standby generators that carry load."
)


def backup_panels(summary: dict) -> list[Panel]:
    """Only what was used."""
    feeds = summary.get("feeds") or {}
    busiest = sorted(feeds, key=lambda name: -feeds[name]["peak_mw"] / feeds[name]["rating_mw"])
    ups = any(each["soc_min"] < 1 for each in (summary.get("ups") or {}).values())
    standby = any(each["starts"] for each in (summary.get("standby") or {}).values())
    sources = ["ups_mw"] * ups + ["standby_mw"] * standby
    return [
        Panel("Feeds (MW)", named_lines("feed", busiest, "power_mw"), 180),
        Panel("Backup (MW)", signals(*sources), 180),
        Panel("UPS charge (0–1)", signals(*["ups_soc"] * ups), 120, SHARE_RANGE),
        Panel("Standby (Hz)", signals(*["standby_hz"] * standby), 140),
    ]


def backup_section(result: RunRecord) -> str:
    panels = backup_panels(result.summary)
    if not any(each.lines for each in panels):
        return ""

    column = without_dead_hz(result.series.column)

    chart = html.chart(time_chart(panels, column, run_lines(result)))
    return html.section("Feeds and backup", LEAD * any(each.lines for each in panels[1:]), chart)
