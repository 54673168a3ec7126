"""A verdict tells all that happened, and claims nothing that the run could not show."""

import json
from contextlib import closing

import numpy as np
import pytest
from pytest import approx

import powerctl
from powerctl.dashboard.live import LiveRun
from powerctl.limits.assessment import assess, combined
from powerctl.scenario import schema

HALLS = {"buildings.hall.count": 2, "buildings.other.racks": 5, "run.step_s": 0.1}
SHORT = {"run.duration_s": 10, "run.step_s": 0.05}
STATIC = {"controller.kind": "static", "controller.gpu_cap_w": 900}


def loss(at_s, **keys):
    return {"kind": "utility_loss", "at_s": at_s, "duration_s": 5} | keys


@pytest.fixture
def log(tmp_path):
    """One node, read every 2 s, at 5,000 and 4,000 W in turn."""
    rows = (f"{2 * row},{5000 - 1000 * (row % 2)}\n" for row in range(21))
    (tmp_path / "log.csv").write_text("time_s,power_w\n" + "".join(rows))
    return tmp_path / "log.csv"


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ([loss(10)], "37 racks lost power:"),
        ([loss(5, target="hall"), loss(20, target="other")], "37 racks lost power:"),
        ([loss(5), loss(20)], "74 racks lost power, counting a rack once for each outage"),
    ],
)
def test_a_blackout_names_every_building_and_counts_every_rack(site, events, words):
    (failure,) = powerctl.run(site(HALLS, *events)).summary["failures"]
    assert failure["where"] == "hall-1, hall-2, other"
    assert words in failure["detail"]


def test_every_tripped_breaker_is_counted(site):
    keys = HALLS | {"buildings.hall.row_rating_kw": 200, "run.duration_s": 60}
    failure = powerctl.run(site(keys)).summary["failures"][0]
    assert "4 breakers dropped 32 racks in hall-1, hall-2" in failure["detail"]


def test_every_overheated_building_is_named(site):
    (failure,) = powerctl.run(site(HALLS, {"kind": "pump_failure"})).summary["failures"]
    assert sorted(failure["where"].split(", ")) == ["hall-1", "hall-2", "other"]
    assert failure["detail"].endswith("rack shutdowns in all: 37")


def test_a_limit_fails_first_at_its_first_excess(site):
    scenario = site({"limits.ramp": {"kind": "ramp", "window_s": 1, "max_mw": 1}})
    mw = np.repeat([0.0, 2.0, 7.0], 100)
    (finding,) = assess(mw, 0.1, scenario)
    assert (finding["first_at_s"], finding["at_s"], finding["measured_mw"]) == (10, 20, 5)
    parts = assess(mw[150:], 0.1, scenario, start_s=15) + assess(mw[:150], 0.1, scenario)
    assert combined(*parts) == finding


def test_the_verdict_gives_the_first_failure_and_not_the_worst(site):
    keys = {"jobs.pretrain.swing": 0, "jobs.pretrain.racks": 4, "jobs.big.racks": 12}
    keys |= {"jobs.big.swing": 0, "limits.ramp": {"kind": "ramp", "window_s": 3, "max_mw": 0.1}}
    pauses = (
        {"kind": "pause_job", "target": job, "at_s": at_s}
        for job, at_s in (("pretrain", 10), ("big", 25))
    )
    summary = powerctl.run(site(keys, *pauses)).summary
    assert summary["failures"][0]["at_s"] == approx(10, abs=0.02)
    assert summary["limits"][0]["at_s"] > 25


def test_a_filtered_reading_comes_with_the_unfiltered_range(site, cli):
    scenario = site({"site.grid_rules": ["ercot-2026"]})
    (finding,) = assess(np.repeat([0.0, 20, 23], 3000), 0.01, scenario)
    assert finding["measured_mw"] > 20 * 1.15  # an order-2 high-pass undershoots by 21 %
    assert (finding["unfiltered_mw"], finding["meter_range_mw"]) == (20, 23)
    ran = cli("run", "single-job", "--set=run.duration_s=30", "--limits=ercot-2026", "--out=a")
    for done in (ran, cli("check", "a")):
        assert "what the assumed filter gives. Unfiltered" in done.stdout


