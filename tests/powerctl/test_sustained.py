import math
from pathlib import Path

import pytest

import powerctl
from powerctl.results.wording import reasons
from powerctl.sizing.cases import storage_cases
from powerctl.sizing.trial import Case, Trial

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORE = {"site_storage.energy_mwh": 0.1, "site_storage.power_mw": 1, "run.duration_s": 600}


def summary(site, keys, *events):
    return powerctl.run(site(STORE | keys, *events, exact=False)).summary


@pytest.fixture(scope="module")
def mean_mw(site):
    return summary(site, {})["grid_mean_mw"]


@pytest.mark.parametrize("duration_s", [500, 560, 580, 600, 640])
def test_a_drain_shows_through_checkpoints(site, mean_mw, duration_s):
    keys = {"site.ceiling_mw": 0.93 * mean_mw, "jobs.pretrain.checkpoint_every_s": 180}
    found = summary(site, keys | {"run.duration_s": duration_s})
    assert found["holds"] and not found["sustained"]


def test_a_drain_that_begins_late_shows(site, mean_mw):
    order = {"kind": "ceiling", "at_s": 555, "notice_s": 5, "ceiling_mw": 0.8 * mean_mw}
    found = summary(site, {"site_storage.margin_share": 0.03}, order)
    assert found["holds"] and not found["sustained"]


@pytest.mark.parametrize("duration_s", range(60, 200, 20))
def test_the_wake_of_a_pause_is_no_drain(site, duration_s):
    pause = {"kind": "pause_job", "at_s": 10, "duration_s": 30}
    assert summary(site, {"run.duration_s": duration_s}, pause)["sustained"]


@pytest.mark.parametrize("duration_s", [60, 120, 200, 300, 600])
def test_the_dimmers_ripple_is_no_drain(site, mean_mw, duration_s):
    keys = {"controller.kind": "dimmer", "site.ceiling_mw": 0.9 * mean_mw}
    keys |= {"jobs.pretrain.period_s": 20, "run.duration_s": duration_s}
    assert summary(site, keys)["sustained"]


@pytest.mark.parametrize("duration_s", range(290, 460, 15))
def test_a_run_that_ends_in_or_after_a_checkpoint_still_shows_its_drain(site, mean_mw, duration_s):
    keys = {"site.ceiling_mw": 0.93 * mean_mw, "run.duration_s": duration_s, "run.step_s": 0.1}
    keys |= {"jobs.pretrain.checkpoint_every_s": 300, "jobs.pretrain.checkpoint_s": 30}
    assert not summary(site, keys)["sustained"]


def test_a_run_that_ends_in_a_restart_still_shows_its_drain(site, mean_mw):
    keys = {"site.ceiling_mw": 0.93 * mean_mw, "run.step_s": 0.1}
    fault = {"kind": "interruption", "at_s": 300, "duration_s": 400}
    assert not summary(site, keys, fault)["sustained"]


def test_an_inverter_too_small_for_the_swing_drains_with_no_ceiling_near(site):
    """Flat out both ways, it gives for 70 % of each step and takes for 30 %."""
    keys = {"site_storage.power_mw": 0.05, "run.duration_s": 200}
    store = summary(site, keys)["stores"]["site_storage"]
    drain_mw = 0.05 * (0.7 / 0.92**0.5 - 0.3 * 0.92**0.5)
    assert store["empty_in_s"] == pytest.approx(store["soc_end"] * 0.1 * 3600 / drain_mw, rel=0.05)


def test_a_store_that_is_settling_lower_is_not_draining(site):
    keys = {"site_storage.power_mw": 0.4, "run.step_s": 0.1}
    early, late = (summary(site, keys | {"run.duration_s": each}) for each in (150, 7200))
    assert (
        0.3
        < late["stores"]["site_storage"]["soc_min"]
        < early["stores"]["site_storage"]["soc_min"] - 0.01
    )
    assert early["sustained"] and late["sustained"]


def test_no_store_is_large_enough_for_a_mean_over_the_ceiling(site, mean_mw):
    keys = {"site.ceiling_mw": 0.99 * mean_mw, "site_storage.energy_mwh": 1000}
    assert not summary(site, keys)["sustained"]


def test_a_battery_that_recharges_after_a_utility_loss_is_not_draining(site):
    loss = {"kind": "utility_loss", "at_s": 100, "duration_s": 60}
    assert summary(site, {"rack_battery": {}, "run.duration_s": 200}, loss)["sustained"]


def test_rests_in_a_row_and_other_events_do_not_hide_a_drain(site, mean_mw):
    keys = {"site.ceiling_mw": 0.93 * mean_mw, "run.step_s": 0.1, "site_storage.energy_mwh": 0.3}
    pauses = ({"kind": "pause_job", "at_s": at_s, "duration_s": 30} for at_s in (520, 560))
    assert not summary(site, keys, *pauses, {"kind": "telemetry_loss", "at_s": 595})["sustained"]


