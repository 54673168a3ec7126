import pickle
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import powerctl

BASE = {"controller.kind": "predictive", "run.step_s": 0.1, "buildings.hall.cooling": "none"}
STORE = {"site_storage": {"power_mw": 0.9, "energy_mwh": 0.02}}
RAMP = {"limits.ramp": {"kind": "ramp", "window_s": 20, "max_mw": 0.4, "average_s": 2}}
TRAYS = {"capacitor": {}}
TWO_JOBS = {"jobs.pretrain.racks": 8, "jobs.other.racks": 8, "jobs.other.period_s": 2.7}
TRACE = str(Path(__file__).parents[1] / "fixtures/format-1/node.csv")


def job(name="pretrain", **keys):
    return {f"jobs.{name}.{key}": value for key, value in keys.items()}


@pytest.fixture
def run(site):
    def run(keys, *events, seconds=120, look_ahead=False):
        scenario = site(BASE | {"run.duration_s": seconds} | keys, *events, exact=False)
        emulator = powerctl.Emulator(scenario)
        emulator.advance(seconds)
        return emulator.result(look_ahead)

    return run


def fallbacks(result):
    return result.events[result.events.kind == "controller_fallback"]


@pytest.mark.parametrize("change", ["start_s", "stop_s"])
def test_a_foreseen_step_takes_half_the_power_and_a_quarter_of_the_energy(run, change):
    """Unforeseen, a step ΔP takes ΔP and ΔP² ÷ 2R. This store has 0.6 and 0.45 of those."""
    flat = job(swing=0, notice_s=100, **{change: 100})
    step_mw = np.ptp(run(flat | {"controller.kind": "none"}).timeseries.grid_mw)
    store = {"power_mw": 0.6 * step_mw, "energy_mwh": 0.45 * step_mw**2 / (2 * 0.02) / 3600}
    result = run(flat | RAMP | {"site_storage": store}, seconds=200)
    assert result.summary["holds"] and result.summary["throughput"] > 0.998
    assert fallbacks(result).empty


def test_the_meter_takes_stairs_that_are_timed_from_a_change(run):
    """A slope of 0.4 MW in 20 s would take only 0.06 MW in these 3 s, a window before the stop."""
    keys = RAMP | {"site_storage": {"power_mw": 0.6, "energy_mwh": 0.0035}}
    result = run(keys | job(swing=0, ramp_s=1, notice_s=100, stop_s=97), seconds=140)
    meter_mw = result.timeseries.set_index("time_s").grid_mw
    before_mw, after_mw = np.interp([73.5, 76.5], meter_mw.index, meter_mw)
    assert before_mw - after_mw > 0.2
    assert result.summary["holds"] and result.summary["throughput"] > 0.998


@pytest.mark.parametrize("change", ["start_s", "stop_s"])
def test_the_stairs_go_on_through_a_slow_ramp_and_after_its_notice_has_gone(run, change):
    """The ramp's middle is at 103 s, so there is a stair there and one a window to each side."""
    keys = RAMP | {"site_storage": {"power_mw": 0.56, "energy_mwh": 0.0035}}
    result = run(keys | job(swing=0, ramp_s=12, notice_s=100, **{change: 97}), seconds=140)
    meter_mw = result.timeseries.set_index("time_s").grid_mw
    at_s = np.add.outer([83, 103, 123], [-3.5, 3.5])
    moves_mw = abs(np.diff(np.interp(at_s, meter_mw.index, meter_mw)))
    assert result.summary["holds"] and result.summary["throughput"] > 0.998
    assert moves_mw.min() > 0.2


def test_a_stair_is_not_missed_when_a_change_falls_between_two_calls(run):
    """This store has the power for the checkpoint only if the meter has taken every stair."""
    keys = job(racks=12, period_s=5.75, compute_share=0.83, swing=0.275, checkpoint_s=24)
    keys |= job(checkpoint_every_s=203.9, notice_s=192)
    keys |= {"buildings.hall.racks": 12, "buildings.hall.cooling": "aalc"}
    keys |= {"limits.ramp": RAMP["limits.ramp"] | {"window_s": 15, "max_mw": 0.114}}
    keys |= {"site_storage": {"power_mw": 0.55, "energy_mwh": 0.0044}, "run.step_s": 0.25}
    summary = run(keys, seconds=220).summary
    assert summary["holds"] and summary["throughput"] > 0.998


