import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq

import powerctl

DIMMER = {"controller.kind": "dimmer", "run.duration_s": 300}


@pytest.fixture(scope="module")
def run(site):
    def go(keys, *events):
        return powerctl.run(
            site(DIMMER | {"buildings.hall.racks": 64} | keys, *events, exact=False)
        )

    return go


@pytest.fixture(scope="module")
def mean_mw(run):
    return run({"controller.kind": "none"}).summary["grid_mean_mw"]


def static(cap_w):
    return {"controller.kind": "static", "controller.gpu_cap_w": cap_w}


def by_time(result):
    return result.timeseries.set_index("time_s")


def test_it_follows_a_falling_ceiling_at_little_cost(run, mean_mw):
    ceiling_mw = 0.9 * mean_mw
    after = by_time(run({}, {"kind": "ceiling", "at_s": 30, "ceiling_mw": ceiling_mw}))
    assert after.grid_mw.loc[76:90].mean() < ceiling_mw  # three stretched steps, ending at 60 s
    assert after.grid_mw.loc[90:].mean() < ceiling_mw
    assert np.ptp(after.gpu_cap_mean_w.loc[90:]) < 50
    assert after.gpu_cap_mean_w.diff().min() >= -30.001

    ideal_w = brentq(
        lambda cap_w: run(static(cap_w)).summary["grid_mean_mw"] - ceiling_mw, 900, 1400, xtol=0.5
    )
    assert after.throughput.loc[90:].mean() >= 0.97 * run(static(ideal_w)).summary["throughput"]


@pytest.mark.parametrize("start", [{}, {"jobs.pretrain.start_s": 10}])
def test_it_saves_rows_rated_30_percent_under_their_load(run, start):
    def row_loads_mw(keys):
        emulator = powerctl.Emulator(
            run(keys | {"run.duration_s": 1}).scenario.model_copy(update={"run": whole})
        )
        emulator.advance(180)
        before_j = emulator.plant.state.tree.energy_j.copy()
        emulator.advance(120)
        rows = np.array(emulator.plant.layout.device_kinds) == "row"
        return (emulator.plant.state.tree.energy_j - before_j)[
            rows
        ] / 120e6, emulator.result().summary

    whole = run({}).scenario.run
    rating_mw = 0.7 * row_loads_mw({"controller.kind": "none"})[0].mean()
    keys = start | {"buildings.hall.row_rating_kw": rating_mw * 1e3}
    assert row_loads_mw(keys | {"controller.kind": "none"})[1]["breaker_trips"] > 0
    loads_mw, summary = row_loads_mw(keys)
    assert summary["breaker_trips"] == 0
    assert 0.93 * rating_mw <= loads_mw.min() and loads_mw.max() <= rating_mw


@pytest.mark.slow
def test_it_beats_the_best_safe_static_cap_when_busy_phases_outlast_storage(run, mean_mw):
    keys = {"site.ceiling_mw": 0.9 * mean_mw, "run.duration_s": 1200, "run.step_s": 0.02}
    keys |= {"site_storage.energy_mwh": 0.03, "site_storage.power_mw": 3, "jobs.pretrain.racks": 40}
    keys["jobs.burst"] = {"racks": 24, "start_s": 300, "stop_s": 700}

    def safe(summary):
        return summary["holds"] and summary["sustained"]

    low_w, high_w = 800, 1400
    while high_w - low_w > 5:
        middle_w = (low_w + high_w) / 2
        low_w, high_w = (
            (middle_w, high_w) if safe(run(keys | static(middle_w)).summary) else (low_w, middle_w)
        )
    dimmed = run(keys).summary
    assert safe(dimmed) and 800 < low_w < high_w < 1400
    assert dimmed["throughput"] > run(keys | static(high_w)).summary["throughput"]


def test_the_low_priority_job_is_capped_first_and_restored_last(run, mean_mw):
    keys = {
        "jobs.pretrain.racks": 32,
        "jobs.pretrain.priority": 2,
        "jobs.low.racks": 32,
        "run.duration_s": 500,
    }
    mild = {"kind": "ceiling", "at_s": 20, "ceiling_mw": 0.96 * mean_mw}
    deep = {"kind": "ceiling", "at_s": 150, "ceiling_mw": 0.89 * mean_mw, "duration_s": 150}
    series = by_time(run(keys, mild, deep))
    high_w, low_w = series["job.pretrain.gpu_cap_w"], series["job.low.gpu_cap_w"]
    assert high_w.loc[:150].min() == 1400 and low_w[149] < 1250
    assert low_w[290] == approx(0.7 * 1400) and 0.7 * 1400 < high_w[290] < 1300
    assert high_w[499] == 1400 and low_w[499] == approx(low_w[149], abs=30)


