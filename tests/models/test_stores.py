import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.models.rack.capacitor import Capacitor, build_tray, tray_flow
from tests.validation.record import agrees

RACKS, RACK_KW = 16, 125.24
FLAT = {"jobs.pretrain.swing": 0}
UNCOOLED = {"buildings.hall.cooling": "none"}  # fans would add a slow load of their own
IDEAL = {
    "site_storage.round_trip_efficiency": 1,
    "site_storage.delay_s": 0,
    "site_storage.response_s": 0,
}
MAXWELL = {"energy_kj": 0.5 * 165 * (48**2 - 24**2) / 1e3, "resistance_mohm": 6, "efficiency": 1}


def series(scenario, controller=None):
    return powerctl.run(scenario, controller).timeseries.set_index("time_s")


class Holds:
    def __init__(self, **by_second):
        self.by_second = {float(at[1:]): mw for at, mw in by_second.items()}

    def step(self, telemetry):
        if telemetry.time_s in self.by_second:
            return powerctl.Command(site_storage_mw=self.by_second[telemetry.time_s])


@pytest.mark.parametrize(("volts", "power_w"), [(48, 5e3), (36, 10e3), (30, -8e3)])
def test_a_maxwell_module_loses_i2r(volts, power_w):
    tray = build_tray(Capacitor(**MAXWELL), 0.01)
    amps = (volts - np.sqrt(volts**2 - 4 * 0.006 * power_w)) / (2 * 0.006)
    given_w, share = tray_flow(tray, 0.5 * 165 * (volts**2 - 24**2), power_w)
    agrees(
        "Power and I²R loss of a Maxwell BMOD0165 module",
        (given_w, abs(given_w) * share),
        (power_w, amps**2 * 0.006),
        "W",
        rel=3e-3,
    )


def test_flattening_a_square_wave_takes_the_closed_form_energy(site):
    tray = {"energy_kj": 100, "power_kw": 50, "efficiency": 1, "resistance_mohm": 1e-6}
    run = series(site(UNCOOLED | {"capacitor": tray | {"smoothing_s": 1e4, "restore_s": 1e4}}))
    agrees(
        "Energy to flatten a square wave, ΔP · D (1 − D) T",
        np.ptp(run.capacitor_soc) * 100,
        0.35 * RACK_KW * 0.7 * 0.3 * 4,
        "kJ",
        rel=2e-3,
    )
    assert np.ptp(run.grid_mw) < 2e-3 * np.ptp(run.it_mw)


def test_a_tray_is_held_to_its_converter_and_its_energy(site):
    run = series(site({"capacitor.power_kw": 5, "capacitor.energy_kj": 2}))
    assert run.capacitor_mw.abs().max() == approx(RACKS * 5e-3)
    assert (run.capacitor_soc.min(), run.capacitor_soc.max()) == approx((0, 1), abs=1e-3)


def test_a_battery_shaves_to_its_threshold_until_the_reserve(site):
    battery = {"threshold_kw": 115.24, "energy_kwh": 0.5, "reserve_share": 0.8}
    run = series(site(FLAT | {"rack_battery": battery}))
    assert run.rack_battery_mw.loc[:30].to_numpy() == approx(RACKS * 0.01)
    taper_s = 5 * 10 / 132  # from 10 of its 132 kW, at half of that power on average
    assert (run.rack_battery_mw > 1e-6).sum() * 0.01 == approx(
        0.1 * 3600 * 0.92**0.5 / 10 + taper_s / 2, abs=0.02
    )
    assert run.rack_battery_soc.min() == approx(0.8)


def test_an_open_rack_shelf_rides_through_for_240_s(site):
    shelf = {"energy_kwh": 1, "power_kw": 15, "round_trip_efficiency": 1}
    keys = FLAT | {"rack_battery": shelf, "run.duration_s": 300, "buildings.hall.platform": "small"}
    keys["platforms.small"] = {"rack_kw": 15, "gpu_limit_w": 1000, "gpus": 8, "spare_gpus": 0}
    result = powerctl.run(site(keys, {"kind": "utility_loss", "at_s": 10}))
    run = result.timeseries.set_index("time_s")
    assert (run.grid_mw.loc[10:] == 0).all()
    assert run.it_mw[249.9] == approx(RACKS * 0.015) and run.it_mw[250.2] == 0
    assert result.summary["unserved_mwh"] == approx(RACKS * 0.015 * 50 / 3600, rel=1e-3)
    agrees(
        "End of an Open Rack v3 shelf's 240 s, from a loss at 10 s",
        result.summary["failures"][0]["at_s"],
        250,
        "s",
        abs=0.11,
    )