def test_a_plan_makes_no_room_by_charging_and_discharging_at_once(site):
    keys = BASE | RAMP | job(stop_s=60, notice_s=60) | {"run.duration_s": 90}
    emulator = powerctl.Emulator(
        site(keys | {"site_storage": {"power_mw": 0.8, "energy_mwh": 0.002}})
    )
    emulator.advance(50)
    plan, one_way = emulator.plan, 0.92**0.5
    out_mj = plan.store_mw[:-1] * np.diff(plan.times_s)
    drawn_mj = np.where(out_mj > 0, out_mj / one_way, out_mj * one_way)
    assert -np.diff(plan.store_soc) * 0.002 * 3600 == approx(drawn_mj, abs=1e-4)
    assert np.ptp(plan.store_soc) > 0.5


def test_troughs_that_put_the_store_flat_out_keep_a_limit_that_averages_over_them(run):
    """The 2 s mean hides half of each trough, but the firmware answers all of it."""
    keys = TWO_JOBS | job(period_s=4, swing=0.38) | job("other", swing=0.38, stop_s=90, notice_s=90)
    keys |= {"limits.ramp": RAMP["limits.ramp"] | {"max_mw": 0.15}}
    keys |= {"site_storage": {"power_mw": 0.45, "energy_mwh": 0.02}}
    summary = run(keys, seconds=140).summary
    assert summary["holds"] and summary["throughput"] > 0.998


def test_the_planned_charge_comes_true_while_short_troughs_put_the_store_flat_out(site):
    keys = TWO_JOBS | job(period_s=2.4, swing=0.38) | job("other", stop_s=90, notice_s=90)
    keys |= {"limits.ramp": RAMP["limits.ramp"] | {"max_mw": 0.2}, "run.duration_s": 140}
    emulator = powerctl.Emulator(
        site(BASE | keys | {"site_storage": {"power_mw": 0.4, "energy_mwh": 0.003}})
    )
    emulator.advance(97)
    plan = emulator.plan
    emulator.advance(43)
    soc = emulator.series().site_storage_soc.to_numpy()
    assert soc[-1] == approx(np.interp(140, plan.times_s, plan.store_soc), abs=0.05)
    assert soc[-1] - soc[970] > 0.5


def test_the_planned_load_includes_what_generators_carry(site):
    keys = {"generators.gas": {"power_mw": 1, "dispatch_mw": 0.8}, "jobs.pretrain.swing": 0}
    emulator = powerctl.Emulator(site(BASE | STORE | keys))
    emulator.advance(20)
    plan, last = emulator.plan, emulator.series().iloc[-1]
    assert plan.load_mw[0] == approx(last.grid_mw + last.site_storage_mw + 0.8, rel=0.01)
    assert plan.meter_mw[0] == approx(last.grid_mw, rel=0.03)


def test_it_learns_what_a_checkpoint_draws_and_expects_the_next_at_its_latest(site):
    keys = job(checkpoint_every_s=40, checkpoint_s=20, checkpoint_level=0.6, notice_s=40)
    emulator = powerctl.Emulator(site(BASE | STORE | keys | {"run.duration_s": 90}))
    emulator.advance(80)
    plan, series = emulator.plan, emulator.series()
    assert plan.load_mw.min() == approx((series.grid_mw + series.site_storage_mw).min(), rel=0.03)
    notice = emulator.telemetry().notices[0]
    trains = plan.load_mw > 0.999 * plan.load_mw.max()
    latest_s = 80 + notice.in_s + notice.spread_s
    assert plan.times_s[trains.argmin() + 1] > latest_s > plan.times_s[trains.argmin()]


