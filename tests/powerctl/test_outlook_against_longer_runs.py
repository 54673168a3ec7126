"""The outlook gives the failure that a longer run shows, and its time."""

import runpy
from pathlib import Path

import pytest

import powerctl
from powerctl.sizing.trial import Case, Trial

pytestmark = pytest.mark.slow

HUNTS_AFTER_A_CHECKPOINT = {
    "run": {"duration_s": 219, "step_s": 0.25, "seed": 20058},
    "site": {"ceiling_mw": 2.0153},
    "buildings": {"hall": {"racks": 16, "cooling": "none", "row_rating_kw": 824.28}},
    "jobs": {
        "a": {"period_s": 2.1598, "compute_share": 0.74508, "swing": 0.076882}
        | {"checkpoint_every_s": 392.84, "checkpoint_s": 15.37}
    },
    "site_storage": {"energy_mwh": 0.023249, "power_mw": 0.71665},
    "controller": {"kind": "three-band"},
}
HUNTS_BY_CHANCE = {
    "run": {"duration_s": 502, "step_s": 0.25, "seed": 20012},
    "site": {"ceiling_mw": 2.25157},
    "buildings": {"hall": {"racks": 16}},
    "jobs": {"a": {"period_s": 6.406237, "compute_share": 0.752489, "swing": 0.379678}},
    "weather": {"dry_bulb_c": 35.1365},
    "capacitor": {"energy_kj": 93.668},
    "site_storage": {"energy_mwh": 0.134335, "power_mw": 0.218971},
    "controller": {"kind": "three-band"},
}
CHECKPOINTS_IN_A_RECHARGE = {
    "run": {"duration_s": 240, "step_s": 0.1, "seed": 125},
    "site": {"ceiling_mw": 4},
    "feeds": {"x": {"rating_mw": 1.585}},
    "buildings": {
        "a": {"racks": 11, "cooling": "facility", "rating_mw": 1.798, "feeds": ["x"]}
        | {"ups": {"power_mw": 2.201, "carries_cooling": True, "charge_share": 0.25}}
    },
    "weather": {"dry_bulb_c": 20},
    "jobs": {"p": {"period_s": 9, "checkpoint_every_s": 200}},
    "controller": {"kind": "three-band"},
    "events": [{"kind": "utility_loss", "at_s": 168, "duration_s": 200}],
}

SLOW_RELAY = {
    "run": {"duration_s": 60, "step_s": 0.05},
    "site": {"ceiling_mw": 6},
    "buildings": {"a": {"racks": 28}},
    "jobs": {"one": {"synchronised": False}},
    "generators": {
        "g": {"count": 3, "power_mw": 2, "dispatch_mw": 2}
        | {"under_frequency_hz": 59.4, "trip_delay_s": 900}
    },
    "events": [{"kind": "utility_loss", "at_s": 40}],
}

UPS_JUST_OVERLOADED = {
    "run": {"duration_s": 120, "step_s": 0.1},
    "site": {"ceiling_mw": 5},
    "buildings": {
        "a": {"racks": 13, "cooling": "none", "ups": {"power_mw": 1.85, "energy_mwh": 3}}
    },
    "jobs": {"p": {}},
    "events": [{"kind": "utility_loss", "at_s": 60}],
}


@pytest.mark.parametrize(
    "tables",
    [
        HUNTS_AFTER_A_CHECKPOINT,
        HUNTS_BY_CHANCE,
        CHECKPOINTS_IN_A_RECHARGE,
        SLOW_RELAY,
        UPS_JUST_OVERLOADED,
    ],
)
def test_the_threat_is_the_first_failure_of_a_longer_run(tables):
    short = powerctl.run(powerctl.load(tables)).summary
    failure = powerctl.run(powerctl.load(tables, {"run.duration_s": 2400})).summary["failures"][0]
    assert short["holds"] and not short["sustained"]
    threat = short["outlook"]["threats"][0]
    assert threat["kind"] == failure["kind"]
    assert short["duration_s"] + threat["in_s"] == pytest.approx(failure["at_s"], abs=0.5)


