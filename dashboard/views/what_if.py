"""The live run's future with a change, beside its future without it."""

from typing import Any

from dash import Dash, dcc, html

from powerctl.dashboard import changes, event_form
from powerctl.dashboard.actions import Press, Reply
from powerctl.dashboard.address import Choices
from powerctl.dashboard.changes import SETTING, SETTINGS
from powerctl.dashboard.figures import Span, blank
from powerctl.dashboard.futures import TOTALS, WITH, WITHOUT, Question, WhatIf
from powerctl.dashboard.messages import refusal
from powerctl.dashboard.room import Room
from powerctl.dashboard.snapshot import Snapshot
from powerctl.dashboard.views.beside import chart_px, figure_rows, lowest_charge, verdict_words
from powerctl.dashboard.views.overlay import ON_THE_BUS, Run, moves, overlay
from powerctl.dashboard.widgets import Panes, action, card, field, form, graph, note, select, table
from powerctl.dashboard.wording import event_words, lasting_words, no_effect
from powerctl.errors import InputError
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.report import style
from powerctl.report.timeline import Line
from powerctl.results.wording import span
from powerctl.scenario.validation import parse_event

TITLE = "What if?"
CONTROLS: dict[str, str] = {}
PANES, TIME_CHARTS = ["futures.figure", "answer.children"], ["futures"]
EVERY_S, ALWAYS = 0.3, True
AHEAD_MIN = 5
COLOURS = {WITHOUT: style.GREY, WITH: style.CYCLE[0]}
COLUMNS = ["grid_mw", "generation_mw", *ON_THE_BUS]
COLUMNS += ["site_storage_soc", "rack_battery_soc", "gpu_cap_mean_w", "gpu_max_c"]
EXTREMES = {"voltage_pu": "Voltage, {} (pu)", "frequency_hz": "Frequency, {} (Hz)"}
LEAD = "Choose a change. Two copies of the live run go ahead, one with it and one without."


def layout(room: Room) -> list[Any]:
    kinds = {SETTING + name: label for name, label in SETTINGS.items()}
    kinds |= {kind: f"Event: {label.lower()}" for kind, label in event_form.kinds().items()}
    ahead = dcc.Input(str(AHEAD_MIN), id="ahead", name="ahead", type="text", autoComplete="off")
    head = [
        field("Change", select("what-if-kind", kinds, placeholder="A setting or an event")),
        field("Ahead (min)", ahead),
        action("Look ahead", "ask", id="ask", className="primary", once=True),
    ]
    asking = form(
        [html.Div(head, className="row"), html.Div(id="what-if-fields", className="fields")]
    )
    applying = action("Apply to the live run", "apply", id="apply", hidden=True, once=True)
    answer = html.Div([applying, html.Div(id="answer")], tabIndex=0)
    return [
        html.Section(asking, className="card", id="question"),
        card(
            "Futures", html.Div([graph("futures"), answer], className="beside"), id="futures-card"
        ),
    ]


def connect(app: Dash, room: Room) -> None:
    event_form.connect_fields(app, room, "what-if")


def draw(room: Room, snapshot: Snapshot, choices: Choices) -> Panes:
    live = snapshot.in_force is not None
    asked = room.live.what_if if live else None
    ready = asked and len(asked.futures) == 2 and not (asked.error or asked.applied_s)
    panes: Panes = {"question.hidden": not live, "apply.hidden": not ready}
    if not live:
        words = note("Only the live run can be run ahead. Go to it with the button at the top.")
        return panes | {"futures.figure": blank(), "answer.children": words}
    futures = dict(asked.futures) if asked else {}
    answer = _answer(asked, futures, snapshot.figures["duration_s"]) if asked else note(LEAD)
    return panes | {
        "futures.figure": _chart(snapshot, asked, futures, choices),
        "answer.children": answer,
    }


def _chart(
    live: Snapshot, asked: WhatIf | None, futures: dict[str, Snapshot], choices: Choices
) -> dict[str, Any]:
    """The live run is drawn last, so that it is seen to move on over its futures."""
    now_s = live.figures["duration_s"]
    from_s, ahead_s = (asked.from_s, asked.question.ahead_s) if asked else (now_s, 60 * AHEAD_MIN)
    shown = Span(*choices.zoom or (max(from_s - ahead_s / 5, 0), from_s + ahead_s))
    runs = [Run(label, COLOURS[label], futures[label]) for label in COLOURS if label in futures]
    marks = futures[WITH].marks if WITH in futures else []
    marks = [Line(now_s, "now", "", ""), *(each for each in marks if each.time_s >= from_s)]
    return overlay([*runs, Run("Live", style.BLUE, live)], COLUMNS, shown, chart_px(choices), marks)