@pytest.mark.parametrize("others", [{}, {"jobs.pretrain.racks": 40, "jobs.other.racks": 24}])
def test_a_paused_job_resumes_without_going_over(run, mean_mw, others):
    keys = others | {"site.ceiling_mw": 0.9 * mean_mw, "site.ceiling_window_s": 36}
    result = run(keys, {"kind": "pause_job", "target": "pretrain", "at_s": 60, "duration_s": 120})
    cap_w = by_time(result)["job.pretrain.gpu_cap_w"]
    assert cap_w.loc[61:180].max() <= cap_w[61]
    assert result.summary["over_ceiling_s"] == 0


def test_with_room_to_spare_it_never_caps(run, mean_mw):
    result = run({"site.ceiling_mw": 1.1 * mean_mw, "jobs.pretrain.checkpoint_every_s": 60})
    assert result.timeseries.gpu_cap_min_w.min() == 1400


def test_aiming_at_the_peak_holds_a_site_with_no_storage(run, mean_mw):
    keys = {"site.ceiling_mw": mean_mw}
    assert not run(keys).summary["holds"]
    assert run(keys | {"controller.aim": "peak"}).summary["holds"]


@pytest.mark.parametrize("kind", ["dimmer", "three-band"])
def test_stale_telemetry_brings_the_safe_cap(run, kind):
    loss = {"kind": "telemetry_loss", "at_s": 20, "duration_s": 40}
    cap_w = by_time(run({"controller.kind": kind}, loss)).gpu_cap_mean_w
    assert (cap_w[29], cap_w[40], cap_w[299]) == approx((1400, 0.6 * 1400, 1400))


@pytest.mark.parametrize(("kind", "share"), [("dimmer", 0.99), ("three-band", 0.95)])
def test_a_run_opens_at_the_controllers_equilibrium(run, mean_mw, kind, share):
    keys = {"controller.kind": kind, "site.ceiling_mw": 0.9 * mean_mw, "jobs.pretrain.swing": 0}
    assert by_time(run(keys)).grid_mw.loc[:30].to_numpy() == approx(share * 0.9 * mean_mw, rel=3e-3)


def test_three_band_caps_above_its_first_band_and_lifts_below_its_third(run):
    keys = {"controller.kind": "three-band", "jobs.pretrain.swing": 0}
    load_mw = run(keys).summary["grid_mean_mw"]
    order = {"kind": "ceiling", "at_s": 30, "ceiling_mw": 0.95 * load_mw, "duration_s": 100}
    series = by_time(run(keys, order))
    assert 0.9 < series.grid_mw[100] / (0.95 * load_mw) < 0.99
    assert series.gpu_cap_mean_w[140] == 1400


@pytest.mark.parametrize("kind", ["dimmer", "three-band"])
def test_a_utility_loss_is_not_taken_for_room(run, mean_mw, kind):
    keys = {"controller.kind": kind, "site.ceiling_mw": 0.9 * mean_mw, "rack_battery": {}}
    loss = {"kind": "utility_loss", "at_s": 30, "duration_s": 80}
    cap_w = by_time(run(keys, loss)).gpu_cap_mean_w
    assert cap_w.loc[34:110].max() <= cap_w[33]


@pytest.mark.parametrize("period_s", [60, 120])
def test_a_long_trough_is_not_taken_for_room(run, mean_mw, period_s):
    keys = {"site.ceiling_mw": mean_mw, "jobs.pretrain.period_s": period_s, "run.duration_s": 900}
    result = run(keys | {"site_storage.energy_mwh": 0.02, "site_storage.power_mw": 4})
    assert result.summary["holds"]
    assert np.ptp(by_time(result).gpu_cap_mean_w.loc[450:]) < 50


def test_aiming_at_the_peak_it_does_not_count_on_a_store_that_is_out(site):
    keys = {"controller.kind": "dimmer", "controller.aim": "peak", "site.ceiling_mw": 2.3}
    keys |= {"site_storage.power_mw": 1, "run.duration_s": 200, "run.step_s": 0.1}
    run = powerctl.run(site(keys, {"kind": "storage_outage", "at_s": 20})).timeseries
    assert run.gpu_cap_mean_w[run.time_s < 20].min() == 1400
    assert run.grid_mw[run.time_s.between(20, 30)].max() > 2.3 > run.grid_mw[run.time_s > 100].max()


def test_a_paused_job_climbs_back_to_its_floor_without_going_over(site):
    keys = {"controller.kind": "dimmer", "site.ceiling_mw": 2.0, "gpu_floor": {}}
    keys |= {"run.duration_s": 320, "run.step_s": 0.1, "buildings.hall.cooling": "none"}
    pause = {"kind": "pause_job", "at_s": 50, "duration_s": 100}
    assert powerctl.run(site(keys, pause)).summary["holds"]