def test_a_site_with_room_is_watched_only_briefly(site):
    assert powerctl.run(site()).summary["outlook"]["watched_s"] < 300


@pytest.mark.parametrize("battery_kwh", [3.3, 20])
def test_what_follows_a_trip_is_timed_from_the_site_as_the_trip_leaves_it(site, battery_kwh):
    keys = {"feeds": {"f": {"rating_mw": 1.9}, "h": {"rating_mw": 3}}, "run.step_s": 0.1}
    keys |= {"buildings.hall": {"racks": 16, "cooling": "facility", "feeds": ["f", "h"]}}
    keys |= {"rack_battery.energy_kwh": battery_kwh}

    def summary(duration_s):
        lost = {"kind": "feed_loss", "target": "h", "at_s": 40}
        return powerctl.run(site(keys | {"run.duration_s": duration_s}, lost, exact=False)).summary

    trip, dropped = summary(1500)["failures"]
    for duration_s in (60, 71, 82, 93):
        assert duration_s < trip["at_s"]
        times_s = {
            each["kind"]: duration_s + each["in_s"]
            for each in summary(duration_s)["outlook"]["threats"]
        }
        assert times_s["racks_dropped"] == pytest.approx(dropped["at_s"], rel=0.03)
        assert times_s["draining"] == pytest.approx(dropped["at_s"], rel=0.03)


@pytest.mark.parametrize("every_s", [320, 336, 350, 370])
def test_a_store_is_spent_though_each_checkpoint_lifts_it_for_a_while(every_s):
    job = {"period_s": 9.6037, "compute_share": 0.5845, "swing": 0.3501, "checkpoint_s": 16.283}
    tables = {"run": {"duration_s": 90, "step_s": 0.25}, "site": {"ceiling_mw": 2.3548}}
    tables |= {"buildings": {"hall": {"racks": 16, "cooling": "none"}}}
    tables |= {"jobs": {"a": job | {"checkpoint_every_s": every_s}}}
    tables["site_storage"] = {"energy_mwh": 0.005067, "power_mw": 0.14428}
    longer = powerctl.run(powerctl.load(tables, {"run.duration_s": 2000})).timeseries
    assert longer.site_storage_soc.median() < 0.05
    assert powerctl.run(powerctl.load(tables)).summary["stores"]["site_storage"]["draining"]


def test_batteries_that_fall_only_once_another_jobs_are_spent_count_too():
    a = {"racks": 10, "period_s": 4.3298, "compute_share": 0.7455, "swing": 0.1492}
    b = {"priority": 2, "period_s": 11.3677, "compute_share": 0.6108, "swing": 0.3454}
    tables = {
        "run": {"duration_s": 86, "step_s": 0.25, "seed": 23093},
        "site": {"ceiling_mw": 2.2365},
        "buildings": {"hall": {"racks": 16, "cooling": "none", "row_rating_kw": 886.86}},
        "jobs": {"a": a, "b": b},
        "capacitor": {"energy_kj": 55.33},
        "rack_battery": {"charge_kw": 1.532, "spike_share": 0.03866},
        "site_storage": {"energy_mwh": 0.03147, "power_mw": 0.1969},
        "controller": {"kind": "three-band"},
    }
    longer = powerctl.run(powerctl.load(tables, {"run.duration_s": 3000})).timeseries
    spent_s = longer.time_s[longer.rack_battery_soc < 0.702].min()
    battery = powerctl.run(powerctl.load(tables)).summary["stores"]["rack_battery"]
    assert battery["draining"] and 86 + battery["empty_in_s"] == pytest.approx(spent_s, rel=0.1)


