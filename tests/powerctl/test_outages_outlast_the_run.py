"""What follows an outage after the run has ended, against longer runs and sums by hand."""

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.sizing.advice import why_no_store_helps

HALL = {"buildings.hall.cooling": "none", "run.step_s": 0.05, "run.duration_s": 100}
RAMP = {"limits.step": {"kind": "ramp", "window_s": 10, "average_s": 1, "max_mw": 5}}
STANDBY = {"ups": {"power_mw": 3}, "standby": {"power_mw": 4, "return_s": 400}}
BACKED = HALL | {f"buildings.hall.{name}": keys for name, keys in STANDBY.items()}


def loss(duration_s, at_s=20):
    return {"kind": "utility_loss", "at_s": at_s, "duration_s": duration_s}


@pytest.mark.parametrize(
    "keys",
    [
        {"buildings.hall.ups": {"power_mw": 3, "energy_mwh": 0.1}},
        *(
            {"site_storage": {"power_mw": 3, "energy_mwh": mwh, "grid_forming": True}}
            for mwh in (0.14, 0.15, 0.17)
        ),
    ],
)
def test_each_backup_in_a_chain_is_timed_as_a_longer_run_times_it(site, keys):
    scenario = site(HALL | keys | {"rack_battery": {"energy_kwh": 8, "power_kw": 150}}, loss(3000))
    threats = powerctl.run(scenario).summary["outlook"]["threats"]
    foretold_s = {each["kind"]: 100 + each["in_s"] for each in threats}
    failures = powerctl.run(powerctl.load(scenario, {"run.duration_s": 700})).summary["failures"]
    assert len(failures) == 2
    for each in failures:
        assert foretold_s[each["kind"]] == approx(each["at_s"], abs=0.2)
    assert 100 + threats[0]["in_s"] == approx(failures[0]["at_s"], abs=0.2)


@pytest.mark.parametrize(("duration_s", "warned"), [(100, True), (500, False)])
def test_a_run_with_limits_says_that_it_ends_on_standby(site, duration_s, warned):
    scenario = site(BACKED | RAMP | {"run.duration_s": duration_s}, loss(30))
    warnings = str(powerctl.run(scenario).summary["warnings"])
    assert ("mains and backup, which is due at 450 s" in warnings) == warned


@pytest.mark.parametrize(("outage_s", "return_s"), [(3400, 1800), (600, 5000)])
def test_a_late_return_from_standby_is_waited_for(site, outage_s, return_s):
    """The ceiling has no room for the racks, which the meter sees only once they return."""
    keys = {"buildings.hall.standby": {"power_mw": 4, "return_s": return_s}, "run.step_s": 0.1}
    keys |= {"site.ceiling_mw": 1.5, "site.ceiling_window_s": 30}
    scenario = site(BACKED | keys, loss(outage_s, at_s=0))
    (threat,) = powerctl.run(scenario).summary["outlook"]["threats"]
    assert threat["kind"] == "over_ceiling"
    assert 100 + threat["in_s"] == approx(outage_s + return_s + 20, abs=20)


def test_a_run_with_limits_says_that_it_saw_no_move_of_a_maintenance_train(site):
    keys = HALL | RAMP | {"jobs.pretrain.racks": 8, "maintenance.firmware.domain_s": 900}
    warnings = str(powerctl.run(site(keys)).summary["warnings"])
    assert "maintenance.firmware, which is due at 900 s" in warnings


@pytest.mark.slow
def test_a_size_under_limits_plays_the_return_from_standby(site):
    """The hall comes back with its UPS's recharge on top, which is more than it took away."""
    keys = BACKED | RAMP | {"jobs.pretrain.swing": 0, "buildings.hall.ups.charge_share": 0.3}
    keys |= {"buildings.hall.ups.energy_mwh": 1, "buildings.hall.standby.start_s": 120}
    scenario = site(keys | {"buildings.hall.standby.return_s": 250}, loss(130))
    answer = powerctl.size_key(scenario, "limits.step.max_mw", 1, 5)
    longer = powerctl.run(powerctl.load(scenario, {"run.duration_s": 600})).summary
    (limit,) = longer["limits"]
    assert limit["at_s"] > 400
    assert answer["value"] == approx(limit["measured_mw"], rel=0.011)


