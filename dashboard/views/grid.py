"""The meter's swing, ramp and spectrum against the chosen limits."""

from typing import Any

import numpy as np
from dash import html

from powerctl.dashboard.figures import Span, blank, fitted, heading, span_of, strip_chart
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes, card, field, graph, note, select, table
from powerctl.limits import wording
from powerctl.limits.assessment import assess_rules, slowest_trace_s
from powerctl.limits.readings import Gauge, Power
from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.charts import signals, spectrum_chart
from powerctl.report.page import MIN_CHART_ROWS
from powerctl.report.panels import Figure, Panel, line
from powerctl.scenario.bodies import bundled_bodies, gather
from powerctl.scenario.limits import Limit

CHOICES = {"bodies": "bodies.value"}
PANES = ["swing-chart.figure", "spectrum-chart.figure", "findings.children"]
PANES += ["swing-chart.style"]
TIME_CHARTS = ["swing-chart"]
EVERY_S, FOLLOWS_FILES = 0.5, False
FIRST_BODY = "ercot-2026"
MAX_PANELS = 4
KIND_WORDS = {"range": "Swing", "ramp": "Ramp"}
UNLIMITED_WINDOWS_S = {"range": 5.0, "ramp": 1.0}  # drawn where no chosen rule is of that kind
LIMIT = style.Signal("Limit", style.VERMILION, "dash")
LINES = signals(load_mw="Load", grid_mw="Meter")
TONES = {"pass": "good", "fail": "bad"}


def layout(room: Room) -> list[Any]:
    own = room.opening
    chosen = [] if own.site.grid_rules or own.limits else [FIRST_BODY]
    bodies = select("bodies", list(bundled_bodies()), chosen, multi=True, placeholder="Choose")
    charts = [
        html.Section(graph(name), className="card") for name in ("swing-chart", "spectrum-chart")
    ]
    lead = "A screening, not proof of compliance. The verdict counts only the scenario's limits."
    return [
        html.Div(charts, className="pair"),
        card(
            "Limits",
            html.Div(id="findings"),
            note(lead),
            tools=[field("Also try", bodies)],
            id="limits-card",
        ),
    ]


def draw(room: Room, snapshot: Snapshot, choices: dict[str, Any]) -> Panes:
    scenario, span = snapshot.scenario, span_of(snapshot, choices["window_s"], choices["zoom"])
    if not snapshot.every_step:
        words = "Telemetry is too coarse for this. Open the run when it has finished."
        return dict(zip(PANES, (blank(words), blank(), [], {}), strict=True))
    rules = gather([*scenario.site.grid_rules, *(choices["bodies"] or ())], scenario.limits)
    limits = {name: rule for name, rule in rules.items() if isinstance(rule, Limit)}
    findings = assess_rules(_power(snapshot, "grid_mw"), rules, scenario.site.ceiling_mw)
    own = {each["name"]: each for each in snapshot.figures.get("limits", ())}
    return {
        "swing-chart.figure": _swing_chart(snapshot, limits, span),
        "swing-chart.style": {"minHeight": f"{6 + 7.5 * len(_moving_rules(limits))}rem"},
        "spectrum-chart.figure": _spectrum_chart(snapshot, limits, span),
        "findings.children": _table([own.get(each["name"], each) for each in findings]),
    }


def _power(snapshot: Snapshot, name: str) -> Power:
    start_s = float(snapshot.column("time_s")[0]) if snapshot.series.rows else 0.0
    interval_s = snapshot.figures["meter_interval_s"]
    power = Power.of(snapshot.column(name), snapshot.scenario.run.step_s, interval_s, start_s)
    traces = (job.get("trace") for job in snapshot.figures["jobs"].values())
    return power._replace(trace_s=slowest_trace_s(traces))


def _swing_chart(snapshot: Snapshot, limits: dict[str, Limit], span: Span) -> Figure:
    """A panel for each rule: what it reads at the meter, and what it would without storage."""
    time_s = snapshot.between(*span)("time_s")
    columns, panels = {"time_s": time_s}, []
    for name, rule in _moving_rules(limits).items():
        lines = {f"{name}/{each}": signal for each, signal in LINES.items()}
        for key in lines:
            columns[key] = _readings(Gauge(rule, _power(snapshot, key.rpartition("/")[2])), time_s)
        if name in limits:
            allowed_mw = rule.allowed_mw(snapshot.scenario.site.ceiling_mw)
            columns[name] = np.full(len(time_s), allowed_mw)
            lines[name] = LIMIT._replace(label=name.partition(".")[0])
        panels.append(Panel(f"{KIND_WORDS[rule.kind]} in {rule.window_s:g} s (MW)", lines))
    figure = strip_chart(panels, snapshot, span, columns.__getitem__, half_width=True)
    for name, axis in figure["layout"].items():
        if name.startswith("yaxis"):
            axis["rangemode"] = "tozero"
    return figure


def _moving_rules(limits: dict[str, Limit]) -> dict[str, Limit]:
    rules: dict[str, Limit] = {}
    for kind, window_s in UNLIMITED_WINDOWS_S.items():
        of_kind = [(name, rule) for name, rule in limits.items() if rule.kind == kind]
        plain = Limit.model_validate({"kind": kind, "window_s": window_s, "max_mw": 1.0})
        rules |= dict(of_kind[: MAX_PANELS // 2]) or {f":{kind}": plain}
    return rules


def _readings(gauge: Gauge, time_s: Floats) -> Floats:
    if gauge.obstacle:
        return np.full(len(time_s), np.nan)
    at_s, mw = np.hstack([np.array(block) for block in gauge.readings()])
    return np.interp(time_s, at_s, mw, left=np.nan)


def _spectrum_chart(snapshot: Snapshot, limits: dict[str, Limit], span: Span) -> Figure:
    column, scenario = snapshot.between(*span), snapshot.scenario
    if len(column("time_s")) < MIN_CHART_ROWS:
        return blank("Too few steps for a spectrum.")
    figure = spectrum_chart(column, scenario.run.step_s)
    for trace, signal in zip(figure["data"], LINES.values(), strict=True):
        trace["name"] = signal.label
    for name, rule in limits.items():
        # A limit on a band's sum says nothing of any one line, so only the table has it.
        if rule.kind == "spectrum" and rule.combine == "largest":
            band_hz = np.array([rule.low_hz, rule.high_hz])
            allowed_mw = np.full(2, rule.allowed_mw(scenario.site.ceiling_mw))
            first = {"showlegend": len(figure["data"]) == len(LINES), "legendgroup": "limits"}
            hover = {"hovertemplate": f"%{{y:.4~g}} ({name})"}
            figure["data"].append(line(band_hz, allowed_mw, LIMIT) | first | hover)
    layout = figure["layout"]
    layout["legend"] = heading("Spectrum")
    layout["xaxis"]["fixedrange"] = layout["yaxis"]["fixedrange"] = True
    return fitted(figure)


def _table(findings: list[dict[str, Any]]) -> Any:
    if not findings:
        return note("The scenario has no limits. Choose some to try.")
    failed_first = sorted(findings, key=lambda each: each["verdict"] != "fail")
    rows = [
        (name, html.B(verdict, className=TONES.get(verdict, "warn")), *figures)
        for name, verdict, *figures in wording.rows(failed_first)
    ]
    return table(wording.HEAD, rows)