def test_batteries_carry_a_short_loss_then_recharge(site):
    loss = {"kind": "utility_loss", "at_s": 5, "duration_s": 30}
    keys = {"rack_battery.reserve_share": 1, "run.duration_s": 60}
    result = powerctl.run(site(keys, loss, exact=False))
    assert result.summary["holds"] and result.summary["throughput"] == approx(1)
    assert result.timeseries.rack_battery_mw[3500:].to_numpy() == approx(-RACKS * 0.006)


def test_racks_without_a_battery_drop_and_come_back(site):
    result = powerctl.run(site(FLAT, {"kind": "utility_loss", "at_s": 5, "duration_s": 10}))
    assert not result.summary["holds"]
    assert result.timeseries.it_mw[500:1500].to_numpy() == approx(0, abs=1e-9)
    assert result.summary["unserved_mwh"] == approx(RACKS * RACK_KW / 1e3 * 10 / 3600, rel=1e-3)


@pytest.mark.slow
def test_a_megapack_gives_its_round_trip_and_runs_out(site):
    store = {"energy_mwh": 3.854, "power_mw": 1.927, "initial_soc": 0}
    keys = {"site_storage": store, "run.step_s": 1, "run.duration_s": 16000}
    power_mw = series(site(keys), Holds(t0=-1.927, t8000=1.927)).site_storage_mw
    agrees(
        "Round trip of a Megapack 2 XL, which is an input",
        power_mw.clip(lower=0).sum() / -power_mw.clip(upper=0).sum(),
        0.92,
    )
    assert power_mw.clip(lower=0).sum() / 3600 == approx(3.854 * 0.92**0.5)
    assert power_mw[7900] == approx(0, abs=1e-9)  # a full store cannot absorb


def test_the_inverter_is_a_delay_and_a_lag(site):
    keys = {"site_storage.delay_s": 0.1, "site_storage.response_s": 0.2}
    power_mw = series(site(keys), Holds(t0=0, t5=1)).site_storage_mw
    assert power_mw[5.09] == 0
    assert power_mw[5.29] == approx(1 - 20 * (np.exp(-0.95) - np.exp(-1)))  # the step's mean


def test_holding_a_step_to_a_ramp_takes_the_closed_form_energy(site):
    store = {"ramp_mw_per_s": 0.05, "smoothing_s": 0, "restore_s": 1e9, "energy_mwh": 1}
    keys = FLAT | IDEAL | {f"site_storage.{name}": value for name, value in store.items()}
    run = series(site(keys | UNCOOLED | {"jobs.pretrain.start_s": 2}))
    step_mw = np.ptp(run.grid_mw + run.site_storage_mw)
    assert run.grid_mw.diff().max() == approx(0.05 * 0.01)
    assert run.site_storage_mw.max() == approx(step_mw, rel=1e-3)
    agrees(
        "Energy to hold a step to a ramp, ΔP² ÷ 2R",
        np.ptp(run.site_storage_soc) * 3600,
        step_mw**2 / (2 * 0.05),
        "MJ",
        rel=1e-3,
    )


def test_site_storage_hides_an_overload_until_it_is_empty(site):
    keys = (
        FLAT
        | IDEAL
        | {"site.ceiling_mw": 2, "site_storage.energy_mwh": 0.01, "run.duration_s": 200}
    )
    result = powerctl.run(site(keys))
    run = result.timeseries
    assert run.grid_mw[:2000].to_numpy() == approx(0.98 * 2)
    empty_s = 0.6 * 0.01 * 3600 / run.site_storage_mw[0]
    assert result.summary["failures"][0]["at_s"] == approx(empty_s, abs=0.3)