@pytest.mark.parametrize(("every_s", "duration_s"), [(60, 90), (60, 600), (100, 90)])
def test_rack_batteries_that_checkpoints_drain_are_spent_when_it_says(every_s, duration_s):
    site = powerctl.load(
        {
            "run": {"duration_s": duration_s, "step_s": 0.2},
            "site": {"ceiling_mw": 10},
            "buildings": {"hall": {"racks": 16}},
            "jobs": {"a": {"period_s": 10, "checkpoint_every_s": every_s}},
            "rack_battery": {},
            "controller": {"kind": "none"},
        }
    )
    said_s = powerctl.run(site).summary["stores"]["rack_battery"]["empty_in_s"]
    series = powerctl.run(powerctl.load(site, {"run.duration_s": 3000})).timeseries
    spent = series[series.rack_battery_soc < site.rack_battery.reserve_share + 0.001]
    assert said_s == pytest.approx(spent.time_s.iloc[0] - duration_s, abs=every_s)


@pytest.mark.parametrize("outage_s", [1500, 2000])
def test_a_rare_checkpoint_in_an_outage_spares_the_ups(outage_s):
    """Its battery lasts 23 min of steady training, and 25 min with the checkpoint."""
    ups = {"power_mw": 2, "energy_mwh": 0.42}
    site = powerctl.load(
        {
            "run": {"duration_s": 60, "step_s": 0.25},
            "site": {"ceiling_mw": 5},
            "buildings": {"a": {"racks": 8, "cooling": "none", "ups": ups}},
            "jobs": {"p": {"checkpoint_every_s": 800, "checkpoint_s": 300}},
            "events": [{"kind": "utility_loss", "at_s": 30, "duration_s": outage_s}],
        }
    )
    threats = powerctl.run(site).summary["outlook"]["threats"]
    failed = powerctl.run(powerctl.load(site, {"run.duration_s": 2400})).summary["failures"]
    assert bool(failed) == bool(threats) == (outage_s == 2000)
    if failed:
        assert 60 + threats[0]["in_s"] == pytest.approx(failed[0]["at_s"], abs=2)


@pytest.mark.parametrize("ceiling_mw", [1.08, 1.11])
def test_a_burst_before_the_peak_of_demand_gives_the_time(ceiling_mw):
    serve = {"preset": "inference", "utilisation": 0.5, "burst_share": 0.15}
    site = powerctl.load(
        {
            "run": {"duration_s": 30, "step_s": 0.25},
            "site": {"ceiling_mw": ceiling_mw},
            "buildings": {"a": {"racks": 8, "cooling": "none"}},
            "jobs": {"serve": serve},
            "controller": {"kind": "none"},
        }
    )
    [threat] = powerctl.run(site).summary["outlook"]["threats"]
    [failed] = powerctl.run(powerctl.load(site, {"run.duration_s": 3600})).summary["failures"]
    assert 30 + threat["in_s"] == pytest.approx(failed["at_s"], abs=0.5)


def test_a_burst_gives_the_time_of_a_threat_that_the_present_demand_would_bring_later(site):
    """The ceiling is cut in 50 min, but a burst goes over it long before that."""
    serve = {"preset": "inference", "utilisation": 0.5, "burst_share": 0.15}
    keys = {"jobs.pretrain": serve, "buildings.hall.cooling": "none", "run.step_s": 0.25}
    meter_mw = powerctl.run(site(keys | {"run.duration_s": 2000})).timeseries.grid_mw
    keys |= {"site.ceiling_mw": (meter_mw.max() + meter_mw[:160].max()) / 2}
    cut = {"kind": "ceiling", "at_s": 1, "notice_s": 3000, "ceiling_mw": 0.1}
    [threat] = powerctl.run(site(keys, cut)).summary["outlook"]["threats"]
    [failed] = powerctl.run(site(keys | {"run.duration_s": 2000}, cut)).summary["failures"]
    assert 40 + threat["in_s"] == pytest.approx(failed["at_s"], abs=0.5)


@pytest.mark.parametrize("lasts_s", [3000, 5000, 20_000])
def test_what_follows_an_event_of_hours_is_tried(site, lasts_s):
    """A second job starts in the first one's pause, and there is no room for both."""
    keys = {
        "jobs.pretrain.racks": 8,
        "jobs.late": {"racks": 8, "start_s": 20},
        "site.ceiling_mw": 1.9,
    }
    keys |= {"run.step_s": 1, "buildings.hall.cooling": "none", "sensors.poll_s": 60}
    pause = {"kind": "pause_job", "target": "pretrain", "at_s": 5, "duration_s": lasts_s}
    summary = powerctl.run(site(keys, pause)).summary
    [threat] = summary["outlook"]["threats"]
    assert summary["holds"] and threat["kind"] == "over_ceiling"
    assert 40 + threat["in_s"] == pytest.approx(5 + lasts_s, abs=10)


