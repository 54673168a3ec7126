"""Small pieces that the page is made of."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dash import dcc, html, set_props

Panes = dict[str, Any]  # new values, by "id.property"


def tell(message: str, tone: str = "good") -> None:
    """From inside a callback: show a message in the page."""
    set_props("told", {"data": [message, tone, time.time()]})  # the same words may come again


def go(**changes: str | None) -> None:
    """From inside a callback: change keys of the page's address."""
    set_props("go", {"data": changes})


def action(
    label: str | None,
    name: str,
    argument: str = "",
    clears: Iterable[str] = (),
    once: bool = False,
    **more: Any,
) -> html.Button:
    """A button for one of the ACTIONS. With `once`, a double click counts as one."""
    marks = {"act": name, "argument": argument, "clears": " ".join(clears), "once": "yes" * once}
    more |= {f"data-{mark}": value for mark, value in marks.items() if value}
    return html.Button(label, **more)


def form(children: Sequence[Any], **more: Any) -> html.Div:
    """Its buttons send its named fields, and Enter in a field presses the first of them."""
    more["data-form"] = "yes"
    return html.Div(children, **more)


def button(label: str, name: Any, hint: str | None = None, **more: Any) -> html.Button:
    return html.Button(label, id=name, title=hint, **more)


def group(label: str, children: Sequence[Any], css_class: str = "segments") -> html.Div:
    named: dict[str, Any] = {"aria-label": label}
    return html.Div(children, className=css_class, role="group", **named)


def segments(label: str, name: str, options: Mapping[Any, str]) -> html.Div:
    listed: Any = [{"value": each, "label": text} for each, text in options.items()]
    return group(label, [dcc.RadioItems(listed, id=name, inline=True)], "choice")


def select(name: str, options: Any, value: Any = None, **more: Any) -> dcc.Dropdown:
    return dcc.Dropdown(options, value, id=name, **{"clearable": False, "maxHeight": 360, **more})


def field(label: str, control: Any, hint: str | None = None) -> html.Label:
    return html.Label([html.Span(label), control], className="field", title=hint)


def graph(name: str, clicks: str | None = None) -> html.Div:
    """A place for a figure (assets/charts.js). A click on a point sends its `customdata` to the
    action that `clicks` names, with the page's address as the fields."""
    more: dict[str, Any] = {"data-clicks": clicks} if clicks else {}
    return html.Div(html.Div(), id=name, className="chart", **more)


def card(title: str, *children: Any, tools: Sequence[Any] = (), **more: Any) -> html.Section:
    head = html.Header([html.H2(title), *tools])
    return html.Section([head, *children], **{"className": "card", **more})


def table(head: Sequence[Any], rows: Iterable[Sequence[Any]], wide: bool = False) -> html.Table:
    """On a phone, a `wide` table is a list in which each cell carries its column's heading."""
    labels: list[Any] = [
        {"data-label": getattr(each, "title", "") if not isinstance(each, str) else each}
        for each in head
    ]
    body = [
        html.Tr([html.Td(cell, **label) for cell, label in zip(row, labels, strict=True)])
        for row in rows
    ]
    heading = html.Thead(html.Tr([html.Th(cell) for cell in head]))
    return html.Table([heading, html.Tbody(body)], className="wide" * wide)


def note(text: str) -> html.P:
    return html.P(text, className="note")
