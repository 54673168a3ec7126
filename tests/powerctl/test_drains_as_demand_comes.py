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
