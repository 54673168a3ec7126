"""Backup is sized to do its own work, and not for the least at which other backup covers it."""

import re

import pytest

import powerctl
from powerctl.sizing import size_key

FLAT = {
    "jobs.pretrain.swing": 0,
    "buildings.hall.cooling": "none",
    "run.step_s": 0.1,
    "buildings.hall.ups": {"power_mw": 3, "energy_mwh": 1},
}
STANDBY = "buildings.hall.standby.power_mw"


def loss(at_s, duration_s):
    return {"kind": "utility_loss", "at_s": at_s, "duration_s": duration_s}


def load_mw(site):
    return powerctl.run(site(FLAT)).summary["grid_mean_mw"]


@pytest.mark.parametrize("at_s", [1, 35], ids=["in the run", "after the run"])
@pytest.mark.slow
def test_standby_generators_carry_the_hall_though_the_ups_would_outlast_the_outage(site, at_s):
    scenario = site(FLAT | {STANDBY: 1}, loss(at_s, 200))
    weak = powerctl.run(scenario).summary
    assert weak["holds"] and weak["sustained"]
    assert "standby generators of hall trip" in str([weak["warnings"], weak["outlook"]["assumes"]])

    answer = size_key(scenario, STANDBY, 0.5, 5, tolerance=0.05)
    assert answer["value"] >= load_mw(site)
    longer = powerctl.load(scenario, {STANDBY: answer["value"], "run.duration_s": 300})
    assert powerctl.run(longer).summary["standby"]["hall"]["trips"] == 0


def test_a_ups_is_sized_to_stay_off_its_bypass(site):
    answer = size_key(site(FLAT), "buildings.hall.ups.power_mw", 0.5, 5)
    racks_mw = 0.97 * load_mw(site)  # less the UPS's own loss
    assert answer["value"] == pytest.approx(racks_mw, rel=0.02)
    assert (answer["binds"]["kind"], answer["binds"]["where"]) == ("ups_overload", "hall")


def test_no_drain_is_foretold_for_after_the_outage_when_another_threat_comes_first(site):
    keys = {
        "jobs.pretrain.swing": 0,
        "run.step_s": 0.1,
        "buildings.hall.cooling": "none",
        "buildings.hall.rack_battery": {"energy_kwh": 120, "threshold_kw": 200},
        "buildings.side": {"racks": 4, "cooling": "none"},
        "buildings.side.ups": {"power_mw": 1, "energy_mwh": 0.02},
    }
    # A rack takes under 140 kW, so 120 kWh outlast the 40 minutes. The UPS lasts about two.
    threats = powerctl.run(site(keys, loss(5, 2400))).summary["outlook"]["threats"]
    assert {each["where"] for each in threats} == {"side"}


def test_a_sized_ups_that_leans_on_its_overload_allowance_is_warned_of(site):
    keys = {"buildings.hall.ups.power_mw": 3, "jobs.pretrain.compute_share": 0.4}
    scenario = site(keys | {"run.step_s": 0.1, "buildings.hall.cooling": "none"})
    answer = powerctl.size_key(scenario, "buildings.hall.ups.power_mw", 1, 3, tolerance=0.03)
    assert "In a run of 240 s, the equipment that was sized carries up to 12" in str(
        answer["warnings"]
    )


@pytest.mark.slow
def test_a_ups_battery_is_sized_for_its_walk_in_too(site):
    """It carries the whole load for 10 s of start and 1 s of delay, and half of it for 30 s."""
    keys = {"buildings.hall.cooling": "none", "jobs.pretrain.swing": 0, "run.step_s": 0.05}
    keys |= {"buildings.hall.standby": {"power_mw": 6, "start_s": 10}, "run.duration_s": 70}
    ups = {"power_mw": 3, "walk_in_s": 30, "restart_delay_s": 1, "round_trip_efficiency": 1}
    scenario = site(keys | {"buildings.hall.ups": ups}, {"kind": "utility_loss", "at_s": 5})
    load_mw = powerctl.run(scenario).summary["ups"]["hall"]["discharge_peak_mw"]
    answer = powerctl.size_key(scenario, key := "buildings.hall.ups.energy_mwh", 0.001, 1)
    assert answer["value"] == pytest.approx(load_mw * 26 / 3600, rel=0.02)
    short = powerctl.run(powerctl.load(scenario, {key: answer["value"] / 2})).summary
    assert short["holds"] and "ran out during its walk-in" in str(short["warnings"])


@pytest.mark.slow
def test_what_binds_names_the_trip_that_left_a_hall_with_no_cooling(site):
    hall = {"racks": 16, "platform": "hgx-h100", "cooling": "air", "standby": {"power_mw": 1}}
    keys = {"buildings.hall": hall | {"ups": {"power_mw": 1, "energy_mwh": 1}}}
    keys |= {"run.step_s": 0.1, "run.duration_s": 900}
    scenario = site(keys, {"kind": "utility_loss", "at_s": 5})
    binds = powerctl.size_key(scenario, "buildings.hall.standby.power_mw", 0.1, 0.2)["binds"]
    assert binds["kind"] == "heat_shutdown"
    assert "standby generators of hall tripped" in binds["detail"]


@pytest.mark.slow
def test_a_ups_that_only_the_days_peak_takes_over_its_rating_is_pointed_out():
    hall = {"racks": 48, "platform": "hgx-h100", "cooling": "air", "ups": {"power_mw": 2}}
    serve = {"preset": "inference", "utilisation": 0.5, "burst_share": 0.15, "burst_s": 10}
    scenario = powerctl.load(
        {
            "run": {"duration_s": 120, "step_s": 0.1, "start_time": "2026-07-15T04:00:00"},
            "site": {"ceiling_mw": 4},
            "buildings": {"hall": hall},
            "jobs": {"serve": serve},
        }
    )
    key = "buildings.hall.ups.power_mw"
    answer = powerctl.size_key(scenario, key, 1, 3)
    day = {key: answer["value"], "run.step_s": 1, "run.duration_s": 54_000}
    share = powerctl.run(powerctl.load(scenario, day)).summary["ups"]["hall"]["load_peak_share"]
    (told,) = re.findall(r"went on, the equipment .*? up to ([\d.]+)%", str(answer["warnings"]))
    assert share > 1.02 and float(told) / 100 == pytest.approx(share, abs=0.02)
    assert answer["binds"]["after_the_run"]
    assert answer["binds"]["detail"] == "if the run went on, the UPS of hall is overloaded"


@pytest.mark.slow
def test_standby_generators_that_trip_at_the_days_peak_are_named_with_what_follows():
    north = {"racks": 16, "ups": {"power_mw": 4, "energy_mwh": 0.3}, "standby": {"power_mw": 2.1}}
    tables = {
        "run": {"duration_s": 120, "step_s": 0.2, "start_time": "2026-07-15T04:00:00"},
        "site": {"ceiling_mw": 50},
        "buildings": {"north": north},
        "jobs": {"serve": {"preset": "inference", "utilisation": 0.5}},
        "events": [{"kind": "utility_loss", "at_s": 60}],
    }
    summary = powerctl.run(powerctl.load(tables)).summary
    failed = {e["kind"]: e["after_the_run"] for e in summary["outlook"]["backup_failures"]}
    assert summary["holds"] and not summary["sustained"] and failed["standby_trip"]
