"""An island whose load is under its generators' least lasts only while batteries take the rest."""

import pytest
from pytest import approx

import powerctl

pytestmark = pytest.mark.slow
ISLAND = {
    "run": {"duration_s": 100, "step_s": 0.02},
    "utility.connected": False,
    "generators.gas": {"count": 3, "power_mw": 2, "min_load_share": 0.4},
}
STORE = {"site_storage": {"power_mw": 2, "energy_mwh": 0.1}}
UPS = {"jobs.pretrain.swing": 0, "buildings.hall.ups": {"power_mw": 3, "initial_soc": 0.7}}
UPS |= {"generators.gas.min_load_share": 0.45}
LOSS = {"utility.connected": True, "events": [{"kind": "utility_loss", "at_s": 20}]}
LOSS |= {"generators.gas.dispatch_mw": 2.4, "site_storage.grid_forming": True}
CHECKPOINTS = {"jobs.pretrain": {"checkpoint_every_s": 120, "checkpoint_s": 30}}
CHECKPOINTS |= {"site_storage.energy_mwh": 0.4, "generators.gas.restore_s": 30}
CASES = {
    "store": STORE,
    "large store": STORE | {"site_storage.energy_mwh": 0.5},
    "store that carries it alone": STORE | {"site_storage": {"power_mw": 3, "energy_mwh": 0.4}},
    "ups": UPS,
    "both": STORE | UPS,
    "outage": STORE | LOSS,
    "only in checkpoints": STORE | CHECKPOINTS | {"generators.gas.min_load_share": 0.359},
    "mostly in checkpoints": STORE | CHECKPOINTS | {"generators.gas.min_load_share": 0.367},
    "checkpoint within an outage": {
        "utility.connected": True,
        "generators.gas": {"count": 3, "power_mw": 2, "dispatch_mw": 2.2, "min_load_share": 0.35},
        "jobs.pretrain": {"swing": 0.05, "checkpoint_every_s": 900, "checkpoint_s": 60},
        "events": [{"kind": "utility_loss", "at_s": 20, "duration_s": 1500}],
    },
}


@pytest.mark.parametrize("keys", CASES.values(), ids=CASES)
def test_the_blackout_is_foretold_at_the_time_of_a_longer_run(site, keys):
    short = powerctl.run(site(ISLAND | keys)).summary
    assert short["holds"] and not short["sustained"]
    threat = short["outlook"]["threats"][0]
    until_s = round(200 + threat["in_s"])
    failure = powerctl.run(site(ISLAND | keys | {"run.duration_s": until_s})).summary["failures"][0]
    assert threat["kind"] == failure["kind"] == "island_blackout"
    assert 100 + threat["in_s"] == approx(failure["at_s"], rel=0.01)


def test_a_fill_of_days_is_timed_by_the_surplus(site):
    summary = powerctl.run(site(ISLAND | STORE | {"site_storage.energy_mwh": 50})).summary
    load_mw = powerctl.run(site({"run.duration_s": 100})).summary["grid_mean_mw"]
    expected_s = 3600 * (1 - 0.6) * 50 / ((2.4 - load_mw) * 0.92**0.5)
    assert summary["outlook"]["threats"][0]["in_s"] == approx(expected_s, rel=0.1)


@pytest.mark.parametrize("keys", [STORE | {"site_storage.initial_soc": 0.2}, UPS])
def test_a_recharge_is_no_threat_where_the_load_alone_is_enough(site, keys):
    scenario = site(ISLAND | keys | {"generators.gas.min_load_share": 0.33})
    assert powerctl.run(scenario).summary["sustained"]
