import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from waitress import wasyncore

from powerctl.dashboard import serving
from powerctl.dashboard.library import Library
from powerctl.dashboard.room import Room
from tests.conftest import CHROMIUM_FLAGS, open_tab
from tests.dashboard.screen import Screen

PATIENCE_S = 60


@pytest.fixture(scope="session")
def until():
    def wait(test):
        deadline = time.monotonic() + PATIENCE_S
        while not test():
            assert time.monotonic() < deadline
            time.sleep(0.04)

    return wait


@pytest.fixture
def small(site):
    """Makes 16 racks with all three stores, under a Dimmer that has no need to cap yet."""
    keys = {
        "name": "small",
        "site.ceiling_mw": 3,
        "controller.kind": "dimmer",
        "capacitor": {},
        "rack_battery": {},
        "site_storage": {"energy_mwh": 0.1, "power_mw": 0.4},
    }
    return lambda more=None, *events: site(keys | (more or {}), *events, exact=False)


@pytest.fixture(scope="session")
def tab(browser, program):
    """One tab and one address for all tests, so that Chromium compiles the page's scripts once."""
    chromium = program("chromium")
    with browser.browser_type.launch(executable_path=chromium, args=CHROMIUM_FLAGS) as own:
        yield open_tab(own)


@pytest.fixture(scope="session")
def port():
    with serving.listen("127.0.0.1", 0) as listener:
        yield listener


@pytest.fixture
def page(tab):
    """It fails its test on a console error or a request beyond loopback."""
    opened, faults = tab
    faults.clear()
    opened.set_viewport_size({"width": 1280, "height": 900})
    yield opened
    opened.goto("about:blank")
    assert faults == []


def stop(server):
    """Its loop may be awake already, and must not close the trigger before that is written to."""
    pulled = threading.Event()
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(lambda: pulled.wait() and wasyncore.close_all(server._map))
    pulled.set()


@pytest.fixture
def serve(port, tmp_path, monkeypatch):
    """Serves one scenario on a loopback port, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    running = []

    def start(scenario, paused_at_s=None, **more):
        """A run that plays keeps the browser busy, so a test that has no need of that pauses it."""
        room = Room(scenario, Library(Path("runs")), **more)
        if paused_at_s is not None:
            room.start(scenario, playing=False)
            room.live.advance(paused_at_s)
        listener = port.dup()
        server = serving.make_server(room, listener, "127.0.0.1")
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        running.append((room, server, thread))
        return SimpleNamespace(room=room, url=serving.address(listener))

    yield start
    for room, server, thread in running:
        stop(server)
        thread.join(5)
        room.close()


@pytest.fixture
def screen(serve, page):
    """It comes after `serve`, so the page is left before its server closes."""
    expect.set_options(timeout=PATIENCE_S * 1000)
    page.set_default_timeout(PATIENCE_S * 1000)
    return Screen(page)
