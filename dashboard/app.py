"""Puts the Dash app together."""

from functools import partial
from pathlib import Path

from dash import Dash

from powerctl.dashboard import (
    actions,
    downloads,
    drawing,
    event_form,
    hands_on,
    inputs_form,
    orders,
    shell,
    transport,
)
from powerctl.dashboard.guard import guard
from powerctl.dashboard.room import Room
from powerctl.dashboard.views import VIEWS
from powerctl.dashboard.widgets import tell

PARTS = (shell, drawing, transport, hands_on, event_form, inputs_form, orders, downloads)


def make_app(room: Room, host: str) -> Dash:
    app = Dash(
        __name__,
        title="powerctl",
        update_title=None,
        assets_folder=str(Path(__file__).with_name("assets")),
        external_scripts=[drawing.PLOTLY_PATH],
        index_string=shell.INDEX,
        on_error=lambda error: tell(actions.failure_words(error), "bad"),
        add_log_handler=False,
        suppress_callback_exceptions=True,  # or Dash sends the whole layout twice
    )
    app.layout = lambda: shell.layout(room)
    known: dict[str, actions.Action] = {}
    for part in (*PARTS, *VIEWS.values()):
        known |= getattr(part, "ACTIONS", {})
        if hasattr(part, "connect"):
            part.connect(app, room)
    actions.connect(app, room, known, partial(drawing.controls, room))
    guard(app, host)
    return app
