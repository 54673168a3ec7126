"""What a button does. A page sends its presses one at a time and in order (assets/actions.js).

Dash's callbacks would merge quick clicks, and let two of them overtake each other.
"""

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dash import Dash
from flask import Response, jsonify, request

from powerctl.dashboard.messages import WordedError, plain
from powerctl.dashboard.room import Room
from powerctl.dashboard.widgets import Panes
from powerctl.errors import InputError


class Press(NamedTuple):
    argument: str  # the button's own
    typed: dict[str, str]  # the fields of its form, by name
    source: str  # the run that the page shows


class Reply(NamedTuple):
    message: str = ""
    tone: str = "good"
    go: dict[str, str | None] | None = None  # changes to the page's address


Action = Callable[[Room, Press], Reply | None]


def failure_words(error: Exception) -> str:
    if isinstance(error, WordedError):
        return str(error)
    if isinstance(error, InputError):
        return plain(str(error))
    logging.getLogger(__name__).error("The dashboard failed", exc_info=error)
    return f"That failed: {error!r}. The terminal has the details."


def connect(
    app: Dash, room: Room, actions: Mapping[str, Action], controls: Callable[[str], Panes]
) -> None:
    """`controls` draws the controls for a source, so that a press shows before the next frame."""
    one_at_a_time = threading.Lock()  # two tabs must not both toggle from the same state

    @app.server.post(f"/act/<any({', '.join(map(repr, actions))}):name>")
    def act(name: str) -> Response:
        sent: Any = request.get_json()
        try:
            source = sent.get("source") or room.first
            press = Press(sent.get("argument", ""), sent.get("typed", {}), source)
            with one_at_a_time:
                reply = actions[name](room, press) or Reply(tone="")
            return jsonify(reply._asdict() | {"texts": controls(source)})
        except Exception as error:
            return jsonify(Reply(failure_words(error), "bad")._asdict())
