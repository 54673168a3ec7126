"""`powerctl agent`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from powerctl import bundled
from powerctl.cli import options, output
from powerctl.cli.broker_options import CaFile, CertFile, KeyFile, SiteId, Username, find_broker
from powerctl.cli.endings import blaming_controller


def agent(
    broker: Annotated[str, typer.Option(metavar="URL", help="mqtt:// or mqtts://HOST:PORT.")],
    scenario: options.ScenarioName = bundled.DEFAULT,
    site_id: SiteId = "site",
    peer: Annotated[str, typer.Option(metavar="NAME", help="The peer to be.")] = "controller",
    reconnect_s: Annotated[
        float, typer.Option(metavar="S", min=1, help="How long to wait for a lost broker.")
    ] = 30,
    settings: options.Settings = None,
    limits: options.Limits = None,
    username: Username = None,
    ca_file: CaFile = None,
    cert_file: CertFile = None,
    key_file: KeyFile = None,
    as_json: options.Json = False,
) -> None:
    """Run the scenario's controller as its own process, against a plant on MQTT."""
    loaded = options.load_scenario(scenario, settings, limits)
    found = find_broker(broker, username, ca_file, cert_file, key_file)

    from powerctl.hil.agent import Agent, PlantLost

    try:
        with (
            blaming_controller(),
            redirect_stdout(sys.stderr),
            Agent(loaded.controller, found, site_id, peer, output.tell) as running,
        ):
            output.tell(f"Waiting for site '{site_id}' on {found.url}.")
            last = running.serve(reconnect_s)
    except PlantLost as error:
        output.tell(f"Error: {found.url}: {error}")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    if as_json:
        counts = {"steps": running.steps, "refused": running.refused}
        output.print_json({"run": last.run, "peer": peer, "complete": last.complete} | counts)
    else:
        ending = "finished" if last.complete else "was cut short"
        print(f"The run {ending}: {running.steps:,} turns answered, {running.refused:,} refused.")
    raise typer.Exit(int(not last.complete))