@pytest.mark.parametrize("floor", [{}, False])
def test_with_room_to_spare_a_dropped_replica_brings_no_cap(site, floor):
    keys = {"controller.kind": "dimmer", "jobs.pretrain.replicas": 2, "jobs.pretrain.swing": 0}
    keys |= {"run.duration_s": 250, "run.step_s": 0.1, "gpu_floor": floor}
    fault = {"kind": "interruption", "at_s": 20, "duration_s": 100}
    assert powerctl.run(site(keys, fault)).timeseries.gpu_cap_min_w.min() == 1400


@pytest.mark.parametrize("ramp_s", [0, 30, 120, 300])
def test_it_keeps_ahead_of_an_announced_ceiling_however_gently_that_falls(site, ramp_s):
    keys = {"controller.kind": "dimmer", "site.ceiling_mw": 2.2, "run.duration_s": 450}
    keys |= {"jobs.pretrain.synchronised": False, "run.step_s": 0.1}
    order = {"kind": "ceiling", "at_s": 10, "ceiling_mw": 1.8, "notice_s": 120, "ramp_s": ramp_s}
    assert powerctl.run(site(keys, order)).summary["holds"]


def test_a_job_with_long_phases_opens_at_the_cap_that_it_will_keep(site):
    keys = {"controller.kind": "dimmer", "site.ceiling_mw": 2.15, "jobs.pretrain.period_s": 120}
    keys |= {"jobs.pretrain.compute_share": 0.5, "run.duration_s": 600, "run.step_s": 0.1}
    cap_w = powerctl.run(site(keys)).timeseries.gpu_cap_mean_w
    assert cap_w.iloc[0] == pytest.approx(cap_w.iloc[-1], abs=30)
    assert cap_w.iloc[0] < 1250


def test_it_keeps_no_power_for_racks_behind_a_tripped_breaker(site):
    keys = {"controller.kind": "dimmer", "site.ceiling_mw": 2.1, "jobs.pretrain.swing": 0}
    keys |= {"run.duration_s": 300, "run.step_s": 0.1}
    weak = {
        "buildings.weak": {"racks": 8, "row_rating_kw": 100, "network_share": 0, "cooling": "none"}
    }
    tripped = powerctl.run(site(keys | weak | {"jobs.pretrain.replicas": 3}))
    assert tripped.summary["breaker_trips"] == 1
    plain_mw = powerctl.run(site(keys)).timeseries.grid_mw.iloc[-1]
    assert tripped.timeseries.grid_mw.iloc[-1] == pytest.approx(plain_mw, rel=0.002)


@pytest.mark.parametrize("kind", ["dimmer", "three-band", "predictive"])
@pytest.mark.parametrize("at_s", [30, 34, 38])
def test_a_stale_reading_over_its_target_cuts_no_further_than_the_safe_cap(site, kind, at_s):
    """The ceiling is cut just after the readings freeze, so that they stay over it."""
    keys = {"controller.kind": kind, "site.ceiling_mw": 2.4, "run.duration_s": 200}
    lost = {"kind": "telemetry_loss", "at_s": at_s}
    cut = {"kind": "ceiling", "at_s": at_s + 20, "ceiling_mw": 1.9}
    result = powerctl.run(site(keys | {"run.step_s": 0.25}, lost, cut))
    assert result.timeseries.gpu_cap_mean_w.iloc[-1] == approx(0.6 * 1400)


@pytest.mark.parametrize("event", [{"kind": "pause_job"}, {"kind": "telemetry_loss"}])
def test_power_that_a_held_job_cannot_take_goes_to_the_others(event):
    """A cut takes `low` under the common floor, where it is held once the cut has ended."""
    halls = {name: {"racks": 8, "cooling": "none"} for name in ("high", "low")}
    jobs = {"high": {"buildings": ["high"], "priority": 2}, "low": {"buildings": ["low"]}}
    cut = {"kind": "ceiling", "at_s": 1, "ceiling_mw": 1.3, "duration_s": 200}
    tables = {"run": {"duration_s": 600, "step_s": 0.25}, "site": {"ceiling_mw": 1.9}}
    tables |= {
        "buildings": halls,
        "jobs": jobs,
        "events": [cut, event | {"at_s": 180, "target": "low"}],
    }
    caps = powerctl.run(powerctl.load(tables)).summary["jobs"]
    assert caps["low"]["gpu_cap_end_w"] < 0.6 * 1400 and caps["high"]["gpu_cap_end_w"] == approx(
        1400
    )
