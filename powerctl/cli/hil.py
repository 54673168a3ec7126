"""`powerctl hil`."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from powerctl import bundled
from powerctl.cli import options, output
from powerctl.cli.broker_options import CaFile, CertFile, KeyFile, SiteId, Username, find_broker
from powerctl.cli.endings import run_and_exit
from powerctl.errors import InputError
from powerctl.files import new_folder

if TYPE_CHECKING:
    from powerctl.hil.address import Broker
    from powerctl.hil.exchange import Exchange

RETAINED_S = 0.5  # at most, for the broker to hand over a retained status


class Mode(StrEnum):
    lockstep = "lockstep"
    realtime = "realtime"


def hil(
    scenario: options.ScenarioName = bundled.DEFAULT,
    broker: Annotated[
        str | None,
        typer.Option(metavar="URL", help="mqtt:// or mqtts://HOST:PORT. Default: an embedded one."),
    ] = None,
    port: Annotated[
        int,
        typer.Option(metavar="N", min=0, max=65535, help="Of the embedded broker; 0 is any."),
    ] = 0,
    site_id: SiteId = "site",
    mode: Annotated[Mode | None, typer.Option(help="Default: hil.mode, or lockstep.")] = None,
    speed: Annotated[
        float | None, typer.Option(metavar="X", help="realtime: times as fast as the wall clock.")
    ] = None,
    out: options.OutFolder = None,
    settings: options.Settings = None,
    limits: options.Limits = None,
    username: Username = None,
    ca_file: CaFile = None,
    cert_file: CertFile = None,
    key_file: KeyFile = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Serve the plant on MQTT, to real controllers and devices."""
    flags = [
        f"hil.{name}={each}"
        for name, each in (("mode", mode), ("speed", speed))
        if each is not None
    ]
    loaded = options.load_scenario(scenario, [*(settings or ()), *flags], limits)
    if speed is not None and loaded.hil and loaded.hil.mode != "realtime":
        raise InputError("--speed: lockstep runs as fast as its peers. Add --mode realtime.")
    if broker and port:
        raise InputError("--port: it is the embedded broker's. Put the port in the --broker URL.")
    if not broker and (username or ca_file or cert_file or key_file):
        raise InputError("The embedded broker takes no user or TLS. Name your own with --broker.")

    from powerctl.hil.address import topic_prefix
    from powerctl.hil.embedded import embedded_broker

    prefix, folder = topic_prefix(site_id), out or new_folder(loaded.name)
    with ExitStack() as stack:
        if broker:
            found = find_broker(broker, username, ca_file, cert_file, key_file)
            _claim_site(found, site_id, force)
        else:
            found = stack.enter_context(embedded_broker(port))
        address = f"Broker: {found.url}\nTopics: {prefix}#"
        print(address, file=sys.stderr if as_json else sys.stdout, flush=True)

        from powerctl.hil.serving import serve

        run_and_exit(
            loaded,
            lambda progress: serve(
                loaded, found, folder, site_id, overwrite=force, on_progress=_narrator(progress)
            ),
            lambda summary: summary["status"] != "complete",
            folder,
            as_json,
        )


def _claim_site(broker: "Broker", site_id: str, force: bool) -> None:
    """This also finds a wrong address or password before the kernels take their time."""
    from powerctl.hil.watch import Watch

    with Watch(broker, site_id) as watch:
        deadline_s = time.monotonic() + RETAINED_S
        while watch.status is None and time.monotonic() < deadline_s:
            time.sleep(0.01)
    if watch.status and watch.status.state == "running" and not force:
        fix = "Choose another --site-id, or pass --force if that plant is dead."
        raise InputError(f"{broker.url}: a plant is running as site '{site_id}' already. {fix}")


def _narrator(progress: Callable[[float], None]) -> Callable[["Exchange"], None]:
    """Tells of peers and the broker as they come and go."""
    told, connected = -1, True

    def narrate(exchange: "Exchange") -> None:
        nonlocal told, connected
        if told < 0:
            peers = ", ".join(exchange.peers)
            output.tell(f"Run {exchange.run} in {exchange.hil.mode}. Waiting for: {peers}.")
        for entry in exchange.plant.log[max(told, 0) :]:
            if entry.kind.startswith("peer_"):
                output.tell(f"At {entry.time_s:g} s, peer {entry.target}: {entry.detail}.")
        if connected != exchange.link.connected:
            output.tell("The broker is gone. Trying again." if connected else "The broker is back.")
        told, connected = len(exchange.plant.log), exchange.link.connected
        progress(exchange.plant.time_s)

    return narrate
