"""The run behind the page."""

import time
from contextlib import closing

import numpy as np
import pytest

import powerctl
from powerctl.dashboard import live as live_module
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.views import measures, rack_map

SWING = {"limits.swing": {"kind": "range", "window_s": 5, "max_mw": 0.7}}


def until(test):
    deadline = time.monotonic() + 30
    while not test():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_it_outlasts_its_scenario_in_bounded_memory_and_says_what_it_dropped(small, monkeypatch):
    monkeypatch.setattr(live_module, "HISTORY_ROWS", 2000)
    heat_wave = {"weather.kind": "heat-wave", "weather.wave_ramp_s": 70}
    with closing(LiveRun(small(heat_wave), playing=False)) as live:
        live.step(100)
        result = live.result()
    assert 2000 <= result.series.rows <= 4000
    assert result.scenario.run.duration_s == 100
    assert "kept only the last" in result.summary["warnings"][-1]
    again = powerctl.run(result.scenario).timeseries.tail(result.series.rows)
    assert np.array_equal(again, result.timeseries)


def test_a_failed_limit_is_remembered_after_its_series_has_gone(site, monkeypatch):
    monkeypatch.setattr(live_module, "HISTORY_ROWS", 2000)
    pause = {"kind": "pause_job", "at_s": 10, "duration_s": 5}
    scenario = site(SWING | {"jobs.pretrain.swing": 0}, pause)
    with closing(LiveRun(scenario, speed=1e6)) as live:
        until(lambda: live.snapshot().figures["duration_s"] > 200)
        snapshot = live.snapshot()
    assert snapshot.column("time_s")[0] > 30
    assert snapshot.verdict.words == "Does not hold"
    whole = powerctl.run(scenario).summary["limits"][0]
    assert snapshot.figures["limits"][0]["measured_mw"] == pytest.approx(whole["measured_mw"])


def test_a_controller_that_raises_stops_the_run_and_says_so(small, tmp_path):
    (tmp_path / "own.py").write_text("class Own:\n  def step(self, t): assert t.time_s < 3")
    scenario = small({"controller.kind": f"{tmp_path / 'own.py'}:Own"})
    with closing(LiveRun(scenario, speed=1e6)) as live:
        until(lambda: not live.playing)
        assert "Own raised at 3 s" in live.snapshot().verdict.reasons[0]
        with pytest.raises(powerctl.InputError, match="Reset to start again"):
            live.play(True)


def test_the_map_has_one_cell_for_each_of_13824_racks():
    scenario = powerctl.load("gigawatt")
    topology = scenario.topology
    blocks = [rack_map.block(topology, each) for each in range(48)]
    plan, _ = rack_map.floor_plan(blocks)
    assert np.array_equal(np.sort(plan[plan >= 0]), np.arange(13824))


def test_loading_and_breaker_heat_follow_the_rating(site):
    hall = {"buildings.hall.row_rating_kw": 2000, "buildings.hall.cooling": "none"}
    scenario = site(hall | {"jobs.pretrain.swing": 0})
    with closing(LiveRun(scenario, playing=False)) as live:
        live.step(1)
        state = live.snapshot().site
    share = state.rack_mw[:8].sum() / 2
    row = scenario.topology.ids.index("hall/row-1")
    loading, heat = (measures.measure(name, state, scenario) for name in ("loading", "heat"))
    assert loading.by_device[row] == pytest.approx(100 * share)
    assert heat.by_rack[0] == pytest.approx(100 * (share / 1.05) ** 2, rel=1e-3)
