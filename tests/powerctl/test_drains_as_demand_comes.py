"""A store's time under a demand that moves, against a plain longer run of the same site."""

import numpy as np
import pytest
from pytest import approx

import powerctl

RUN_S = 120
SITE = {
    "run": {"duration_s": RUN_S, "step_s": 0.1},
    "site.ceiling_window_s": 30,
    "buildings.hall.racks": 24,
    "jobs.pretrain.racks": 12,
    "jobs.serve": {"racks": 12, "preset": "inference", "utilisation": 0.6, "floor_share": 1},
}
STORE = {"site.ceiling_mw": 2.55, "site_storage": {"power_mw": 1, "energy_mwh": 0.1}}


@pytest.fixture
def served(site, tmp_path):
    """Return a site whose demand goes from one level to another soon after the run has ended."""

    def make(before, after, keys, *events):
        rows = (f"{at},{1000 * (before if at < 300 else after)}" for at in range(0, 20_000, 60))
        (log := tmp_path / "requests.csv").write_text("time_s,requests\n" + "\n".join(rows))
        demand = {"jobs.serve.requests": str(log), "jobs.serve.requests_step_s": 60}
        return site(SITE | demand | keys, *events)

    return make


def first_at_floor_s(scenario, store, floor=0.0):
    emulator = powerctl.Emulator(powerctl.load(scenario, {"run.duration_s": 9000}))
    emulator.advance(9000)
    series = emulator.series()
    return series["time_s"][np.flatnonzero(series[f"{store}_soc"] < floor + 1e-3)[0]] - RUN_S


@pytest.mark.parametrize(("before", "energy_mwh"), [(0.9, 0.1), (1.15, 0.1), (1.15, 0.3)])
def test_site_storage_is_spent_when_it_is_in_a_longer_run(served, before, energy_mwh):
    scenario = served(before, 1, STORE | {"site_storage.energy_mwh": energy_mwh})
    in_s = powerctl.run(scenario).summary["stores"]["site_storage"]["empty_in_s"]
    assert in_s == approx(first_at_floor_s(scenario, "site_storage"), rel=0.02)


def test_a_time_that_was_not_played_says_so(served):
    summary = powerctl.run(served(0.9, 1, STORE | {"site_storage.energy_mwh": 20})).summary
    assert summary["stores"]["site_storage"]["empty_in_s"] > 4 * 3600
    assert "the store was not spent in the next" in summary["outlook"]["assumes"]


def test_rack_batteries_in_an_outage_are_spent_as_their_racks_drop(served):
    keys = {"rack_battery": {"energy_kwh": 20}, "buildings.hall.cooling": "none"}
    scenario = served(0.3, 1, keys, {"kind": "utility_loss", "at_s": 100})
    in_s = powerctl.run(scenario).summary["stores"]["rack_battery"]["empty_in_s"]
    longer = powerctl.run(powerctl.load(scenario, {"run.duration_s": 2000})).summary
    dropped = next(each for each in longer["failures"] if each["kind"] == "racks_dropped")
    assert in_s == approx(dropped["at_s"] - RUN_S, abs=1)


SERVE = {"racks": 12, "preset": "inference", "utilisation": 0.4}
ISLAND = {
    "utility.connected": False,
    "generators.gas": {"count": 4, "power_mw": 0.75},
    "site_storage": {"power_mw": 1, "energy_mwh": 0.1},
}


def spent_in_s(scenario, store):
    return powerctl.run(scenario).summary["stores"][store]["empty_in_s"]


@pytest.mark.parametrize("duration_s", [900, 7200])
def test_a_harmless_event_does_not_put_off_a_stores_time(site, duration_s):
    keys = SITE | {"jobs.serve": SERVE, "rack_battery": {"threshold_kw": 95, "energy_kwh": 10}}
    cut = {"kind": "ceiling", "at_s": 50, "ceiling_mw": 90, "duration_s": duration_s}
    longer_s = first_at_floor_s(site(keys), "rack_battery", floor=0.7)
    assert spent_in_s(site(keys, cut), "rack_battery") == approx(longer_s, rel=0.03)


def test_a_store_that_a_long_event_spends_is_a_threat_although_it_recharges_after(site):
    trip = {"kind": "generator_trip", "target": "gas", "count": 1, "at_s": 60, "duration_s": 5000}
    scenario = site(SITE | ISLAND | {"jobs.serve": SERVE}, trip)
    longer_s = first_at_floor_s(scenario, "site_storage")
    assert spent_in_s(scenario, "site_storage") == approx(longer_s, rel=0.02)


def test_a_store_that_carries_an_outage_is_spent_as_the_island_blacks_out(site):
    store = {"power_mw": 4, "energy_mwh": 0.4, "grid_forming": True}
    keys = SITE | {"jobs.serve": SERVE, "site_storage": store, "jobs.pretrain.period_s": 60}
    scenario = site(keys, {"kind": "utility_loss", "at_s": 110})
    dark, *_ = powerctl.run(powerctl.load(scenario, {"run.duration_s": 900})).summary["failures"]
    assert spent_in_s(scenario, "site_storage") == approx(dark["at_s"] - RUN_S, abs=1)


@pytest.mark.slow
def test_a_failure_that_comes_while_a_store_is_waited_for_is_given(site):
    keys = {"run.duration_s": 200, "run.step_s": 0.1, "site.ceiling_mw": 2.15}
    keys |= {"jobs.serve": {"preset": "inference", "racks": 8, "peak_hour": 16}}
    scenario = site(keys | {"site_storage": {"power_mw": 0.215, "energy_mwh": 0.6}}, exact=False)
    first, *_ = powerctl.run(scenario).summary["outlook"]["threats"]
    longer = powerctl.Emulator(powerctl.load(scenario, {"run.duration_s": 12_000}))
    longer.advance(12_000)
    (failure,) = longer.result(look_ahead=False).summary["failures"]
    assert failure["at_s"] > 4000
    assert (first["kind"], first["in_s"]) == (failure["kind"], approx(failure["at_s"] - 200))


def test_a_store_that_is_spent_in_only_part_of_a_long_event_is_a_threat(site, tmp_path):
    rows = (f"{at},{2000 if 300 < at < 2500 else 1000}" for at in range(0, 20_000, 60))
    (log := tmp_path / "requests.csv").write_text("time_s,requests\n" + "\n".join(rows))
    keys = SITE | {"jobs.serve": SERVE | {"requests": str(log), "requests_step_s": 60}}
    keys |= {"site_storage": {"power_mw": 1, "energy_mwh": 0.02, "margin_share": 0.1}}
    scenario = site(keys, {"kind": "ceiling", "at_s": 60, "ceiling_mw": 3.3, "duration_s": 5000})
    longer_s = first_at_floor_s(scenario, "site_storage")
    assert spent_in_s(scenario, "site_storage") == approx(longer_s, rel=0.02)
