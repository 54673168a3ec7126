"""An island has no meter, so every view follows its generators."""

import numpy as np
import pytest
from playwright.sync_api import expect

from powerctl.dashboard.futures import WITH

ISLAND = {
    "utility.connected": False,
    "generators.gas": {"count": 3, "power_mw": 1.5},
    "generators.diesel": {"count": 1, "power_mw": 1.5},
    "run.step_s": 0.05,
}


@pytest.mark.slow
def test_the_figures_and_the_futures_are_the_generators(serve, small, screen, page):
    live = (served := serve(small(ISLAND), paused_at_s=6)).room.live
    generation_mw = live.snapshot().column("generation_mw")[-20:].mean()
    screen.open(f"{served.url}#site", "one-line")
    screen.says("label-meter", "Generators")
    assert screen.number("meter") == pytest.approx(generation_mw, abs=0.005)
    screen.says("one-line", f"Generators{generation_mw:.2f} MW")
    expect(page.locator("#one-line")).not_to_contain_text("Utility")
    page.click("#tab-supply")
    screen.says("supply-diagram", f"Generators: {live.snapshot().last('generation_mw'):.2f} MW")
    page.click("#tab-grid")
    screen.says("spectrum-chart", "Generators")
    page.click("#tab-runs")
    screen.says("differences", "Generators, peak")
    expect(page.locator("#differences")).not_to_contain_text("Meter")

    screen.fill_event("Generator trip", Target="gas", Count="1")
    page.click("#ask-event")
    screen.says("answer", "Frequency, lowest")
    lowest_hz = live.what_if.futures[WITH].column("frequency_hz").min()
    cells = page.locator("#answer tr", has_text="Frequency, lowest").locator("td").all_inner_texts()
    assert float(cells[2]) == pytest.approx(lowest_hz, abs=0.005)
    screen.until_drawn("futures", "plot._fullData.some((each) => each.meta == 'frequency_hz')")
    drawn = {each["meta"]: each["y"] for each in screen.lines("futures")}
    assert "grid_mw" not in drawn and np.min(drawn["generation_mw"]) > 1
