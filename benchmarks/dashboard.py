"""In real Chromium: redraws a second, the answers to a click and to a what-if, and the memory and
the verdicts of an emulated hour.

Usage: python benchmarks/dashboard.py [SCENARIO] [--minutes N]. It reads /proc, so it needs Linux.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

CHARTS = {"power": "power-chart", "site": "rack-map"}
WATCH_S, CLICKS = 8, 15
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
COUNT_REDRAWS = """([id, ms]) => new Promise((done) => {
  let count = 0;
  document.querySelector(`#${id} .js-plotly-plot`).on("plotly_afterplot", () => count++);
  setTimeout(() => done(count), ms);
})"""
# From the click, by way of the server and the emulator, to the switch showing its new state.
TIME_SWITCH = """(id) => {
  const button = document.getElementById(id);
  window.answered = new Promise((done) => button.addEventListener("click", (click) => {
    const changed = () => requestAnimationFrame(() => done(performance.now() - click.timeStamp));
    new MutationObserver(changed).observe(button, { attributeFilter: ["aria-checked"] });
  }, { once: true }));
}"""


def redraws_per_s(page: Page, view: str) -> float:
    page.click(f"#tab-{view}")
    page.wait_for_timeout(1500)
    return page.evaluate(COUNT_REDRAWS, [CHARTS[view], 1000 * WATCH_S]) / WATCH_S


def click_ms(page: Page) -> float:
    page.evaluate(TIME_SWITCH, "switch-rack_battery")
    page.click("#switch-rack_battery")
    answer_ms = page.evaluate("window.answered")
    page.wait_for_timeout(330)
    return answer_ms


def what_if_s(page: Page) -> tuple[float, float]:
    """Until five minutes of both futures are drawn, and until both have looked ahead too."""
    page.click("#tab-what-if")
    page.click("#what-if-kind")
    page.get_by_role("option", name="Site storage", exact=True).click()
    page.wait_for_selector("#what-if-key-value")
    page.click("#ask")
    began = time.monotonic()
    page.wait_for_selector("#answer table")
    drawn_s = time.monotonic() - began
    page.wait_for_selector("#answer >> text=Looking ahead", state="detached")
    return drawn_s, time.monotonic() - began


def emulated_minutes(page: Page) -> float:
    hours, minutes, seconds = map(int, page.inner_text("#tile-time").split(":"))
    return 60 * hours + minutes + seconds / 60


def memory_mb(page: Page, server: subprocess.Popen) -> tuple[float, float]:
    """The server's resident memory, and the page's heap."""
    resident = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
    page.request_gc()
    heap = page.context.new_cdp_session(page).send("Runtime.getHeapUsage")["usedSize"]
    return resident * os.sysconf("SC_PAGE_SIZE") / 1e6, heap / 1e6


def measure(page: Page, server: subprocess.Popen, minutes: float) -> None:
    page.wait_for_selector("#power-chart .scatterlayer path")
    for view in reversed(CHARTS):
        rate = redraws_per_s(page, view)
        print(f"{view}: {rate:.1f} redraws a second at {page.inner_text('#detail-time')}")
    answers_ms = [click_ms(page) for _ in range(CLICKS)]
    print(f"click: median {statistics.median(answers_ms):.0f} ms, worst {max(answers_ms):.0f} ms")
    print("what if: drawn in {:.1f} s, judged in {:.1f} s".format(*what_if_s(page)))
    if not minutes:
        return
    for name in ("tab-power", "reset", "speed-max"):
        page.click(f"#{name}")
    readings, verdicts = [], set()
    for quarter in range(1, 5):  # the history is full before the first quarter of an hour ends
        while emulated_minutes(page) < quarter * minutes / 4:
            verdicts.add(page.inner_text("#verdict-words"))
            time.sleep(0.2)
        readings.append(memory_mb(page, server))
        server_mb, page_mb = readings[-1]
        print(f"{emulated_minutes(page):.0f} min: server {server_mb:.0f} MB, page {page_mb:.0f} MB")
    print(f"verdicts: {', '.join(sorted(verdicts))}")
    server_ratio, page_ratio = (last / first for first, *_, last in zip(*readings, strict=True))
    print(f"memory, last ÷ first: server {server_ratio:.2f}, page {page_ratio:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="gigawatt")
    parser.add_argument("--minutes", type=float, default=60, help="emulated; 0 skips memory")
    given = parser.parse_args()
    command = [sys.executable, "-m", "powerctl", "dashboard", given.scenario, "--port=0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
                )
                page = browser.new_page(viewport={"width": 1920, "height": 1080})
                page.goto(url)
                measure(page, server, given.minutes)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
