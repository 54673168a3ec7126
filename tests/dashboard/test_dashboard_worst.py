"""The worst row, rack, item and difference are found at once."""

import re
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

import powerctl
from powerctl.dashboard import status
from powerctl.dashboard.address import Choices
from powerctl.dashboard.figures import unpacked
from powerctl.dashboard.library import Library
from powerctl.dashboard.room import LIVE, Room
from powerctl.dashboard.views import batches, beside, cooling, differences, grid

TWO_DESIGNS = {"buildings.wet.racks": 8, "buildings.wet.cooling": "facility", "run.step_s": 0.1}


@pytest.mark.slow
def test_the_worst_row_and_rack_are_named_and_show_at_every_level(serve, site, screen, page):
    keys = {"buildings.tight.racks": 8, "buildings.tight.row_rating_kw": 700}
    fault = {"kind": "pump_failure", "target": "hall/row-2", "count": 1}
    served = serve(site(keys | {"jobs.pretrain.swing": 0}, fault), paused_at_s=4)
    state = served.room.live.snapshot().site
    percent = 100 * state.flow_mw[-1] / 0.7
    screen.open(f"{served.url}#site", "one-line")
    screen.says("worst-rows-0", "tight/row-1")
    expect(page.locator("#worst-rows-0-value.bad")).to_contain_text(f"{percent:.1f} % of rating")
    screen.says("worst-racks-0", f"rack {state.rack_gpu_c.argmax() + 1} in hall/row-2")
    screen.says("tile-gpu", f"{state.rack_gpu_c.max():.1f} °C")
    screen.says("one-line", f"worst {percent:.1f} %")
    screen.until_drawn("rack-map", "plot._fullData[1].colorscale[0][1] == '#d6146e'")
    screen.until_drawn("rack-map", "plot._fullLayout.shapes.length == 1")  # the faulty row

    page.click("#worst-racks-0")
    screen.says("one-line", "rack 16")
    screen.says("one-line", f"{state.rack_gpu_c.max():.1f} °C")


def test_an_air_cooled_hall_has_its_own_card(site, tmp_path):
    keys = {"buildings.hall.cooling": "air", "buildings.hall.platform": "hgx-h100"}
    with closing(Room(site(TWO_DESIGNS | keys), Library(tmp_path))) as room:
        room.live.step(5)
        panes = cooling.draw(room, room.live.snapshot(), Choices("cooling", LIVE, {}))
    assert [panes[f"{each}-card.hidden"] for each in cooling.DESIGNS] == [True, False, False]
    assert "Server fans" in [line["name"] for line in panes["air-chart.figure"]["data"]]


def test_a_fault_is_marked_and_counted_only_on_its_own_design(site, tmp_path):
    fault = {"kind": "pump_failure", "target": "hall/row-1", "at_s": 2}
    with closing(Room(site(TWO_DESIGNS, fault), Library(tmp_path))) as room:
        room.live.step(60)
        strip = status.draw(room.live.snapshot())["verdict-reason.textContent"]
        panes = cooling.draw(room, room.live.snapshot(), Choices("cooling", LIVE, {}))
    aalc, facility = (panes[f"{design}-chart.figure"] for design in ("aalc", "facility"))
    assert "heat shutdown" in [each["text"] for each in aalc["layout"]["annotations"]]
    marked_s = [{each["x0"] for each in side["layout"]["shapes"]} for side in (aalc, facility)]
    assert 2 in marked_s[0] - marked_s[1]
    assert "heat shutdown" not in str(facility["layout"])
    assert aalc["layout"]["yaxis"]["range"] == facility["layout"]["yaxis"]["range"]
    assert np.all(unpacked(aalc["data"][1]["y"]) == 87)
    assert panes["aalc-trouble.textContent"].startswith("8 racks shut down.")
    assert panes["facility-trouble.textContent"] == ""
    assert strip.endswith("Air-assisted liquid (AALC) cooling has 8 racks shut down now.")


