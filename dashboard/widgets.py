"""Small pieces that the page is made of."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from dash import ctx, dcc, html, set_props

from powerctl.report import style

Panes = dict[str, Any]  # new values, by "id.property"


def tell(message: str, tone: str = "good") -> None:
    """From inside a callback: show a message in the page."""
    set_props("message-text", {"children": message})
    set_props("message", {"className": tone})


def pressed() -> list[str]:
    """From inside a callback: its buttons that were pressed. A busy page sends several at once."""
    return list(ctx.triggered_prop_ids.values())


@contextmanager
def at_once(draw: Callable[[], Panes]) -> Iterator[None]:
    """From inside a callback: show what the block changes now, and not with the next frame."""
    before = draw()
    yield
    for pane, value in draw().items():
        if value != before.get(pane):
            name, _, attribute = pane.partition(".")
            set_props(name, {attribute: value})


def button(label: str, name: Any, hint: str | None = None, **more: Any) -> html.Button:
    return html.Button(label, id=name, title=hint, **more)


def group(label: str, children: Sequence[Any], css_class: str = "segments") -> html.Div:
    named: dict[str, Any] = {"aria-label": label}
    return html.Div(children, className=css_class, role="group", **named)


def segments(label: str, name: str, options: Mapping[Any, str], value: Any) -> html.Div:
    listed: Any = [{"value": each, "label": text} for each, text in options.items()]
    return group(label, [dcc.RadioItems(listed, value, id=name, inline=True)], "choice")


def select(name: str, options: Any, value: Any = None, **more: Any) -> dcc.Dropdown:
    return dcc.Dropdown(options, value, id=name, **{"clearable": False, "maxHeight": 360, **more})


def field(label: str, control: Any, hint: str | None = None) -> html.Label:
    return html.Label([html.Span(label), control], className="field", title=hint)


def graph(name: str) -> dcc.Graph:
    config: Any = style.CONFIG | {"displayModeBar": False, "doubleClick": False, "showTips": False}
    blank = style.base_layout(100) | {"xaxis": {"visible": False}, "yaxis": {"visible": False}}
    return dcc.Graph(
        id=name, figure={"layout": blank}, config=config, responsive=True, className="chart"
    )


def card(title: str, *children: Any, tools: Sequence[Any] = (), **more: Any) -> html.Section:
    head = html.Header([html.H2(title), *tools])
    return html.Section([head, *children], **{"className": "card", **more})


def table(head: Sequence[str], rows: Iterable[Sequence[Any]]) -> html.Table:
    body = [html.Tr([html.Td(cell) for cell in row]) for row in rows]
    return html.Table([html.Thead(html.Tr([html.Th(cell) for cell in head])), html.Tbody(body)])


def note(text: str) -> html.P:
    return html.P(text, className="note")
