"""A load of constant power draws 1 ÷ V, wherever and whenever that is highest."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.ride_through.bench import Bench, Disturbance
from powerctl.ride_through.study import ride_through

pytestmark = pytest.mark.slow
HALL = {
    "site": {"ceiling_mw": 12},
    "buildings": {"hall": {"racks": 8, "cooling": "none"}},
    "rack_battery": {"power_kw": 200},
    "ride_through": {"dropout_pu": 0.6, "current_limit_share": 1.6},
    "jobs": {"job": {}},
    "controller": {"kind": "none"},
}


@pytest.mark.parametrize(
    "keys",
    [
        {"utility.transformer_mva": 5},
        {"jobs.job.period_s": 30},
        {"jobs.job.period_s": 10, "capacitor": {"energy_kj": 200, "power_kw": 60}},
    ],
)
def test_neither_a_transformer_nor_a_store_hides_the_highest_current(keys):
    figures = ride_through(powerctl.load(HALL, keys)).figures
    worst = max(figures["cases"], key=lambda each: each["current_share"])
    voltage_pu = float(worst["name"].split()[0])
    assert not figures["passes"] and 0.6 < voltage_pu < 0.62
    assert worst["current_share"] == approx(1 / voltage_pu, rel=0.02)


@pytest.mark.parametrize(("peak_s", "told"), [(0.25, True), (1.0, False)])
def test_a_logs_peak_that_is_too_short_to_be_held_is_warned_of(tmp_path, peak_s, told):
    time_s = np.arange(0, 40, 0.05)
    in_step_s = (time_s + 1e-6) % 4
    phases = in_step_s < 2, (in_step_s > 2.5) & (in_step_s < 2.5 + peak_s)
    rows = np.c_[time_s, np.select(phases, [500, 700], 200)]
    np.savetxt(log := tmp_path / "gpu.csv", rows, "%.2f", ",", header="time_s,power_w")
    job = {"trace": str(log), "trace_scope": "gpu", "trace_limit_w": 700}
    warnings = Bench(powerctl.load(HALL, {"jobs.job": job})).warnings
    assert any("has a shorter peak" in each for each in warnings) == told


def test_an_air_cooled_hall_on_batteries_is_told_of_its_fans():
    air = {"buildings.hall": {"platform": "hgx-h100", "cooling": "air"}}
    assert any("servers' fans" in each for each in Bench(powerctl.load(HALL, air)).warnings)


def test_the_generators_export_is_seen_where_a_code_has_only_a_dip_to_nothing():
    """Under 0.5 pu they give twice their rated current, whatever the racks draw."""
    keys = {"generators.gas": {"power_mw": 1, "dispatch_mw": 0.7}, "ride_through.dropout_pu": 0.7}
    figures = ride_through(powerctl.load(HALL, keys | {"jobs.job.swing": 0}), "pjm-2026").figures
    assert not figures["passes"]
    assert figures["cases"][-1]["current_share"] == approx(2 * 0.7 / figures["load_mw"], rel=0.02)


@pytest.mark.parametrize("ceiling_mw", [0.9, 12])
def test_a_job_that_is_capped_as_the_cases_begin_is_warned_of(ceiling_mw):
    keys = {"controller.kind": "dimmer", "site.ceiling_mw": ceiling_mw}
    warnings = Bench(powerctl.load(HALL, keys)).warnings
    assert any("The controller caps job" in each for each in warnings) == (ceiling_mw < 1)


def test_the_load_is_a_mean_and_no_single_time_step():
    scenario = powerctl.load(HALL, {"jobs.job.period_s": 0.5, "run.duration_s": 20})
    assert Bench(scenario).load_mw == approx(powerctl.run(scenario).summary["grid_mean_mw"], 0.02)


@pytest.mark.parametrize(("energy_kj", "drops"), [(245, True), (265, False)])
def test_a_small_jobs_trays_are_tried_at_a_moment_as_bad_as_any(energy_kj, drops):
    """The big job's step is six of the small one's, so its sixths all meet one phase of that."""
    annex = {"racks": 6, "cooling": "none", "capacitor": {"energy_kj": energy_kj, "power_kw": 160}}
    jobs = {"big": {"buildings": ["hall"], "period_s": 30}}
    jobs["small"] = {"buildings": ["annex"], "period_s": 5}
    tables = {name: HALL[name] for name in ("site", "controller")} | {"jobs": jobs}
    tables["buildings"] = {"hall": {"racks": 16, "cooling": "none"}, "annex": annex}
    bench = Bench(powerctl.load(tables, {"capacitor": {"energy_kj": 2000, "power_kw": 160}}))
    dip = Disturbance(0.5, 0.5)
    for moments_s in (np.arange(0, 10, 0.1).tolist(), bench.moments_s(dip)):
        logs = (bench.trial(dip, 2, each).log for each in moments_s)
        assert any(each.kind == "racks_dropped" for log in logs for each in log) == drops
