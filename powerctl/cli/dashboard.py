"""`powerctl dashboard`."""

import signal
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import options, output, stdout
from powerctl.cli.broker_options import CaFile, CertFile, KeyFile, SiteId, Username, find_broker
from powerctl.errors import InputError
from powerctl.files import to_json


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
    site_id: SiteId = "site",
    username: Username = None,
    ca_file: CaFile = None,
    cert_file: CertFile = None,
    key_file: KeyFile = None,
    as_json: options.Json = False,
) -> None:
    """Watch and drive a running site in the browser, or look at saved runs."""
    from powerctl.batch.results import is_batch
    from powerctl.dashboard import serving
    from powerctl.dashboard.library import Library
    from powerctl.dashboard.room import LIVE, WATCHED, Room
    from powerctl.hil.address import is_loopback

    named = Path(scenario)
    library = Library(Path("runs"), None if scenario in bundled.scenario_files() else named)
    saved = library.first_named()
    if saved and (settings or limits):
        fix = f"To run it again with them, name {Path(saved, 'scenario.toml')}."
        raise InputError(f"{scenario}: --set and --limits cannot change a saved run. {fix}")
    if not broker and (username or ca_file or cert_file or key_file):
        raise InputError("A user name and certificates belong to a broker. Name it with --broker.")
    loaded = options.load_scenario(saved or scenario, settings, limits)
    found = find_broker(broker, username, ca_file, cert_file, key_file) if broker else None
    batch = (
        named.as_posix() if scenario not in bundled.scenario_files() and is_batch(named) else None
    )
    first = WATCHED if found else batch or saved or LIVE
    answers = stdout.for_answer()
    with (
        redirect_stdout(sys.stderr),  # for what a user's controller prints
        serving.listen(host, port) as listener,
        closing(Room(loaded, library, first, found, site_id)) as room,
    ):
        if first == LIVE:
            output.announce_compiling()
        if not batch:
            room.source(first)  # what is wrong with it is said here, and not in the page
        server, url = serving.make_server(room, listener, host), serving.address(listener)
        if not is_loopback(listener.getsockname()[0]):
            output.warn(["there is no login. Whoever reaches this port can drive the run."])
        words = f"The dashboard is at {url} (Ctrl-C stops it)"
        print(to_json({"url": url}) if as_json else words, file=answers, flush=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        server.run()
