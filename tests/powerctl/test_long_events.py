"""Events and ramps of hours, against runs that last past them."""

import pytest

import powerctl
from powerctl.outlook import allowance

RUN_S, LASTS_S = 120, 7200
MORNING = {
    "run": {"duration_s": RUN_S, "step_s": 1, "start_time": "2026-07-15T07:00:00"},
    "site": {"ceiling_mw": 2, "ceiling_window_s": 30},
    "buildings": {"a": {"racks": 8, "cooling": "none"}},
    "jobs": {"serve": {"preset": "inference", "utilisation": 0.6}},
    "controller": {"kind": "none", "period_s": 60},
    "sensors": {"poll_s": 60},
    "events": [{"kind": "ceiling", "at_s": 30, "ceiling_mw": 2, "duration_s": LASTS_S}],
}
TRAINING = MORNING | {"jobs": {"serve": {"swing": 0}}}
WHOLE = {"run.duration_s": LASTS_S + 300}


@pytest.fixture(scope="module")
def meter_mw():
    series = powerctl.run(powerctl.load(MORNING, WHOLE)).timeseries
    return series.grid_mw.rolling(30).mean()[60:LASTS_S]


def curtailed(meter_mw, store_share):
    """The cut is to the mean load, with that share of the energy that the load needs above it."""
    ceiling_mw = meter_mw.mean()
    keys = {"events.0.ceiling_mw": ceiling_mw, "site_storage.power_mw": 1}
    keys |= {"site_storage.margin_share": 0.01, "site_storage.target_soc": 1}
    needed_mwh = (meter_mw - 0.99 * ceiling_mw).clip(lower=0).sum() / 3600
    return keys | {"site_storage.energy_mwh": store_share * needed_mwh}


def cut_under_the_peak(meter_mw, share=0.995):
    return {"events.0.ceiling_mw": share * meter_mw.max()}


def verdicts(keys, site=MORNING):
    short, whole = (powerctl.run(powerctl.load(site, keys | each)) for each in ({}, WHOLE))
    assert short.summary["holds"]
    return short.summary["outlook"], whole.summary["failures"]


@pytest.mark.parametrize("with_store", [False, True])
def test_demand_that_rises_in_a_cut_fails_when_a_longer_run_does(meter_mw, with_store):
    keys = curtailed(meter_mw, 0.5) if with_store else cut_under_the_peak(meter_mw)
    outlook, [failed] = verdicts(keys)
    times_s = {each["kind"]: RUN_S + each["in_s"] for each in outlook["threats"]}
    assert times_s["over_ceiling"] == pytest.approx(failed["at_s"], abs=1)


@pytest.mark.parametrize("with_store", [False, True])
def test_a_site_that_lasts_through_a_cut_is_sustained(meter_mw, with_store):
    keys = curtailed(meter_mw, 1.15) if with_store else cut_under_the_peak(meter_mw, 1.005)
    outlook, failures = verdicts(keys)
    assert not failures and not outlook["threats"]
    assert "cut short" not in outlook["assumes"]


@pytest.mark.parametrize("with_store", [False, True])
def test_an_event_too_long_to_play_is_tried_at_its_busiest(meter_mw, monkeypatch, with_store):
    monkeypatch.setattr(allowance, "PLAYED_RUNS", 0)
    keys = curtailed(meter_mw, 0.7) if with_store else cut_under_the_peak(meter_mw)
    outlook, failures = verdicts(keys)
    assert failures and "busiest demand throughout" in outlook["assumes"]
    assert RUN_S + outlook["threats"][0]["in_s"] <= 30 + LASTS_S


def test_a_ceiling_that_falls_for_hours_is_followed_down():
    keys = {"events.0.ramp_s": LASTS_S, "events.0.ceiling_mw": 0.7, "events.0.duration_s": None}
    outlook, [failed] = verdicts(keys, TRAINING)
    [threat] = outlook["threats"]
    assert failed["at_s"] > RUN_S + 3600
    assert RUN_S + threat["in_s"] == pytest.approx(failed["at_s"], abs=1)


@pytest.mark.parametrize(("lasts_s", "missed"), [(LASTS_S, True), (16 * 3600, False)])
@pytest.mark.slow
def test_only_an_event_with_no_peak_in_it_is_said_to_miss_the_peak(lasts_s, missed):
    summary = powerctl.run(powerctl.load(MORNING, {"events.0.duration_s": lasts_s})).summary
    assert ("were not tried at it" in summary["outlook"]["assumes"]) == missed


