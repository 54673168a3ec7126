"""A reload, the Back button and a link keep what is on screen."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

import powerctl


@pytest.mark.slow
def test_the_place_and_the_limits_are_kept(serve, small, screen, page):
    served = serve(small({"buildings.hall.count": 2}), paused_at_s=3)
    screen.open(f"{served.url}#site", "one-line")
    page.click("#focus")
    expect(page.locator(".dash-dropdown-content :focus")).to_have_count(1)
    page.keyboard.type("2/row-1")
    expect(page.locator(".dash-dropdown-content").get_by_role("option")).to_have_count(1)
    page.click(".dash-dropdown-content >> text=hall-2/row-1")
    screen.says("one-line", "rack 17")
    page.click("#focus-up")
    screen.says("focus", "hall-2/switchboard-1")
    page.click("#tab-grid")
    screen.choose("bodies", "aeso-2026")
    screen.says("findings", "aeso-2026.ramp")
    screen.says("swing-chart", "Not drawn: it needs 60")
    page.reload()
    screen.says("findings", "aeso-2026.ramp")
    assert page.url.endswith("#grid?focus=hall-2/switchboard-1&limits=ercot-2026,aeso-2026")
    page.go_back()
    expect(page.locator("#bodies")).not_to_contain_text("aeso")
    for place in ("hall-2/switchboard-1", "hall-2/row-1", "site"):
        page.go_back()
        screen.says("focus", place)
    page.go_forward()
    screen.says("one-line", "rack 17")


@pytest.mark.slow
def test_a_saved_run_has_an_address_and_one_that_is_gone_shows_nothing(serve, small, screen, page):
    served = serve(small(), paused_at_s=1)
    for name in ("low", "damaged"):
        powerctl.run(small({"site.ceiling_mw": 0.5, "run.duration_s": 3}), out=f"runs/{name}")
    Path("runs/damaged/timeseries.parquet").unlink()
    screen.open(f"{served.url}#runs", "overlay")
    screen.choose("run-a", "runs/damaged")
    screen.says("differences", "Run A: runs/damaged: a file of the run is damaged")
    expect(page.locator("#differences table")).to_have_count(0)
    expect(page.locator("#download-events")).to_be_hidden()
    screen.choose("run-a", "runs/low")
    screen.says("differences", "A: Does not hold")
    assert screen.download("events").name == "low-events.csv"
    page.click("#open-run")
    screen.says("run-name", "runs/low")
    page.reload()
    screen.says("verdict-words", "Does not hold")

    Path("runs/low").rename("runs/renamed")
    screen.says("verdict-words", "No run to show")
    page.click("#tab-runs")
    screen.choose("run-a", "runs/renamed")
    screen.says("differences", "A: Does not hold")
    page.click("#go-live")
    screen.says("run-name", "small")
