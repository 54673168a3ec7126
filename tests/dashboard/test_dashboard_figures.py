"""Figures that a page works out from the series agree with the run's summary."""

from contextlib import closing

import pytest
from pytest import approx

from powerctl.batch.wording import figure
from powerctl.dashboard import status
from powerctl.dashboard.live import LiveRun
from powerctl.dashboard.views import comparing
from powerctl.results.wording import details

pytestmark = pytest.mark.slow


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


@pytest.mark.parametrize("live", [True, False])
def test_there_is_no_headroom_to_the_ceiling_while_generators_carry_an_outage(small, live):
    keys = {"generators.gas": {"power_mw": 6, "dispatch_mw": 2}}
    snapshot, summary = after(small(keys, {"kind": "utility_loss", "at_s": 1}), 3)
    drawn = snapshot if live else type(snapshot)(**vars(snapshot) | {"site": None})
    assert summary["islanded_s"] == approx(2)
    assert status.readings(drawn)["headroom"][:2] == ("–", "utility lost")


def test_the_most_loaded_ups_is_listed_among_many(small):
    halls = {f"buildings.h{at}": {"racks": 2, "ups": {"power_mw": 1}} for at in range(8)}
    last = {"buildings.z": {"racks": 2, "ups": {"power_mw": 0.4}}, "run.step_s": 0.1}
    _, summary = after(small(halls | last), 5)
    assert "UPS of z" in dict(details(summary))


def test_a_batch_gives_an_islands_generators_in_place_of_its_meter(small):
    keys = {"generators.gas.power_mw": 6, "utility.connected": False}
    _, summary = after(small(keys), 5)
    assert figure(summary, "grid_peak_mw") == summary["generation_peak_mw"] > 2
