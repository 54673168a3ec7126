"""What the page says of a live run covers the time that it names, no more and no less."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import powerctl
from powerctl.dashboard import live as live_module
from powerctl.dashboard.futures import Question
from powerctl.dashboard.library import SavedRun
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.views import comparing, differences

COARSE = {"run.step_s": 0.1}


def test_a_what_if_past_the_end_of_a_short_price_file_is_refused(site, until, tmp_path):
    hours = "".join(f"2026-07-15 {hour:02}:00,40\n" for hour in range(24))
    (tmp_path / "prices.csv").write_text("time,price\n" + hours)
    scenario = site(COARSE | {"prices.energy_file": tmp_path / "prices.csv"})
    loss = [{"kind": "utility_loss"}]
    with closing(LiveRun(scenario, playing=False)) as live:
        live.step(10)
        with pytest.raises(powerctl.InputError, match="The live run ends in 30 s"):
            live.ask(Question("", {}, "", 31), loss)
        live.ask(Question("", {}, "", 30), loss)
        until(lambda: len(live.what_if.futures) == 2)
        assert {each.series.rows for each in live.what_if.futures.values()} == {300}


def test_compare_has_the_generators_peak_from_before_the_kept_series(site, tmp_path, monkeypatch):
    monkeypatch.setattr(live_module, "HISTORY_ROWS", 100)
    island = {"utility.connected": False, "generators.gas": {"count": 6, "power_mw": 1.5}}
    scenario = site(COARSE | island | {"jobs.pretrain.stop_s": 10})
    with closing(LiveRun(scenario, playing=False)) as live:
        live.step(40)
        live.save(tmp_path / "live")
    shown = comparing._figures(SavedRun(tmp_path / "live").snapshot())
    whole_mw = powerctl.run(scenario).timeseries["generation_mw"]
    assert whole_mw.max() > 2 * whole_mw[-100:].max()
    assert shown["Generators, peak (MW)"] == pytest.approx(whole_mw.max())
    assert shown["Generators, mean (MW)"] == pytest.approx(whole_mw.mean())


def test_a_logs_gap_and_seam_count_once_the_run_reaches_them(site, tmp_path):
    time_s = np.arange(900) / 10
    time_s = time_s[(time_s < 50) | (time_s > 60)]
    log = pd.DataFrame({"time_s": time_s, "power_mw": 2 + 0.002 * time_s})
    log.to_csv(tmp_path / "meter.csv", index=False)
    keys = {"jobs.pretrain.trace": tmp_path / "meter.csv", "jobs.pretrain.trace_scope": "site"}
    keys["limits.swing"] = {"kind": "range", "window_s": 5, "max_mw": 0.5}
    with closing(LiveRun(site(COARSE | keys), playing=False)) as live:
        for by_s, verdict, seam in ((40, "pass", 0), (30, "not_assessed", 0), (30, None, 1)):
            live.step(by_s)
            result = live.result()
            again = powerctl.run(result.scenario).summary
            assert verdict in (None, result.summary["limits"][0]["verdict"])
            assert result.summary["jobs"] == again["jobs"]
            assert result.summary["warnings"] == again["warnings"]
            assert sum("Where the trace repeats" in each for each in again["warnings"]) == seam


@pytest.mark.parametrize(
    ("keys", "events"),
    [({}, [{"kind": "storage_outage", "at_s": 15}]), ({"jobs.pretrain.stop_s": 15}, [])],
)
def test_a_scheduled_change_outdates_the_outlook(site, until, keys, events):
    keys = COARSE | keys | {"site_storage": {"power_mw": 1, "energy_mwh": 0.1}}
    with closing(LiveRun(site(keys, *events), playing=False)) as live:
        live.step(10)
        until(lambda: not live.snapshot().verdict.looking_ahead)
        with live._lock:  # so that its own thread begins no new outlook
            live.playing = True
            live.advance(2)
            assert not live.snapshot().verdict.looking_ahead
            live.advance(5)
            assert live.snapshot().verdict.looking_ahead
        until(lambda: not live.snapshot().verdict.looking_ahead)


def test_compare_says_which_run_is_the_island(site):
    gas = {"generators.gas": {"count": 6, "power_mw": 1.5}}
    found = differences.sentences(site(gas), site(gas | {"utility.connected": False}))
    assert found == ["Only B is an island, with no utility."]


def test_a_log_of_requests_is_said_to_repeat_once_it_has(site, tmp_path):
    log = pd.DataFrame({"time_s": range(60), "requests_per_s": 1000 + np.arange(60) % 7})
    log.to_csv(tmp_path / "requests.csv", index=False)
    job = {"preset": "inference", "racks": 4, "requests": tmp_path / "requests.csv"}
    with closing(LiveRun(site(COARSE | {"jobs.serve": job}), playing=False)) as live:
        for repeats in (False, True):
            live.step(50)
            assert ("so it repeats" in str(live.result().summary["warnings"])) == repeats
