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

PATIENCE_S = 60


@pytest.fixture(scope="session")
def until():
    def wait(test):
        deadline = time.monotonic() + PATIENCE_S
        while not test():
            assert time.monotonic() < deadline
            time.sleep(0.01)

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


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Serves a scenario on a free loopback port, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    running = []

    def start(scenario, paused_at_s=None, **more):
        room = Room(scenario, Library(Path("runs")), **more)
        if paused_at_s is not None:
            room.start(scenario, playing=False)
            room.live.advance(paused_at_s)
        listener = serving.listen("127.0.0.1", 0)
        server = serving.make_server(room, listener, "127.0.0.1")
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        running.append((room, server, thread))
        return SimpleNamespace(room=room, url=serving.address(listener))

    yield start
    for room, server, thread in running:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda server=server: wasyncore.close_all(server._map))
        thread.join(5)
        room.close()


class Screen:
    """The page, as a user reads and works it."""

    def __init__(self, page):
        self.page = page

    def open(self, url, chart="power-chart"):
        self.page.goto(url)
        self.page.wait_for_selector(f"#{chart} .scatterlayer path", state="attached")

    def number(self, tile):
        return float(self.page.inner_text(f"#tile-{tile}").split()[0].replace(",", ""))

    def until_number(self, tile, test):
        """`test` is JavaScript, such as `< 900`."""
        text = f"document.getElementById('tile-{tile}').textContent.replace(',', '')"
        self.page.wait_for_function(f"() => parseFloat({text}) {test}")

    def lines(self, chart):
        """What Plotly has drawn: name, column, and the points of each line."""
        return self.page.evaluate(
            """(id) => document.querySelector(`#${id} .js-plotly-plot`)._fullData.map(
                 ({name, meta, x, y}) => ({name, meta, x: [...x ?? []], y: [...y ?? []]}))""",
            chart,
        )

    def line(self, chart, column):
        return next(each for each in self.lines(chart) if each["meta"] == column)

    def until_drawn(self, chart, test):
        """`test` is JavaScript on `plot`."""
        plot = f"const plot = document.querySelector('#{chart} .js-plotly-plot')"
        self.page.wait_for_function(f"() => {{ {plot}; return plot?._fullData && {test}; }}")

    def choose(self, dropdown, label):
        self.page.click(f"#{dropdown}")
        self.page.get_by_role("option", name=label, exact=True).click()

    def says(self, name, words):
        expect(self.page.locator(f"#{name}")).to_contain_text(words)

    def tells(self, tone, words):
        expect(self.page.locator(f"#message.{tone}")).to_contain_text(words)

    def verdict(self):
        """Its words, once it has looked ahead."""
        expect(self.page.locator("#verdict")).to_have_attribute("aria-busy", "false")
        return self.page.inner_text("#verdict-words")

    def marks(self, chart):
        return self.page.locator(f"#{chart} .annotation-text")

    def type(self, name, text):
        self.page.fill(f"#{name}", text)
        self.page.press(f"#{name}", "Enter")

    def fill_event(self, kind, **keys):
        if not self.page.is_visible("#fire"):
            self.page.click("text=Fire an event")
        self.choose("event-kind", kind)
        chosen = f"#event-fields [name=kind][value={kind.lower().replace(' ', '_')}]"
        self.page.wait_for_selector(chosen, state="attached")
        for label, text in keys.items():
            self.page.locator("#event-fields").get_by_label(label).fill(text)

    def fire(self, kind, **keys):
        self.fill_event(kind, **keys)
        self.page.click("#fire")

    def end(self, words):
        self.page.locator("#orders li", has_text=words).get_by_role("button").click()

    def upload(self, **files):
        """By name, with `_` for the dot."""
        given = [
            {"name": name.replace("_", "."), "mimeType": "text/plain", "buffer": data}
            for name, text in files.items()
            for data in [text.encode() if isinstance(text, str) else text]
        ]
        self.page.set_input_files("#upload input", given)

    def download(self, what):
        with self.page.expect_download() as download:
            self.page.click(f"#download-{what}[href]")
        download.value.save_as(download.value.suggested_filename)
        return Path(download.value.suggested_filename)


@pytest.fixture
def screen(serve, page):
    """It comes after `serve`, so the page closes before its server does."""
    expect.set_options(timeout=PATIENCE_S * 1000)
    page.set_default_timeout(PATIENCE_S * 1000)
    return Screen(page)
