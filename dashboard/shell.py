"""The page around the views."""

from dash import ClientsideFunction, Dash, Input, Output, dcc, html

from powerctl.dashboard import hands_on, status, transport
from powerctl.dashboard.room import LIVE, WATCHED, Room
from powerctl.dashboard.uploads import MAX_UPLOAD_BYTES, TOO_LARGE
from powerctl.dashboard.views import VIEWS
from powerctl.dashboard.widgets import button, card, segments

WINDOWS_S = {10: "10 s", 60: "1 min", 300: "5 min", 0: "All"}
INDEX = f"""<!doctype html>
<html lang="en"><head>{{%metas%}}<title>{{%title%}}</title>{{%css%}}
<link rel="icon" href="/assets/icon.svg"></head>
<body data-upload-bytes="{MAX_UPLOAD_BYTES}" data-too-large="{TOO_LARGE}">
{{%app_entry%}}<footer>{{%config%}}{{%scripts%}}{{%renderer%}}</footer></body></html>"""


def layout(room: Room) -> html.Div:
    views = [
        html.Div(view.layout(room), id=f"view-{name}", className="view", hidden=True)
        for name, view in VIEWS.items()
    ]
    count = html.Span(id="interruptions", className="note")
    log = card("Event log", html.Ol(id="log", tabIndex=0), tools=[count], id="log-card")
    return html.Div(
        [
            _header(),
            status.layout(),
            html.Main([_view_bar(room), *views]),
            html.Aside([hands_on.layout(room), log]),
            html.Div(
                [html.Span(id="message-text", role="alert"), button("Dismiss", "dismiss")],
                id="message",
            ),
            html.Div("No answer from the dashboard. These figures are old.", id="offline"),
            dcc.Location(id="address"),
            dcc.Store(id="source", data=room.first),
            *(dcc.Store(id=name) for name in ("view", "type-size", "zoom", "tick", "frame")),
        ],
        id="page",
    )


def _header() -> html.Header:
    title = html.H1([html.Span("powerctl"), html.Span(id="run-name")])
    theme = button("◐", "theme", "Switch between light and dark")
    return html.Header([title, *transport.layout(), theme], id="top")


def _view_bar(room: Room) -> html.Div:
    tabs = [html.A(name.title(), href=f"#{name}", id=f"tab-{name}") for name in VIEWS]
    window_s = 60 if room.first in (LIVE, WATCHED) else 0
    tools = [
        html.Span("Drag across a chart to zoom", id="zoom-hint", className="note"),
        button("Leave zoom", "unzoom", "Or double-click the chart", hidden=True),
        segments("Time shown", "window", WINDOWS_S, window_s),
    ]
    return html.Div([html.Nav(tabs), *tools], id="view-bar")


def connect(app: Dash, room: Room) -> None:
    app.clientside_callback(
        ClientsideFunction("powerctl", "showView"),
        Output("view", "data"),
        Output("type-size", "data"),
        [Output(f"view-{name}", "hidden") for name in VIEWS],
        [Output(f"tab-{name}", "aria-current") for name in VIEWS],
        Input("address", "hash"),
    )
    charts = [name for view in VIEWS.values() for name in view.TIME_CHARTS]
    app.clientside_callback(
        ClientsideFunction("powerctl", "zoom"),
        Output("zoom", "data"),
        Output("unzoom", "hidden"),
        Input("unzoom", "n_clicks"),
        Input("window", "value"),
        Input("source", "data"),
        [Input(name, "relayoutData") for name in charts],
        prevent_initial_call=True,
    )
