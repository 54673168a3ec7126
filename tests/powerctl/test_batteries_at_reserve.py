"""Rack batteries that a run leaves at their reserve, or under it."""

import pytest

import powerctl
from powerctl.results.wording import reasons

RESERVE = 0.7
TRAINING = {
    "run": {"step_s": 0.1},
    "buildings": {"t": {"racks": 4, "cooling": "none", "rack_battery": {"energy_kwh": 1}}},
    "jobs": {"t": {"buildings": ["t"], "checkpoint_every_s": 100}},
    "site": {"ceiling_mw": 4},
    "controller": {"kind": "none", "period_s": 60},
    "sensors": {"poll_s": 60},
}
SERVING = {
    "buildings.i": {"racks": 4, "platform": "hgx-h100", "cooling": "none"},
    "jobs.s": {"preset": "inference", "utilisation": 0.6, "racks": 4, "buildings": ["i"]},
}


def outage(duration_s):
    return {"events": [{"kind": "utility_loss", "at_s": 10, "duration_s": duration_s}]}


def run(keys, duration_s):
    return powerctl.run(powerctl.load(TRAINING, keys | {"run.duration_s": duration_s}))


@pytest.mark.parametrize(
    ("keys", "duration_s"),
    [({}, 3000), ({}, 3030), (SERVING, 3000), (outage(20), 60), (outage(2000), 600)],
)
def test_those_that_never_get_clear_of_it_are_spent_now(keys, duration_s):
    later = run(keys, duration_s + 4000).timeseries.query("time_s > @duration_s")
    assert later.rack_battery_soc.max() < RESERVE + 0.05
    summary = run(keys, duration_s).summary
    assert summary["stores"]["rack_battery"]["empty_in_s"] == 0
    assert "Rack batteries: spent, and not recharging past their reserve." in reasons(summary)


def test_those_that_recharge_past_it_are_sustained():
    keys = outage(20) | {"jobs.t.checkpoint_every_s": None, "jobs.t.swing": 0.05}
    assert run(keys, 4000).timeseries.rack_battery_soc.iloc[-1] > 0.95
    summary = run(keys, 60).summary
    assert summary["stores"]["rack_battery"]["soc_end"] < RESERVE and summary["sustained"]


def test_a_blackout_to_come_is_told_beside_one_that_has_happened():
    keys = outage(2000) | SERVING | {"buildings.t.rack_battery.energy_kwh": 8}
    lines = reasons(run(keys, 30).summary)
    assert " in i, load went unserved" in lines[0]
    assert any("If the run went on, racks lose power in t" in each for each in lines)


@pytest.mark.parametrize("others", [{}, SERVING])
def test_each_hall_that_runs_out_in_one_outage_is_told_with_its_own_time(others):
    keys = others | outage(600) | {"jobs.t.swing": 0, "buildings.t.rack_battery.energy_kwh": 2}
    keys |= {"buildings.u": {"racks": 4, "cooling": "none"}, "buildings.u.ups.energy_mwh": 0.05}
    keys |= {"buildings.u.ups.power_mw": 1, "jobs.u": {"racks": 4, "buildings": ["u"], "swing": 0}}
    keys |= {"jobs.t.checkpoint_every_s": None}
    dropped = run(keys, 600).events.query("kind == 'racks_dropped'").groupby("target").time_s.min()
    threats = run(keys, 20).summary["outlook"]["threats"]
    in_s = {each["kind"]: each["in_s"] for each in threats}
    assert in_s["draining"] == pytest.approx(dropped["t"] - 20, abs=0.2)
    assert in_s["ups_empty"] == pytest.approx(dropped["u"] - 20, rel=0.02)


def test_a_ups_whose_racks_first_shut_down_from_heat_is_not_said_to_run_out():
    keys = outage(900) | {"jobs.t.checkpoint_every_s": None, "jobs.u": {"racks": 4}}
    keys |= {"buildings.u": {"racks": 4, "platform": "hgx-h100", "cooling": "air"}}
    keys |= {"buildings.u.ups": {"power_mw": 0.2, "energy_mwh": 0.02}}
    keys |= {"site.support_on_backup": False}
    longer = run(keys, 900)
    assert "ups_empty" not in set(longer.events.kind)
    hot_s = longer.events.query("kind == 'heat_shutdown'").time_s.min()
    in_s = {each["kind"]: each["in_s"] for each in run(keys, 20).summary["outlook"]["threats"]}
    assert "ups_empty" not in in_s and in_s["heat_shutdown"] == pytest.approx(hot_s - 20, abs=2)