@pytest.mark.slow
def test_a_size_warns_if_its_dip_falls_in_a_trough_of_a_log(site, tmp_path):
    time_s = np.arange(0, 60, 0.1)
    rows = np.c_[time_s, np.where(abs(time_s - 25) < 15, 500, 1300)]
    np.savetxt(tmp_path / "gpu.csv", rows, "%.3f", ",", header="time_s,power_w", comments="")
    job = {"trace": tmp_path / "gpu.csv", "trace_scope": "gpu", "trace_limit_w": 1400}
    keys = HALL | {"jobs.pretrain": job, "rack_battery.spike_share": 1, "run.duration_s": 50}
    answer = powerctl.size_key(site(keys, loss(1)), "rack_battery.power_kw", 20, 200)
    assert "where the load is highest" in str(answer["warnings"])


@pytest.mark.slow
def test_a_size_warns_if_its_outage_misses_the_peak_of_inference(site):
    job = {"preset": "inference", "utilisation": 0.5, "daily_swing_share": 0.9, "peak_hour": 0}
    keys = HALL | {"jobs.pretrain": job, "rack_battery.spike_share": 1, "run.duration_s": 50}
    answer = powerctl.size_key(site(keys, loss(1)), "rack_battery.power_kw", 20, 200)
    assert "while inference is at its peak" in str(answer["warnings"])


@pytest.mark.slow
def test_a_store_that_is_sized_for_an_event_is_tried_at_other_moments_of_it(site):
    """The outage of 1 s falls in a trough, so a store that carries only that is too small."""
    keys = HALL | {"run.duration_s": 30, "site_storage.grid_forming": True}
    keys |= {"jobs.pretrain": {"period_s": 8, "compute_share": 0.5, "swing": 0.4}}
    answer = powerctl.size_storage(site(keys, loss(1, at_s=13.5)), workers=1)
    assert "at another point of a training step" in str(answer["warnings"])
    store = {f"site_storage.{name}": each for name, each in answer["other_moments"].items()}
    summary = powerctl.run(site(keys | store, loss(1, at_s=17))).summary
    assert summary["holds"]
    assert store["site_storage.power_mw"] < 1.1 * summary["grid_peak_mw"] / (1 - 0.4)


def test_a_meters_log_says_that_rack_batteries_carry_none_of_it(site, tmp_path):
    (tmp_path / "meter.csv").write_text("time_s,site_mw\n" + "".join(f"{t},2\n" for t in range(60)))
    job = {"trace": tmp_path / "meter.csv", "trace_scope": "site"}
    summary = powerctl.run(site({"jobs.pretrain": job, "rack_battery": {}}, loss(5))).summary
    assert "their batteries carry none of its load" in str(summary["warnings"])


def test_no_store_is_said_to_slow_the_meters_fall_in_an_outage(site):
    scenario = site(BACKED | {"limits.step": RAMP["limits.step"] | {"max_mw": 0.5}}, loss(30))
    (advice,) = why_no_store_helps(scenario, powerctl.run(scenario).summary)
    assert advice.startswith("An outage takes the meter to 0 MW at once")


@pytest.mark.parametrize(
    ("outage_s", "return_s", "cut_s", "fails"),
    [(20, 4500, 6000, True), (4000, 1800, 7200, True), (4000, 1800, 5500, False)],
)
def test_a_long_cut_and_the_return_from_standby_end_in_their_own_order(
    site, outage_s, return_s, cut_s, fails
):
    keys = {"buildings.hall.standby": {"power_mw": 4, "return_s": return_s}, "run.step_s": 0.1}
    cut = {"kind": "ceiling", "at_s": 60, "ceiling_mw": 1.5, "duration_s": cut_s}
    scenario = site(BACKED | keys | {"site.ceiling_window_s": 30}, loss(outage_s), cut)
    threats = powerctl.run(scenario).summary["outlook"]["threats"]
    back_s = 20 + outage_s + return_s  # and the meter's mean then passes the cut within its window
    assert [100 + each["in_s"] for each in threats] == [approx(back_s + 15, abs=15)] * fails