@pytest.mark.parametrize(
    ("weather", "cooling", "rise_k"),
    [
        ({"kind": "heat-wave", "wave_rise_k": 10, "daily_range_k": 0}, "facility", 10),
        ({"kind": "heat-wave", "wave_start_s": 600, "daily_range_k": 0}, "aalc", 6),
        ({"kind": "design-day", "daily_range_k": 12}, "facility", 12),
        ({"file": "w.csv"}, "facility", 16),
        ({"kind": "heat-wave"}, "none", None),
        ({}, "facility", None),
    ],
)
def test_it_says_how_much_warmer_the_weather_that_it_held_would_get(
    site, tmp_path, weather, cooling, rise_k
):
    rows = (f"2026-07-15 {hour:02}:00,{20 + 16 * (hour == 14)}\n" for hour in range(24))
    (tmp_path / "w.csv").write_text("time,dry_bulb_c\n" + "".join(rows))
    weather = {name: str(tmp_path / e) if name == "file" else e for name, e in weather.items()}
    keys = {"weather": weather, "buildings.hall.cooling": cooling}
    keys["run.start_time"] = "2026-07-15T03:00:00"  # when a design day is coolest
    assumes = powerctl.run(site(keys)).summary["outlook"]["assumes"]
    assert f"up to {rise_k} K warmer" in assumes if rise_k else assumes is None


@pytest.mark.parametrize(("every_s", "duration_s"), [(300, 100), (300, 2000), (700, 2000)])
def test_a_long_ceiling_window_counts_the_checkpoints_in_it(site, every_s, duration_s):
    job = {"jobs.pretrain.checkpoint_every_s": every_s, "jobs.pretrain.checkpoint_s": 100}
    keys = job | {"site.ceiling_window_s": 900, "run.step_s": 1, "sensors.poll_s": 60}
    keys |= {"buildings.hall.cooling": "none"}
    grid_mw = powerctl.run(site(keys | {"run.duration_s": 6000})).timeseries.grid_mw
    scenario = site(keys | {"run.duration_s": duration_s})
    found_mw = powerctl.size_key(scenario, "site.ceiling_mw", 1, 3)["value"]
    assert 1 <= found_mw / grid_mw.rolling(900).mean().max() < 1.015


@pytest.mark.parametrize("energy_mwh", [0.027, 0.029, 0.03084, 0.033, 0.036, 0.04])
def test_a_store_that_sinks_to_its_floor_is_spent_whenever_it_gets_there(
    site, tmp_path, energy_mwh
):
    rows = (f"{at / 10},{6 if at % 60 < 40 else 4}\n" for at in range(1200))
    (tmp_path / "m.csv").write_text("time_s,power_mw\n" + "".join(rows))
    keys = {"jobs.pretrain": {"trace": str(tmp_path / "m.csv"), "trace_scope": "site"}}
    keys |= {"site_storage": {"power_mw": 1.047, "energy_mwh": energy_mwh}, "run.step_s": 0.05}
    keys |= {"site.ceiling_mw": 5.6, "run.duration_s": 120, "sensors.poll_s": 60}
    longer = powerctl.run(site(keys | {"run.duration_s": 4000})).timeseries
    assert longer.site_storage_soc.iloc[-5000:].max() < 0.05
    assert powerctl.run(site(keys)).summary["stores"]["site_storage"]["draining"]


@pytest.fixture
def slow_log(tmp_path):
    """Four minutes of training that ease off for the last half minute, which makes windows long."""
    watts = (100 if t >= 210 else 700 if t % 6 < 4 else 300 for t in range(241))
    rows = "".join(f"{t},{each}\n" for t, each in enumerate(watts))
    (tmp_path / "log.csv").write_text("time_s,power_w\n" + rows)
    return {"trace": str(tmp_path / "log.csv"), "trace_scope": "gpu", "trace_limit_w": 700}


