"""What the browser tests do on the page, and what they read from it."""

from pathlib import Path

from playwright.sync_api import expect

POLL_MS = 100  # Playwright would otherwise have the page drawn 60 times a second


class Screen:
    """The page, as a user reads and works it."""

    def __init__(self, page):
        self.page = page

    def open(self, url, chart="power-chart"):
        self.page.goto(url)
        self.page.wait_for_selector(f"#{chart} .scatterlayer path", state="attached")

    def open_without_charts(self, url):
        """For a test of the strip and the controls. Charts take most of a browser's time."""
        self.page.goto(f"{url}#runs?part=watch")
        self.says("tile-time", ":")

    def go_to_compare(self):
        self.page.click("#part >> text=Compare")

    def number(self, tile):
        return float(self.page.inner_text(f"#tile-{tile}").split()[0].replace(",", ""))

    def until_number(self, tile, test):
        """`test` is JavaScript, such as `< 900`."""
        text = f"document.getElementById('tile-{tile}').textContent.replace(',', '')"
        self.page.wait_for_function(f"() => parseFloat({text}) {test}", polling=POLL_MS)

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
        drawn = f"() => {{ {plot}; return plot?._fullData && {test}; }}"
        self.page.wait_for_function(drawn, polling=POLL_MS)

    def choose(self, dropdown, label):
        self.page.click(f"#{dropdown}")
        self.page.locator(".dash-dropdown-content").get_by_text(label, exact=True).click()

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