def test_a_limit_that_a_trace_is_too_slow_for_is_not_assessed_anywhere(site, cli, log):
    limits = {
        name: {"kind": "range", "window_s": window_s, "max_mw": max_mw}
        for name, window_s, max_mw in (("fast", 5, 50), ("slow", 8, 50), ("broken", 5, 0.01))
    }
    scenario = site({"jobs.pretrain.trace": log, "limits": limits})
    expected = ["not_assessed", "pass", "fail"]  # a range needs four readings in its window
    ran = powerctl.run(scenario, out="a").summary["limits"]
    checked = json.loads(cli("check", "a", "--json").stdout)
    with closing(LiveRun(scenario, playing=False)) as live:
        live.step(20)
        result = live.result()
        shown = live.snapshot().figures["limits"]
        (tried,) = live.findings({"tried": scenario.limits["fast"]})
        assert "every 2 s, too slow" in tried["reason"]
    for findings in (ran, checked, shown, result.summary["limits"]):
        assert [each["verdict"] for each in findings] == expected
    row = powerctl.sweep(scenario, {"run.seed": [1]}).records()[0]
    assert [row[f"limits.{name}.verdict"] for name in limits] == expected


@pytest.mark.slow
def test_a_replay_says_its_factor_and_its_advice_gives_the_measured_mean(cli, log):
    keys = {
        "buildings.hall.racks": 2,
        "jobs.pretrain.racks": 2,
        "buildings.hall.platform": "hgx-h100",
    }
    settings = [f"--set={key}={value}" for key, value in keys.items()]
    scaled = cli("replay", log, *settings, "--workers=1")
    ran = cli(
        "run", "single-job", *settings, f"--set=jobs.pretrain.trace={log}", "--set=run.duration_s=4"
    )
    for done in (scaled, ran):
        assert f"a factor of {2 * 28_800 / 5000:g}" in done.stderr
        assert "mean of 4.5 kW" in done.stderr and "--scope site" in done.stderr
    unscaled = cli("replay", log, *settings, "--scope=site", "--workers=1", "--json")
    assert json.loads(unscaled.stdout)[0]["grid_mean_mw"] == approx(0.0045, rel=1e-6)
    assert "factor" not in unscaled.stderr


def assumed(scenario):
    return powerctl.run(scenario).summary["assumed"]


def test_the_assumptions_include_the_speed_table_and_the_weather(site):
    listed = assumed(site(SHORT | STATIC))
    assert listed["weather.dry_bulb_c"] == 25 and "weather.wet_bulb_c" in listed
    assert {"platforms.clemente.speed_by_cap", "platforms.clemente.liquid_share"} <= listed.keys()
    assert not [
        each for each in listed if each.startswith(("sensors.", "controller.", "platforms.hgx"))
    ]
    own = {"platforms.clemente.speed_by_cap": [[0.5, 0.6], [1, 1]], "weather.dry_bulb_c": 30}
    assert not own.keys() & assumed(site(SHORT | STATIC | own)).keys()
    heir = {
        "platforms.p.extends": "hgx-h100",
        "buildings.hall.platform": "p",
        "buildings.hall.cooling": "none",
    }
    listed = assumed(site(SHORT | heir | STATIC | {"controller.gpu_cap_w": 500}))
    assert [each for each in listed if each.startswith(("platforms", "weather"))] == [
        "platforms.p.speed_by_cap"
    ]


def test_keys_that_wait_for_a_cap_or_a_fault_are_listed_only_after_one(site):
    keys = SHORT | {"controller.kind": "dimmer", "buildings.hall.cooling": "facility"}
    of_a_cap = {"platforms.clemente.speed_by_cap", "controller.gain", "gpu.cap_delay_s"}
    of_a_fault = {"cooling.facility.cdu_pumps", "cooling.pump_droop_share", "cooling.coast_s"}
    listed = assumed(site(keys))
    assert "jobs.pretrain.swing" in listed and not (of_a_cap | of_a_fault) & listed.keys()
    fault = {"kind": "pump_failure", "at_s": 1}
    assert of_a_cap | of_a_fault <= assumed(site(keys | {"site.ceiling_mw": 1.9}, fault)).keys()


def test_the_keys_of_a_part_that_an_event_switches_on_are_listed(site):
    event = {"kind": "set", "at_s": 2, "key": "controller.kind", "value": "dimmer"}
    assert "controller.target_share" in assumed(site(SHORT, event))