def test_a_shaving_battery_is_spent_at_its_reserve_whatever_blip_came_before(site):
    keys = {"rack_battery.threshold_kw": 120, "jobs.pretrain.swing": 0, "run.step_s": 0.1}
    blip = {"kind": "utility_loss", "at_s": 190, "duration_s": 0.1}
    store = summary(site, keys | {"run.duration_s": 200}, blip)["stores"]["rack_battery"]
    cells_kw = (125.24 - 120) / 0.92**0.5
    assert store["empty_in_s"] == pytest.approx(0.3 * 3.3 * 3600 / cells_kw - 200, rel=0.15)


def test_a_full_store_that_gives_without_pause_is_draining(site):
    keys = {"site.ceiling_mw": 2, "jobs.pretrain.swing": 0.2, "buildings.hall.racks": 24}
    keys |= {"site_storage": {"energy_mwh": 1, "power_mw": 2.5, "initial_soc": 1}}
    result = powerctl.run(site(keys | {"run.duration_s": 600, "run.step_s": 0.1}))
    store, given_mw = (
        result.summary["stores"]["site_storage"],
        result.timeseries.site_storage_mw.mean(),
    )
    assert result.summary["holds"] and not result.summary["sustained"]
    assert store["empty_in_s"] == pytest.approx(
        store["soc_end"] * 3600 * 0.92**0.5 / given_mw, rel=0.03
    )


@pytest.mark.parametrize(("pause_s", "sustained"), [(2, False), (60, True)])
@pytest.mark.slow
def test_checkpoints_count_for_the_charge_that_they_give_back(site, mean_mw, pause_s, sustained):
    keys = {"site.ceiling_mw": mean_mw, "run.step_s": 0.1, "run.duration_s": 100}
    keys |= {"jobs.pretrain.checkpoint_every_s": 400, "jobs.pretrain.checkpoint_s": pause_s}
    assert summary(site, keys)["sustained"] == sustained
    assert summary(site, keys | {"run.duration_s": 7200, "run.step_s": 0.5})["holds"] == sustained


def test_a_breaker_on_its_way_to_a_trip_is_named_with_the_time_left(site):
    keys = {"jobs.pretrain.swing": 0, "buildings.hall.row_rating_kw": 950}
    scenario = site(keys | {"buildings.hall.cooling": "none", "run.step_s": 0.1})
    short, longer = (
        powerctl.run(powerctl.load(scenario, {"run.duration_s": each})).summary
        for each in (40, 900)
    )
    (threat,), (trip, *_) = short["outlook"]["threats"], longer["failures"]
    assert short["holds"] and not short["sustained"]
    assert (threat["kind"], threat["where"]) == (trip["kind"], trip["where"])
    assert 40 + threat["in_s"] == pytest.approx(trip["at_s"], abs=1)
    assert "If the run went on, a breaker trips in hall/row-1 in about" in reasons(short)[0]


def test_a_rack_on_its_way_to_a_heat_shutdown_is_not_sustained(site):
    scenario = site({"run.step_s": 0.1}, {"kind": "fan_failure", "at_s": 30})
    short, longer = (
        powerctl.run(powerctl.load(scenario, {"run.duration_s": each})).summary
        for each in (40, 3000)
    )
    assert short["holds"] and not short["sustained"]
    assert 40 + short["outlook"]["threats"][0]["in_s"] == pytest.approx(
        longer["failures"][0]["at_s"], abs=0.2
    )


def test_no_later_event_counts(site):
    assert powerctl.run(site({}, {"kind": "utility_loss", "at_s": 45})).summary["sustained"]


def test_prometheus_is_sustained_wherever_its_run_ends():
    emulator = powerctl.Emulator(powerctl.load("prometheus"))
    for end_s in (30, 205, 227, 310, 350):
        emulator.advance(end_s - emulator.time_s)
        assert emulator.lookahead().outlook()["threats"] == []


def test_judging_leaves_the_run_and_its_controller_alone(site):
    calls = []

    class Counting:
        def step(self, telemetry):
            calls.append(telemetry.time_s)

    result = powerctl.run(site(STORE | {"run.duration_s": 5}), Counting())
    assert (calls, result.series.rows) == ([0, 1, 2, 3, 4], 500)
    assert "could not be run ahead" in result.summary["outlook"]["assumes"]


CUT = {"kind": "ceiling", "at_s": 30, "ceiling_mw": 2}
SMALL_STORE = {"site.ceiling_mw": 2.1, "site_storage": {"power_mw": 1, "energy_mwh": 0.05}}
TRAIN = {"target": "hall/row-2", "work": "upkeep", "domain_s": 300}


