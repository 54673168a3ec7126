"""Generators beside the utility and in an island, with site storage and the Dimmer."""

import numpy as np
import pytest
from pytest import approx

import powerctl

FLAT = {"jobs.pretrain.swing": 0, "buildings.hall.cooling": "none"}
GAS = {"count": 4, "power_mw": 1, "governor": "gast", "inertia_s": 5}
ISLAND = FLAT | {"utility.connected": False, "generators.gas": GAS}
BESIDE = FLAT | {"generators.gas": GAS | {"dispatch_mw": 1.5}}
STORE = {"site_storage": {"power_mw": 1, "energy_mwh": 1}}
LOSS = {"kind": "utility_loss", "at_s": 5}


def trip(count=1, at_s=5, **more):
    return {"kind": "generator_trip", "target": "gas", "count": count, "at_s": at_s, **more}


def run(scenario):
    """Every run must close, and keep the meter equal to the loads less what supplies them."""
    emulator = powerctl.Emulator(scenario)
    emulator.advance(scenario.run.duration_s)
    result = emulator.result(look_ahead=False)
    assert result.summary["energy_balance_error"] < 1e-9
    assert np.isfinite(result.timeseries.to_numpy()).all()
    return result


def kinds(result):
    return [each["kind"] for each in result.summary["failures"]]


def test_the_ceiling_is_judged_on_the_net_import_and_the_rest_make_up_a_trip(site):
    result = run(site(BESIDE | {"site.ceiling_mw": 1.6}, trip(2), trip(2, 20)))
    series = result.timeseries
    assert series.generation_mw[[0, 499, 1999, 3999]].tolist() == approx([1.5, 1.5, 1.5, 0], 1e-3)
    assert series.generation_mw[500] == approx(0.75, abs=0.01)
    assert series.grid_mw[0] == approx(run(site(FLAT)).timeseries.grid_mw[0] - 1.5)
    assert result.summary["failures"][0]["at_s"] > 20 and (series.frequency_hz == 60).all()


def test_generators_answer_the_utilitys_frequency_by_droop_and_trip_past_their_relay(site):
    low = {"kind": "frequency_excursion", "frequency_hz": 59.4, "at_s": 1}
    result = run(site(BESIDE, low, low | {"frequency_hz": 56, "at_s": 30}))
    assert result.timeseries.generation_mw[2999] == approx(1.5 + 4 * 0.01 / 0.05)
    assert result.events.query("kind == 'frequency_trip'").time_s.tolist() == [31]
    assert (result.timeseries.generation_mw[3100:] == 0).all() and result.summary["holds"]


def test_an_island_opens_at_rest_and_a_trip_follows_inertia_and_then_droop(site):
    series = run(site(ISLAND, trip())).timeseries
    lost_pu = series.generation_mw[0] / 4 / 3
    assert series.frequency_hz[:500].to_numpy() == approx(60, abs=1e-4)
    assert (series.grid_mw == 0).all()
    assert np.diff(series.frequency_hz)[501] / 0.01 == approx(-60 * lost_pu / (2 * 5), rel=0.01)
    assert series.frequency_hz[3999] == approx(60 * (1 - 0.05 * lost_pu), abs=1e-4)


@pytest.mark.parametrize("governor", ["tgov1", "gast", "ggov1", "degov1"])
def test_frequency_is_restored_and_units_come_back(site, governor):
    keys = ISLAND | {"generators.gas": GAS | {"governor": governor}, "run.duration_s": 150}
    restored = run(site(keys | {"generators.gas.restore_s": 10}, trip())).timeseries
    returned = run(site(keys, trip(duration_s=20))).timeseries
    assert [restored.frequency_hz.iloc[-1], returned.frequency_hz.iloc[-1]] == approx(
        [60, 60], 1e-5
    )
    assert abs(np.diff(returned.frequency_hz)).max() < 0.02


def test_losing_the_utility_makes_an_island_and_its_return_ends_it(site):
    result = run(site(BESIDE, LOSS | {"duration_s": 25}))
    series = result.timeseries
    assert result.summary["holds"] and result.summary["islanded_s"] == 25
    assert (series.grid_mw[500:3000] == 0).all() and series.it_mw.nunique() == 1
    assert series.frequency_hz[2999] == approx(60 * (1 - 0.05 * series.grid_mw[0] / 4), abs=1e-4)
    assert (series.frequency_hz[3999], series.generation_mw[3999]) == approx((60, 1.5))