@pytest.mark.parametrize("lasts_s", [3100, 3300])
def test_standby_generators_that_stop_are_not_taken_to_be_slowing_down(site, slow_log, lasts_s):
    keys = {"jobs.pretrain": slow_log, "run.step_s": 0.5, "buildings.hall.cooling": "none"}
    keys |= {"buildings.hall.ups.power_mw": 3, "buildings.hall.standby.power_mw": 8}
    loss = {"kind": "utility_loss", "at_s": 5, "duration_s": lasts_s}
    assert powerctl.run(site(keys, loss)).summary["outlook"]["threats"] == []


def test_a_long_outage_is_not_ended_while_its_chillers_are_still_catching_up(site):
    """They restart on warm water and run flat out for a while, which the meter never sees."""
    keys = {
        "buildings.hall": {"racks": 24, "platform": "hgx-h100", "cooling": "air"},
        "buildings.hall.ups": {"power_mw": 1.2, "charges_on_standby": True},
        "buildings.hall.standby.power_mw": 3,
        "jobs.pretrain.swing": 0,
        "weather.dry_bulb_c": 35,
        "run.step_s": 1,
    }
    loss = {"kind": "utility_loss", "at_s": 5, "duration_s": 5400}
    whole = powerctl.run(site(keys | {"run.duration_s": 9000}, loss)).summary
    keys["site.ceiling_mw"] = 1.02 * whole["grid_peak_mw"]
    assert powerctl.run(site(keys, loss)).summary["sustained"]


def test_batteries_that_are_recharging_do_not_count_as_spent_beside_some_that_fall(tmp_path):
    """An outage leaves them all near their reserve. Only those of the logged job go on falling."""
    watts = (120 if 1500 < t < 1620 else 660 if t % 60 < 42 else 300 for t in range(2400))
    rows = "".join(f"{t / 10},{each}\n" for t, each in enumerate(watts))
    (tmp_path / "log.csv").write_text("time_s,power_w\n" + rows)
    log = {"trace": str(tmp_path / "log.csv"), "trace_scope": "gpu", "trace_limit_w": 700}
    scenario = powerctl.load(
        {
            "run": {"duration_s": 300, "step_s": 0.1},
            "site": {"ceiling_mw": 5},
            "buildings": {
                "new": {"racks": 20, "cooling": "none"},
                "old": {"racks": 12, "cooling": "none", "platform": "catalina"},
            },
            "jobs": {
                "pre": {"buildings": ["new"], "period_s": 5, "checkpoint_every_s": 900},
                "logged": log | {"buildings": ["old"]},
            },
            "controller": {"kind": "none"},
            "sensors": {"poll_s": 60},
            "rack_battery": {"power_kw": 150, "energy_kwh": 25},
            "events": [{"kind": "utility_loss", "at_s": 200, "duration_s": 240}],
        }
    )
    long = powerctl.run(powerctl.load(scenario, {"run.duration_s": 21_600})).summary
    battery = long["stores"]["rack_battery"]
    assert long["holds"] and battery["soc_end"] > battery["soc_min"] + 0.03
    assert powerctl.run(scenario).summary["sustained"]


@pytest.mark.parametrize(("energy_kwh", "lasts_s"), [(160, 6000), (320, 10_800)])
def test_rack_batteries_that_outlast_the_watch_but_not_the_outage_are_timed(
    site, energy_kwh, lasts_s
):
    keys = {"jobs.pretrain.swing": 0, "buildings.hall.cooling": "none", "run.step_s": 0.5}
    keys["rack_battery"] = {"energy_kwh": energy_kwh, "power_kw": 200}
    loss = {"kind": "utility_loss", "at_s": 5, "duration_s": lasts_s}
    threats = powerctl.run(site(keys, loss)).summary["outlook"]["threats"]
    long = powerctl.run(site(keys | {"run.duration_s": lasts_s}, loss)).summary
    [dropped] = [each for each in threats if each["kind"] == "racks_dropped"]
    assert 40 + dropped["in_s"] == pytest.approx(long["failures"][0]["at_s"], rel=0.01)