def test_with_no_store_it_ramps_the_gpus_and_burns_less_than_the_floors_firmware(run):
    keys = RAMP | {"gpu_floor": {}} | job(notice_s=100, checkpoint_every_s=70, stop_s=180)
    own, fixed = (
        run(keys | each, seconds=260).summary for each in ({}, {"controller.kind": "none"})
    )
    assert own["holds"] and not fixed["holds"]
    assert 0 < own["burnt_mwh"] < fixed["burnt_mwh"]


@pytest.mark.parametrize("keys", [{}, {"sensors.noise_share": 0.01, "sensors.bias_share": 0.03}])
def test_under_a_tight_ceiling_it_uses_the_margin_that_the_firmware_leaves(run, keys):
    summary = run(STORE | {"site.ceiling_mw": 1.85} | keys, look_ahead=not keys).summary
    assert summary["holds"] and summary["sustained"] is not False
    assert summary["stores"]["site_storage"]["soc_min"] > 0.55
    assert summary["grid_mean_mw"] > 0.98 * 1.85


def test_with_no_store_it_caps_for_the_peak_and_for_an_announced_cut(run):
    cut = {"kind": "ceiling", "at_s": 20, "notice_s": 40, "ceiling_mw": 1.8}
    result = run({"site.ceiling_mw": 2.1}, cut)
    judged_mw = result.timeseries.grid_mw.rolling(10).mean()
    assert result.summary["holds"]
    assert (judged_mw[400:500].max(), judged_mw[900:].max()) == approx((2.1, 1.8), rel=0.01)


@pytest.mark.parametrize("bias", [-0.03, 0.03])
def test_with_no_store_the_fast_meter_takes_out_the_sensors_noise_and_bias(run, bias):
    sensors = {"sensors.noise_share": 0.01, "sensors.bias_share": bias}
    result = run({"site.ceiling_mw": 2.0} | sensors, seconds=90)
    peaks_mw = result.timeseries.grid_mw.rolling(10).mean().rolling(60).max()
    assert result.summary["holds"] and peaks_mw[600:].min() > 0.998 * 2.0


def test_the_setpoint_makes_room_before_a_cap_rises(run):
    keys = STORE | RAMP | {"site.ceiling_mw": 1.9, "controller.initial_cap_w": 1100}
    assert run(keys | job(stop_s=150, notice_s=100), seconds=70).summary["holds"]


def test_the_store_keeps_room_for_a_checkpoint_that_has_no_notice(run):
    """At its usual 60 % this store has room for 7 MJ, and the checkpoint brings it 8."""
    keys = RAMP | {"site_storage": {"power_mw": 0.8, "energy_mwh": 0.005}}
    assert run(keys | job(checkpoint_every_s=80)).summary["holds"]


@pytest.mark.parametrize(
    "change", [job(stop_s=70, notice_s=70), job(checkpoint_every_s=30)], ids=["stop", "checkpoint"]
)
def test_the_floor_alone_keeps_a_ramp_limit_with_cooling_that_lags(run, change):
    limit = {"limits.ramp": RAMP["limits.ramp"] | {"max_mw": 0.3}}
    keys = limit | {"gpu_floor": {}, "buildings.hall.cooling": "aalc"} | change
    assert run(keys, seconds=90).summary["holds"]


def test_a_small_store_is_not_spent_on_a_checkpoint_that_is_overdue(run):
    keys = TWO_JOBS | {"site_storage": {"power_mw": 0.3, "energy_mwh": 0.0015}}
    keys |= job(period_s=4, checkpoint_every_s=50, notice_s=50, notice_error_share=-0.3)
    summary = run(keys | job(checkpoint_s=16) | {"site.ceiling_mw": 1.9}, seconds=55).summary
    assert summary["holds"] and summary["stores"]["site_storage"]["soc_min"] > 0.02


