"""The limits' chart, and their section of the report."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np

from powerctl.limits import wording
from powerctl.limits.assessment import rules_of, saved_power
from powerctl.limits.bus import BusGauge
from powerctl.limits.readings import Gauge, Power
from powerctl.models.core.arrays import Floats
from powerctl.report import html, style
from powerctl.report.panels import Figure, line
from powerctl.report.thinning import keep_extremes
from powerctl.results.record import RunRecord
from powerctl.scenario.limits import BusLimit, Limit
from powerctl.scenario.model import Scenario

POINTS = 1500


def limits_chart(power: Power, scenario: Scenario) -> Figure:
    """Each rule's reading through time, as a share of its limit. For an array, see `Power.of`."""
    span_s = np.array([power.start_s, power.start_s + power.rows * power.step_s])
    data = [line(span_s, np.full(2, 100.0), style.Signal("Limit", style.VERMILION, "dash"))]
    looks = ((colour, dash) for dash in cycle(("solid", "dot")) for colour in style.CYCLE)
    for (name, rule), look in zip(rules_of(scenario).items(), looks, strict=False):
        if shares := _shares(rule, power, scenario.site.ceiling_mw):
            time_s, share = _thinned(shares)
            mode = {"mode": "lines" if len(share) > 1 else "markers"}
            data.append(line(time_s, 100 * share, style.Signal(name, *look)) | mode)
    layout = style.base_layout(340) | {
        "xaxis": style.axis("Time (s)", range=span_s.tolist()),
        "yaxis": style.axis("Reading (% of its limit)", rangemode="tozero"),
    }
    return {"data": data, "layout": layout}


def _shares(
    rule: Limit | BusLimit, power: Power, rating_mw: float
) -> Iterable[tuple[Floats, Floats]] | None:
    """A voltage or a frequency uses a share of the room between its nominal and its limit."""
    if isinstance(rule, Limit):
        gauge, allowed_mw = Gauge(rule, power), rule.allowed_mw(rating_mw) or np.nan
        return None if gauge.obstacle else ((at, mw / allowed_mw) for at, mw in gauge.readings())
    bus = BusGauge(rule.keys, power)
    if bus.obstacle or not bus.holds_its_nominal:
        return None
    return ((at, bus.used_share(each)) for at, each in bus.readings())


def _thinned(readings: Iterable[tuple[Floats, Floats]]) -> Floats:
    points = np.hstack([np.array(block)[:, keep_extremes(block[1], POINTS)] for block in readings])
    return points[:, keep_extremes(points[1], POINTS)]


def limits_section(result: RunRecord) -> str:
    scenario, findings = result.scenario, result.summary["limits"]
    if not findings:
        return ""
    parts = [html.table(wording.rows(findings), wording.HEAD)]
    if any(each["at_s"] is not None for each in findings):
        parts.append(html.chart(limits_chart(saved_power(result), scenario)))
    sources = wording.sources(scenario.site.grid_rules)
    return html.section("Grid limits", wording.SCREENING, *parts, html.bullets(sources, "lead"))
