"""The dashboard in real Chromium. `page` fails a test on a console error or an outside request."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import powerctl
from powerctl.dashboard.views import VIEWS

TRACE = "time_s,power_w\n" + "".join(f"{t / 2},{700 if t % 8 < 4 else 300}\n" for t in range(80))
REDRAW_AT_RELEASE = """() => addEventListener("pointerup", () => {
  const plot = document.querySelector("#rack-map .js-plotly-plot");
  Plotly.react(plot, structuredClone(plot.data), structuredClone(plot.layout));
}, true)"""
LINK_AFTER_FRAME = """() => {
  const set = dash_clientside.set_props;
  dash_clientside.set_props = (id, props) => {
    set(id, props);
    if (id !== "focus" || props.value !== "hall") return;
    dash_clientside.set_props = set;
    location.hash = "#site?focus=hall/row-2";
    dispatchEvent(new Event("hashchange"));
  };
  location.hash = "#site?focus=hall";
}"""
PLACE_OF_BREAKER = """(trace, name) => {
  const labels = [...trace.querySelectorAll(".textpoint")];
  const at = labels.findIndex((label) => label.textContent.includes(name));
  const box = trace.querySelectorAll(".point")[at]?.getBoundingClientRect();
  return box ? [box.x + box.width / 2, box.y + box.height / 2] : null;
}"""


def test_it_opens_running_and_a_reload_rejoins_the_run(serve, screen, page):
    screen.open(serve(powerctl.load()).url)
    expect(page.locator("#verdict-words")).to_have_text("Site holds")
    load, meter, ceiling = (
        screen.line("power-chart", name) for name in ("load_mw", "grid_mw", "ceiling_mw")
    )
    assert max(load["y"]) > min(ceiling["y"]) > np.mean(meter["y"])
    assert np.std(meter["y"]) < np.std(load["y"]) / 4
    screen.until_drawn("power-chart", f"plot._fullData[0].x.at(-1) > {meter['x'][-1] + 0.5}")

    page.click("#play")
    expect(page.locator("#detail-time")).to_have_text("paused")
    clock = page.inner_text("#tile-time")
    page.reload()
    expect(page.locator("#tile-time")).to_have_text(clock)
    for view in VIEWS:
        page.focus(f"#tab-{view}")
        page.keyboard.press("Enter")
        page.wait_for_selector(f"#view-{view} .scatterlayer path", state="attached")
        assert page.evaluate("document.documentElement.scrollWidth") == 1280
    page.click("#reset")
    expect(page.locator("#tile-time")).to_have_text("0:00:00")
    page.click("#step")
    expect(page.locator("#tile-time")).to_have_text("0:00:01")


@pytest.mark.slow
def test_a_lower_ceiling_brings_caps_down_and_the_download_repeats_it(serve, small, screen, page):
    served = serve(small(), paused_at_s=4)
    screen.open_without_charts(served.url)
    opening_w = screen.number("cap")
    page.fill("#ceiling", "lots")
    page.press("#ceiling", "Enter")
    expect(page.locator("#message.bad")).to_contain_text("'lots' is not a number")
    page.fill("#ceiling", "1.8")
    page.press("#ceiling", "Enter")
    page.click("#speed-20")
    page.click("#play")
    screen.until_number("cap", f"< {opening_w - 100}")
    page.click("#play")
    expect(page.locator("#detail-time")).to_have_text("paused")
    page.click("#switch-capacitor")
    expect(page.locator("#tile-capacitor")).to_have_text("off")
    page.click("#controller-static")
    screen.fire("Pause job", Target="pretrain", Duration="2")
    screen.tells("good", "Pause job fired")
    served.room.live.step(3)
    for words in (
        "ceiling 1.8 MW, ramp 10 s",
        "Capacitor trays off",
        "Controller static",
        "pause job end pretrain",
    ):
        expect(page.locator("#log")).to_contain_text(words)

    screen.go_to_compare()
    shown = pd.read_parquet(screen.download("parquet"))
    again = powerctl.run(powerctl.load(screen.download("scenario")))
    assert len(shown) > 1000
    kept = again.timeseries.tail(len(shown)).reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, shown, check_exact=True)
    assert "1.8 MW, ramp 10 s" in screen.download("report").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_pump_failure_heats_the_gpus(serve, small, screen, page):
    served = serve(small(), paused_at_s=4)
    screen.open(f"{served.url}#cooling", "aalc-chart")
    opening_c = screen.number("gpu")
    page.click("#window >> text=All")
    screen.fire("Pump failure")
    screen.tells("good", "Pump failure fired")
    served.room.live.step(70)
    hotter = f"Math.max(...plot._fullData[0].y) > {opening_c + 10}"
    screen.until_drawn("aalc-chart", f"plot._fullData[0].meta == 'gpu_max_c' && {hotter}")
    expect(page.locator("#verdict-reason")).to_contain_text("shut down from heat")
    page.fill("#dry-bulb", "38")
    page.click("#dry-bulb-set")
    expect(page.locator("#log")).to_contain_text("Dry bulb 38 °C")


def test_uploads_good_and_bad(serve, small, screen, page, tmp_path):
    served = serve(small())
    screen.open_without_charts(served.url)
    before = served.room.live
    screen.upload(bad_toml='extends = "single-job"\n[site]\nceiling_mv = 3\n')
    expect(page.locator("#message.bad")).to_contain_text("bad.toml: site.ceiling_mv: unknown key")
    (tmp_path / "huge.csv").write_bytes(bytes(32_000_001))
    page.set_input_files("#upload input", tmp_path / "huge.csv")
    expect(page.locator("#message.bad")).to_contain_text("limit of 32 MB")
    assert served.room.live is before and before.playing

    screen.upload(gpu_csv=TRACE)
    expect(page.locator("#message.good")).to_contain_text("from gpu.csv")
    assert served.room.live.opening.jobs["pretrain"].trace.endswith("gpu.csv")
    screen.upload(mine_toml='extends = "single-job"\nname = "<b>mine</b>"\nsite.ceiling_mw = 99\n')
    expect(page.locator("#run-name")).to_have_text("<b>mine</b>")
    expect(page.locator("#detail-headroom")).to_have_text("to 99.0 MW")


@pytest.mark.slow
def test_two_runs_are_compared_and_one_is_opened_and_zoomed(serve, small, screen, page):
    served = serve(small(), paused_at_s=1)
    a = powerctl.run(small(), out="runs/a")
    b = powerctl.run(small({"site.ceiling_mw": 1.8}), out="runs/b")
    screen.open(f"{served.url}#runs", "overlay")
    screen.choose("run-a", "runs/a")
    screen.choose("run-b", "runs/b")
    screen.says("differences", "Ceiling: 3 MW in A, and 1.8 MW in B.")
    expect(page.locator("tr", has_text="site.ceiling_mw")).to_have_text("site.ceiling_mw31.8")
    cells = page.locator("tr", has_text="Meter, mean").locator("td").all_inner_texts()
    change_mw = b.summary["grid_mean_mw"] - a.summary["grid_mean_mw"]
    assert float(cells[3].replace("−", "-")) == pytest.approx(change_mw, rel=1e-3)
    screen.until_drawn("overlay", "plot._fullData.some((line) => line.meta == 'difference')")
    difference_mw = b.timeseries["grid_mw"] - a.timeseries["grid_mw"]
    drawn_mw = screen.line("overlay", "difference")["y"]
    assert min(drawn_mw) == pytest.approx(difference_mw.min(), abs=1e-6)

    page.click("#open-run")
    expect(page.locator("#detail-time")).to_have_text("saved run")
    screen.until_drawn("power-chart", "plot._fullData[0]?.x.at(-1) > 39.9")
    whole = screen.line("power-chart", "grid_mw")
    assert len(whole["y"]) < len(a.timeseries) / 3
    assert max(whole["y"]) == pytest.approx(a.summary["grid_peak_mw"], abs=1e-6)
    box = page.locator("#power-chart").bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 90)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 90, steps=4)
    page.mouse.up()
    screen.until_drawn("power-chart", "plot._fullData[0].x.at(-1) < 30")
    assert np.diff(screen.line("power-chart", "grid_mw")["x"]) == pytest.approx(0.01)
    page.mouse.dblclick(box["x"] + 500, box["y"] + 90)
    screen.until_drawn("power-chart", "plot._fullData[0].x.at(-1) > 39.9")


@pytest.mark.slow
def test_the_site_goes_from_buildings_down_to_racks(serve, small, screen, page, until):
    served = serve(small({"buildings.hall.count": 2}), paused_at_s=4)
    screen.open(f"{served.url}#site", "one-line")
    breakers = page.locator("#one-line .trace").last

    def press(name):
        """The diagram changes its size at each level, so a breaker may move from under a click."""
        if place := breakers.evaluate(PLACE_OF_BREAKER, name):
            page.mouse.click(*place, delay=50)
            page.wait_for_timeout(400)  # or Plotly takes the next for a double click
        return place is None

    for name, beneath in (("hall-2", "board-1"), ("switchboard-1", "row-2"), ("row-1", "rack 17")):
        until(partial(press, name))
        expect(breakers).to_contain_text(beneath)
    expect(page.locator("#focus")).to_contain_text("hall-2/row-1")
    page.click("#focus-up")
    expect(page.locator("#focus")).to_contain_text("hall-2/switchboard-1")

    cells = page.locator("#rack-map .nsewdrag")
    cells.hover(position={"x": 20, "y": 5})
    screen.says("rack-map", "Rack 17 in row-1Row's load: ")
    cells.click(position={"x": 20, "y": 5}, delay=50)
    expect(page.locator("#focus")).to_contain_text("hall-2/row-1")


def test_a_click_counts_although_its_chart_changes_under_it(serve, small, screen, page):
    served = serve(small(), paused_at_s=4)
    screen.open(f"{served.url}#site?focus=hall", "one-line")
    screen.verdict()
    page.locator("#rack-map .nsewdrag").hover(position={"x": 20, "y": 5})
    screen.says("rack-map", "Rack 1 in row-1")
    page.evaluate(REDRAW_AT_RELEASE)
    page.mouse.down()
    page.mouse.up()
    screen.says("focus", "hall/row-1")


def test_a_control_that_a_frame_has_set_does_not_undo_the_next_link(serve, small, screen, page):
    screen.open(f"{serve(small(), paused_at_s=4).url}#site", "one-line")
    page.evaluate(LINK_AFTER_FRAME)
    screen.says("focus", "hall/row-2")
    screen.says("one-line", "rack 16")
    assert page.evaluate("location.hash") == "#site?focus=hall/row-2"


def test_a_page_that_stands_still_is_sent_nothing_and_misses_no_change(serve, small, screen, page):
    live = (served := serve(small(), paused_at_s=2)).room.live
    screen.open(served.url)
    screen.verdict()
    for _ in range(3):
        with page.expect_response("**/frame") as response:
            pass
        assert response.value.json()["panes"] == response.value.json()["texts"] == {}
    live.step(1)
    screen.says("tile-time", "0:00:03")