def test_a_threat_that_follows_a_long_events_end_counts_the_wait_before_it(site):
    keys = {"buildings.hall.standby": {"power_mw": 4, "return_s": 1800}, "run.step_s": 0.1}
    keys |= {"site.ceiling_mw": 1.5, "site.ceiling_window_s": 30}
    summary = powerctl.run(site(BACKED | keys, loss(7200, at_s=0))).summary
    assert 100 + summary["outlook"]["threats"][0]["in_s"] == approx(9015, abs=15)


@pytest.mark.parametrize("serves", [False, True])
def test_a_blackout_that_backup_covers_is_no_threat_as_it_is_no_failure(site, serves):
    keys = {"site_storage": {"power_mw": 3, "energy_mwh": 0.2, "grid_forming": True}}
    keys |= {"jobs.serve": {"preset": "inference", "racks": 8}} if serves else {}
    scenario = site(BACKED | keys, loss(600))
    summary = powerctl.run(scenario).summary
    assert summary["sustained"] and "would black out" in summary["outlook"]["assumes"]
    assert powerctl.run(powerctl.load(scenario, {"run.duration_s": 1200})).summary["holds"]


def forming(energy_mwh):
    return {"site_storage": {"power_mw": 3, "energy_mwh": energy_mwh, "grid_forming": True}}


def test_a_harmless_long_event_does_not_blame_a_store_for_a_short_outage(site):
    cut = {"kind": "ceiling", "at_s": 10, "ceiling_mw": 90, "duration_s": 4000}
    scenario = site(BACKED | forming(0.2) | {"run.step_s": 0.1}, loss(600), cut)
    assert powerctl.run(scenario).summary["sustained"]


@pytest.mark.parametrize("energy_mwh", [0.1, 0.15, 0.2, 0.25])
def test_a_store_that_a_long_outage_strands_is_spent_whatever_it_has_left(site, energy_mwh):
    summary = powerctl.run(site(BACKED | forming(energy_mwh), loss(7200))).summary
    assert summary["stores"]["site_storage"]["draining"]


@pytest.mark.parametrize("checkpoint_every_s", [None, 900])
def test_rack_batteries_behind_a_blackout_are_timed_from_that_blackout(site, checkpoint_every_s):
    batteries = {"rack_battery": {"energy_kwh": 100, "power_kw": 150}, "run.step_s": 0.1}
    batteries["jobs.pretrain.checkpoint_every_s"] = checkpoint_every_s
    scenario = site(HALL | forming(1) | batteries, loss(7200))
    threats = powerctl.run(scenario).summary["outlook"]["threats"]
    foretold_s = {each["kind"]: 100 + each["in_s"] for each in threats}
    failures = powerctl.run(powerctl.load(scenario, {"run.duration_s": 5000})).summary["failures"]
    assert [each["kind"] for each in failures] == ["island_blackout", "racks_dropped"]
    for each in failures:
        assert foretold_s[each["kind"]] == approx(each["at_s"], rel=0.02)


@pytest.mark.slow
def test_a_drain_that_outlives_a_long_cut_goes_on_at_its_later_rate(site):
    keys = HALL | {"run.step_s": 0.1, "site.ceiling_mw": 1.96, "site.ceiling_window_s": 30}
    cut = {"kind": "ceiling", "at_s": 20, "ceiling_mw": 1.5, "duration_s": 4000, "grace_s": 40}
    scenario = site(keys | {"site_storage": {"power_mw": 3, "energy_mwh": 3}}, cut)
    in_s = powerctl.run(scenario).summary["stores"]["site_storage"]["empty_in_s"]
    longer = powerctl.Emulator(powerctl.load(scenario, {"run.duration_s": 1e5}), history_s=10)
    longer.advance(100 + 0.98 * in_s)
    assert longer.series()["site_storage_soc"].min() > 1e-3
    longer.advance(0.04 * in_s)
    assert longer.series()["site_storage_soc"].min() < 1e-3