@pytest.mark.parametrize("scope", [None, "node", "site"])
@pytest.mark.parametrize(
    "keys", [{}, STATIC, {"controller.kind": "dimmer", "site.ceiling_mw": 1.9}]
)
def test_no_assumed_key_that_is_left_out_changes_the_run(site, log, keys, scope):
    trace = {"jobs.pretrain.trace": log, "jobs.pretrain.trace_scope": scope} if scope else {}
    stores = {"capacitor.enabled": True}
    scenario = site(SHORT | keys | trace | stores, exact=False)
    result = powerctl.run(scenario)
    changed = {
        dotted: next(each for each in schema.mark(field, "plausible") if each != field.default)
        for dotted, field, *_ in schema.keys_of(scenario)
        if schema.mark(field, "standing") == "assumed" and field.default is not None
        if dotted not in result.summary["assumed"] and not dotted.startswith("cooling.facility")
    }
    assert "jobs.pretrain.checkpoint_s" in changed and "jobs.pretrain.ramp_s" in changed
    if scope == "site":  # whose series repeats the weather, though nothing feels it
        del changed["weather.dry_bulb_c"]
    assert powerctl.run(powerctl.load(scenario, changed)).timeseries.equals(result.timeseries)


@pytest.mark.parametrize(
    "event",
    [
        {"kind": "pause_job", "target": "other", "duration_s": 2},
        {"kind": "ceiling", "ceiling_mw": 1.5, "duration_s": 4},
    ],
)
def test_a_routine_change_lists_no_key_of_a_fault_and_loses_none_of_its_own(site, event):
    keys = SHORT | {"controller.kind": "dimmer", "buildings.hall.cooling": "facility"}
    keys |= {"jobs.pretrain.racks": 8, "jobs.other.racks": 8, "jobs.other.start_s": 1}
    scenario = site(keys, event | {"at_s": 3}, exact=False)
    unused = {
        "jobs.pretrain.ramp_s": 9,
        "cooling.coast_s": 9,
        "cooling.facility.chiller_restart_s": 9,
    }
    unused |= {
        "controller.stale_s": 30,
        "controller.safe_cap_share": 0.4,
        "jobs.other.restart_s": 9,
    }
    result = powerctl.run(scenario)
    assert "jobs.other.ramp_s" in result.summary["assumed"]
    assert not unused.keys() & result.summary["assumed"].keys()
    assert powerctl.run(powerctl.load(scenario, unused)).timeseries.equals(result.timeseries)


@pytest.mark.parametrize(
    ("cooling", "then"), [("none", "racks_dropped"), ("aalc", "heat_shutdown")]
)
def test_a_later_failure_does_not_hide_the_network_going_unserved(site, cooling, then):
    keys = {"run.step_s": 0.1, "run.duration_s": 150, "buildings.hall.cooling": cooling}
    keys |= {"site.support_on_backup": False, "rack_battery.power_kw": 200}
    first, second = powerctl.run(site(keys, {"kind": "utility_loss", "at_s": 5})).summary[
        "failures"
    ]
    assert (first["kind"], first["at_s"], second["kind"]) == ("unserved", 5, then)


def test_one_rack_is_one_rack(site):
    summary = powerctl.run(site({"buildings.hall.racks": 1}, loss(10))).summary
    assert ": 1 rack lost power: no store could" in summary["failures"][0]["detail"]


def test_a_range_is_first_broken_when_the_load_moves_and_not_when_its_window_fills(site):
    keys = {"limits.slow": {"kind": "range", "window_s": 30, "max_mw": 1}, "jobs.pretrain.swing": 0}
    (failure,) = powerctl.run(site(keys, {"kind": "pause_job", "at_s": 7})).summary["failures"]
    assert failure["at_s"] == pytest.approx(7, abs=0.02)


@pytest.mark.parametrize(("first_s", "count"), [(7, 2), (27, 1)])
def test_the_first_checkpoint_comes_at_its_own_time(site, first_s, count):
    """Each waits for the end of a 4 s step, and the next comes after 20 s more of training."""
    job = {"checkpoint_every_s": 19.9, "checkpoint_first_s": first_s, "checkpoint_s": 2}
    series = powerctl.run(site({"jobs.pretrain": job})).timeseries
    began = (series.it_mw < 0.5 * series.it_mw.max()).astype(int).diff() > 0
    times_s = series.time_s[began].to_numpy()
    assert first_s <= times_s[0] < first_s + 4
    assert times_s - times_s[0] == pytest.approx([0, 22][:count], abs=0.02)