def weather(dry_bulb_c, at_s, duration_s):
    keys = {"key": "weather.dry_bulb_c", "value": dry_bulb_c}
    return {"kind": "set", "at_s": at_s, "duration_s": duration_s} | keys


@pytest.mark.parametrize(
    ("keys", "events"),
    [
        ({}, [CUT | {"grace_s": 300}]),
        ({"site.ceiling_mw": 4}, [CUT | {"ramp_s": 300}]),
        (
            SMALL_STORE | {"fleet.rack_repair_s": 300},
            [{"kind": "interruption", "at_s": 30, "radius": "rack"}],
        ),
        ({"site.ceiling_mw": 1.5, "jobs.pretrain.racks": 8, "maintenance.train": TRAIN}, []),
        ({"site.ceiling_mw": 2.45, "weather.dry_bulb_c": 40}, [weather(10, 0, 100)]),
        ({"site.ceiling_mw": 2.45}, [weather(45, 38, 6)]),
        (
            {"controller.kind": "dimmer", "site.min_throughput": 0.9},
            [CUT | {"ceiling_mw": 1.7, "grace_s": 200}],
        ),
    ],
    ids=["grace", "ramp", "repair", "maintenance", "cold spell", "hot blip", "throughput"],
)
def test_what_is_under_way_as_the_run_ends_is_followed_to_its_end(site, keys, events):
    scenario = site({"run.step_s": 0.1, "site.ceiling_window_s": 4} | keys, *events)
    short, longer = (
        powerctl.run(powerctl.load(scenario, {"run.duration_s": each})).summary
        for each in (40, 2000)
    )
    new_kinds = {each["kind"] for each in longer["failures"]} - {
        each["kind"] for each in short["failures"]
    }
    assert short["sustained"] == (
        not new_kinds and longer["over_ceiling_s"] == short["over_ceiling_s"]
    )


def test_an_event_that_outlasts_the_outlook_is_pointed_out(site):
    summary = powerctl.run(site({}, CUT | {"ceiling_mw": 9, "duration_s": 9000})).summary
    assert "was cut short to see what follows" in summary["outlook"]["assumes"]


def test_a_peers_last_command_is_not_taken_to_last(site, tmp_path):
    line = '{"time_s": 39, "peer": "inverter", "site_storage_mw": 0.5}'
    (tmp_path / "commands.jsonl").write_text(line)
    hil = {
        "commands": str(tmp_path / "commands.jsonl"),
        "peers": {"inverter": {"owns": ["site_storage_mw"]}},
    }
    summary = powerctl.run(site(STORE | {"hil": hil, "run.duration_s": 40})).summary
    assert summary["sustained"] and "went back to its firmware" in summary["outlook"]["assumes"]


def after(scenario, duration_s):
    return powerctl.run(powerctl.load(scenario, {"run.duration_s": duration_s}))


@pytest.mark.slow
def test_a_battery_that_only_checkpoints_drain_is_draining(site):
    """After each pause its mean load is low, so it shaves, with too little time to recharge."""
    keys = {"rack_battery": {"spike_share": 0.14, "charge_kw": 1}, "run.step_s": 0.25}
    scenario = site(keys | {"jobs.pretrain": {"checkpoint_every_s": 200, "checkpoint_s": 20}})
    (threat,) = after(scenario, 60).summary["outlook"]["threats"]
    long = after(scenario, 7200).timeseries
    assert (threat["kind"], threat["where"]) == ("draining", "rack_battery")
    assert threat["in_s"] == pytest.approx(
        long.time_s[long.rack_battery_soc < 0.701].min(), rel=0.25
    )


@pytest.mark.parametrize(("room", "sustained"), [(1.01, False), (1.2, True)])
def test_a_site_is_tried_with_one_jobs_batteries_spent(site, room, sustained):
    keys = {"rack_battery": {"spike_share": 0.03, "charge_kw": 1}, "run.step_s": 0.25}
    keys |= {
        "jobs.pretrain.racks": 8,
        "jobs.flat": {"racks": 8, "swing": 0},
        "buildings.hall.cooling": "none",
    }
    shaved_mw = after(site(keys), 60).summary["grid_peak_mw"]
    scenario = site(keys | {"site.ceiling_mw": room * shaved_mw})
    short = after(scenario, 60).summary
    assert (
        short["holds"] and short["sustained"] == after(scenario, 3600).summary["holds"] == sustained
    )
    assert ("batteries of 8 racks" in (short["outlook"]["assumes"] or "")) == sustained


