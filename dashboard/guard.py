"""Keeps other web pages in the user's browser from reading or driving the dashboard."""

import ipaddress
import socket
from urllib.parse import urlsplit

from dash import Dash
from flask import Response, request


def guard(app: Dash, host: str) -> None:
    """Call it last: the policy lists the inline scripts that the app has by then."""
    names = {"localhost", host.lower(), socket.gethostname().lower()}
    policy = (
        f"default-src 'self'; script-src 'self' {' '.join(app.csp_hashes())}; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; frame-ancestors 'none'"
    )

    @app.server.before_request
    def refuse_strangers() -> Response | None:
        if not _is_ours(request.host, names):
            return _refusal("Open the dashboard by its address, or start it with --host NAME.")
        if _is_from_elsewhere() and not (request.method == "GET" and request.path == "/"):
            return _refusal("Only the dashboard's own page may ask for this.")
        return None

    @app.server.after_request
    def add_policy(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response


def _is_ours(host: str, names: set[str]) -> bool:
    """A stranger can point a name of their own at this machine, but not a bare address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _is_from_elsewhere() -> bool:
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site", "none")
    other_origin = origin is not None and origin.partition("://")[2] != request.host
    return other_origin or site not in ("same-origin", "none")


def _refusal(text: str) -> Response:
    return Response(text, 403, mimetype="text/plain")
