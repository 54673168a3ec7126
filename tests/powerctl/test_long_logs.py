"""A store under a log that is longer than the verdict's windows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl

QUIET = {"run.step_s": 1, "sensors.poll_s": 60, "controller.period_s": 60}
LOSSLESS = {"power_mw": 2, "energy_mwh": 1, "round_trip_efficiency": 1, "margin_share": 0.001}
LOSSLESS |= {"delay_s": 0, "response_s": 0}


@pytest.fixture
def logged(site, tmp_path):
    """Makes a site whose log is at 60 % of its top for the first half, and then at the top."""

    def make(log_s, keys, scope="site"):
        time_s = np.arange(log_s + 1)
        level = np.where((time_s < log_s / 2) | (time_s == log_s), 0.6, 1.0)
        log = pd.DataFrame({"time_s": time_s, "power_w": level * (2e6 if scope == "site" else 700)})
        log.to_csv(tmp_path / "log.csv", index=False)
        job = {"trace": str(tmp_path / "log.csv"), "trace_scope": scope}
        return site({"jobs.pretrain": job, "site.ceiling_window_s": 10} | QUIET | keys)

    return make


def first_failure_s(scenario, duration_s=30_000):
    emulator = powerctl.Emulator(powerctl.load(scenario, {"run.duration_s": duration_s}))
    emulator.advance(duration_s)
    return next((each["at_s"] for each in emulator.result(False).summary["failures"]), None)


@pytest.mark.parametrize("duration_s", [100, 600, 1500])
@pytest.mark.parametrize("log_s", [400, 900, 1500, 3000])
def test_a_ceiling_under_the_mean_load_drains_the_store(logged, log_s, duration_s):
    keys = {"site.ceiling_mw": 1.5, "site_storage": LOSSLESS, "run.duration_s": duration_s}
    summary = powerctl.run(scenario := logged(log_s, keys)).summary
    assert summary["holds"] and summary["sustained"] is False
    said_s = duration_s + summary["stores"]["site_storage"]["empty_in_s"]
    assert said_s == approx(first_failure_s(scenario), rel=0.05)


@pytest.mark.parametrize("duration_s", [100, 1000, 1400])
def test_a_store_that_each_pass_refills_is_sustained(logged, duration_s):
    keys = {"site.ceiling_mw": 1.7, "site_storage": LOSSLESS, "run.duration_s": duration_s}
    assert powerctl.run(scenario := logged(1500, keys)).summary["sustained"]
    assert first_failure_s(scenario) is None


@pytest.mark.slow
def test_the_least_ceiling_is_the_mean_load(logged):
    scenario = logged(1500, {"site_storage": LOSSLESS | {"energy_mwh": 5}})
    assert powerctl.size_key(scenario, "site.ceiling_mw", 1, 2)["value"] == approx(1.6, rel=0.015)


def test_a_training_step_of_many_minutes_is_judged_like_a_log(site):
    job = {"period_s": 1500, "compute_share": 0.5, "swing": 0.4, "jitter_share": 0}
    keys = {"jobs.pretrain": job, "site.ceiling_window_s": 10, "site_storage": LOSSLESS} | QUIET
    scenario = site(keys | {"site.ceiling_mw": 1.6, "buildings.hall.cooling": "none"})
    store = powerctl.run(scenario).summary["stores"]["site_storage"]
    assert 40 + store["empty_in_s"] == approx(first_failure_s(scenario), rel=0.05)


def test_a_meters_log_is_the_reason_for_no_pue(logged):
    assert "meter" in powerctl.run(logged(400, {})).summary["pue_reason"]


@pytest.mark.slow
def test_power_that_only_the_recharge_needs_comes_with_a_hint(logged):
    """The store gives 0.3 MW for half of the time, so it must take as much in the other half."""
    answer = powerctl.size_storage(
        logged(900, {"site.ceiling_mw": 1.7, "site_storage": LOSSLESS}), workers=1
    )
    assert 0.3 < answer["power_mw"] < 0.3 / 0.25 * 1.02
    assert any("restore_power_share" in each for each in answer["warnings"])


def test_a_drain_is_found_under_a_log_of_over_an_hour(logged):
    keys = {"site.ceiling_mw": 1.55, "site_storage": LOSSLESS, "run.duration_s": 600}
    summary = powerctl.run(scenario := logged(9000, keys)).summary
    assert summary["holds"] and summary["sustained"] is False
    said_s = 600 + summary["stores"]["site_storage"]["empty_in_s"]
    assert said_s == approx(first_failure_s(scenario, 90_000), rel=0.05)
    assert "longer trace" not in str(summary["outlook"]["assumes"])


@pytest.fixture
def wave(tmp_path):
    """Makes a job whose GPUs follow one period of a sine wave, from 1,000 W down to `low_w`."""

    def make(log_s, low_w):
        time_s = np.arange(log_s + 1)
        power_w = (1000 + low_w) / 2 - (1000 - low_w) / 2 * np.sin(2 * np.pi * time_s / log_s)
        pd.DataFrame({"time_s": time_s, "power_w": power_w}).to_csv(tmp_path / "w.csv", index=False)
        return {"jobs.pretrain": {"trace": str(tmp_path / "w.csv"), "trace_scope": "gpu"}}

    return make


@pytest.mark.parametrize(("log_s", "threshold_kw"), [(400, 80), (400, 90), (1500, 80), (1500, 90)])
def test_batteries_are_spent_when_they_first_reach_their_reserve(site, wave, log_s, threshold_kw):
    batteries = {"energy_kwh": 4, "power_kw": 100, "threshold_kw": threshold_kw}
    keys = wave(log_s, 600) | QUIET | {"rack_battery": batteries}
    store = powerctl.run(site(keys | {"run.duration_s": 100})).summary["stores"]["rack_battery"]
    longer = powerctl.run(site(keys | {"run.duration_s": 3000})).timeseries
    spent_s = longer.time_s[longer.rack_battery_soc <= 0.7001].iloc[0]
    assert 100 + store["empty_in_s"] == approx(spent_s, rel=0.02)


@pytest.mark.parametrize("energy_kwh", [4, 14, 20])
def test_batteries_that_sit_at_their_reserve_in_each_pass_are_spent(logged, energy_kwh):
    keys = {"rack_battery": {"energy_kwh": energy_kwh, "threshold_kw": 90}}
    store = powerctl.run(logged(900, keys, "gpu")).summary["stores"]["rack_battery"]
    longer = powerctl.run(logged(900, keys | {"run.duration_s": 3000}, "gpu")).timeseries
    spent_s = longer.time_s[longer.rack_battery_soc <= 0.7001].iloc[0]
    assert 40 + store["empty_in_s"] == approx(spent_s, rel=0.02)


@pytest.mark.parametrize("energy_mwh", [0.05, 0.12, 0.2])
def test_site_storage_is_spent_when_it_is_first_empty(site, wave, energy_mwh):
    keys = wave(900, 600) | {"run.step_s": 0.5, "site.ceiling_mw": 1.85}
    keys["site_storage"] = {"power_mw": 1, "energy_mwh": energy_mwh}
    store = powerctl.run(site(keys)).summary["stores"]["site_storage"]
    longer = powerctl.run(site(keys | {"run.duration_s": 3000})).timeseries
    empty_s = longer.time_s[longer.site_storage_soc <= 2e-4].iloc[0]
    assert 40 + store["empty_in_s"] == approx(empty_s, abs=2)


@pytest.mark.parametrize("log_s", [7200, 14400])
def test_generators_that_follow_a_rising_log_on_droop_are_not_overloaded(site, wave, log_s):
    keys = {"utility.connected": False, "generators.gas": {"count": 2, "power_mw": 1.5}}
    scenario = site(wave(log_s, 500) | keys | {"run": {"step_s": 0.1, "duration_s": log_s // 8}})
    assert powerctl.run(scenario).summary["sustained"]
    assert first_failure_s(scenario, log_s) is None