def test_a_site_that_goes_on_failing_is_not_sustained_but_one_that_has_recovered_is(site):
    always = powerctl.run(site({"site.ceiling_mw": 1})).summary
    once = powerctl.run(site({}, CUT | {"at_s": 5, "duration_s": 5, "ceiling_mw": 1})).summary
    assert [(each["holds"], each["sustained"]) for each in (always, once)] == [
        (False, False),
        (False, True),
    ]


@pytest.mark.parametrize(
    ("every_s", "pause_s", "keys", "sustained"),
    [
        (300, 30, {"buildings.hall.row_rating_kw": 910}, True),
        (120, 20, {"buildings.hall.row_rating_kw": 890}, True),
        (120, 20, {"buildings.hall.row_rating_kw": 870}, False),
        (
            60,
            30,
            {"site.ceiling_mw": 1.03, "site_storage": {"power_mw": 0.8, "energy_mwh": 0.02}},
            True,
        ),
    ],
)
def test_the_rest_that_checkpoints_give_counts(site, every_s, pause_s, keys, sustained):
    job = {"checkpoint_every_s": every_s, "checkpoint_s": pause_s}
    small = {"buildings.hall.racks": 8, "run.step_s": 0.25, "sensors.poll_s": 60}
    scenario = site(small | keys | {"jobs.pretrain": job})
    long = after(scenario, 3000).summary
    assert (long["holds"] and long["sustained"]) == sustained
    threats = after(scenario, 60).summary["outlook"]["threats"]
    assert [60 + each["in_s"] for each in threats] == pytest.approx(
        [each["at_s"] for each in long["failures"][:1]], rel=0.2
    )


@pytest.mark.parametrize("at_s", [20, 40, 45, 50])
def test_batteries_in_an_outage_last_until_the_racks_drop(site, at_s):
    keys = {"jobs.pretrain.swing": 0, "rack_battery": {}, "run.duration_s": 60, "run.step_s": 0.1}
    found = powerctl.run(
        site(keys, {"kind": "utility_loss", "at_s": at_s, "duration_s": 100})
    ).summary
    lasts_s = 3.3 * 3600 * 0.92**0.5 / 125.24
    assert found["stores"]["rack_battery"]["empty_in_s"] == pytest.approx(
        at_s + lasts_s - 60, abs=1
    )
    assert found["pue"] is None and "backup" in found["pue_reason"]


@pytest.mark.parametrize(
    ("end_s", "others"),
    [(120, {}), (880, {}), (120, {"checkpoint_every_s": 60, "checkpoint_s": 2})],
)
def test_a_checkpoints_threat_is_timed_and_no_other_jobs_checkpoints_hide_it(site, end_s, others):
    job = {"racks": 14, "swing": 0, "checkpoint_every_s": 900, "checkpoint_s": 60}
    keys = {"jobs.pretrain": job, "jobs.b": {"racks": 2, "swing": 0} | others, "rack_battery": {}}
    scenario = site(keys | {"site.ceiling_mw": 2.47, "run.step_s": 0.25, "sensors.poll_s": 60})
    threat = after(scenario, end_s).summary["outlook"]["threats"][0]
    failure = after(scenario, 1300).summary["failures"][0]
    assert (threat["kind"], end_s + threat["in_s"]) == (
        failure["kind"],
        pytest.approx(failure["at_s"], abs=15),
    )


@pytest.mark.parametrize("spread_share", [0, 0.03])
def test_a_failure_that_waits_on_unlike_batteries_is_not_timed_late(site, spread_share):
    keys = {"jobs.pretrain.racks": 8, "jobs.b": {"racks": 8, "compute_level": 0.7, "swing": 0.2}}
    keys |= {"rack_battery.threshold_kw": 115, "gpu.spread_share": spread_share}
    scenario = site(keys | {"site.ceiling_mw": 2.08, "run.step_s": 0.25, "sensors.poll_s": 60})
    threats = {
        each["kind"]: each["in_s"] for each in after(scenario, 60).summary["outlook"]["threats"]
    }
    left_s = after(scenario, 1500).summary["failures"][0]["at_s"] - 60
    assert 0.7 * left_s < threats["over_ceiling"] < 1.03 * left_s


def test_coolant_that_warms_with_no_fault_is_followed(site):
    keys = {
        "buildings.hall": {"racks": 8, "cooling": "facility"},
        "cooling.facility.chiller": False,
    }
    keys |= {"jobs.pretrain.min_throughput": 0.95, "run.step_s": 0.25, "sensors.poll_s": 60}
    scenario = site(keys, {"kind": "set", "at_s": 50, "key": "weather.dry_bulb_c", "value": 55})
    assert (
        not after(scenario, 60).summary["sustained"] and not after(scenario, 3600).summary["holds"]
    )


