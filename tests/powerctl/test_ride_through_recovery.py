"""Load that comes back late, or in part, in a study's cases, its envelope and its fit."""

import pytest
from pytest import approx

import powerctl
from powerctl.ride_through.bench import Bench
from powerctl.ride_through.fitting import fit_perc1
from powerctl.ride_through.study import ride_through

pytestmark = pytest.mark.slow
SITE = {"site": {"ceiling_mw": 20}, "jobs": {"job": {}}}


def test_a_recharge_does_not_hide_chillers_that_the_dip_stopped():
    ups = {"power_mw": 3.5, "restart_delay_s": 0.2, "walk_in_s": 1}
    hall = {"racks": 60, "platform": "hgx-h100", "cooling": "air", "ups": ups}
    scenario = powerctl.load(SITE | {"buildings": {"hall": hall}, "weather": {"dry_bulb_c": 35}})
    cases = {each["name"]: each for each in ride_through(scenario, "caiso-2026").figures["cases"]}
    long_dip = cases["0.5 pu for 3 s"]  # which outlasts the chillers' coasting
    assert (long_dip["verdict"], long_dip["recovered_s"]) == ("fail", None)


def test_a_slow_walk_in_is_fitted_as_a_ramp_and_not_as_lost_load():
    hall = {"racks": 4, "cooling": "none", "ups": {"power_mw": 1, "walk_in_s": 30}}
    hall["ups"]["charge_share"] = 0.01
    model = fit_perc1(Bench(powerctl.load(SITE | {"buildings": {"hall": hall}})), []).model
    assert (model.Frecon, model.Tramp) == approx((1, 30), rel=0.05)


def test_the_envelope_keeps_every_clause_on_recovery():
    """Losing 3 of 20 racks leaves the 80 % that the first clause asks for, but not 95 %."""
    halls = {"kept": {"racks": 17, "rack_battery": {"power_kw": 200}}, "lost": {"racks": 3}}
    jobs = {name: {"buildings": [name]} for name in halls}
    scenario = powerctl.load(SITE | {"buildings": halls, "jobs": jobs})
    figures = ride_through(scenario, "energinet-2026").figures
    assert not figures["passes"]
    assert {each["voltage_pu"]: each["duration_s"] for each in figures["envelope"]}[0] < 0.15
