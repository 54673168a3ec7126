"""Pairs of features that each work alone, and must also work together."""

import numpy as np
import pytest
from pytest import approx

import powerctl

COARSE = {"run.step_s": 0.1}
AIR = COARSE | {"buildings.hall.platform": "hgx-h100", "buildings.hall.cooling": "air"}
WARM = COARSE | {"buildings.hall.cooling": "facility", "cooling.supply_c": 60}


def ran(scenario):
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    return emulator.result(look_ahead=False)


@pytest.mark.parametrize("hall", [WARM, COARSE | {"buildings.hall.sidecars": 1}])
def test_a_hall_that_opens_throttled_holds_its_floor_under_the_throttle(site, hall):
    summary = ran(site(hall | {"gpu_floor": {}})).summary
    assert summary["throttled_s"] > 0 and summary["heat_shutdowns"] == 0
    assert summary["gpu_max_c"] == approx(87, abs=1.5)


def test_a_thermal_cap_above_all_that_a_job_draws_is_no_throttling(site):
    result = ran(site(WARM | {"jobs.pretrain.compute_level": 0.7}))
    assert 80 < result.summary["gpu_max_c"] < 87
    assert result.summary["throttled_s"] == 0 and "throttle" not in set(result.events.kind)


def test_a_dropped_replicas_fans_slow_as_any_idle_racks_do(site):
    keys = AIR | {"run.duration_s": 300}
    out = {"kind": "interruption", "at_s": 1, "duration_s": 400}
    dropped = ran(site(keys | {"jobs.pretrain.replicas": 2}, out)).timeseries
    idle = ran(site(keys | {"jobs.pretrain.racks": 8})).timeseries
    fans = [each["building.hall.fan_share"].iloc[-40:].mean() for each in (dropped, idle)]
    assert fans[0] == approx(fans[1], rel=0.05)


def test_a_floor_that_is_switched_off_is_as_none(site):
    keys = COARSE | {"controller.kind": "dimmer", "jobs.pretrain.compute_level": 0.6}
    keys |= {"jobs.pretrain.swing": 0.2, "jobs.pretrain.period_s": 60}
    cut = {"kind": "ceiling", "at_s": 5, "ceiling_mw": 1.2}
    without, off = (
        ran(site(keys | each, cut)).timeseries for each in ({}, {"gpu_floor.enabled": False})
    )
    assert np.ptp(without.gpu_cap_mean_w) > 100 and off.equals(without)


def test_a_floor_under_the_trough_leaves_the_overshoots_payback_alone(site):
    keys = {"jobs.pretrain.period_s": 1, "jobs.pretrain.swing": 0.1, "gpu.overshoot_share": 0.15}
    keys |= {"run.duration_s": 10, "gpu_floor.share": 0.5}
    assert ran(site(keys)).summary["burnt_mwh"] == approx(0, abs=1e-12)


def test_standby_generators_take_their_time_to_start_after_earlier_dips(site):
    keys = COARSE | {"buildings.hall.ups.power_mw": 3, "buildings.hall.standby.power_mw": 5}
    dips = (
        {"kind": "voltage_dip", "voltage_pu": 0.7, "at_s": each, "duration_s": 0.1}
        for each in (5, 11)
    )
    events = ran(site(keys, *dips, {"kind": "utility_loss", "at_s": 17})).events
    assert events.time_s[events.kind == "standby_on"].tolist() == approx([17 + 10], abs=0.11)


@pytest.mark.parametrize(("lasts_s", "holds"), [(0.8, True), (1.5, False)])
def test_a_tray_carries_its_rack_through_a_loss_for_as_long_as_its_charge(site, lasts_s, holds):
    """Half of 300 kJ lasts about 1.1 s at 130 kW."""
    keys = {"capacitor": {"energy_kj": 300, "power_kw": 160}, "jobs.pretrain.swing": 0}
    loss = {"kind": "utility_loss", "at_s": 1, "duration_s": lasts_s}
    assert ran(site(keys | {"run.duration_s": 4}, loss)).summary["holds"] == holds


def test_a_set_to_the_default_temperature_overrides_a_weather_file(site, tmp_path):
    rows = "".join(f"2026-07-01 {hour}:00,38,24\n" for hour in (12, 13, 14))
    (tmp_path / "air.csv").write_text(f"time,dry_bulb_c,wet_bulb_c\n{rows}")
    cool = {"kind": "set", "key": "weather.dry_bulb_c", "value": 25, "at_s": 10, "duration_s": 10}
    dry_c = ran(site(COARSE | {"weather.file": str(tmp_path / "air.csv")}, cool)).timeseries
    assert dry_c.dry_bulb_c.iloc[[50, 150, 250]].tolist() == [38, 25, 38]


@pytest.mark.parametrize("soc", [0.3, 0.8])
def test_a_run_opens_settled_with_its_rack_batteries_recharging(site, soc):
    keys = COARSE | {"jobs.pretrain.swing": 0, "buildings.hall.cooling": "none"}
    keys |= {"rack_battery.initial_soc": soc}
    bare, stored = (
        ran(site(keys | each)).timeseries for each in ({}, {"site_storage.power_mw": 1})
    )
    assert bare.rack_battery_mw.to_numpy() == approx(-16 * 0.006)
    assert stored.grid_mw.to_numpy() == approx(bare.grid_mw, rel=1e-4)
