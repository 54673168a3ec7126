"""`powerctl dashboard`."""

import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import options, output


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
    as_json: options.Json = False,
) -> None:
    """Watch and drive a running site in the browser, or look at saved runs."""
    from powerctl.dashboard import serving
    from powerctl.dashboard.library import Library
    from powerctl.dashboard.room import LIVE, Room

    named = Path(scenario)
    library = Library(Path("runs"), None if scenario in bundled.scenario_files() else named)
    saved = library.first_named()
    loaded = options.load_scenario(saved or scenario, settings, limits)
    with (
        serving.listen(host, port) as listener,
        closing(Room(loaded, library, saved or LIVE)) as room,
    ):
        if not saved:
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
