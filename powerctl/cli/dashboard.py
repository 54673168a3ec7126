"""`powerctl dashboard`."""

import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import hil, options, output
from powerctl.errors import InputError


def dashboard(
    scenario: Annotated[
        str,
        typer.Argument(
            metavar="[SCENARIO or RUN_DIR]",
            help="A bundled name or a TOML file to run, or a run or batch folder to look at.",
        ),
    ] = bundled.DEFAULT,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8050,
    host: Annotated[
        str, typer.Option(help="Address to listen on. Whoever reaches it can drive the run.")
    ] = "127.0.0.1",
    settings: options.Settings = None,
    limits: options.Limits = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="Open on the `powerctl hil` at this broker.")
    ] = None,
    site_id: hil.SiteId = "site",
    username: hil.Username = None,
    ca_file: hil.CaFile = None,
    cert_file: hil.CertFile = None,
    key_file: hil.KeyFile = None,
    as_json: options.Json = False,
) -> None:
    """Watch and drive a running site in the browser, or look at saved runs."""
    from powerctl.dashboard import serving
    from powerctl.dashboard.library import Library
    from powerctl.dashboard.room import LIVE, WATCHED, Room

    named = Path(scenario)
    library = Library(Path("runs"), None if scenario in bundled.scenario_files() else named)
    saved = library.first_named()
    if saved and (settings or limits):
        fix = f"To run it again with them, name {Path(saved, 'scenario.toml')}."
        raise InputError(f"{scenario}: --set and --limits cannot change a saved run. {fix}")
    if not broker and (username or ca_file or cert_file or key_file):
        raise InputError("A user name and certificates belong to a broker. Name it with --broker.")
    loaded = options.load_scenario(saved or scenario, settings, limits)
    found = hil.find_broker(broker, username, ca_file, cert_file, key_file) if broker else None
    first = WATCHED if found else saved or LIVE
    with (
        serving.listen(host, port) as listener,
        closing(Room(loaded, library, first, found, site_id)) as room,
    ):
        if first == LIVE:
            output.announce_compiling()
        room.source(room.first)  # what is wrong with it is said here, and not in the page
        server, url = serving.make_server(room, listener, host), serving.address(listener)
        if not listener.getsockname()[0].startswith(("127.", "::1")):
            output.warn(["there is no login. Whoever reaches this port can drive the run."])
        if as_json:
            output.print_json({"url": url})
        else:
            print(f"The dashboard is at {url} (Ctrl-C stops it)")
        sys.stdout.flush()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        server.run()