@pytest.mark.parametrize("duration_s", [120, 600, 3600])
def test_racks_of_one_job_on_either_side_of_a_threshold_do_not_all_drain(duration_s):
    site = {
        "run": {"duration_s": duration_s, "step_s": 0.2},
        "site": {"ceiling_mw": 5},
        "buildings": {"a": {"racks": 16}},
        "jobs": {"t": {}},
        "gpu": {"spread_share": 0.03},
        "rack_battery": {"threshold_kw": 121.5, "energy_kwh": 0.4},
    }
    result = powerctl.run(powerctl.load(site))
    assert result.series.column("rack_battery_soc").min() > 0.8
    assert result.summary["sustained"] and "their reserve" in result.summary["outlook"]["assumes"]


def test_a_store_that_two_drifting_jobs_keep_near_empty_is_spent():
    site = {
        "run": {"duration_s": 326, "step_s": 0.25, "seed": 31000},
        "site": {"ceiling_mw": 2.3745},
        "buildings": {"hall": {"racks": 16, "cooling": "facility"}},
        "jobs": {
            "a": {"racks": 10, "priority": 2, "period_s": 6.2235, "compute_share": 0.78529}
            | {"swing": 0.2494, "checkpoint_every_s": 120.53, "checkpoint_s": 14.977},
            "b": {"period_s": 6.6539, "compute_share": 0.64107, "swing": 0.27417}
            | {"checkpoint_every_s": 763.18, "checkpoint_s": 7.1691},
        },
        "weather": {"dry_bulb_c": 22.011},
        "site_storage": {"energy_mwh": 0.0043492, "power_mw": 0.12718},
        "controller": {"kind": "three-band"},
    }
    series = powerctl.run(powerctl.load(site, {"run.duration_s": 3600})).timeseries
    assert series.site_storage_soc[series.time_s > 1800].median() < 0.05
    empty_s = series.time_s[series.site_storage_soc < 0.002].min() - 326
    store = powerctl.run(powerctl.load(site)).summary["stores"]["site_storage"]
    assert store["draining"] and store["empty_in_s"] == pytest.approx(empty_s, rel=0.35)


@pytest.mark.parametrize("every_s", [267.15, None])
def test_rack_batteries_that_fall_only_while_two_jobs_are_in_step_are_sustained(every_s):
    site = {
        "run": {"duration_s": 329, "step_s": 0.25, "seed": 32106},
        "site": {"ceiling_mw": 1.8044},
        "buildings": {"hall": {"racks": 16, "cooling": "facility"}},
        "jobs": {
            "a": {"racks": 10, "priority": 2, "period_s": 5.2496, "compute_share": 0.59498}
            | {"swing": 0.34725, "checkpoint_every_s": every_s, "checkpoint_s": 17.922},
            "b": {"priority": 2, "period_s": 5.4233, "compute_share": 0.64704, "swing": 0.18288},
        },
        "weather": {"dry_bulb_c": 19.247},
        "rack_battery": {"charge_kw": 7.4502, "spike_share": 0.045549},
        "site_storage": {"energy_mwh": 0.080914, "power_mw": 1.003},
        "controller": {"kind": "three-band"},
    }
    longer = powerctl.run(powerctl.load(site, {"run.duration_s": 7200}))
    assert longer.summary["holds"] and longer.timeseries.rack_battery_soc.min() > 0.95
    assert powerctl.run(powerctl.load(site)).summary["sustained"]


