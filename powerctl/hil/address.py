"""Where the broker is, and how to prove who we are."""

import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from powerctl.errors import InputError

USERNAME, PASSWORD = "POWERCTL_MQTT_USERNAME", "POWERCTL_MQTT_PASSWORD"
KEY_PASSWORD = "POWERCTL_MQTT_KEY_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: ssl.SSLContext | None = None
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    embedded: bool = False

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"

    @property
    def exposes_password(self) -> bool:
        return bool(self.password) and not (self.tls or is_loopback(self.host))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def find_broker(
    url: str,
    username: str | None = None,
    ca_file: Path | None = None,
    cert_file: Path | None = None,
    key_file: Path | None = None,
) -> Broker:
    """No message repeats the URL, because someone may have put a password in it."""
    if "@" in url:
        fix = f"Pass the name with --username, and put the password in {PASSWORD}."
        raise InputError(f"--broker: the URL holds a user name or a password. {fix}")
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, PORTS[parts.scheme] if parts.port is None else parts.port
        if not (host and port and parts.scheme in PORTS) or parts.path.strip("/") or parts.query:
            raise ValueError
        host.encode("idna")
    except (KeyError, ValueError):
        fix = "Write mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS."
        raise InputError(f"--broker: not a broker's URL. {fix}") from None
    username, password = username or os.environ.get(USERNAME), os.environ.get(PASSWORD)
    if password and not username:
        raise InputError(f"{PASSWORD} is set without a user. Pass --username, or set {USERNAME}.")
    if parts.scheme == "mqtt" and (ca_file or cert_file or key_file):
        raise InputError("--broker: certificates need TLS. Begin the URL with mqtts://.")
    tls = _tls(ca_file, cert_file, key_file) if parts.scheme == "mqtts" else None
    return Broker(host, port, tls, username or None, password or None)


def topic_prefix(site_id: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", site_id):
        fix = "Use up to 64 letters, digits, '_', '.' and '-'."
        raise InputError(f"--site-id {site_id!r:.80}: cannot be part of a topic. {fix}")
    return f"powerctl/v1/{site_id}/"


def _tls(ca_file: Path | None, cert_file: Path | None, key_file: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        fix = "Name a PEM file of the certificates to trust."
        raise InputError(f"--ca-file {ca_file}: cannot be used ({error}). {fix}") from None
    if key_file and not cert_file:
        raise InputError("--key-file: a key needs its certificate. Pass --cert-file too.")
    if cert_file:
        try:
            context.load_cert_chain(cert_file, key_file, os.environ.get(KEY_PASSWORD, ""))
        except OSError as error:
            fix = f"Name a PEM certificate and its --key-file; a locked key needs {KEY_PASSWORD}."
            raise InputError(f"--cert-file {cert_file}: cannot be used ({error}). {fix}") from None
    return context