def test_a_blackout_that_the_racks_batteries_carry_is_no_failure(site):
    keys = BESIDE | STORE | {"generators.gas.count": 1, "generators.gas.dispatch_mw": 1}
    result = run(site(keys | {"rack_battery": {}}, LOSS | {"duration_s": 20}))
    assert {"islanded", "frequency_trip", "island_blackout"} <= set(result.events.kind)
    assert result.summary["holds"] and result.timeseries.frequency_hz.iloc[-1] == 60


def test_an_islands_ceiling_applies_to_its_generators(site):
    assert kinds(run(site(ISLAND | {"site.ceiling_mw": 1.5}))) == ["over_ceiling"]


@pytest.mark.parametrize("forming", [True, False])
def test_storage_shares_a_trip_by_droop(site, forming):
    store = {"smoothing_s": 0, "restore_s": 1e9, "restore_power_share": 1e-9}
    keys = {"site_storage": STORE["site_storage"] | store | {"grid_forming": forming}}
    series = run(site(ISLAND | keys, trip())).timeseries
    fall_pu = series.generation_mw[0] / 4 / (3 / 0.05 + 1 / 0.01)
    assert series.frequency_hz[3999] == approx(60 * (1 - fall_pu), abs=1e-4)
    assert series.site_storage_mw[3999] == approx(fall_pu / 0.01, rel=1e-3)


def test_storage_holds_an_island_alone_until_it_is_spent(site):
    store = {"power_mw": 4, "energy_mwh": 0.02, "initial_soc": 0.5, "taper_s": 0}
    result = run(site(FLAT | {"utility.connected": False, "site_storage": store}))
    series, failure = result.timeseries, result.summary["failures"][0]
    load_mw = series.site_storage_mw[0]
    assert series.frequency_hz[100] == approx(60 * (1 - 0.01 * load_mw / 4))
    assert failure["kind"] == "island_blackout" and "site storage" in failure["detail"]
    assert failure["at_s"] == approx(36 * 0.92**0.5 / load_mw, abs=0.11)
    assert (series.grid_mw.abs() < 1e-9).all() and series.it_mw.iloc[-1] == 0


def test_an_island_with_less_than_its_idle_load_blacks_out(site):
    result = run(site(ISLAND | {"generators.gas.power_mw": 0.05, "controller.kind": "dimmer"}))
    assert kinds(result)[0] == "island_blackout"
    assert "on 0.2 MW of generators" in result.summary["failures"][0]["detail"]
    assert (result.timeseries.grid_mw == 0).all() and result.timeseries.it_mw.iloc[-1] == 0


@pytest.mark.parametrize(
    "supply", [ISLAND, BESIDE | {"site.ceiling_mw": 0.7, "generators.gas.dispatch_mw": 2}]
)
def test_the_dimmer_follows_the_generation_that_is_left(site, supply):
    keys = supply | STORE | {"controller.kind": "dimmer", "run.duration_s": 200}
    keys |= {"generators.gas.power_mw": 0.85 if supply is ISLAND else 1, "run.step_s": 0.05}
    result = run(site(keys, trip(2 if supply is ISLAND else 3)))
    end = result.timeseries.iloc[-1]
    assert result.timeseries.throughput[0] == 1 and "island_blackout" not in kinds(result)
    assert 1.6 < end.generation_mw + end.grid_mw + end.site_storage_mw < 1.7


@pytest.mark.parametrize("store", [{}, STORE])
def test_halving_the_step_leaves_the_nadir(site, store):
    keys = ISLAND | store | {"jobs.pretrain.swing": 0.35, "run.duration_s": 15}
    coarse, fine = (
        run(site(keys | {"run.step_s": each}, trip())).summary for each in (0.01, 0.005)
    )
    assert coarse["frequency_min_hz"] == approx(fine["frequency_min_hz"], abs=0.01)
    assert coarse["frequency_min_hz"] < 59.9 and coarse["warnings"] == []


def test_a_coarse_step_and_an_export_are_warned_of(site):
    assert "too coarse" in run(site(ISLAND | {"run.step_s": 0.5})).summary["warnings"][0]
    assert "exports" in run(site(FLAT | {"generators.gas": GAS})).summary["warnings"][0]
    dip = {"kind": "voltage_dip", "voltage_pu": 0.9, "duration_s": 0.7}
    assert "lasts 0.5 s" in run(site(FLAT | {"run.step_s": 0.5}, dip)).summary["warnings"][0]


