"""The meter's swing, ramp and spectrum against the chosen limits."""

from typing import Any

import numpy as np
from dash import html

from powerctl.dashboard import figures
from powerctl.dashboard.address import Choices
from powerctl.dashboard.figures import Span, blank, fitted, heading, span_of, strip_chart
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.widgets import Panes, card, field, graph, note, select, table
from powerctl.limits import wording
from powerctl.limits.assessment import Finding
from powerctl.limits.readings import Gauge, Power
from powerctl.models.core.arrays import Floats
from powerctl.report import style
from powerctl.report.charts import signals, spectrum_chart
from powerctl.report.page import MIN_CHART_ROWS
from powerctl.report.panels import Figure, Panel, line
from powerctl.scenario.bodies import bundled_bodies, gather
from powerctl.scenario.limits import Limit

TITLE = "Grid"
CONTROLS = {"bodies": "limits"}
PANES = ["swing-chart.figure", "spectrum-chart.figure", "findings.children", "sources.children"]
TIME_CHARTS = ["swing-chart"]
EVERY_S, ALWAYS = 0.5, False
FIRST_BODY = "ercot-2026"
MAX_PANELS = 4
KIND_WORDS = {"range": "Swing", "ramp": "Ramp"}
UNLIMITED_WINDOWS_S = {"range": 5.0, "ramp": 1.0}  # drawn where no chosen rule is of that kind
LIMIT = style.Signal("Limit", style.VERMILION, "dash")
TONES = {"pass": "good", "fail": "bad"}


def layout(room: Room) -> list[Any]:
    bodies = select("bodies", list(bundled_bodies()), multi=True, placeholder="Choose")
    steady = note(
        "The lines are the steady swing in the time shown. A limit is judged on the worst window "
        "of the whole run, which a dotted line marks across the limit's band."
    )
    charts = [
        html.Section(graph("swing-chart"), className="card"),
        html.Section([graph("spectrum-chart"), steady], className="card"),
    ]
    lead = (
        "Each finding covers the run from its start. This is a screening, not proof of "
        "compliance. The verdict counts only the scenario's own limits."
    )
    return [
        html.Div(charts, className="pair"),
        card(
            "Limits",
            html.Div(id="findings"),
            note(lead),
            html.Div(id="sources"),
            tools=[field("Also try", bodies)],
            id="limits-card",
        ),
    ]


def tried_bodies(snapshot: Snapshot, choices: Choices) -> list[str]:
    own = snapshot.scenario.site.grid_rules or snapshot.scenario.limits or snapshot.is_island
    names = choices.address.get("limits", "" if own else FIRST_BODY).split(",")
    return [name for name in names if name in bundled_bodies()]


def draw(room: Room, snapshot: Snapshot, choices: Choices) -> Panes:
    scenario, span, tried = (
        snapshot.scenario,
        span_of(snapshot, choices),
        tried_bodies(snapshot, choices),
    )
    if not snapshot.every_step:
        words = "Telemetry is too coarse for this.<br>Open the run when it has finished."
        empty = figures.no_chart(snapshot, span) or blank(words)
        return dict(zip(PANES, (empty, blank(), [], []), strict=True)) | {"bodies.value": tried}
    bodies = list(dict.fromkeys([*scenario.site.grid_rules, *tried]))
    rules = gather(bodies, scenario.limits)
    own = {each["name"]: each for each in snapshot.figures["limits"]}  # as the verdict has them
    others = {name: rule for name, rule in rules.items() if name not in own}
    findings = own | {each["name"]: each for each in room.source(choices.source).findings(others)}
    failed_first = sorted(findings.values(), key=lambda each: each["verdict"] != "fail")
    ranked = ((each["name"], rules.get(each["name"])) for each in failed_first)
    limits = {name: rule for name, rule in ranked if isinstance(rule, Limit)}
    width_px = figures.half_px(choices)
    return {
        "swing-chart.figure": _swing_chart(snapshot, limits, span, width_px),
        "spectrum-chart.figure": _spectrum_chart(snapshot, limits, findings, span, width_px),
        "findings.children": _table(failed_first),
        "sources.children": [note(each) for each in wording.sources(bodies)],
        "bodies.value": tried,
    }


def power_of(snapshot: Snapshot, name: str) -> Power:
    start_s = float(snapshot.column("time_s")[0]) if snapshot.series.rows else 0.0
    interval_s = snapshot.figures["meter_interval_s"]
    return Power.of(snapshot.column(name), snapshot.scenario.run.step_s, interval_s, start_s)


