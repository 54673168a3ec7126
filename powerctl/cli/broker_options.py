"""The options of every command that talks to an MQTT broker."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from powerctl.cli import output

if TYPE_CHECKING:
    from powerctl.hil.address import Broker

SiteId = Annotated[str, typer.Option(metavar="ID", help="The site's part of every topic.")]
Username = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Its password comes from POWERCTL_MQTT_PASSWORD."),
]
CaFile = Annotated[
    Path | None, typer.Option(metavar="PEM", help="TLS: whom to trust. Default: the system's.")
]
CertFile = Annotated[Path | None, typer.Option(metavar="PEM", help="TLS: a client certificate.")]
KeyFile = Annotated[Path | None, typer.Option(metavar="PEM", help="TLS: that certificate's key.")]


def find_broker(url: str, username: str | None, *files: Path | None) -> "Broker":
    from powerctl.hil.address import find_broker

    broker = find_broker(url, username, *files)
    if broker.exposes_password:
        output.warn([f"{broker.url}: the password crosses the network unencrypted. Use mqtts://."])
    return broker