@pytest.mark.parametrize(
    ("at_s", "lasts", "in_s"), [(280, {}, 50), (280, {"duration_s": 1800}, 50), (299, {}, 73.75)]
)
def test_a_threat_to_throughput_is_timed_by_the_running_mean(site, at_s, lasts, in_s):
    """At half pace from t, the mean falls to 0.9 at 1.25 t."""
    keys = {"jobs.pretrain": {"speed_by_cap": [[0.5, 0.5], [1, 1]], "min_throughput": 0.9}}
    keys |= {"controller": {"kind": "static", "gpu_cap_w": 1400}, "run.step_s": 0.1}
    cut = {"kind": "set", "at_s": at_s, "key": "controller.gpu_cap_w", "value": 700} | lasts
    (threat,) = after(site(keys, cut), 300).summary["outlook"]["threats"]
    assert threat["in_s"] == pytest.approx(in_s, abs=2)


def hall(duration_s, ceiling_mw, keys, *events):
    tables = {"buildings": {"a": {"racks": 16, "cooling": "none"}}, "jobs": {"j": {}}}
    tables |= {"run": {"duration_s": duration_s, "step_s": 0.25}, "events": list(events)}
    return powerctl.load(tables | {"site": {"ceiling_mw": ceiling_mw}}, keys)


SILENT = {"kind": "telemetry_loss", "at_s": 0, "duration_s": 118}
FLAT = {"controller.kind": "none", "jobs.j.synchronised": False, "run.step_s": 1}
SLOW_TO_SHOW = {
    "caps that rise from the opening": (30, 2.2, {"controller.initial_cap_w": 600}),
    "caps that rise after stale readings": (120, 2.25, {"jobs.j.start_s": 30}, SILENT),
    "an hour's window": (7200, 2, FLAT | {"site.ceiling_window_s": 3600, "jobs.j.start_s": 7000}),
    "a late safe cap": (
        60,
        3,
        {"controller.stale_s": 200, "site.min_throughput": 0.9},
        SILENT | {"at_s": 50, "duration_s": None},
    ),
}


@pytest.mark.parametrize("case", SLOW_TO_SHOW.values(), ids=SLOW_TO_SHOW)
@pytest.mark.slow
def test_a_cause_that_is_slow_to_show_is_waited_for(case):
    short, long = (powerctl.run(hall(s, *case[1:])).summary for s in (case[0], 2 * case[0] + 900))
    assert short["holds"] and not short["sustained"]
    assert short["outlook"]["threats"][0]["kind"] == long["failures"][0]["kind"]


@pytest.mark.parametrize(("soc", "sustained"), [(0.2, False), (0.6, True)])
def test_a_recharge_trips_a_breaker_only_if_it_lasts_long_enough(soc, sustained):
    keys = FLAT | {"jobs.j.swing": 0, "buildings.a.row_rating_kw": 1060, "gpu.spread_share": 0}
    keys |= {"rack_battery.charge_kw": 12, "rack_battery.initial_soc": soc}
    assert powerctl.run(hall(3600, 5, keys)).summary["holds"] == sustained
    assert powerctl.run(hall(60, 5, keys)).summary["sustained"] == sustained


@pytest.mark.parametrize(("notice_s", "ramp_s"), [(600, 3600), (0, 7200)])
def test_a_long_ramp_of_the_ceiling_is_followed(notice_s, ramp_s):
    cut = {"kind": "ceiling", "at_s": 30, "ceiling_mw": 1.2, "notice_s": notice_s, "ramp_s": ramp_s}
    short, long = (powerctl.run(hall(each, 2.4, FLAT, cut)).summary for each in (60, 3600))
    (threat,) = short["outlook"]["threats"]
    assert 60 + threat["in_s"] == pytest.approx(long["failures"][0]["at_s"], abs=2)


@pytest.mark.parametrize(("duration_s", "sustained"), [(None, False), (60, True)])
def test_a_site_that_stays_dark_is_not_sustained(site, duration_s, sustained):
    loss = {"kind": "utility_loss", "target": "hall", "at_s": 5, "duration_s": duration_s}
    found = powerctl.run(site({"run.duration_s": 20, "run.step_s": 0.1}, loss)).summary
    assert not found["holds"] and found["sustained"] == sustained
    threats = [(each["kind"], each["where"]) for each in found["outlook"]["threats"]]
    assert threats == ([] if sustained else [("still_dark", "hall")])


@pytest.mark.parametrize("duration_s", range(5, 125, 10))
def test_batteries_that_recharge_through_their_reserve_are_not_spent(site, duration_s):
    keys = {"rack_battery.initial_soc": 0.65, "run.duration_s": duration_s, "run.step_s": 0.1}
    assert powerctl.run(site(keys)).summary["sustained"]