def test_a_breach_that_few_checkpoints_bring_is_told_as_rare_and_is_no_size():
    site = {
        "run": {"duration_s": 135, "step_s": 0.25, "seed": 31141},
        "site": {"ceiling_mw": 1.8653315618624968},
        "buildings": {"hall": {"racks": 16, "cooling": "none"}},
        "jobs": {
            "a": {"period_s": 10.398023535403475, "compute_share": 0.7254872549513338}
            | {"swing": 0.20758654486135547, "checkpoint_every_s": 579.32176062295}
            | {"checkpoint_s": 8.980159434402047}
        },
    }
    (failure,) = powerctl.run(powerctl.load(site, {"run.duration_s": 18000})).summary["failures"]
    assert failure["at_s"] > 135 + 4 * 3600
    summary = powerctl.run(powerctl.load(site)).summary
    assert summary["sustained"] and "likely to do so some time" in summary["outlook"]["assumes"]
    trial = Trial(Case("scenario", 0), summary)
    assert not trial.passes and trial.binding()["kind"] == "over_ceiling"


@pytest.mark.parametrize("energy_mwh", [0.0122, 0.02])
def test_a_store_that_gains_between_checkpoints_and_loses_more_at_each_drains(energy_mwh):
    site = {
        "run": {"duration_s": 187, "step_s": 0.25},
        "site": {"ceiling_mw": 2.55},
        "buildings": {"hall": {"racks": 16, "cooling": "none"}},
        "jobs": {
            "a": {"period_s": 7.1, "compute_share": 0.84, "swing": 0.11}
            | {"checkpoint_every_s": 179.3, "checkpoint_s": 16.9}
        },
        "rack_battery": {"charge_kw": 7.85, "spike_share": 0.048},
        "site_storage": {"energy_mwh": energy_mwh, "power_mw": 0.0882},
        "controller": {"kind": "none"},
    }
    series = powerctl.run(powerctl.load(site, {"run.duration_s": 10800})).timeseries
    empty_s = series.time_s[series.site_storage_soc < 0.002].min() - 187
    store = powerctl.run(powerctl.load(site)).summary["stores"]["site_storage"]
    assert store["draining"] and store["empty_in_s"] == pytest.approx(empty_s, rel=0.2)


@pytest.mark.parametrize("lasts_s", [4000, 7200])
def test_a_store_that_refills_after_a_long_cut_is_not_on_the_edge(lasts_s):
    """The cut takes about 0.4 MW from a store that holds 120 MWh."""
    tables = {
        "run": {"duration_s": 180, "step_s": 0.25},
        "site": {"ceiling_mw": 2.5, "ceiling_window_s": 10},
        "buildings": {"a": {"racks": 16}},
        "jobs": {"t": {"checkpoint_every_s": 900, "checkpoint_s": 30}},
        "controller": {"kind": "none"},
        "site_storage": {"power_mw": 10, "energy_mwh": 200},
        "events": [{"kind": "ceiling", "at_s": 100, "ceiling_mw": 1.8, "duration_s": lasts_s}],
    }
    summary = powerctl.run(powerctl.load(tables)).summary
    assert summary["sustained"] and not summary["outlook"]["marginal"]


BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "sustained.py"))


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(37024, id="a tray whose mean charge wanders"),
        pytest.param(37229, id="a tray that swings from empty to full"),
        pytest.param(37084, id="a store that one checkpoint seems to refill"),
        pytest.param(37213, id="rack batteries whose fall slows as some reach their reserve"),
        pytest.param(38002, id="a steady drain that two drifting jobs hide"),
        pytest.param(38016, id="a store that checkpoints refill only in part"),
        pytest.param(38196, id="a store that empties after the first windows"),
        pytest.param(39193, id="a breaker that a long spell of hunting trips after three hours"),
        pytest.param(39200, id="a small store that its taper keeps just off its floor"),
    ],
)
def test_a_random_site_is_judged_as_four_hours_show_it(seed):
    scenario = BENCHMARK["random_site"](seed)
    assert powerctl.run(scenario).summary["sustained"] == (not BENCHMARK["gives_way"](scenario))


def test_a_breaker_that_hunting_nearly_trips_is_pointed_out():
    """A run of a day trips it after 20 hours, which is past any watch."""
    scenario = powerctl.load(BENCHMARK["random_site"](39193), {"buildings.hall.row_rating_kw": 823})
    summary = powerctl.run(scenario).summary
    assert summary["sustained"] and "close to a trip" in summary["outlook"]["assumes"]
