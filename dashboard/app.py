"""Puts the Dash app together."""

import logging
from pathlib import Path

from dash import Dash

from powerctl.dashboard import downloads, drawing, event_form, hands_on, shell, transport
from powerctl.dashboard.guard import guard
from powerctl.dashboard.room import Room
from powerctl.dashboard.views import VIEWS
from powerctl.dashboard.widgets import tell
from powerctl.errors import InputError


def make_app(room: Room, host: str) -> Dash:
    app = Dash(
        __name__,
        title="powerctl",
        update_title=None,
        assets_folder=str(Path(__file__).with_name("assets")),
        index_string=shell.INDEX,
        on_error=_show_error,
        add_log_handler=False,
        suppress_callback_exceptions=True,  # or Dash sends the whole layout twice
    )
    app.layout = lambda: shell.layout(room)
    for part in (shell, drawing, transport, hands_on, event_form, downloads, *VIEWS.values()):
        if hasattr(part, "connect"):
            part.connect(app, room)
    guard(app, host)
    return app


def _show_error(error: Exception) -> None:
    if isinstance(error, InputError):
        tell(str(error), "bad")
    else:
        logging.getLogger(__name__).error("The dashboard failed", exc_info=error)
        tell(f"That failed: {error!r}. The terminal has the details.", "bad")