@pytest.mark.slow
def test_checkpoints_more_frequent_than_a_window_are_judged_after_a_short_watch(site, tmp_path):
    """A long trace makes the windows longer than the checkpoint interval, and the watch short."""
    tops_w = [560 + 130 * math.sin(math.pi * t / 1000) ** 2 for t in range(2000)]
    rows = (f"{t / 10},{w * (1 if t % 50 < 35 else 0.6):.3f}\n" for t, w in enumerate(tops_w))
    (log := tmp_path / "slow.csv").write_text("time_s,power_w\n" + "".join(rows))
    scenario = {
        "run": {"step_s": 0.1, "duration_s": 120},
        "site": {"ceiling_mw": 2.4},
        "buildings": {
            "n": {"racks": 16},
            "s": {"racks": 8, "platform": "hgx-h100", "cooling": "none"},
        },
        "jobs": {
            "a": {"buildings": ["n"], "checkpoint_every_s": 50},
            "b": {
                "buildings": ["s"],
                "trace": str(log),
                "trace_scope": "gpu",
                "trace_limit_w": 700,
            },
        },
        "capacitor": {"target_soc": 0.95},
        "site_storage": {"power_mw": 0.3, "energy_mwh": 0.02},
    }
    short = powerctl.run(powerctl.load(scenario)).summary
    long = powerctl.run(powerctl.load(scenario, {"run.duration_s": 1800})).summary
    assert (short["holds"] and short["sustained"]) == (long["holds"] and long["sustained"])


@pytest.mark.slow
def test_a_store_whose_charge_wanders_to_empty_is_not_plainly_sustained_or_a_size():
    """An 8-hour run of this site goes over the ceiling after 5.7 hours."""
    found = powerctl.run(powerctl.load(FIXTURES / "wandering-charge/site.toml")).summary
    assert found["holds"] and not Trial(Case("steady", 0), found).passes
    assert not found["sustained"] or "only just" in found["outlook"]["assumes"]
    assert Trial(Case("steady", 0), found).binding()["where"] == "site_storage"


def test_a_throughput_that_will_dip_under_its_minimum_within_a_window_shows(site):
    """The floor ramps the job up slowly as it restarts, and 100 s steps make windows of 600 s."""
    keys = {"gpu_floor.ramp_up_w_per_s": 20, "site.min_throughput": 0.9, "run.step_s": 0.25}
    keys |= {"jobs.pretrain.period_s": 100, "jobs.pretrain.restart_s": 60}
    fault = {"kind": "interruption", "at_s": 20, "target": "pretrain", "radius": "job"}
    short, longer, long = (
        powerctl.run(site(keys | {"run.duration_s": each}, fault)).summary
        for each in (50, 110, 650)
    )
    assert short["holds"] and long["holds"] and not longer["holds"]
    (threat,) = short["outlook"]["threats"]
    assert threat["kind"] == "throughput" and threat["in_s"] < 60


def test_a_blackout_that_is_coming_or_lasts_names_every_building(site):
    keys = {"buildings.hall.count": 3, "buildings.hall.racks": 4, "run.step_s": 0.1}
    keys |= {"site_storage": {"power_mw": 3, "energy_mwh": 0.05, "grid_forming": True}}
    for duration_s, kind in ((10, "racks_dropped"), (200, "still_dark")):
        scenario = site(keys | {"run.duration_s": duration_s}, {"kind": "utility_loss", "at_s": 5})
        threats = powerctl.run(scenario).summary["outlook"]["threats"]
        named = [each["where"] for each in threats if each["kind"] == kind]
        assert named == ["hall-1, hall-2, hall-3"]


@pytest.mark.parametrize(
    ("other", "steady_s"),
    [({"period_s": 4.2}, 840), ({"period_s": 4.01}, 3600), ({"period_s": 2.6}, 40), ({}, 40)],
)
def test_jobs_that_drift_slowly_into_step_are_told_of_and_sized_over_ten_beats(
    site, other, steady_s
):
    """Steps of 4 s and 4.2 s come back into step every 84 s."""
    scenario = site(
        {"jobs.pretrain.racks": 8, "jobs.other": {"racks": 8} | other, "run.step_s": 0.1}
    )
    assumes = powerctl.run(scenario).summary["outlook"]["assumes"] or ""
    assert ("drift in and out of step" in assumes) == (steady_s > 40)
    assert storage_cases(scenario, None, 1)["steady"].run.duration_s == steady_s


HOT_WATER = {"weather.dry_bulb_c": 38, "buildings.hall.cooling": "facility", "run.step_s": 0.1}