def _lines(snapshot: Snapshot, limits: dict[str, Limit]) -> dict[str, style.Signal]:
    """An island's generators take the swing. Limits on power read the meter, wherever it is."""
    if snapshot.is_island and not limits:
        return signals(load_mw="Load", generation_mw="Generators")
    return signals(load_mw="Load", grid_mw="Meter")


def _allowed_mw(rule: Limit, snapshot: Snapshot) -> float | None:
    """A share is one of the scenario's own ceiling, whatever has been set since."""
    return rule.allowed_mw(snapshot.as_written.site.ceiling_mw)


def _swing_chart(
    snapshot: Snapshot, limits: dict[str, Limit], span: Span, width_px: float
) -> Figure:
    """A panel for each rule: what it reads at the meter, and what it would without storage."""
    time_s = snapshot.between(*span)("time_s")
    columns, panels, obstacles = {"time_s": time_s}, [], []
    for name, rule in _moving_rules(limits).items():
        lines = {f"{name}/{each}": signal for each, signal in _lines(snapshot, limits).items()}
        for key in lines:
            gauge = Gauge(rule, power_of(snapshot, key.rpartition("/")[2]))
            columns[key] = _readings(gauge, time_s)
        if name in limits:
            columns[name] = np.full(len(time_s), _allowed_mw(rule, snapshot))
            lines[name] = LIMIT._replace(label=name.partition(".")[0])
        panels.append(Panel(f"{KIND_WORDS[rule.kind]} in {rule.window_s:g} s (MW)", lines))
        obstacles.append(gauge.obstacle)
    figure = strip_chart(panels, snapshot, span, width_px, columns.__getitem__)
    axes = [axis for name, axis in figure["layout"].items() if name.startswith("yaxis")]
    for axis, obstacle in zip(axes, obstacles if figure["data"] else (), strict=False):
        axis["rangemode"] = "tozero"
        if obstacle:
            words = f"Not drawn: {obstacle.replace(', and', ',<br>and')}."
            figure["layout"]["annotations"].append(figures.centred(words, sum(axis["domain"]) / 2))
    return figure


def _moving_rules(limits: dict[str, Limit]) -> dict[str, Limit]:
    """There is room for only the first few of each kind."""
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


def _spectrum_chart(
    snapshot: Snapshot,
    limits: dict[str, Limit],
    findings: dict[str, Finding],
    span: Span,
    width_px: float,
) -> Figure:
    column = snapshot.between(*span)
    if len(column("time_s")) < MIN_CHART_ROWS:
        return blank("Too few steps for a spectrum.")
    lines = _lines(snapshot, limits)
    *_, source = lines
    figure = spectrum_chart(column, snapshot.scenario.run.step_s, source)
    for trace, signal in zip(figure["data"], lines.values(), strict=True):
        trace["name"] = signal.label
    worst = style.Signal("Worst", lines[source].colour, "dot")
    for name, rule in limits.items():
        # A limit on a band's sum says nothing of any one line, so only the table has it.
        if rule.kind == "spectrum" and rule.combine == "largest":
            band_hz = np.array([rule.low_hz, rule.high_hz])
            first = {"showlegend": len(figure["data"]) == len(lines), "legendgroup": "limits"}
            hover = {"hovertemplate": f"%{{y:.4~g}} ({name})"}
            allowed_mw = np.full(2, _allowed_mw(rule, snapshot))
            figure["data"].append(line(band_hz, allowed_mw, LIMIT) | first | hover)
            if (worst_mw := findings[name]["measured_mw"]) is not None:
                first = first | {"legendgroup": "worst"}
                figure["data"].append(line(band_hz, np.full(2, worst_mw), worst) | first | hover)
    layout, names = figure["layout"], list({each["name"] for each in figure["data"]})
    rows = figures.legend_rows("Spectrum", names, width_px - figures.SIDES_PX)
    layout["legend"] = heading("Spectrum", wraps=rows > 1)
    layout["xaxis"]["fixedrange"] = layout["yaxis"]["fixedrange"] = True
    return fitted(figure, t=11 + figures.ROW_PX * rows) | {"least_px": 240}


def _table(findings: list[Finding]) -> Any:
    if not findings:
        return note("The scenario has no limits. Choose some to try.")
    rows = [
        (name, html.B(verdict, className=TONES.get(verdict, "warn")), *others)
        for name, verdict, *others in wording.rows(findings)
    ]
    return table(wording.HEAD, rows, wide=True)
