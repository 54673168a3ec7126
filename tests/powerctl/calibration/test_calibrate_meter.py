"""A known job is run on a site, and that site is calibrated on the log of its own meter."""

import pandas as pd
import pytest
from pytest import approx

import powerctl

JOB = {"swing": 0.25, "compute_level": 0.9, "period_s": 6, "compute_share": 0.6}
SITE = {
    "run": {"duration_s": 120, "step_s": 0.05},
    "site": {"ceiling_mw": 9},
    "buildings": {"t": {"racks": 16}},
    "jobs": {"train": {}},
}
AIR = {"buildings.t": {"racks": 64, "platform": "hgx-h100", "cooling": "air"}}


def meter_mw(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.series().set_index("time_s")["grid_mw"]


@pytest.fixture
def fit(tmp_path):
    """Returns the calibration and the log's mean. `later` are keys that the logged site lacked."""

    def make(keys, later=None):
        site = powerctl.load(SITE, keys)
        logged = meter_mw(powerctl.load(site, {"jobs.train": JOB}))
        pd.DataFrame({"power_w": logged * 1e6}).to_csv(tmp_path / "meter.csv")
        options = {"trace": tmp_path / "meter.csv", "scope": "site", "averaging_s": 0}
        return powerctl.calibrate(site, overrides=later, **options), logged.mean()

    return make


def warns(result, words):
    return any(words in each for each in result.warnings)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        AIR,
        AIR | {"weather": {"dry_bulb_c": 38, "wet_bulb_c": 25}},
        AIR | {"jobs.train": {"compute_level": 0.6, "swing": 0.1}},
        {"jobs.train.racks": 10},
        {"generators.gas.power_mw": 1},
        {"buildings.t.ups.power_mw": 3},
        {"rack_battery.reserve_share": 1},
        {"rack_battery.threshold_kw": 200},
        {"capacitor": {}, "buildings.t.capacitor.enabled": False},
        {"controller": {"kind": "static", "gpu_cap_w": 1390}},
        {"buildings.t.row_rating_kw": 960, "breakers.preset": "micrologic", "jobs.train.swing": 0},
    ],
)
@pytest.mark.slow
def test_the_job_is_recovered_and_repeats_the_logs_mean(fit, keys):
    result, mean_mw = fit(keys)
    for name in ("compute_level", "swing"):
        low, high = result.ranges[f"jobs.train.{name}"]
        assert low <= JOB[name] <= high
    assert result.fitted["jobs.train.compute_level"] == approx(0.9, abs=0.003)
    assert meter_mw(result.scenario).mean() == approx(mean_mw, rel=0.002)
    assert not warns(result, "capped")


@pytest.mark.slow
def test_a_job_on_two_platforms_gets_its_own_swing(fit):
    result, _ = fit({"buildings.old": {"racks": 60, "platform": "hgx-h100", "cooling": "none"}})
    low, high = result.ranges["jobs.train.swing"]
    assert low <= JOB["swing"] <= high < 1.05 * low


@pytest.mark.slow
def test_a_first_checkpoint_that_the_scenario_had_is_pointed_out(fit):
    keys = {"run.duration_s": 300, "jobs.train.checkpoint_every_s": 60}
    result, _ = fit(keys, {"jobs.train.checkpoint_first_s": 500})
    assert warns(result, "checkpoint_first_s stays at 500")


def test_checkpoints_that_cool_the_site_do_not_lower_the_level(fit):
    result, mean_mw = fit(AIR | {"run.duration_s": 300, "jobs.train.checkpoint_every_s": 60})
    assert result.fitted["jobs.train.compute_level"] == approx(0.9, abs=0.005)
    assert meter_mw(result.scenario).mean() == approx(mean_mw, rel=0.005)


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        ("rack_battery", {}),
        ("rack_battery", {"threshold_kw": 105, "charge_kw": 12}),
        ("buildings.t.rack_battery", {}),
        ("buildings.t.capacitor", {}),
    ],
)
def test_a_store_in_the_racks_hides_the_levels(fit, table, keys):
    result, _ = fit({table: keys})
    assert set(result.fitted) == {"jobs.train.period_s"}
    assert f"--set {table}.enabled=false" in result.undetermined["jobs.train.swing"]


@pytest.mark.parametrize(
    "keys",
    [
        {"controller": {"kind": "static", "gpu_cap_w": 1000}},
        {"site.ceiling_mw": 1.8},
        {"site.ceiling_mw": 1.95},
        {"buildings.t.row_rating_kw": 760},
        {"buildings.t.sidecars": 1},
    ],
)
@pytest.mark.slow
def test_a_log_of_a_job_that_was_held_back_is_warned_of(fit, keys):
    assert warns(fit(keys)[0], "capped or throttled")


def test_a_period_under_a_cap_is_warned_of_where_the_levels_are_hidden(fit):
    keys = {"controller": {"kind": "static", "gpu_cap_w": 1000}, "capacitor": {}}
    assert warns(fit(keys)[0], "capped or throttled")


def test_a_log_that_is_well_over_the_scenarios_cap_was_not_taken_under_it(fit):
    assert not warns(fit({}, {"controller": {"kind": "static", "gpu_cap_w": 800}})[0], "capped")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"controller": {"kind": "static", "gpu_cap_w": 550}}, "cap of 550 W"),
        ({"gpu_floor.share": 0.7}, "gpu_floor"),
    ],
)
@pytest.mark.slow
def test_a_gpu_log_at_the_scenarios_cap_or_floor_is_warned_of(hall, series, log, keys, words):
    for logged_with in (keys, None):
        path = log(series(hall(JOB, logged_with)), mean_s=0, noise=0.003)
        assert warns(powerctl.calibrate(hall(keys=keys), trace=path), words) == bool(logged_with)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["blocking", "async"])
def test_a_pauses_edges_are_no_part_of_its_level(fit, mode):
    pauses = {"checkpoint_every_s": 60, "checkpoint_s": 12, "checkpoint_level": 0.3}
    result, _ = fit({"run.duration_s": 300, "jobs.train": pauses | {"checkpoint_mode": mode}})
    low, high = result.ranges["jobs.train.checkpoint_level"]
    assert low <= 0.3 <= high


@pytest.mark.slow
@pytest.mark.parametrize("keys", [AIR, {"weather.dry_bulb_c": 35}])
def test_cooling_that_is_still_warming_up_is_not_taken_off_the_gpus(fit, keys):
    result, mean_mw = fit(keys | {"run.duration_s": 300, "jobs.train.start_s": 50})
    assert result.fitted["jobs.train.compute_level"] == approx(0.9, abs=0.004)
    assert meter_mw(result.scenario).mean() == approx(mean_mw, rel=0.004)
    assert warns(result, "starts within the log")


@pytest.mark.slow
def test_a_log_that_opens_just_after_the_start_warns_of_its_drift(fit):
    keys = AIR | {"run.duration_s": 300, "jobs.train": {"start_s": 0, "ramp_s": 0}}
    assert warns(fit(keys)[0], "The meter drifts by +")


@pytest.mark.slow
def test_the_error_on_unseen_data_is_small_for_a_job_on_two_platforms(fit):
    result, _ = fit({"buildings.old": {"racks": 24, "platform": "hgx-h100", "cooling": "none"}})
    assert abs(result.errors["trace_swing"]) < 0.02


@pytest.mark.slow
def test_a_long_rest_in_the_log_is_warned_of(fit):
    pause = {"kind": "pause_job", "at_s": 60, "duration_s": 200}
    result, _ = fit({"run.duration_s": 400, "events": [pause]}, {"events": []})
    assert warns(result, "The job rests for 2")
