"""The limits' chart, and their section of the report."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np

from powerctl.limits import wording
from powerctl.limits.assessment import meter_of, rules_of
from powerctl.limits.readings import Gauge, Power
from powerctl.models.core.arrays import Floats
from powerctl.report import html, style
from powerctl.report.panels import Figure, line
from powerctl.report.thinning import keep_extremes
from powerctl.results.record import RunRecord
from powerctl.scenario.limits import Limit
from powerctl.scenario.model import Scenario

POINTS = 1500


def limits_chart(power: Power, scenario: Scenario) -> Figure:
    """Each rule's reading through time, as a share of its limit. For an array, see `Power.of`."""
    span_s = np.array([power.start_s, power.start_s + power.rows * power.step_s])
    data = [line(span_s, np.full(2, 100.0), style.Signal("Limit", style.VERMILION, "dash"))]
    looks = ((colour, dash) for dash in cycle(("solid", "dot")) for colour in style.CYCLE)
    for (name, rule), look in zip(rules_of(scenario).items(), looks, strict=False):
        if isinstance(rule, Limit) and not (gauge := Gauge(rule, power)).obstacle:
            time_s, mw = _thinned(gauge.readings())
            percent = 100 * mw / (rule.allowed_mw(scenario.site.ceiling_mw) or np.nan)
            mode = {"mode": "lines" if len(mw) > 1 else "markers"}
            data.append(line(time_s, percent, style.Signal(name, *look)) | mode)
    layout = style.base_layout(340) | {
        "xaxis": style.axis("Time (s)", range=span_s.tolist()),
        "yaxis": style.axis("Reading (% of its limit)", rangemode="tozero"),
    }
    return {"data": data, "layout": layout}


def _thinned(readings: Iterable[tuple[Floats, Floats]]) -> Floats:
    points = np.hstack([np.array(block)[:, keep_extremes(block[1], POINTS)] for block in readings])
    return points[:, keep_extremes(points[1], POINTS)]


def limits_section(result: RunRecord) -> str:
    scenario, findings = result.scenario, result.summary["limits"]
    if not findings:
        return ""
    parts = [html.table(wording.rows(findings), wording.HEAD)]
    if any(each["measured_mw"] is not None for each in findings):
        power = meter_of(result.series, scenario.run.step_s, result.summary["meter_interval_s"])
        parts.append(html.chart(limits_chart(power, scenario)))
    sources = wording.sources(scenario.site.grid_rules)
    return html.section("Grid limits", wording.SCREENING, *parts, html.bullets(sources, "lead"))