@pytest.mark.parametrize(
    ("keys", "event"),
    [
        ({"site.ceiling_mw": 1.64}, {"kind": "chiller_trip", "duration_s": 5}),
        (
            {"buildings.hall.ups.power_mw": 2, "buildings.hall.standby.power_mw": 1.5}
            | {"jobs.pretrain.synchronised": False},
            {"kind": "utility_loss"},
        ),
    ],
)
def test_chillers_that_have_yet_to_restart_are_waited_for_and_told_of(site, keys, event):
    keys = HOT_WATER | keys | {"buildings.hall.racks": 10}
    short, long = (
        powerctl.run(
            site(keys | {"run.duration_s": each}, event | {"at_s": 20}, exact=False)
        ).summary
        for each in (300, 900)
    )
    assert short["holds"] and not long["holds"]
    first_s = 300 + short["outlook"]["threats"][0]["in_s"]
    assert first_s == pytest.approx(long["failures"][0]["at_s"], abs=30)
    assert any("yet to restart" in each for each in short["warnings"])


@pytest.mark.slow
def test_the_work_that_caps_cost_after_each_checkpoint_counts():
    scenario = powerctl.load(FIXTURES / "checkpoints/capped.toml")
    short, long = (
        powerctl.run(powerctl.load(scenario, {"run.duration_s": each})).summary
        for each in (120, 1200)
    )
    assert short["holds"] and [each["kind"] for each in long["failures"]] == ["throughput"]
    (threat,) = short["outlook"]["threats"]
    assert threat["kind"] == "throughput" and 900 < 120 + threat["in_s"] < 1200
    around = (powerctl.load(scenario, {"run.duration_s": e + threat["in_s"]}) for e in (100, 140))
    assert [powerctl.run(each).summary["holds"] for each in around] == [True, False]
    assert powerctl.run(powerctl.load(scenario, {"site.min_throughput": 0.9})).summary["sustained"]


@pytest.mark.slow
def test_a_rare_checkpoint_costs_its_work_only_when_it_comes():
    keys = {"jobs.y.checkpoint_every_s": 3000, "jobs.y.checkpoint_s": 60}
    scenario = powerctl.load(FIXTURES / "checkpoints/capped.toml", keys)
    scenario = powerctl.load(scenario, {"site.min_throughput": 0.95})
    (threat,) = powerctl.run(scenario).summary["outlook"]["threats"]
    around_s = (round(share * (120 + threat["in_s"])) for share in (0.97, 1.03))
    around = (powerctl.load(scenario, {"run.duration_s": each}) for each in around_s)
    assert [powerctl.run(each).summary["holds"] for each in around] == [True, False]


@pytest.mark.slow
def test_checkpoints_that_cool_throttled_gpus_count_for_the_pace(site):
    keys = {"run.step_s": 0.1, "weather.dry_bulb_c": 35, "buildings.hall.sidecars": 1}
    keys |= {"jobs.pretrain": {"checkpoint_every_s": 240, "checkpoint_s": 30}}
    scenario = site(keys | {"site.min_throughput": 0.66, "run.duration_s": 600}, exact=False)
    longer = powerctl.Emulator(powerctl.load(scenario, {"run.duration_s": 20_000}), history_s=10)
    longer.advance(20_000)
    assert longer.result(look_ahead=False).summary["holds"]
    assert powerctl.run(scenario).summary["sustained"]
    assert not powerctl.run(
        powerctl.load(scenario, {"jobs.pretrain.checkpoint_every_s": None})
    ).summary["sustained"]


def test_a_checkpoint_that_takes_much_of_a_store_beside_another_job_is_told_of(site):
    """The store takes the step of 0.8 MW for about 10 s, which is 0.002 MWh."""
    keys = {"jobs.pretrain.racks": 10, "jobs.other": {"racks": 6, "period_s": 7}}
    keys |= {"jobs.pretrain.checkpoint_every_s": 1800, "jobs.pretrain.checkpoint_s": 90}
    keys |= {"run.duration_s": 60, "run.step_s": 0.25, "site_storage.smoothing_s": 10}
    notes = [
        summary(site, keys | {"site_storage.energy_mwh": each})["outlook"]["assumes"] or ""
        for each in (0.002, 0.2)
    ]
    assert ["A checkpoint took much" in each for each in notes] == [True, False]


@pytest.mark.parametrize("duration_s", [100, 120, 135])
def test_batteries_that_recharge_after_an_outage_are_not_called_spent(site, duration_s):
    keys = {"run.step_s": 0.2, "site.ceiling_mw": 2.5, "rack_battery": {}}
    outage = {"kind": "utility_loss", "at_s": 80, "duration_s": 60}
    found = powerctl.run(site(keys | {"run.duration_s": duration_s}, outage, exact=False)).summary
    assert [each["kind"] for each in found["outlook"]["threats"]] == ["over_ceiling"]
    assert not found["stores"]["rack_battery"]["draining"]


