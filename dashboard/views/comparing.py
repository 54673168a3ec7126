"""Two runs side by side: their series overlaid, why each fails, and how their figures differ."""

from functools import lru_cache
from typing import Any

from dash import html

from powerctl.dashboard import downloads
from powerctl.dashboard.address import Choices
from powerctl.dashboard.figures import Span, blank, no_chart, span_of
from powerctl.dashboard.room import LIVE, WATCHED, Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.views import differences
from powerctl.dashboard.views.beside import chart_px, figure_rows, lowest_charge, verdict_words
from powerctl.dashboard.views.grid import power_of
from powerctl.dashboard.views.overlay import DIFFERENCE, Run, overlay
from powerctl.dashboard.widgets import Panes, field, graph, group, note, select, table
from powerctl.errors import InputError
from powerctl.limits.readings import Gauge
from powerctl.limits.wording import reading
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.report import style
from powerctl.scenario.bodies import gather
from powerctl.scenario.limits import Limit

CONTROLS = {"run-a": "a", "run-b": "b"}
PANES = ["overlay.figure", "differences.children", "run-a.options", "run-b.options"]
COLUMNS = ["grid_mw", DIFFERENCE, "generation_mw", "frequency_hz"]
COLUMNS += ["site_storage_soc", "gpu_cap_mean_w", "throughput"]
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
SWING = Limit.model_validate({"kind": "range", "window_s": 5, "max_mw": 1})
MAX_KEYS = 200


def layout() -> list[Any]:
    links = [
        html.A(label, id=f"download-{what}", download="", className="button")
        for what, (label, _) in downloads.FILES.items()
    ]
    choosing = [
        field("Run A", select("run-a", [])),
        field("Run B", select("run-b", [], clearable=True, placeholder="Compare with…")),
    ]
    opening = html.A(
        "Open A", id="open-run", title="Show run A in every view", className="button primary"
    )
    downloading = group("Download run A", [note("Download A"), *links], "links")
    return [
        html.Div(choosing, className="row"),
        html.Div([opening, html.Div(downloading, id="downloads")], className="row"),
        html.Div([graph("overlay"), html.Div(id="differences", tabIndex=0)], className="beside"),
    ]


def draw(room: Room, choices: Choices) -> Panes:
    options = {LIVE: "The live run"} | ({WATCHED: "The watched plant"} if room.watched else {})
    options |= {key: key for key in room.library.runs()}
    on_screen = choices.source if not room.library.is_batch(choices.source) else ""
    keys = {"A": choices.address.get("a") or on_screen, "B": choices.address.get("b", "")}
    options |= {key: f"{key} (not found)" for key in keys.values() if key and key not in options}
    runs: dict[str, Snapshot] = {}
    problems = [] if keys["A"] else ["Choose run A."]
    for label, key in keys.items():
        try:
            runs |= {label: room.source(key).snapshot()} if key else {}
        except InputError as error:
            problems.append(f"Run {label}: {error}")
    panes: Panes = {"run-a.options": options, "run-b.options": options}
    panes |= {"run-a.value": keys["A"] or None, "run-b.value": keys["B"] or None}
    panes["open-run.href"] = choices.link("power", run=keys["A"], window=None, focus=None)
    panes |= {
        "open-run.hidden": "A" not in runs,
        "downloads.hidden": "A" not in runs or keys["A"] == WATCHED,
    }
    panes |= {f"download-{what}.href": downloads.link(what, keys["A"]) for what in downloads.FILES}
    said = [html.P(each, className="bad") for each in problems]
    if "A" not in runs:
        return panes | {"overlay.figure": blank(), "differences.children": said}
    limits = _limit_rows(room, runs, keys)
    return panes | {
        "overlay.figure": _chart(runs, choices),
        "differences.children": [*said, *_words(runs), *_tables(runs, limits)],
    }


