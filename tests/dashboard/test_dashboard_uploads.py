"""An upload never swaps the user's site."""

from functools import partial

import pytest
from playwright.sync_api import expect

import powerctl
from powerctl.dashboard.replaying import Reading, with_trace
from powerctl.dashboard.uploads import scenario_among

MINE = """extends = "prometheus"
run.step_s = 0.1
site.ceiling_mw = 55
site.grid_rules = ["aeso-2026"]
site_storage.power_mw = 1
buildings.clemente.racks = 8
buildings.san-miguel.racks = 8
buildings.catalina.racks = 8
jobs.pretrain.racks = 16
jobs.finetune.racks = 8
"""
METER = "time_s,power\n" + "".join(f"{t},{40 if t % 80 < 40 else 58}\n" for t in range(200))
GPU = "time_s,power_w\n" + "".join(f"{t / 2},{700 if t % 8 < 4 else 300}\n" for t in range(80))


@pytest.mark.slow
def test_a_meter_log_is_judged_against_the_site_that_is_loaded(serve, small, screen, page):
    room = (served := serve(small(), paused_at_s=1)).room
    room.start = partial(room.start, playing=False)
    screen.open_without_charts(served.url)
    page.click("text=Scenario and trace")
    screen.upload(mine_toml=MINE, gpu_csv=GPU)
    screen.tells("bad", "mine.toml does not name gpu.csv")
    screen.upload(mine_toml_txt=MINE)
    screen.tells("good", "Started mine")
    screen.choose("trace-scope", "site")
    screen.upload(gpu_csv=GPU)
    screen.tells("bad", "not of a site's meter")
    screen.upload(meter_csv=METER)
    screen.tells("bad", "Trace unit")
    screen.choose("trace-unit", "MW")
    screen.upload(meter_csv=METER)
    screen.tells("warn", "it replaces job finetune, and the events on racks and jobs.")
    screen.says("trace-scope", "detected")
    screen.says("run-origin", "the load is meter.csv")

    room.live.step(100)
    screen.says("detail-headroom", "to 55.0 MW")
    screen.says("verdict-reason", "limit aeso-2026.ramp failed")
    screen.says("verdict-reason", "over the ceiling")
    for tile in ("capacitor", "rack_battery", "cap", "throughput", "pue"):
        screen.says(f"detail-{tile}", "not modelled")
    expect(page.locator("#switch-capacitor")).to_be_disabled()
    screen.fire("Pause job")
    screen.tells("warn", "Pause job had no effect: a meter's log")

    screen.go_to_compare()
    archive = screen.download("scenario")
    page.go_back()
    screen.upload(gpu_csv=GPU)
    screen.says("run-origin", "pretrain follows gpu.csv")
    assert list(room.live.opening.jobs) == ["pretrain", "finetune"]
    screen.upload(again_zip=archive.read_bytes())
    screen.says("run-origin", "the load is meter.csv")
    page.click("text=Scenario and trace")
    screen.choose("scenario", "small (as opened)")
    screen.says("run-name", "small")
    screen.choose("scenario", "mine (uploaded)")
    screen.says("run-name", "mine")


def test_a_meter_log_keeps_the_events_of_a_building_that_is_named_like_a_job(site, tmp_path):
    (tmp_path / "meter.csv").write_text(METER)
    events = [
        {"kind": "utility_loss", "target": "hall", "at_s": 5},
        {"kind": "pause_job", "target": "hall", "at_s": 6},
        {"kind": "end", "event": "pause_job", "target": "hall", "at_s": 7},
        {"kind": "end", "event": "utility_loss", "target": "hall", "at_s": 8},
    ]
    scenario = site({"jobs.hall.racks": 4}, *events)
    replay = with_trace(scenario, tmp_path / "meter.csv", Reading(scope="site", unit="MW"))
    assert [each.at_s for each in replay.scenario.events] == [5, 8]


@pytest.mark.parametrize(("second", "refused"), [("tue/gpu.csv", True), ("./mon/gpu.csv", False)])
def test_one_file_does_not_stand_for_two_of_the_same_name(tmp_path, second, refused):
    traces = f'jobs.pretrain.trace = "mon/gpu.csv"\njobs.finetune.trace = "{second}"\n'
    (tmp_path / "mine.toml").write_text(MINE + traces)
    (tmp_path / "gpu.csv").write_text(GPU)
    files = [tmp_path / "mine.toml", tmp_path / "gpu.csv"]
    if refused:
        with pytest.raises(powerctl.InputError, match="has the same name as mon/gpu"):
            scenario_among(files)
    else:
        assert {each.trace for each in scenario_among(files).jobs.values()} == {str(files[1])}