SLOW_START = {"jobs.serve.start_s": 60, "jobs.serve.ramp_s": 6000}
PAUSE = {"kind": "pause_job", "at_s": 30}
FAULT = {"kind": "interruption", "target": "a", "radius": "job", "at_s": 63}
SLOW_RISES = {
    "a ramp": (SLOW_START, []),
    "a ramp of inference": (SLOW_START, []),
    "a pause and a ramp": (
        {"jobs.serve.start_s": 25, "jobs.serve.ramp_s": 3000},
        [PAUSE | {"duration_s": 2700}],
    ),
    "a pause that ends with the hour": ({"jobs.serve.ramp_s": 20}, [PAUSE | {"duration_s": 3685}]),
    "a staggered restart": ({"jobs.serve.restart_stagger_s": 6000}, [FAULT]),
    "a late restart": ({"jobs.serve.restart_s": 5000}, [FAULT]),
    "the GPU floor": ({"jobs.serve.start_s": 60, "gpu_floor.ramp_up_w_per_s": 0.2}, []),
}


@pytest.mark.parametrize("rise", SLOW_RISES)
def test_a_load_that_is_still_rising_after_an_hour_is_followed_up(rise):
    """The ceiling is cut while the job is down, and leaves no room for its full load."""
    keys, events = SLOW_RISES[rise]
    site, ceiling_mw = (MORNING, 0.8) if "inference" in rise else (TRAINING, 1.05)
    cut = {"kind": "ceiling", "at_s": 100, "ceiling_mw": ceiling_mw}
    outlook, [failed] = verdicts(keys | {"events": [cut, *events]}, site)
    assert failed["at_s"] > RUN_S + 3600
    assert RUN_S + outlook["threats"][0]["in_s"] == pytest.approx(failed["at_s"], abs=1)


def test_a_ramp_too_long_to_play_is_named(monkeypatch):
    monkeypatch.setattr(allowance, "PLAYED_RUNS", 0)
    summary = powerctl.run(powerctl.load(TRAINING, SLOW_START | {"events": []})).summary
    assert "outlasts the time watched" in summary["outlook"]["assumes"]


def test_fabric_that_loses_its_ups_is_a_threat_though_the_racks_ride_through():
    keys = {"buildings.a.ups": {"power_mw": 1.5, "energy_mwh": 0.1}, "rack_battery": {}}
    keys |= {"events": [{"kind": "utility_loss", "at_s": 30, "duration_s": 3000}]}
    empty_s = verdicts(keys)[1][0]["at_s"]
    keys["events"][0]["duration_s"] = empty_s - 20
    outlook, [failed] = verdicts(keys)
    emptied, threat = outlook["threats"]
    assert emptied["kind"] == "ups_empty" and threat["kind"] == failed["kind"] == "unserved"
    assert RUN_S + threat["in_s"] == pytest.approx(failed["at_s"], abs=1)


BIG_TANK = {
    "buildings.a.cooling": "facility",
    "cooling.facility.tank_s": 600,
    "weather.dry_bulb_c": 38,
    "site.min_throughput": 0.995,
    "events": [{"kind": "fan_failure", "target": "a", "at_s": 10}],
}


@pytest.mark.slow
def test_water_that_warms_for_over_an_hour_is_watched_until_racks_throttle():
    outlook, [failed] = verdicts(BIG_TANK, TRAINING)
    [threat] = outlook["threats"]
    assert threat["kind"] == failed["kind"] == "throughput"
    for share in (0.98, 1.02):
        until = {"run.duration_s": round(RUN_S + share * threat["in_s"])}
        assert powerctl.run(powerctl.load(TRAINING, BIG_TANK | until)).summary["holds"] == (
            share < 1
        )


def test_water_that_is_still_warming_when_the_watch_ends_is_named(monkeypatch):
    monkeypatch.setattr(allowance, "PLAYED_RUNS", 0)
    summary = powerctl.run(powerctl.load(TRAINING, BIG_TANK)).summary
    assert "still heating up" in summary["outlook"]["assumes"]


def test_a_store_that_drains_only_until_a_slow_meter_catches_up_is_not_spent():
    """The step is under 0.8 MW, so the ramp takes under ΔP² ÷ 2R = 0.9 MWh of the 1.2 in store."""
    store = {"power_mw": 2, "energy_mwh": 2, "ramp_mw_per_s": 1e-4}
    keys = {"site_storage": store, "jobs.serve.start_s": 30, "events": []}
    series = powerctl.run(powerctl.load(TRAINING, keys | {"run.duration_s": 12_000})).timeseries
    assert 0.1 < series.site_storage_soc.min() < series.site_storage_soc.iloc[-1]
    assert powerctl.run(powerctl.load(TRAINING, keys)).summary["sustained"]


def test_a_failure_in_an_endless_outage_is_timed_by_demand_as_it_comes():
    ups = {"power_mw": 1.5, "energy_mwh": 0.5}
    keys = {"buildings.a.ups": ups, "events": [{"kind": "utility_loss", "at_s": 30}]}
    outlook, failures = verdicts(keys | {"run.start_time": "2026-07-15T21:00:00"})
    assert RUN_S + outlook["threats"][0]["in_s"] == pytest.approx(failures[0]["at_s"], abs=1)