@pytest.mark.parametrize(
    ("job", "run", "cooling"),
    [
        ({"period_s": 3}, {"duration_s": 600, "seed": 105}, "aalc"),
        ({"period_s": 11, "checkpoint_every_s": 500}, {"duration_s": 150}, "facility"),
    ],
)
def test_rack_batteries_that_wander_near_full_are_not_draining(job, run, cooling):
    """In runs of 36 h and 16 h their charge never falls under 0.97."""
    tables = {"site": {"ceiling_mw": 5}, "rack_battery": {}, "run": run | {"step_s": 0.25}}
    tables |= {"buildings": {"t": {"racks": 8, "cooling": cooling}}, "jobs": {"train": job}}
    assert powerctl.run(powerctl.load(tables)).summary["sustained"]


@pytest.mark.parametrize(("hours", "sustained"), [(1.8, False), (2.2, True), (5, True)])
def test_a_ups_need_only_outlast_an_outage_of_hours(site, hours, sustained):
    keys = {"run.step_s": 1, "buildings.hall.cooling": "none", "jobs.pretrain.swing": 0}
    load_mw = powerctl.run(site(keys)).summary["grid_mean_mw"]
    keys["buildings.hall.ups"] = {"power_mw": 3, "energy_mwh": hours * load_mw / 0.92**0.5}
    outage = {"kind": "utility_loss", "at_s": 30, "duration_s": 7200}
    assert powerctl.run(site(keys, outage)).summary["sustained"] == sustained


@pytest.mark.parametrize("ceiling_share", [0.85, 1.005])
@pytest.mark.parametrize("lasts_s", [30, 85, 115, 135])
def test_a_store_that_empties_soon_is_named_with_its_time(site, ceiling_share, lasts_s):
    """The store gives what is over 98 % of the ceiling. The time is rounded down to 30 s."""
    keys = {"run.step_s": 0.5, "run.duration_s": 60, "jobs.pretrain.swing": 0}
    load_mw = powerctl.run(site(keys)).summary["grid_mean_mw"]
    mwh = load_mw * (1 - 0.98 * ceiling_share) * lasts_s / 3600 / 0.92**0.5 / 0.6
    keys |= {"site.ceiling_mw": ceiling_share * load_mw}
    keys["site_storage"] = {"power_mw": 1, "energy_mwh": mwh}
    store = powerctl.run(site(keys)).summary["stores"]["site_storage"]
    left_s = max(lasts_s - 60, 0)
    assert store["draining"] and left_s - 31 <= store["empty_in_s"] <= left_s + 2


@pytest.mark.parametrize("duration_s", [370, 3057])
def test_a_store_that_its_taper_keeps_just_off_empty_is_spent(duration_s):
    """Through the last hour of a 4-hour run, its charge stays under 1 %."""
    job = {"period_s": 3.9553, "compute_share": 0.6034, "swing": 0.3233}
    tables = {"run": {"duration_s": duration_s, "step_s": 0.25, "seed": 13017}, "jobs": {"a": job}}
    tables |= {"site": {"ceiling_mw": 2.48}, "controller": {"kind": "none"}}
    tables |= {"buildings": {"hall": {"racks": 16, "cooling": "facility"}}}
    tables |= {"weather": {"dry_bulb_c": 18.5}}
    tables["site_storage"] = {"energy_mwh": 0.007474, "power_mw": 0.09947}
    (threat,) = powerctl.run(powerctl.load(tables)).summary["outlook"]["threats"]
    assert (threat["kind"], threat["where"]) == ("draining", "site_storage")


def test_what_a_replaced_controller_handed_back_is_not_taken_for_a_peers(site):
    switch = {"kind": "set", "key": "controller.kind", "value": "dimmer", "at_s": 5}
    keys = STORE | {"controller.kind": "predictive", "run.step_s": 0.1, "run.duration_s": 10}
    assert "peers" not in str(powerctl.run(site(keys, switch)).summary["outlook"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 21])
def test_a_doubt_is_still_watched_after_an_outage_that_used_up_the_allowance(seed):
    """These batteries stay full for hours, but their ripple at first reads as a fall."""
    ups = {"power_mw": 2.413, "carries_cooling": True, "charges_on_standby": True}
    hall = {"racks": 16, "ups": ups, "standby": {"power_mw": 3.892, "return_s": 300}}
    tables = {
        "run": {"duration_s": 300, "step_s": 0.1, "seed": seed},
        "site": {"ceiling_mw": 3.195},
        "weather": {"dry_bulb_c": 28},
        "buildings": {"a": hall | {"cooling": "aalc"}},
        "controller": {"kind": "predictive"},
        "site_storage": {"power_mw": 2.342, "energy_mwh": 0.807},
        "rack_battery": {"power_kw": 200},
        "jobs": {"t": {}},
        "events": [{"kind": "utility_loss", "at_s": 200, "duration_s": 1800}],
    }
    assert powerctl.run(powerctl.load(tables)).summary["outlook"]["threats"] == []