@pytest.mark.parametrize(
    ("keys", "events", "words"),
    [
        ({"utility.connected": False}, [], "island has no supply"),
        (BESIDE | {"generators.gas.dispatch_mw": 5}, [], "at most 4 MW"),
        (BESIDE | {"generators.gas.kp": 5}, [], "gast has no kp"),
        (BESIDE | {"generators.gas.under_frequency_hz": 61}, [], "would trip at the nominal"),
        (BESIDE, [trip(5)], "only 4 units"),
        (BESIDE, [trip(target="gass")], "Did you mean 'gas'"),
        (FLAT, [trip()], "has no .generators"),
        (ISLAND, [{"kind": "voltage_dip", "voltage_pu": 0.5}], "is an island"),
    ],
)
def test_an_impossible_supply_is_refused(site, keys, events, words):
    with pytest.raises(powerctl.InputError, match=words):
        site(keys, *events)


def test_the_bundled_island_holds_through_its_trip_and_reports_its_frequency(tmp_path):
    keys = {"run.duration_s": 160, "run.step_s": 0.05}
    summary = powerctl.run(powerctl.load("island", keys), out=tmp_path / "run").summary
    assert summary["holds"] and summary["sustained"] and summary["energy_balance_error"] < 1e-9
    assert summary["generators"]["titan-250"]["running"] == 2
    assert "Frequency (Hz)" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert summary["assumed"]["generators.cat-3520.gain"] == 40


def test_the_utilitys_ceiling_does_not_bind_generators_while_the_utility_is_lost(site):
    keys = BESIDE | {"site.ceiling_mw": 1, "generators.gas.dispatch_mw": 2}
    result = run(site(keys | {"controller.kind": "dimmer"}, LOSS | {"duration_s": 20}))
    assert result.summary["islanded_s"] == approx(20)
    assert (kinds(result), result.summary["throughput"]) == ([], approx(1))


@pytest.mark.parametrize("voltage_pu", [0, 0.3])
def test_the_sources_deliver_in_a_dip_only_what_its_voltage_lets_them(site, voltage_pu):
    dip = {"kind": "voltage_dip", "at_s": 5, "duration_s": 0.5, "voltage_pu": voltage_pu}
    keys = BESIDE | STORE | {"rack_battery.power_kw": 200, "run.duration_s": 6}
    row = run(site(keys, dip)).timeseries.iloc[545]
    assert row.generation_mw == approx(2 * voltage_pu * 1.5)
    assert row.site_storage_mw == approx(-1.2 * voltage_pu)


@pytest.mark.parametrize(("short_share", "sustained"), [(0.003, False), (-0.003, True)])
def test_an_island_that_is_only_just_overloaded_is_not_sustained(site, short_share, sustained):
    keys = ISLAND | {"run.step_s": 0.05, "run.duration_s": 20}
    load_mw = run(site(keys)).summary["generation_mean_mw"]
    keys |= {"generators.gas": GAS | {"power_mw": (1 - short_share) * load_mw / 4}}
    assert powerctl.run(site(keys | {"run.duration_s": 900})).summary["holds"] == sustained
    assert powerctl.run(site(keys)).summary["sustained"] == sustained


def test_an_islands_peak_load_is_electrical_although_its_inertia_carries_the_edges(site):
    keys = {"utility.connected": False, "jobs.pretrain.period_s": 2, "run.duration_s": 10}
    keys["generators.g"] = {"count": 2, "power_mw": 2, "inertia_s": 5}
    result = powerctl.run(site(keys))
    peak_share = result.summary["generators"]["g"]["peak_load_share"]
    assert peak_share == pytest.approx(result.timeseries.generation_mw.max() / 4, rel=0.01)


@pytest.mark.parametrize(("power_mw", "warned"), [(0.5, True), (1, False)])
def test_generators_that_a_short_outage_overloads_are_warned_of(site, power_mw, warned):
    keys = BESIDE | {"generators.gas": GAS | {"power_mw": power_mw}}
    summary = run(site(keys, LOSS | {"duration_s": 0.5})).summary
    assert summary["holds"] and ("overcurrent relays" in str(summary["warnings"])) == warned