def _answer(asked: WhatIf, futures: dict[str, Snapshot], now_s: float) -> list[Any]:
    question = asked.question
    lead = f"From {asked.from_s:,.1f} s, for {span(question.ahead_s)}."
    if asked.applied_s:
        lead += f" It was applied at {asked.applied_s:,.1f} s."
    elif now_s - asked.from_s >= 1:
        lead += (
            f" The live run has gone on by {span(round(now_s - asked.from_s))} since, without it."
        )
    parts = [html.H3(question.words), note(lead)]
    if asked.undone:
        parts.append(html.P(f"It has no effect: {no_effect(asked.undone)}", className="warn"))
    if asked.error or len(futures) < 2:
        return [
            *parts,
            html.P(asked.error, className="bad") if asked.error else note("Running ahead…"),
        ]
    moving = [name for name in EXTREMES if moves(futures.values(), name)]
    rows = figure_rows([_figures(futures[label], moving) for label in COLOURS])
    return [
        *parts,
        *(verdict_words(label, futures[label]) for label in COLOURS),
        table(("In that time", "Without", "With", "Change"), rows),
        note("A verdict covers the run from its start, so what has failed already counts in both."),
    ]


def _figures(future: Snapshot, moving: list[str]) -> dict[str, Any]:
    found = {label: future.figures[name] for name, label in TOTALS.items()}
    found[f"{future.supply_label}, mean (MW)"] = future.column(future.supply).mean()
    found[f"{future.supply_label}, peak (MW)"] = future.column(future.supply).max()
    live = future.column("frequency_hz") > 0  # as in a summary, a dead bus has no extremes
    for name in moving if live.any() else ():
        found[EXTREMES[name].format("lowest")] = future.column(name)[live].min()
        found[EXTREMES[name].format("highest")] = future.column(name)[live].max()
    if "frequency_hz" in moving:
        found["Bus dead (s)"] = round((~live).sum() * future.scenario.run.step_s, 3)
    if not future.metered:
        pace = future.column("throughput")  # which is 0 while no job runs
        found["Throughput while running"] = round(pace[pace > 0].mean(), 3) if pace.any() else None
        found["Goodput since the start"] = round(future.figures["goodput"], 3)
        found["Hottest GPU (°C)"] = round(future.column("gpu_max_c").max(), 1) or None
    for store in future.figures["stores"]:
        found[f"{STORE_LABELS[store]}, lowest"] = lowest_charge(future, store)
    if future.figures["ups"]:
        found["All UPS batteries, lowest"] = round(future.column("ups_soc").min(), 3)
    if future.figures["standby"]:
        found["Standby generators, peak (MW)"] = future.column("standby_mw").max()
    return {label: value for label, value in found.items() if value is not None}


def _ask(room: Room, press: Press) -> Reply:
    live, kind = room.live, press.typed.get("kind", "")
    try:
        ahead_s = 60 * changes.number(press.typed.get("ahead", str(AHEAD_MIN)).strip())
        if ahead_s < 1:
            raise InputError("Type more than a second.")
    except InputError as error:
        raise refusal("Ahead (min)", error) from None
    try:
        if not (change := changes.from_form(kind, press.typed, live.in_force)):
            raise InputError("That is in force already.")
        words = "; ".join(_words(each) for each in change)
        live.ask(Question(kind, press.typed, words, ahead_s), change)
    except InputError as error:
        raise refusal(event_form.label_of(kind), error) from None
    return Reply(tone="", go={"view": "what-if"})


def _words(given: dict[str, Any]) -> str:
    event = parse_event(given)
    when = "" if event.at_s is None else f", at {event.at_s:,g} s"
    return event_words(event) + when + lasting_words(event)


def _apply(room: Room, press: Press) -> Reply:
    live = room.live
    if (asked := live.what_if) is None or asked.applied_s:
        raise InputError("There is nothing to apply. Look ahead first.")
    reply = event_form.apply(room, asked.question.kind, asked.question.typed, "is applied")
    asked.applied_s = live.in_force.time_s
    return reply


ACTIONS = {"ask": _ask, "apply": _apply}
