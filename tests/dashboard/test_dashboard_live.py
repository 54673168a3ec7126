"""The run behind the page."""

from contextlib import closing

import numpy as np
import pytest

import powerctl
from powerctl.dashboard import live as live_module
from powerctl.dashboard import status
from powerctl.dashboard.drawing import next_frame
from powerctl.dashboard.library import Library
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.replaying import Reading, sample_traces
from powerctl.dashboard.room import Room
from powerctl.dashboard.views import VIEWS, measures, rack_map
from powerctl.models.plant.devices import STORE_LABELS
from powerctl.traces import read_trace

SWING = {"limits.swing": {"kind": "range", "window_s": 5, "max_mw": 0.7}}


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


def test_the_log_gets_a_warning_that_arises_during_the_run_once(small):
    bare = {"rack_battery": False, "capacitor": False}
    loss = {"kind": "utility_loss", "at_s": 5, "duration_s": 10}
    with closing(LiveRun(small(bare, loss), playing=False)) as live:
        for _ in range(10):
            live.step(2)
            lines = [each for each in live.snapshot().lines if each.kind == "warning"]
        told = live.result().summary["warnings"]
    assert sorted(each.detail for each in lines) == sorted(told)
    assert [each.time_s for each in lines if "has no checkpoints" in each.detail] == [6]


def test_a_failed_limit_is_remembered_after_its_series_has_gone(site, until, monkeypatch):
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


def test_a_controller_that_raises_stops_the_run_and_says_so(small, until, tmp_path):
    (tmp_path / "own.py").write_text("class Own:\n  def step(self, t): assert t.time_s < 3")
    scenario = small({"controller.kind": f"{tmp_path / 'own.py'}:Own"})
    with closing(LiveRun(scenario, speed=1e6)) as live:
        until(lambda: not live.playing)
        assert "Own raised at 3 s" in live.snapshot().verdict.reasons[0]
        with pytest.raises(powerctl.InputError, match="Reset to start again"):
            live.play(True)


def test_the_ceiling_shown_is_where_a_ramp_is_heading(small):
    with closing(LiveRun(small(), playing=False)) as live:
        live.inject({"kind": "ceiling", "ceiling_mw": 2, "ramp_s": 10})
        live.step(5)
        assert live.snapshot().last("ceiling_mw") == pytest.approx(2.5, abs=0.01)
        assert live.in_force.ceiling.to_mw == 2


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


def test_a_short_weather_file_ends_the_run_and_a_shorter_run_repeats(small, tmp_path):
    (tmp_path / "air.csv").write_text("time_s,dry_bulb_c\n0,20\n30,33\n60,27\n")
    with closing(LiveRun(small({"weather.file": tmp_path / "air.csv"}), playing=False)) as live:
        live.step(17)
        result = live.result()
        assert powerctl.run(result.scenario).timeseries.equals(result.timeseries)
        live.step(100)
        assert live.snapshot().pace == "ended"


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_draws_before_the_first_step_and_in_a_blackout(small, tmp_path, view):
    room = Room(small({"rack_battery": False}), Library(tmp_path))
    choices = {"place": {"view": view, "measure": "temperature", "limits": "lipa-2026"}}
    with closing(room):
        room.start(room.opening, playing=False)
        first = next_frame(room, choices, {})
        assert first.texts["verdict-words.textContent"] == "Not started"
        assert next_frame(room, choices, first.frame).panes == {}  # nothing is sent twice
        room.live.inject({"kind": "utility_loss"})
        room.live.step(10)
        _, texts, panes, failure = next_frame(room, choices, {})
    assert first.failure == failure == ""
    assert texts["verdict-words.textContent"] == "Does not hold"
    assert any(pane.endswith(".figure") and each["data"] for pane, each in panes.items())


@pytest.mark.parametrize(("max_mw", "holds"), [(0.7, False), (5, True)])
def test_a_saved_run_keeps_the_verdict_of_its_lost_series(site, until, monkeypatch, max_mw, holds):
    monkeypatch.setattr(live_module, "HISTORY_ROWS", 2000)
    pause = {"kind": "pause_job", "at_s": 10, "duration_s": 5}
    scenario = site(SWING | {"jobs.pretrain.swing": 0, "limits.swing.max_mw": max_mw}, pause)
    with closing(LiveRun(scenario, speed=1e6)) as live:
        until(lambda: live.snapshot().figures["duration_s"] > 200)
        summary = live.result().summary
    whole = powerctl.run(scenario).summary["limits"][0]
    assert summary["holds"] == holds
    assert summary["limits"][0]["measured_mw"] == pytest.approx(whole["measured_mw"])


def test_the_tiles_add_up_and_tell_of_a_lost_utility(small):
    def flow_mw(text):
        return 0 if text == "idle" else float(text.split()[0]) * (1 if "out" in text else -1)

    with closing(LiveRun(small(), playing=False)) as live:
        live.step(5.7)
        tiles = status.readings(live.snapshot())
        live.inject({"kind": "utility_loss"})
        assert status.readings(live.snapshot())["headroom"].detail == "utility lost"
    meter_mw, load_mw = float(tiles["meter"].value.split()[0]), tiles["meter"].detail.split()[1]
    stores_mw = sum(flow_mw(tiles[store].detail) for store in STORE_LABELS)
    assert meter_mw == pytest.approx(float(load_mw) - stores_mw, abs=0.025)


def test_a_site_trace_replays_as_the_whole_load(tmp_path):
    trace = sample_traces()["generated-site-meter.csv"]
    with closing(Room(powerctl.load("prometheus"), Library(tmp_path))) as room:
        room.replay(trace, Reading(scope="site"))
        room.live.step(20)
        snapshot = room.live.snapshot()
        assert room.live.result().summary["sustained"]  # the racks' stores are not modelled
    assert snapshot.site is None
    assert snapshot.scenario.site.ceiling_mw == 152
    assert snapshot.column("grid_mw").max() <= read_trace(trace).peak_w / 1e6


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("run", ["runs/gone", ":watched"])
def test_every_view_draws_for_an_address_that_names_no_run(small, tmp_path, view, run):
    keys = dict.fromkeys(("window", "focus", "measure", "limits", "b", "sort", "page"), "?")
    with closing(Room(small(), Library(tmp_path))) as room:
        answer = next_frame(room, {"place": keys | {"view": view, "run": run}}, {})
    assert (answer.texts["verdict-words.textContent"], answer.failure) == ("No run to show", "")


def test_a_failure_between_steps_stops_the_run_in_plain_sight(small, monkeypatch, until):
    monkeypatch.setattr(LiveRun, "_mark", lambda *_: 1 / 0)
    with closing(LiveRun(small())) as live:
        until(lambda: live.fault)
        snapshot = live.snapshot()
    assert (snapshot.verdict.words, snapshot.pace) == ("Stopped", "paused")
    assert "ZeroDivisionError" in snapshot.verdict.reasons[0]