@pytest.mark.parametrize(
    ("keys", "seconds"),
    [
        (STORE | job(checkpoint_every_s=25, checkpoint_s=5.5), 70),
        (STORE | TRAYS | job(checkpoint_every_s=30, checkpoint_s=10), 55),
        (
            TRAYS
            | job(checkpoint_every_s=30, checkpoint_s=8, period_s=2)
            | {"site.ceiling_mw": 1.95},
            55,
        ),
    ],
    ids=["store", "store and trays", "trays"],
)
def test_the_end_of_a_checkpoint_stays_under_the_ceiling(run, keys, seconds):
    keys = {"site.ceiling_mw": 1.8} | job(notice_s=10) | keys
    assert run(keys, seconds=seconds).summary["holds"]


def test_caps_fall_early_where_trays_would_hold_the_load_up(run):
    cut = {"kind": "ceiling", "at_s": 5, "notice_s": 25, "ceiling_mw": 1.8}
    start = TWO_JOBS | job("other", start_s=30, notice_s=30, ramp_s=1.5)
    assert run(TRAYS | {"site.ceiling_mw": 2.1}, cut, seconds=35).summary["holds"]
    assert run(TRAYS | {"site.ceiling_mw": 1.8} | start, seconds=40).summary["holds"]


def test_trays_alone_are_not_trusted_with_peaks_of_several_jobs_that_have_yet_to_meet(run):
    keys = TRAYS | {"gpu_floor": {}, "site.ceiling_mw": 4.2, "buildings.hall.racks": 34}
    keys |= job(racks=11, period_s=7.23, compute_share=0.66, swing=0.34)
    keys |= job("second", racks=11, period_s=5.5, compute_share=0.82, swing=0.32)
    keys |= job("third", racks=12, period_s=2.24, compute_share=0.74, swing=0.36)
    summary = run(keys, seconds=200).summary
    assert summary["holds"] and summary["grid_mean_mw"] > 0.95 * 4.2


def test_it_leaves_room_for_fans_that_speed_up_a_minute_after_a_start(run):
    keys = {"site.ceiling_mw": 1.75, "buildings.hall.cooling": "aalc"}
    assert run(keys | job(start_s=10, notice_s=10), seconds=110).summary["holds"]


def test_it_keeps_breakers_at_their_target_and_caps_the_lower_priority_first(run):
    rows = {"buildings.hall.racks_per_row": 16, "buildings.hall.row_rating_kw": 1750}
    result = run(
        TWO_JOBS | rows | job(priority=2) | job(swing=0) | job("other", swing=0), seconds=40
    )
    jobs, row = result.summary["jobs"], result.devices.set_index("id").iloc[-1]
    assert row.peak_share == approx(0.99, abs=0.005)
    assert jobs["other"]["gpu_cap_end_w"] == approx(0.7 * 1400)
    assert jobs["pretrain"]["gpu_cap_end_w"] > 0.75 * 1400


@pytest.mark.parametrize(
    ("notice_s", "error", "told"), [(40, 0, 0), (40, -0.2, 0), (40, 0.2, 1), (0, 0, 1)]
)
def test_a_start_holds_whatever_its_notice_and_a_surprise_is_told(run, notice_s, error, told):
    other = job("other", start_s=45, notice_s=notice_s, notice_error_share=error)
    result = run(TWO_JOBS | other | {"site.ceiling_mw": 1.9}, seconds=80)
    assert result.summary["holds"] and result.summary["throughput"] > 0.8
    assert fallbacks(result).detail.tolist() == ["job other started with no notice"] * told
    assert any("fell back" in each for each in result.summary["warnings"]) == told