def test_a_draining_store_holds_but_is_not_sustained(site):
    keys = {"site.ceiling_mw": 1.95, "site_storage.power_mw": 1, "run.duration_s": 200}
    summary = powerctl.run(site(keys, exact=False)).summary
    assert summary["holds"] and not summary["sustained"]


@pytest.mark.parametrize("store", ["capacitor", "rack_battery", "site_storage"])
def test_each_store_can_be_switched_off_or_fail(site, store):
    keys = {f"{store}.enabled": True} | (
        {"rack_battery.spike_share": 0} if store == "rack_battery" else {}
    )
    off = {"kind": "set", "key": f"{store}.enabled", "value": False}
    for event in (off, {"kind": "storage_outage", "target": store}):
        power_mw = series(site(keys, event | {"at_s": 10, "duration_s": 10}))[f"{store}_mw"].abs()
        assert power_mw.loc[10:19.99].max() == 0
        assert min(power_mw.loc[:10].max(), power_mw.loc[20:].max()) > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("step_s", [0.001, 0.01, 0.05, 0.5])
def test_the_same_energy_passes_the_inverter_at_any_step(site, step_s):
    keys = {"site_storage.delay_s": 0.03, "site_storage.response_s": 0.02, "run.step_s": step_s}
    power_mw = series(site(keys), Holds(t0=0, t5=1)).site_storage_mw.loc[5:]
    assert (1 - power_mw).sum() * step_s == approx(0.03 + 0.02)


def test_a_run_opens_with_its_batteries_shaving_already(site):
    keys = {"rack_battery.threshold_kw": 100, "site.ceiling_mw": 2, "run.duration_s": 5}
    summary = powerctl.run(site(keys | {"jobs.pretrain.swing": 0})).summary
    assert summary["grid_peak_mw"] < 2 < summary["it_mean_mw"]
    assert summary["over_ceiling_s"] == 0


@pytest.mark.parametrize("step_s", [0.01, 0.5])
@pytest.mark.parametrize("sign", [1, -1])
def test_site_storage_tapers_in_a_straight_line_and_uses_all_its_energy(site, sign, step_s):
    store = {"power_mw": 1, "energy_mwh": 20 / 3600, "initial_soc": 0.5, "taper_s": 4}
    keys = FLAT | IDEAL | {f"site_storage.{name}": value for name, value in store.items()}
    run = series(site(keys | {"run.step_s": step_s}), Holds(t0=sign)).site_storage_mw
    middles_s = run.index + step_s / 2  # 10 MJ is 8 s at full power and 4 s of taper
    assert sign * run.to_numpy() == approx(np.clip((12 - middles_s) / 4, 0, 1), abs=1e-6)


def test_a_small_tray_puts_no_edge_on_the_meter(site):
    def steepest_kw_per_s(taper_s):
        tray = {"energy_kj": 15, "power_kw": 45, "taper_s": taper_s}
        run = series(site(UNCOOLED | {"capacitor": tray, "jobs.pretrain.swing": 0.3})).loc[4:]
        assert (run.capacitor_soc.min(), run.capacitor_soc.max()) == approx((0, 1), abs=1e-3)
        return run.grid_mw.diff().abs().max() / RACKS * 1e3 / 0.01

    assert steepest_kw_per_s(0.5) == approx(45 / 0.5, rel=0.1)
    assert steepest_kw_per_s(0) > 1000


@pytest.mark.parametrize(("soc", "threshold_kw"), [(0.79, 115), (0.99, 200), (0.81, 115)])
def test_a_battery_tapers_to_its_reserve_from_either_side_and_to_full(site, soc, threshold_kw):
    battery = {"threshold_kw": threshold_kw, "energy_kwh": 1, "power_kw": 12, "charge_kw": 12}
    battery |= {"reserve_share": 0.8, "initial_soc": soc, "taper_s": 2}
    run = series(site(FLAT | {"rack_battery": battery}))
    assert run.rack_battery_soc.iloc[-1] == approx(round(soc, 1))
    assert run.rack_battery_mw.diff().abs().max() / RACKS * 1e3 / 0.01 == approx(12 / 2, rel=1e-3)
