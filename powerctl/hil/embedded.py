"""Starts the embedded broker, in a process of its own so that it cannot make a tick late."""

import importlib.util
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from powerctl.errors import InputError
from powerctl.hil.address import Broker

LOOPBACK = "127.0.0.1"


@contextmanager
def embedded_broker(port: int = 0) -> Iterator[Broker]:
    """Port 0 is any free one."""
    if importlib.util.find_spec("amqtt") is None:
        fix = "Install it with pip install amqtt, or pass --broker mqtt://HOST:PORT."
        raise InputError(f"The embedded broker is an optional extra, and is not installed. {fix}")
    try:
        with socket.create_server((LOOPBACK, port)) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        fix = "Choose another, or pass --broker to use a broker that runs there."
        raise InputError(f"--port {port}: cannot listen ({error.strerror}). {fix}") from None
    # In its own session Ctrl-C misses it, so the plant's last status still gets out.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "powerctl.hil.broker", f"{LOOPBACK}:{port}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            answer = process.stdout.readline().decode().strip() if process.stdout else ""
            if answer != "ready":
                fix = "Try pip install --upgrade amqtt, or pass --broker."
                raise InputError(
                    f"The embedded broker did not start ({answer or 'no cause'}). {fix}"
                )
            yield Broker(LOOPBACK, port, embedded=True)
        finally:
            process.kill()