def test_a_late_solve_leaves_the_site_to_the_dimmer(run):
    keys = STORE | {"site.ceiling_mw": 1.85, "controller.aim": "peak"}
    late, dimmed = (
        run(keys | {"controller.max_iterations": 1}, seconds=40),
        run(keys | {"controller.kind": "dimmer"}, seconds=40),
    )
    assert fallbacks(late).detail.tolist() == ["the solve was late"]
    assert late.timeseries.grid_mw.to_numpy() == approx(dimmed.timeseries.grid_mw.to_numpy())


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"kind": "telemetry_loss"}, "readings are stale"),
        ({"kind": "utility_loss"}, "the site has no utility, or a part of it is off the mains"),
        ({"kind": "pause_job", "target": "other"}, "job other paused with no notice"),
    ],
)
def test_it_falls_back_in_an_outage_and_plans_again(run, event, reason):
    keys = STORE | TWO_JOBS | {"rack_battery.reserve_share": 1, "site.ceiling_mw": 2.1}
    outage = event | {"at_s": 10, "duration_s": 30}
    result = run(keys | job(trace=TRACE, trace_loop=True), outage, seconds=80)
    assert result.summary["holds"] and fallbacks(result).detail.iloc[0] == reason
    assert (
        result.events.kind[result.events.kind.str.startswith("controller")].iloc[-1]
        == "controller_plans"
    )


def test_another_controller_gets_the_store_and_the_floor_back_from_it(site):
    switch = {"kind": "set", "at_s": 5, "key": "controller.kind", "value": "dimmer"}
    emulator = powerctl.Emulator(site(BASE | STORE | {"gpu_floor": {}}, switch))
    emulator.advance(4)
    assert emulator.series().burnt_mw.max() == 0
    emulator.advance(6)
    assert emulator.plan is None and emulator.series().burnt_mw.max() > 0.1
    assert emulator.plant.commands["meter_setpoint_mw"] == {None: None}


def test_the_plan_comes_true_and_a_fork_and_a_pickle_go_on_alike(site):
    keys = BASE | STORE | RAMP | job(stop_s=80, notice_s=80) | {"run.duration_s": 110}
    emulator = powerctl.Emulator(site(keys, exact=False))
    emulator.advance(50)
    plan, copies = emulator.plan, [emulator.fork(), pickle.loads(pickle.dumps(emulator))]
    for each in (emulator, *copies):
        each.advance(60)
    series = emulator.series()
    assert all(each.series().equals(series) for each in copies)
    soc = np.interp(series.time_s[500:], plan.times_s, plan.store_soc)
    assert series.site_storage_soc[500:].to_numpy() == approx(soc, abs=0.05) and np.ptp(soc) > 0.1


def test_training_gets_what_inference_and_the_generators_leave(run):
    serve = job("serve", racks=8, preset="inference", priority=2) | job(racks=8)
    gas = {"generators": {"gas": {"count": 1, "power_mw": 1, "dispatch_mw": 0.5}}}
    summary = run(serve | gas | {"site.ceiling_mw": 1.4}, seconds=60).summary
    assert summary["holds"] and summary["grid_peak_mw"] > 0.97 * 1.4
    assert summary["jobs"]["serve"]["served_share"] == approx(1, abs=0.005)
    assert summary["jobs"]["pretrain"]["throughput"] < 0.99


def test_a_dip_that_a_ups_carries_costs_no_more_work_than_under_the_dimmer(site):
    keys = {"site.ceiling_mw": 2.15, "run.duration_s": 200, "run.step_s": 0.05}
    keys |= {"buildings.hall.cooling": "none", "buildings.hall.ups": {"power_mw": 2.7}}
    dip = {"kind": "voltage_dip", "at_s": 30, "duration_s": 0.2, "voltage_pu": 0.4}
    found = {}
    for kind in ("dimmer", "predictive"):
        scenario = site(keys | {"controller.kind": kind, "controller.aim": "peak"}, dip)
        emulator = powerctl.Emulator(scenario)
        emulator.advance(200)
        found[kind] = emulator.plant.figures()
    assert found["predictive"]["throughput"] > 0.98 * found["dimmer"]["throughput"]


def test_it_opens_on_a_burn_in_with_a_gpu_floor(site):
    keys = {"controller.kind": "predictive", "gpu_floor": {}, "run.duration_s": 5}
    keys |= {"jobs.pretrain.racks": 4, "jobs.other": {"racks": 4}}
    emulator = powerctl.Emulator(site(keys, {"kind": "burn_in", "at_s": 0, "target": "hall/row-2"}))
    emulator.advance(5)
    assert emulator.series().it_mw.iloc[-1] > 8 * 0.12  # a row of racks at full power