@pytest.mark.slow
def test_a_batch_puts_failing_items_first_and_sorts_pages_and_opens(
    serve, site, screen, page, monkeypatch
):
    monkeypatch.setattr(batches, "PAGE_ROWS", 3)
    swing = {"kind": "range", "window_s": 1, "max_mw": 9}
    scenario = site({"run.duration_s": 4, "run.step_s": 0.1, "limits.swing": swing})
    powerctl.sweep(scenario, {"site.ceiling_mw": [9, 8, 7, 1]}, out="runs/sweep", workers=1)
    page.goto(serve(scenario, first="runs/sweep").url)
    screen.says("verdict-words", "3 of 4 hold")
    first = page.locator("#batch-table tbody tr").first
    expect(first.locator("b.bad")).to_have_text("does not hold")
    screen.says("batch-table", "swing (MW)")
    expect(page.locator("#save-run")).to_be_hidden()
    page.click("#batch-table >> text=Item")
    expect(first).to_contain_text("ceiling_mw-9")
    page.click("text=Next")
    screen.says("batch-lead", "4 to 4 of 4")
    first.get_by_role("link").click()
    screen.says("verdict-words", "Does not hold")
    page.set_viewport_size({"width": 390, "height": 800})
    page.go_back()
    screen.says("batch-lead", "4 to 4 of 4")
    expect(screen.marks("batch-chart")).to_have_text(["✕ ceiling_mw-1"])
    expect(page.locator("#batch-table th").first).to_have_css("position", "static")  # they wrap


def test_compare_tells_what_differs_and_why_each_fails(serve, site, screen, page):
    keys = {"run.step_s": 0.05, "limits.swing": {"kind": "range", "window_s": 5, "max_mw": 0.01}}
    a = powerctl.run(site(keys), out="runs/a")
    b = powerctl.run(
        site(keys | {"site_storage": {"power_mw": 2, "energy_mwh": 0.3}}), out="runs/b"
    )
    page.set_viewport_size({"width": 390, "height": 800})
    screen.open(f"{serve(site(), paused_at_s=1).url}#runs?a=runs/a&b=runs/b", "overlay")
    for words in ("Only B has Site storage: power 2 MW, energy 0.3 MWh", "A: Does not hold. First"):
        screen.says("differences", words)
    swing = page.locator("tr", has_text="Largest swing").locator("td").all_inner_texts()
    for cell, run in zip(swing[1:3], (a, b), strict=True):
        windows = run.timeseries["grid_mw"].rolling(101)
        assert float(cell) == pytest.approx((windows.max() - windows.min()).max(), rel=1e-3)
    expect(page.locator("tr", has_text="Site storage, most out")).to_contain_text(
        re.compile(r"–\d")
    )
    assert page.locator("#overlay").bounding_box()["width"] > 340
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_events_are_paired_by_what_they_do(small):
    cut = {"kind": "ceiling", "ceiling_mw": 2, "at_s": 9}
    off = {"kind": "set", "key": "site_storage.enabled", "value": False, "at_s": 1}
    pause = {"kind": "pause_job", "duration_s": 3}
    a, b = small({}, cut, pause | {"at_s": 4}), small({}, off, cut, pause | {"at_s": 5})
    assert differences.sentences(a, b) == [
        "Only in B, at 1 s: Site storage off.",
        "At 4 s in A, and at 5 s in B: Pause job for 3 s.",
    ]


def test_a_difference_far_beneath_the_figures_shown_is_none():
    rows = beside.figure_rows([{"a": 70.42, "b": 0.0}, {"a": 70.419998, "b": 0.002}])
    assert [row[-1] for row in rows] == ["0", "+0.002"]


def test_a_limit_that_fails_is_charted_before_those_that_pass(site, tmp_path):
    limits = {
        name: {"kind": "range", "window_s": 2, "max_mw": max_mw}
        for name, max_mw in (("loose", 9), ("looser", 99), ("tight", 0.01))
    }
    with closing(Room(site({"limits": limits}), Library(tmp_path))) as room:
        room.live.step(5)
        panes = grid.draw(room, room.live.snapshot(), Choices("grid", LIVE, {}))
    assert {"tight", "loose"} <= {line["name"] for line in panes["swing-chart.figure"]["data"]}