@pytest.mark.parametrize(("duration_s", "sustained"), [(300, False), (900, False), (1100, True)])
def test_throughput_that_is_under_its_minimum_is_not_sustained_while_it_falls(
    duration_s, sustained
):
    cap = {"kind": "set", "at_s": 10, "key": "controller.gpu_cap_w", "value": 700}
    keys = {"controller.kind": "static", "controller.gpu_cap_w": 1400, "site.min_throughput": 0.9}
    keys |= {"events": [cap | {"duration_s": 1000}], "run.duration_s": duration_s}
    summary = powerctl.run(powerctl.load(TRAINING, keys)).summary
    assert (summary["holds"], summary["sustained"]) == (False, sustained)


@pytest.mark.slow
@pytest.mark.parametrize("ceiling_mw", [3.25, 3.33, 3.35])
def test_a_drain_that_is_slowing_is_watched_until_it_levels_off_or_goes_on(ceiling_mw):
    """At 3.35 MW, the mean load is just what the store's margin and losses leave."""
    site = {
        "run": {"duration_s": 120, "step_s": 0.5},
        "site": {"ceiling_mw": ceiling_mw, "ceiling_window_s": 2},
        "controller": {"kind": "none"},
        "site_storage": {"smoothing_s": 0, "power_mw": 5, "energy_mwh": 1},
        "buildings": {"a": {"racks": 8}, "b": {"racks": 16}},
        "jobs": {"x": {"buildings": ["a"]}, "y": {"buildings": ["b"], "period_s": 9}},
    }
    longer = powerctl.run(powerctl.load(site, {"run.duration_s": 8 * 3600}))
    hours = longer.series.column("site_storage_soc").reshape(8, -1).mean(axis=1)
    drains = hours[-1] < 0.01 or hours[-2] - hours[-1] > 0.01
    assert drains == (ceiling_mw < 3.35)
    outlook = powerctl.run(powerctl.load(site)).summary["outlook"]
    assert (bool(outlook["threats"]), outlook["marginal"]) == (drains, not drains)


@pytest.mark.parametrize("energy_mwh", [0.004, 0.012])
def test_a_failure_that_falling_demand_puts_off_is_timed_so_or_said_to_be_early(energy_mwh):
    """The load is 10 kW over the ceiling as the run ends. The larger store outlasts that."""
    keys = {"run.start_time": "2026-07-15T21:00:00", "jobs.serve.burst_share": 0, "events": []}
    ceiling_mw = powerctl.run(powerctl.load(MORNING, keys)).summary["grid_mean_mw"] - 0.01
    store = {"power_mw": 0.5, "energy_mwh": energy_mwh, "margin_share": 0, "taper_s": 0}
    outlook, failures = verdicts(keys | {"site.ceiling_mw": ceiling_mw, "site_storage": store})
    times_s = {each["kind"]: RUN_S + each["in_s"] for each in outlook["threats"]}
    assert bool(failures) == (energy_mwh == 0.004)
    assert ("a demand that stays high" in str(outlook["assumes"])) == (not failures)
    for each in failures:
        assert times_s["over_ceiling"] == pytest.approx(each["at_s"], abs=1)
        assert times_s["draining"] == pytest.approx(each["at_s"], abs=30)


@pytest.mark.parametrize("events", [[], [{"kind": "chiller_trip", "at_s": 100, "duration_s": 10}]])
@pytest.mark.slow
def test_checkpoints_that_are_in_every_window_count_on_the_way_to_peak_demand(events):
    """The ceiling is halfway between the busiest windows with the checkpoints and without."""
    train = {"racks": 8, "buildings": ["t"], "checkpoint_every_s": 200, "checkpoint_s": 40}
    keys = {"buildings.t": {"racks": 8}, "jobs.train": train, "jobs.serve.buildings": ["a"]}
    keys |= {"buildings.a": {"racks": 4, "platform": "hgx-h100", "cooling": "air"}}
    keys |= {
        "site.ceiling_window_s": 900,
        "events": events,
        "run.start_time": "2026-07-15T14:00:00",
    }
    means_mw = [
        powerctl.run(powerctl.load(MORNING, keys | WHOLE | each))
        .timeseries.grid_mw.rolling(900)
        .mean()
        .max()
        for each in ({}, {"jobs.train.checkpoint_every_s": None})
    ]
    outlook, failures = verdicts(keys | {"site.ceiling_mw": sum(means_mw) / 2})
    assert not failures and not outlook["threats"]


def test_a_breach_after_an_event_of_many_hours_is_not_taken_for_a_rare_one():
    keys = {"jobs.serve.checkpoint_every_s": 700, "site.ceiling_mw": 1}
    keys |= {"events": [{"kind": "ceiling", "ceiling_mw": 2, "at_s": 0, "duration_s": 20000}]}
    whole = powerctl.run(powerctl.load(TRAINING, keys | {"run.duration_s": 20300})).summary
    summary = powerctl.run(powerctl.load(TRAINING, keys)).summary
    assert summary["holds"] and not summary["sustained"]
    in_s = summary["outlook"]["threats"][0]["in_s"]
    assert RUN_S + in_s == pytest.approx(whole["failures"][0]["at_s"], abs=60)
