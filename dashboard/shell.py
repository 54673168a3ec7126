"""The page around the views."""

import json
from typing import Any

from dash import ClientsideFunction, Dash, Input, dcc, html

from powerctl.dashboard import event_log, hands_on, orders, status, transport
from powerctl.dashboard.drawing import CONTROLS, WINDOWS_S
from powerctl.dashboard.room import Room
from powerctl.dashboard.uploads import MAX_UPLOAD_BYTES, TOO_LARGE
from powerctl.dashboard.views import VIEWS
from powerctl.dashboard.widgets import button, segments
from powerctl.report import style

CHARTS = {
    "config": style.CONFIG
    | {"responsive": False, "displayModeBar": False, "doubleClick": False, "showTips": False},
    "timeCharts": [name for view in VIEWS.values() for name in view.TIME_CHARTS],
}
INDEX = f"""<!doctype html>
<html lang="en"><head>{{%metas%}}<title>{{%title%}}</title>{{%css%}}
<link rel="icon" href="/assets/icon.svg"></head>
<body data-upload-bytes="{MAX_UPLOAD_BYTES}" data-too-large="{TOO_LARGE}"
 data-controls='{json.dumps(CONTROLS)}' data-charts='{json.dumps(CHARTS)}'>
{{%app_entry%}}<footer>{{%config%}}{{%scripts%}}{{%renderer%}}</footer></body></html>"""


def layout(room: Room) -> html.Div:
    views = [
        html.Div(view.layout(room), id=f"view-{name}", className="view", hidden=True)
        for name, view in VIEWS.items()
    ]
    return html.Div(
        [
            _header(),
            html.Div([status.layout(), html.P(id="offline", role="alert")], id="strip"),
            html.Main([_view_bar(), *views]),
            html.Aside([hands_on.layout(), orders.layout(), event_log.layout()]),
            html.Div(
                [html.Span(id="message-text", role="alert"), button("Dismiss", "dismiss")],
                id="message",
            ),
            dcc.Store(id="first-view", data="runs" if room.opens_on_batch else "power"),
            *(dcc.Store(id=name) for name in ("go", "told")),
        ],
        id="page",
    )


def _header() -> html.Header:
    names = [html.Span("powerctl"), html.Span(id="run-name"), html.Small(id="run-origin")]
    theme = button("◐", "theme", "Switch between light and dark")
    return html.Header([html.H1(names), *transport.layout(), theme], id="top")


def _view_bar() -> html.Div:
    tabs = [html.A(view.TITLE, href=f"#{name}", id=f"tab-{name}") for name, view in VIEWS.items()]
    tools: list[Any] = [
        html.Span("Drag across a chart to zoom", id="zoom-hint", className="note"),
        button("Leave zoom", "unzoom", "Or double-click the chart", hidden=True),
        segments("Time shown", "window", WINDOWS_S),
    ]
    return html.Div([html.Nav(tabs), html.Div(tools, id="time-tools")], id="view-bar")


def connect(app: Dash, room: Room) -> None:
    def in_page(name: str, *dependencies: Any, at_load: bool = False) -> None:
        function = ClientsideFunction("powerctl", name)
        app.clientside_callback(function, *dependencies, prevent_initial_call=not at_load)

    in_page("open", Input("first-view", "data"), at_load=True)
    in_page("choose", [Input(name, "value") for name in CONTROLS])
    in_page("go", Input("go", "data"))
    in_page("told", Input("told", "data"))
