import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

import powerctl
from powerctl.hil.address import Broker
from powerctl.scenario.overrides import merge, nest
from tests.validation.record import DATA

ROOT = Path(__file__).parents[1]
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # A test's page is gone before optimised code or a collection of its garbage would pay off.
    "--js-flags=--no-turbofan --no-maglev --no-flush-bytecode"
    " --min-semi-space-size=64 --single-threaded-gc",
]
# With nothing random and no overshoot, closed forms hold to rounding.
EXACT = {
    "gpu.spread_share": 0,
    "gpu.overshoot_share": 0,
    "sensors.noise_share": 0,
    "jobs.pretrain.jitter_share": 0,
    "jobs.pretrain.skew_s": 0,
    "jobs.pretrain.edge_s": 0,
    "jobs.pretrain.ramp_s": 0,
}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def site():
    """Makes a 16-rack site with one job, no store, no controller and room to spare."""

    def make(keys=None, *events, exact=True):
        tables = {
            "run": {"duration_s": 40},
            "site": {"ceiling_mw": 100},
            "buildings": {"hall": {"racks": 16}},
            "jobs": {"pretrain": {}},
            "controller": {"kind": "none"},
            "events": list(events),
        }
        return powerctl.load(merge(tables, nest(tables, EXACT if exact else {})), keys)

    return make


@pytest.fixture(scope="session")
def shared_data():
    if not DATA.is_dir():
        pytest.skip("the public measurements are absent; POWERCTL_DATA names their folder")
    return DATA


@pytest.fixture(scope="session")
def program():
    """Finds a system program. Without it a test skips, but fails in CI."""

    def find(name):
        path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
        if path is None:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is missing")
        return path

    return find


class Mosquitto:
    def __init__(self, program, folder, settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port, config = probe.getsockname()[1], folder / "mosquitto.conf"
        user = pwd.getpwuid(os.getuid()).pw_name  # root's would otherwise drop its rights
        config.write_text(f"user {user}\nlistener {self.port} 127.0.0.1\n{settings}\n")
        self.address, self._command = Broker("127.0.0.1", self.port), [program, "-c", config]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.01)
        pytest.fail("Mosquitto did not start")

    def stop(self):
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)  # in case a test left it suspended
        self.process.wait()


@pytest.fixture(scope="session")
def mosquitto_with(program, tmp_path_factory):
    started = []

    def start(settings="allow_anonymous true"):
        started.append(Mosquitto(program("mosquitto"), tmp_path_factory.mktemp("mq"), settings))
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder."""
    from powerctl.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["powerctl", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return subprocess.CompletedProcess(sys.argv, stopped.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def browser(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=program("chromium"), args=CHROMIUM_FLAGS
        )
        yield chromium
        chromium.close()


def open_tab(browser):
    """Returns a tab, and a list that takes its console errors and requests beyond loopback."""
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    tab, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    return tab, faults


@pytest.fixture
def page(browser):
    """A browser page that fails its test on a console error or a request beyond loopback."""
    tab, faults = open_tab(browser)
    yield tab
    tab.close()
    assert faults == []