def _chart(runs: dict[str, Snapshot], choices: Choices) -> dict[str, Any]:
    spans = [span_of(run, choices._replace(window_s=0)) for run in runs.values()]
    span = Span(min(each.from_s for each in spans), max(each.to_s for each in spans))
    empties = [no_chart(run, span) for run in runs.values()]
    if all(empties):
        return empties[0] or blank()
    drawn = [
        Run(label, colour, runs[label]) for label, colour in zip(runs, style.CYCLE, strict=False)
    ]
    marks = [
        line._replace(owner=label * (len(runs) > 1))
        for label, run in runs.items()
        for line in run.marks
    ]
    columns = [name for name in COLUMNS if name != DIFFERENCE or len(runs) > 1]
    return overlay(drawn, columns, span, chart_px(choices), marks)


def _words(runs: dict[str, Snapshot]) -> list[Any]:
    parts: list[Any] = []
    if len(runs) > 1 and all(run.every_step for run in runs.values()):
        found = differences.sentences(*(run.as_written for run in runs.values()))
        listed = html.Ul([html.Li(each) for each in found or ["Their scenarios are the same."]])
        parts.append(html.Div([html.H3("What differs"), listed]))
    return parts + [verdict_words(label, run) for label, run in runs.items()]


def _tables(runs: dict[str, Snapshot], limits: list[list[Any]]) -> list[Any]:
    figures = [_figures(run) for run in runs.values()]
    rows = figure_rows(figures)
    head = ("Figure", *runs, *["B − A"] * (len(runs) > 1))
    parts: list[Any] = [table(head, rows)]
    if limits:
        parts.append(table(("Limit", "Allowed", *runs), limits))
    if any(run.series.rows and run.column("time_s")[0] for run in runs.values()):
        parts.append(note("Swing and store use cover only the part of a series that was kept."))
    if len(runs) > 1 and all(run.every_step for run in runs.values()):
        keys = differences.key_rows(*(run.as_written for run in runs.values()))
        parts += [table(("Key", "A", "B"), keys[:MAX_KEYS])] if keys else []
    return parts


@lru_cache(maxsize=2)
def _figures(run: Snapshot) -> dict[str, Any]:
    found = {label: run.figures.get(name) for name, label in FIGURES.items()}
    if run.is_island:
        del found[FIGURES["grid_mean_mw"]], found[FIGURES["grid_peak_mw"]]
    if run.every_step and run.scenario.generators:
        found["Generators, mean (MW)"] = run.figures.get("generation_mean_mw")
        found["Generators, peak (MW)"] = run.figures.get("generation_peak_mw")
    if run.every_step and run.series.rows:
        if not (gauge := Gauge(SWING, power_of(run, run.supply))).obstacle:
            found["Largest swing in 5 s (MW)"] = max(float(mw.max()) for _, mw in gauge.readings())
        for store in run.figures["stores"]:
            label, out_mw = STORE_LABELS[store], run.column(f"{store}_mw")
            if store == "capacitor" and "hold_up_mw" in run.series.names:  # as in a summary
                out_mw = out_mw - run.column("hold_up_mw")
            found[f"{label}, most out (MW)"] = max(float(out_mw.max()), 0.0)
            found[f"{label}, lowest charge"] = lowest_charge(run, store)
    return {label: value for label, value in found.items() if value is not None}


def _limit_rows(room: Room, runs: dict[str, Snapshot], keys: dict[str, str]) -> list[list[Any]]:
    """Both runs against the limits that either has."""
    scenarios = [run.scenario for run in runs.values()]
    bodies = dict.fromkeys(name for each in scenarios for name in each.site.grid_rules)
    tables = {name: rule for each in scenarios for name, rule in each.limits.items()}
    found = []
    for label, run in runs.items():
        findings = room.source(keys[label]).findings(gather(bodies, tables | run.scenario.limits))
        found.append({each["name"]: each for each in findings})
    rows = []
    for name in gather(bodies, tables):
        own = [each.get(name, {}) for each in found]
        allowed = dict.fromkeys(filter(None, (reading(each, "allowed") for each in own if each)))
        rows.append([name, " / ".join(allowed), *map(_finding, own)])
    return rows


def _finding(finding: dict[str, Any]) -> Any:
    if not (finding and reading(finding)):
        return html.Span("not assessed", className="warn")
    words = f"{reading(finding)} {finding['verdict']}"
    return html.Span(words, className="good" if finding["verdict"] == "pass" else "bad")
