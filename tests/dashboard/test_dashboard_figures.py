"""Figures that a page works out from the series agree with the run's summary."""

from contextlib import closing

import pytest
from pytest import approx

from powerctl.dashboard import status
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.views import comparing


def after(scenario, seconds):
    with closing(LiveRun(scenario, playing=False)) as live:
        live.step(seconds)
        return live.snapshot(), live.result().summary


def test_the_trays_peak_leaves_out_the_supplies_own_hold_up(small):
    dip = {"kind": "voltage_dip", "at_s": 2, "voltage_pu": 0.3, "duration_s": 0.15}
    snapshot, _ = after(small({"rack_battery": False}, dip), 4)
    assert snapshot.column("capacitor_mw").max() > 1
    assert comparing._figures(snapshot)["Capacitor trays, most out (MW)"] == approx(16 * 0.02)


@pytest.mark.parametrize("switched", [False, True])
def test_the_lowest_charge_tells_an_empty_store_from_one_that_is_off(small, switched):
    keys = {
        "site_storage.initial_soc": 0.6 * switched,
        "run.step_s": 0.1,
        "site_storage.delay_s": 1,
    }
    off = {"kind": "set", "at_s": 2, "key": "site_storage.enabled", "value": False}
    snapshot, summary = after(small(keys, *[off] * switched), 20)
    lowest = comparing._figures(snapshot)["Site storage, lowest charge"]
    assert lowest == approx(summary["stores"]["site_storage"]["soc_min"], abs=1e-3)
    assert lowest == approx(0.6 * switched, abs=0.01)


def test_a_dead_bus_has_no_headroom_without_the_live_state(small):
    snapshot, _ = after(small({"run.step_s": 0.1}, {"kind": "utility_loss", "at_s": 1}), 3)
    saved = type(snapshot)(**vars(snapshot) | {"site": None})
    assert status.readings(saved)["headroom"][:2] == ("–", "bus dead")


def test_a_live_runs_result_warns_of_the_events_that_it_did_not_reach(small):
    _, summary = after(small({"run.step_s": 0.1}, {"kind": "pause_job", "at_s": 30}), 5)
    assert any("ended before 1 of its events" in each for each in summary["warnings"])


def test_a_days_prices_do_not_keep_a_run_from_the_dashboard(small, tmp_path):
    rows = (f"2026-07-15T{hour:02}:00:00,50" for hour in range(24))
    (prices := tmp_path / "prices.csv").write_text("\n".join(["time,price_per_mwh", *rows]))
    _, summary = after(small({"prices.energy_file": str(prices), "run.step_s": 0.1}), 10)
    assert summary["energy_cost"] == approx(50 * summary["grid_mean_mw"] * 10 / 3600)
