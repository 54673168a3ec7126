import numpy as np
import pytest

import powerctl
from powerctl.sizing.cases import storage_cases
from tests.validation import inference
from tests.validation.record import agrees

JOB = "jobs.pretrain"
SERVING = {f"{JOB}.preset": "inference", "run.step_s": 0.1, "buildings.hall.platform": "hgx-h100"}
FLAT = SERVING | {f"{JOB}.daily_swing_share": 0, f"{JOB}.burst_share": 0}
SATURATED_MW = 16 * 0.0288
LINEAR = {f"{JOB}.speed_by_cap": [[0.5, 0.5], [1, 1]]}


def ran(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.result(look_ahead=False)


def static(cap_w):
    return {"controller.kind": "static", "controller.gpu_cap_w": cap_w}


@pytest.mark.parametrize("demand", [0.1, 0.6, 1.0, 1.25])
def test_power_is_a_line_from_the_base_to_saturation(site, demand):
    result = ran(site(FLAT | {f"{JOB}.utilisation": demand}))
    it_mw = result.timeseries.it_mw.to_numpy()
    assert it_mw == pytest.approx(SATURATED_MW * (0.71 + 0.29 * min(demand, 1)))
    assert np.ptp(result.timeseries.grid_mw) < 1e-5  # it opens settled
    assert result.summary["jobs"]["pretrain"]["served_share"] == pytest.approx(min(1 / demand, 1))
    assert any("even with no cap" in each for each in result.summary["warnings"]) == (demand > 1)


def test_without_demand_its_gpus_idle(site):
    summary = ran(site(FLAT | {f"{JOB}.utilisation": 0})).summary
    assert summary["it_mean_mw"] == pytest.approx(16 * 32 * (200 + 69) / 1e6)
    assert summary["jobs"]["pretrain"]["served_share"] == summary["throughput"] == 1


@pytest.mark.parametrize(("demand", "served"), [(0.4, 1), (0.8, 0.5 / 0.8)])
def test_a_cap_lowers_what_can_be_served(site, demand, served):
    keys = {f"{JOB}.utilisation": demand, f"{JOB}.min_throughput": 0.9}
    summary = ran(site(FLAT | LINEAR | static(350) | keys)).summary
    assert summary["it_mean_mw"] == pytest.approx(16 * 32 * (200 + 350) / 1e6)
    assert summary["jobs"]["pretrain"]["served_share"] == pytest.approx(served)
    assert summary["holds"] == (served == 1)


def test_its_racks_do_not_wait_for_the_slowest(site):
    emulator = powerctl.Emulator(site(FLAT | LINEAR | {f"{JOB}.utilisation": 1}))
    emulator.step(powerctl.Command(gpu_cap_w=[350] * 4 + [700] * 12))
    last = emulator.series().iloc[-1]
    assert last.throughput == pytest.approx((4 * 0.5 + 12) / 16)
    assert last.it_mw == pytest.approx(32 * (4 * 550 + 12 * 900) / 1e6)


@pytest.mark.parametrize("demand", [0.3, 0.8])
def test_the_racks_that_are_left_take_over(site, demand):
    keys = {"buildings.hall.racks": 8, "buildings.hall.count": 2, f"{JOB}.utilisation": demand}
    loss = {"kind": "utility_loss", "target": "hall-2", "at_s": 20}
    result = ran(site(FLAT | keys, loss))
    level = 0.71 + 0.29 * min(2 * demand, 1)
    assert result.timeseries.it_mw[205:].to_numpy() == pytest.approx(SATURATED_MW / 2 * level)
    served = (1 + min(0.5 / demand, 1)) / 2
    assert result.summary["jobs"]["pretrain"]["served_share"] == pytest.approx(served, abs=0.005)


@pytest.mark.parametrize(
    ("keys", "events", "served"),
    [
        ({}, [{"kind": "pause_job", "at_s": 10, "duration_s": 10}], 0.75),
        ({f"{JOB}.start_s": 10, f"{JOB}.stop_s": 30}, [], 1),
    ],
)
def test_demand_is_lost_in_a_pause_but_not_outside_the_schedule(site, keys, events, served):
    summary = ran(site(FLAT | keys, *events)).summary
    assert summary["jobs"]["pretrain"]["served_share"] == pytest.approx(served)


@pytest.mark.parametrize(("hour", "demand"), [(15, 0.78), (3, 0.42), (9, 0.6)])
def test_demand_follows_the_time_of_day(site, hour, demand):
    keys = {f"{JOB}.burst_share": 0, "run.start_time": f"2026-07-01T{hour:02}:00:00"}
    shown = ran(site(SERVING | keys)).timeseries["job.pretrain.demand_share"]
    assert shown.to_numpy() == pytest.approx(demand, abs=0.001)


def test_bursts_have_their_spread_and_keep_the_mean(site):
    day = powerctl.Emulator(
        site(SERVING | {f"{JOB}.daily_swing_share": 0})
    ).plant.state.jobs.demands
    assert (day.mean(), day.std()) == pytest.approx((0.6, 0.03), abs=0.001)


def test_a_log_gives_the_shape_and_is_saved_with_the_run(site, tmp_path):
    log = tmp_path / "requests.csv"
    counts = [200, 400, 300]
    times_s = np.concatenate([60 * (at + np.arange(n) / n) for at, n in enumerate(counts)])
    log.write_text("time_s,prompt_tokens\n" + "".join(f"{each:.3f},9\n" for each in times_s))
    keys = {f"{JOB}.requests": log, f"{JOB}.requests_step_s": 60, "run.duration_s": 180}
    result = powerctl.run(site(SERVING | keys), out=tmp_path / "run")
    expected_mw = SATURATED_MW * (0.71 + 0.29 * np.array([0.4, 0.8, 0.6]))
    assert result.timeseries.it_mw[300::600].to_numpy() == pytest.approx(expected_mw, rel=1e-3)
    log.unlink()
    assert ran(powerctl.load(tmp_path / "run")).timeseries.equals(result.timeseries)


def two_jobs(site, keys):
    serve = {"preset": "inference", "racks": 8, "daily_swing_share": 0, "burst_share": 0}
    both = {"jobs.serve": serve, "controller.kind": "dimmer", "run.step_s": 0.1}
    return powerctl.load(site(both | {f"{JOB}.swing": 0, f"{JOB}.compute_share": 1}), keys)


def caps_w(result):
    return [each["gpu_cap_end_w"] for each in result.summary["jobs"].values()]


@pytest.mark.parametrize("first", ["pretrain", "serve"])
def test_the_lower_priority_is_capped_first(site, first):
    free_mw = ran(two_jobs(site, {})).summary["grid_mean_mw"]
    cut = {"kind": "ceiling", "at_s": 5, "ceiling_mw": 0.97 * free_mw}
    keys = {f"jobs.{first}.priority": 0, "events": [cut], "run.duration_s": 120}
    result = ran(two_jobs(site, keys))
    assert [each < 1400 for each in caps_w(result)] == [first == "pretrain", first == "serve"]
    assert result.timeseries.grid_mw.iloc[-1] == pytest.approx(0.99 * 0.97 * free_mw, rel=0.002)
    assert result.summary["jobs"]["pretrain"]["served_share"] is None
    assert "job.pretrain.demand_share" not in result.timeseries


@pytest.mark.parametrize(
    "control",
    [
        {},
        {"controller.kind": "three-band"},
        {"controller.kind": "predictive"},
        static(700),
        {"sensors.loss_share": 1},
    ],
)
def test_no_built_in_controller_caps_a_job_under_its_own_floor(site, control):
    keys = {"site.ceiling_mw": 1.6} | control
    assert caps_w(ran(two_jobs(site, keys)))[1] < 1000
    result = ran(two_jobs(site, keys | {"jobs.serve.floor_share": 1}))
    assert (result.timeseries["job.serve.gpu_cap_w"] == 1400).all()
    assert caps_w(result)[0] < 0.7 * 1400


def test_a_floor_above_its_draw_takes_no_room_from_training(site):
    keys = {"jobs.serve.floor_share": 1, "jobs.serve.utilisation": 0.3, "site.ceiling_mw": 2}
    summary = ran(two_jobs(site, keys | {"controller.kind": "predictive"})).summary
    assert summary["holds"]
    assert summary["grid_mean_mw"] > 0.97 * 2


def test_a_low_floor_lets_a_job_give_way_alone(site):
    keys = {"site.ceiling_mw": 1.9, "jobs.serve.priority": 0, "jobs.serve.floor_share": 0.2}
    train_w, serve_w = caps_w(ran(two_jobs(site, keys)))
    assert train_w == 1400
    assert 0.2 * 1400 < serve_w < 0.7 * 1400


@pytest.mark.parametrize("control", ["none", "dimmer"])
def test_a_run_at_night_is_judged_at_the_daily_peak(site, control):
    night = SERVING | {"run.start_time": "2026-07-01T03:00:00", f"{JOB}.burst_share": 0}
    ceiling_mw = 1.05 * ran(site(night)).summary["grid_peak_mw"]  # the peak is 13 % higher
    keys = {"site.ceiling_mw": ceiling_mw, "controller.kind": control}
    summary = powerctl.run(site(night | keys)).summary
    assert (summary["holds"], summary["sustained"]) == (True, control == "dimmer")
    for threat in summary["outlook"]["threats"]:
        assert threat["in_s"] == pytest.approx(12 * 3600, rel=0.01)
        assert threat["detail"] == "the meter goes over the ceiling at peak demand"


NIGHT = SERVING | {"run.start_time": "2026-07-01T03:00:00", f"{JOB}.burst_share": 0}
NIGHT |= {"run.step_s": 0.5, "buildings.hall.cooling": "none"}


@pytest.mark.parametrize(("hours", "peak_in_h"), [(0.25, 12), (3, 12), (20, 36)])
@pytest.mark.slow
def test_a_pause_does_not_hide_the_first_peak_after_it(site, hours, peak_in_h):
    keys = NIGHT | {"site.ceiling_mw": 1.05 * ran(site(NIGHT)).summary["grid_peak_mw"]}
    pause = {"kind": "pause_job", "at_s": 20, "duration_s": 3600 * hours}
    [threat] = powerctl.run(site(keys, pause)).summary["outlook"]["threats"]
    assert threat["in_s"] == pytest.approx(3600 * peak_in_h, rel=0.01)


@pytest.mark.parametrize(("hours", "sustained"), [(0.25, True), (3, True), (20, False)])
@pytest.mark.slow
def test_a_cut_counts_at_the_peak_only_if_it_lasts_until_then(site, hours, sustained):
    ceiling_mw = 1.05 * ran(site(NIGHT)).summary["grid_peak_mw"]
    cut = {"kind": "ceiling", "at_s": 20, "duration_s": 3600 * hours, "ceiling_mw": ceiling_mw}
    assert powerctl.run(site(NIGHT, cut)).summary["sustained"] == sustained


@pytest.mark.parametrize("spike", [0.4, 1.0])
@pytest.mark.parametrize("from_s", [0, 3540])
@pytest.mark.parametrize(("share", "sustained"), [(0.7, False), (1.5, True)])
@pytest.mark.slow
def test_a_store_must_last_through_a_burst_of_minutes(
    site, tmp_path, spike, from_s, share, sustained
):
    """Demand is 0.95 for 8 min. A run may end in that burst, and a shorter one may be higher."""
    rates = np.full(180, 0.4)
    rates[60:68], rates[120] = 0.95, spike
    rows = "".join(f"{60 * minute},{rate}\n" for minute, rate in enumerate(rates))
    (tmp_path / "requests.csv").write_text(f"time_s,requests_per_s\n{rows}")
    plain = NIGHT | {f"{JOB}.daily_swing_share": 0, "run.duration_s": 120}
    low_mw, high_mw = (
        ran(site(plain | {f"{JOB}.utilisation": each})).summary["grid_mean_mw"]
        for each in (0.8, 0.95)
    )
    needed_mwh = (high_mw - low_mw) * 480 / 3600 / 0.92**0.5 / 0.6
    keys = plain | {
        f"{JOB}.requests": str(tmp_path / "requests.csv"),
        f"{JOB}.demand_from_s": from_s,
    }
    keys |= {f"{JOB}.utilisation": rates.mean(), "site.ceiling_mw": low_mw}
    keys["site_storage"] = {
        "power_mw": 0.1,
        "energy_mwh": share * needed_mwh,
        "margin_share": 0.001,
    }
    summary = powerctl.run(site(keys | {"site_storage.smoothing_s": 0.5})).summary
    assert (summary["holds"], summary["sustained"]) == (True, sustained)


@pytest.mark.slow
def test_the_dimmer_is_tried_on_a_burst_that_is_lower_than_the_peak_but_steeper(site, tmp_path):
    """Demand climbs to 1 and back in 40 min, and later steps from 0.3 to 0.9."""
    rates = (
        np.interp(np.arange(360), [0, 120, 240, 299, 300, 310, 359], [3, 10, 3, 3, 9, 9, 3]) / 10
    )
    rows = "".join(f"{10 * at},{rate}\n" for at, rate in enumerate(rates))
    (tmp_path / "requests.csv").write_text(f"time_s,requests_per_s\n{rows}")
    middle = NIGHT | {f"{JOB}.daily_swing_share": 0, f"{JOB}.utilisation": 0.7}
    keys = NIGHT | {f"{JOB}.requests": str(tmp_path / "requests.csv"), f"{JOB}.demand_from_s": 0}
    keys |= {f"{JOB}.utilisation": rates.mean(), "controller.kind": "dimmer"}
    keys["site.ceiling_mw"] = ran(site(middle)).summary["grid_mean_mw"]
    [failure] = ran(site(keys | {"run.duration_s": 3100})).summary["failures"]
    [threat] = powerctl.run(site(keys)).summary["outlook"]["threats"]
    assert failure["at_s"] == pytest.approx(3000, abs=15)
    assert (threat["kind"], threat["in_s"]) == ("over_ceiling", pytest.approx(3000 - 40, abs=15))


def test_a_minimum_must_be_met_at_the_peak(site):
    keys = {"run.start_time": "2026-07-01T03:00:00", f"{JOB}.min_throughput": 0.99}
    summary = powerctl.run(site(SERVING | LINEAR | static(420) | keys)).summary
    assert summary["holds"]
    assert [each["kind"] for each in summary["outlook"]["threats"]] == ["throughput"]


def test_storage_is_sized_for_a_stop_at_the_peak(site):
    cases = storage_cases(site(SERVING | {f"{JOB}.burst_share": 0}), None, 0)
    shown = ran(cases["stop-pretrain"]).timeseries["job.pretrain.demand_share"]
    assert shown[599] == pytest.approx(0.78, abs=1e-4)


@pytest.mark.parametrize("keys", [{f"{JOB}.utilisation": 0.5}, {f"{JOB}.requests": __file__}])
def test_a_training_job_has_no_demand(site, keys):
    with pytest.raises(powerctl.InputError, match='preset = "inference"'):
        site(keys)


def test_the_default_curve_is_within_5_percent_of_nlr():
    assert inference.fitted_line()[1] == pytest.approx(0.71, abs=0.005)
    for per_s, measured_w in inference.NLR_W.items():
        assert inference.node_w(per_s) == pytest.approx(measured_w, rel=0.05)


def test_power_follows_a_real_log_minute_by_minute(shared_data):
    got, expected = inference.power_by_minute()
    case = "Inference power in each minute of Azure's request log, against a count of its rows"
    agrees(case, got, expected, rel=0.005)
    assert np.corrcoef(got, expected)[0, 1] > 0.999


def test_a_start_loses_no_requests(site):
    keys = FLAT | {f"{JOB}.start_s": 5, f"{JOB}.ramp_s": 10}
    assert ran(site(keys)).summary["jobs"]["pretrain"]["served_share"] == pytest.approx(1)


def test_a_hot_hall_opens_throttled_under_any_demand(site):
    hot = {"buildings.hall.cooling": "air", "cooling.air.chiller": False, "weather.dry_bulb_c": 40}
    high, full = (ran(site(FLAT | hot | {f"{JOB}.utilisation": each})) for each in (0.9, 1))
    assert high.summary["holds"]
    assert high.summary["gpu_max_c"] == pytest.approx(full.summary["gpu_max_c"], abs=0.5)


@pytest.mark.parametrize(
    "event",
    [
        {"kind": "pause_job", "duration_s": 30},
        {"kind": "pause_job"},
        {"kind": "burn_in", "target": "hall"},
    ],
)
def test_demand_that_is_lost_after_the_run_counts_toward_the_minimum(site, event):
    """Nothing is served from 38 s on, so the served share is 38 ÷ t."""
    keys = FLAT | {f"{JOB}.min_throughput": 0.9}
    summary = powerctl.run(site(keys, event | {"at_s": 38})).summary
    [threat] = summary["outlook"]["threats"]
    assert summary["holds"] and threat["kind"] == "throughput"
    assert threat["in_s"] == pytest.approx(38 / 0.9 - 40, abs=0.15)


def test_demand_that_was_lost_in_the_run_brings_the_minimum_nearer(site):
    keys = FLAT | LINEAR | {f"{JOB}.utilisation": 1, f"{JOB}.min_throughput": 0.9}
    keys |= static(700) | {"run.duration_s": 200}
    pause = {"kind": "pause_job", "at_s": 10, "duration_s": 15}
    cut = {"kind": "set", "at_s": 190, "key": "controller.gpu_cap_w", "value": 0.8 * 700}
    summary = powerctl.run(site(keys, pause, cut)).summary
    in_hand_s = 200 * (summary["jobs"]["pretrain"]["served_share"] - 0.9)
    [threat] = summary["outlook"]["threats"]
    assert threat["in_s"] == pytest.approx(in_hand_s / (0.9 - 0.8), rel=0.02)


@pytest.mark.parametrize("least", [0.999, 0.954])
def test_a_steady_pace_just_under_the_minimum_is_not_sustained(site, least):
    pace = least - 0.003
    keys = FLAT | LINEAR | static(700) | {f"{JOB}.utilisation": 1, f"{JOB}.min_throughput": least}
    cut = {"kind": "set", "at_s": 35, "key": "controller.gpu_cap_w", "value": pace * 700}
    summary = powerctl.run(site(keys, cut)).summary
    in_hand_s = 40 * (summary["jobs"]["pretrain"]["served_share"] - least)
    [threat] = summary["outlook"]["threats"]
    assert summary["holds"] and threat["in_s"] == pytest.approx(in_hand_s / 0.003, rel=0.01)


def test_bursts_that_will_break_the_minimum_are_not_sustained(site):
    keys = SERVING | {f"{JOB}.utilisation": 0.8, f"{JOB}.burst_share": 0.25, "run.step_s": 1}
    keys |= {f"{JOB}.daily_swing_share": 0, f"{JOB}.min_throughput": 0.999}
    keys |= {"buildings.hall.cooling": "none"}
    assert not ran(site(keys | {"run.duration_s": 7200})).summary["holds"]
    assert not powerctl.run(site(keys | {"run.duration_s": 5})).summary["sustained"]


@pytest.mark.parametrize(("demand", "served"), [(0.25, 1), (1, 0.5)])
def test_racks_that_are_taken_away_are_lost_from_the_work_once(site, demand, served):
    taken = {"kind": "burn_in", "at_s": 20, "target": "other"}
    halls = {"buildings.other": {"racks": 16, "platform": "hgx-h100"}}
    job = ran(site(FLAT | halls | {f"{JOB}.utilisation": demand}, taken)).summary["jobs"]
    assert job["pretrain"]["work_gpu_s"] == pytest.approx(32 * 32 * (20 + 20 * served), rel=0.01)


def test_the_series_shows_no_demand_before_the_start_or_after_the_stop(site):
    keys = SERVING | {"jobs.pretrain.start_s": 10, "jobs.pretrain.stop_s": 30}
    shown = ran(site(keys)).timeseries.set_index("time_s")["job.pretrain.demand_share"]
    assert not shown[:9.9].any() and not shown[30.1:].any()
    assert shown[10.1:29.9].min() > 0
