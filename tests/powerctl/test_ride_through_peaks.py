"""The dips of `powerctl ride-through` meet the site's highest load, whatever makes that load."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.ride_through.bench import Bench
from powerctl.ride_through.clauses import cases_of, judge
from powerctl.ride_through.code import read_code
from powerctl.ride_through.fitting import fit_perc1

ERCOT = read_code("ercot-nogrr-282")
DEEPEST, SHALLOW = cases_of(ERCOT)[0], cases_of(ERCOT)[3]
# With no cooling, network or losses, 16 racks of H100s draw 6.4 kW and 32 GPUs each.
HALL = {
    "site": {"ceiling_mw": 5},
    "buildings": {
        "a": {"racks": 16, "platform": "hgx-h100", "cooling": "none", "network_share": 0}
    },
    "losses": {"distribution_share": 0, "supply_efficiency": 1},
    "gpu": {"spread_share": 0, "overshoot_share": 0},
    "rack_battery": {"power_kw": 20, "reserve_share": 1, "charge_kw": 0.01},
    "ride_through": {"restart_delay_s": 0, "walk_in_s": 0.5},
}


def site_mw(gpu_w):
    return 16 * (6400 + 32 * gpu_w) / 1e6


def bench_of(jobs, keys=None):
    return Bench(powerctl.load(HALL | {"jobs": jobs}, keys))


def judged(bench, case=DEEPEST):
    return judge(case, bench.trial(case.disturbance, bench.watch_s), ERCOT, bench.most_current_mw)


@pytest.fixture
def logged(tmp_path):
    """Makes a job whose GPUs idle for 300 s, but for 4 s steps between two times."""

    def make(from_s, to_s, interval_s=0.1, watts=(700, 400, 120), **keys):
        time_s = np.arange(0, 300 + interval_s / 2, interval_s)
        stepping_w = np.where(time_s % 4 < 2.8, *watts[:2])
        power_w = np.where((time_s >= from_s) & (time_s <= to_s), stepping_w, watts[2])
        path = tmp_path / f"{from_s}.csv"
        pd.DataFrame({"time_s": time_s, "power_w": power_w}).to_csv(path, index=False)
        return {"trace": str(path), "trace_scope": "gpu", "trace_limit_w": 700} | keys

    return make


@pytest.mark.parametrize(
    ("from_s", "to_s"), [(90, 300), (20, 300), (0, 1.5), (148, 150), (296, 300)]
)
def test_a_log_is_met_at_its_peak_and_judged_against_it(logged, from_s, to_s):
    """The racks draw 28.8 kW there, which 20 kW batteries cannot carry and 30 kW batteries can."""
    jobs = {"j": logged(from_s, to_s, trace_loop=False)}
    bench = bench_of(jobs)
    assert bench.load_mw == approx(site_mw(700), rel=1e-3)
    assert (judged(bench)["verdict"], judged(bench)["recovered_s"]) == ("fail", None)
    assert any("jobs.j is held" in each for each in bench.warnings)
    carried = judged(bench_of(jobs, {"rack_battery.power_kw": 30}))
    assert (carried["verdict"], carried["recovered_s"]) == ("pass", approx(0.45, abs=0.03))


def test_the_peak_is_of_the_chosen_part_of_a_log_at_its_own_scale(logged):
    job = logged(200, 240, watts=(630, 400, 120), trace_from_s=100, trace_to_s=260)
    assert bench_of({"j": job}).load_mw == approx(site_mw(630), rel=1e-3)


def test_a_log_of_nodes_is_met_at_its_peak(logged):
    job = logged(200, 240, watts=(6480, 4000, 3000), trace_scope="node", trace_limit_w=7200)
    assert bench_of({"j": job}).load_mw == approx(0.9 * site_mw(700), rel=1e-3)


@pytest.mark.parametrize("period_s", [20, 100, 5000])
def test_a_job_that_is_seldom_at_its_peak_is_met_there(period_s):
    bench = bench_of({"j": {"period_s": period_s, "compute_share": 0.03, "swing": 0.6}})
    assert bench.load_mw == approx(site_mw(700), rel=1e-3)
    assert judged(bench)["verdict"] == "fail"


def test_logs_and_generated_jobs_peak_together(logged):
    jobs = {"early": logged(40, 50), "late": logged(250, 260), "long": {"period_s": 170}}
    jobs |= {f"short{each}": {"period_s": each, "compute_share": 0.3} for each in (7, 11, 13, 17)}
    jobs = {name: keys | {"racks": 2} for name, keys in jobs.items()} | {"last": {"period_s": 19}}
    assert bench_of(jobs).load_mw == approx(site_mw(700), rel=1e-3)


def test_a_log_and_a_burst_of_requests_peak_together(logged, tmp_path):
    counts = np.where(np.arange(600) == 400, 10**6, 1000)
    table = pd.DataFrame({"time_s": np.arange(600), "requests": counts})
    table.to_csv(tmp_path / "requests.csv", index=False)
    serving = {"preset": "inference", "utilisation": 0.01, "compute_level": 1, "racks": 8}
    serving |= {"requests": str(tmp_path / "requests.csv")}
    bench = bench_of({"serve": serving, "train": logged(250, 260)})
    assert bench.trial(SHALLOW.disturbance, 10).usual_mw == approx(site_mw(700), rel=1e-3)


def test_a_brief_burst_of_generated_demand_is_met():
    """Demand is a tenth of what the racks serve, and its highest burst is far over all of it."""
    bursts = {"utilisation": 0.1, "burst_share": 1, "burst_s": 1, "compute_level": 1}
    bench = bench_of({"serve": {"preset": "inference"} | bursts})
    assert bench.load_mw == approx(site_mw(700), rel=1e-3)


def test_a_cap_still_acts_on_a_held_job(logged):
    cap = {"controller": {"kind": "static", "gpu_cap_w": 500}}
    for job in (logged(90, 300), {"period_s": 100}):
        assert bench_of({"j": job}, cap).load_mw == approx(site_mw(500), rel=1e-3)


def test_holding_a_job_does_not_raise_the_normal_current(logged):
    """A store holds the meter near the mean of the steps, and gives way to a load that is held."""
    store = {"site_storage": {"power_mw": 1, "energy_mwh": 1, "smoothing_s": 60}}
    store |= {"site_storage.delay_s": 0, "site_storage.response_s": 0}
    bench = bench_of({"j": logged(0, 300)}, store)
    bench.trial(SHALLOW.disturbance, 200)
    assert bench.most_current_mw == approx(site_mw(0.7 * 700 + 0.3 * 400), rel=0.02)


def test_a_slow_log_is_warned_of_and_a_meters_is_refused(logged):
    assert any("may hide" in each for each in bench_of({"j": logged(90, 300, 5)}).warnings)
    with pytest.raises(powerctl.InputError, match="meter's log"):
        bench_of({"j": logged(90, 300, trace_scope="site", trace_limit_w=None)})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["three-band", "none"])
def test_a_controller_that_hunts_is_warned_of(kind):
    keys = {"controller.kind": kind, "site.ceiling_mw": 0.4, "site.ceiling_window_s": 120}
    judged(bench := bench_of({"train": {}}, keys), SHALLOW)
    assert ("moves the mean cap up and down" in str(bench.warnings)) == (kind != "none")


@pytest.mark.slow
@pytest.mark.parametrize(("dropout_pu", "free"), [(0.01, 5), (0.6, 0)])
def test_perc1_names_the_parameters_that_no_dip_determines(dropout_pu, free):
    """Five parameters tell how load ceases and returns, and in the first site none ever does."""
    keys = {"rack_battery.power_kw": 40, "ride_through.dropout_pu": dropout_pu}
    fit = fit_perc1(bench_of({"train": {"swing": 0}}, keys), [])
    assert len(fit.figures()["undetermined"]) == free


@pytest.mark.slow
def test_a_store_that_charges_does_not_hide_a_building_that_has_left_the_grid():
    keys = {"buildings.a": {"ups": {"power_mw": 1}, "standby": {"power_mw": 1}}}
    keys |= {"site_storage": {"power_mw": 0.6, "energy_mwh": 1, "ramp_mw_per_s": 0.0004}}
    keys |= {"ride_through.dips_to_transfer": 3}
    bench, repeated = bench_of({"train": {"swing": 0}}, keys), cases_of(ERCOT)[-1]
    assert not bench.trial(DEEPEST.disturbance, bench.watch_s).hides_a_loss
    response = bench.lasting_trial(repeated.disturbance, bench.watch_s, 0, lambda _: True)
    assert judge(repeated, response, ERCOT, bench.most_current_mw)["verdict"] == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("reserve_share", [0, 1])
def test_batteries_that_steady_training_drains_are_warned_of(reserve_share):
    keys = {"rack_battery": {"reserve_share": reserve_share, "threshold_kw": 20, "energy_kwh": 0.5}}
    judged(bench := bench_of({"train": {}}, keys), SHALLOW)
    assert ("the charge of rack_battery falls" in str(bench.warnings)) == (not reserve_share)
