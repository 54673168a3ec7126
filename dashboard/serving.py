"""The web server."""

import errno
import logging
import os
import socket
from typing import Any

import waitress

from powerctl.dashboard.app import make_app
from powerctl.dashboard.room import Room
from powerctl.dashboard.uploads import MAX_UPLOAD_BYTES
from powerctl.errors import InputError

MAX_REQUEST_BYTES = MAX_UPLOAD_BYTES * 3 // 2  # uploads travel as Base64


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None)
        if number in (errno.EADDRINUSE, errno.EACCES):
            cause = "already in use" if number == errno.EADDRINUSE else "reserved"
            fix = "Choose another with --port N, or any free one with --port 0."
            raise InputError(f"Port {port} is {cause}. {fix}") from None
        cause = os.strerror(number) if number and number > 0 else "no such name"
        fix = "Give one of this machine's addresses, such as 127.0.0.1."
        raise InputError(f"--host {host}: cannot listen there ({cause}). {fix}") from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def make_server(room: Room, listener: socket.socket, host: str) -> Any:
    """It serves from `run()` until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page load queues its scripts
    return waitress.create_server(
        make_app(room, host).server,
        sockets=[listener],
        threads=6,
        max_request_body_size=MAX_REQUEST_BYTES,
    )
