"""What comes late in a log or an event counts, however short the run that was asked for."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import powerctl
from powerctl.results.limit_caveats import UNCHANGED, UNPLAYED
from powerctl.sizing.bound import bound_of
from powerctl.sizing.wording import key_lines, storage_lines

RANGE = {"limits.r": {"kind": "range", "window_s": 20, "max_mw": 0.5}}
CHECKPOINTS = "jobs.pretrain.checkpoint_every_s"
QUIET = {"run.step_s": 0.5, "sensors.poll_s": 60, "controller.period_s": 60}


@pytest.fixture
def logged(site, tmp_path):
    """Makes a site with a log of 900 s, which steps from one level to another at 600 s."""

    def make(scope, first_w, then_w, keys):
        time_s = np.arange(901)
        log = pd.DataFrame({"time_s": time_s, "power_w": np.where(time_s < 600, first_w, then_w)})
        log.to_csv(tmp_path / "log.csv", index=False)
        job = {"trace": str(tmp_path / "log.csv"), "trace_scope": scope}
        return site({f"jobs.pretrain.{name}": each for name, each in job.items()} | QUIET | keys)

    return make


@pytest.mark.parametrize(("duration_s", "warned"), [(100, True), (880, True), (900, False)])
def test_a_run_says_if_its_limits_missed_a_part_of_the_log(logged, duration_s, warned):
    scenario = logged("site", 4e6, 3e6, RANGE | {"run.duration_s": duration_s})
    assert any(UNPLAYED in each for each in powerctl.run(scenario).summary["warnings"]) == warned


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"checkpoint_every_s": 100}, f"{UNCHANGED} the first checkpoint of jobs.pretrain."),
        ({"stop_s": 100}, f"{UNCHANGED} the stop of jobs.pretrain."),
        ({"start_s": 38, "ramp_s": 10}, f"{UNCHANGED} the rise of jobs.pretrain to full load."),
        ({"mtbi_gpu_h": 1e8}, "No fault stopped jobs.pretrain"),
        ({"period_s": 600}, f"{UNCHANGED} a whole step of jobs.pretrain."),
        ({"preset": "inference"}, f"40 s of its demand. {UNPLAYED}"),
        ({"checkpoint_every_s": 10, "stop_s": 35}, None),
        ({"preset": "inference", "burst_share": 0, "daily_swing_share": 0}, None),
    ],
)
def test_a_run_says_what_else_its_limits_missed(site, job, words):
    def warnings(keys):
        found = powerctl.run(site({"jobs.pretrain": job} | keys, exact=False)).summary["warnings"]
        return [each for each in found if "were not tried" in each]

    assert [words in each for each in warnings(RANGE)] == [True] * bool(words)
    assert not warnings({})


def test_a_key_is_sized_for_a_late_step(logged):
    scenario = logged("gpu", 700, 350, RANGE | {"buildings.hall.cooling": "none"})
    answer = powerctl.size_key(scenario, "buildings.hall.racks", 1, 40, largest=True)
    whole = powerctl.run(powerctl.load(scenario, {"run.duration_s": 900})).timeseries
    assert answer["value"] == int(0.5 / (np.ptp(whole.grid_mw) / 16))
    assert any("900 s, not 40 s" in each for each in answer["warnings"])


@pytest.mark.slow
def test_a_store_and_its_bound_are_for_a_late_peak(logged):
    answer = powerctl.size_storage(logged("site", 3e6, 4e6, {"site.ceiling_mw": 3.6}), workers=1)
    assert answer["bound"]["power_mw"] == approx(0.4, rel=0.01)
    assert answer["bound"]["energy_mwh"] == approx(0.4 * 300 / 3600, rel=0.1)
    assert answer["power_mw"] > 0.4


def test_a_limit_says_that_it_saw_only_the_rows_that_were_kept(site):
    emulator = powerctl.Emulator(site(RANGE | {"run.duration_s": 400}), history_s=25)
    emulator.advance(400)
    assert "earlier series was not kept" in emulator.result(False).summary["limits"][0]["method"]


def test_a_bound_of_nothing_is_not_given_as_a_size(site):
    serve = {"preset": "inference", "burst_share": 0, "peak_hour": 0, "utilisation": 0.5}
    keys = {"jobs.pretrain": serve, "site_storage": {"power_mw": 1, "energy_mwh": 1}} | QUIET
    keys |= {"site.ceiling_mw": 9, "buildings.hall.cooling": "none"}
    answer = powerctl.size_key(site(keys), "site_storage.power_mw", 0.5, 1)
    assert answer["bound"] == {"power_mw": 0, "energy_mwh": 0}
    assert "at least 0" not in str(key_lines(answer, False, False))


@pytest.mark.slow
def test_a_store_comes_with_a_warning_of_routine_checkpoints(site):
    def warnings(keys):
        found = powerctl.size_storage(site(QUIET | keys), workers=1)["warnings"]
        return [each for each in found if "no checkpoint near them" in each]

    assert "jobs.pretrain writes one every 30 s" in warnings({CHECKPOINTS: 30})[0]
    assert not warnings({})


RAMP = {"limits.r": {"kind": "ramp", "window_s": 60, "max_mw": 0.6, "average_s": 5}}
BARE = {"buildings.hall.cooling": "none", "jobs.pretrain.swing": 0} | QUIET
LATE_EVENTS = [
    {"kind": "pause_job", "target": "pretrain", "at_s": 39, "duration_s": 400},
    {"kind": "ceiling", "ceiling_mw": 1.2, "at_s": 10, "notice_s": 500, "duration_s": 200},
]


@pytest.mark.parametrize("event", LATE_EVENTS)
def test_a_run_says_if_its_limits_missed_a_part_of_an_event(site, event):
    def warnings(duration_s):
        summary = powerctl.run(site(RAMP | BARE | {"run.duration_s": duration_s}, event)).summary
        return [each for each in summary["warnings"] if UNPLAYED in each]

    assert event["kind"] in warnings(40)[0] and not warnings(800)


@pytest.mark.slow
def test_a_store_is_sized_for_all_of_an_event_that_begins_as_the_run_ends(site):
    jobs = {"jobs.small": {"racks": 1, "swing": 0}, "jobs.pretrain.racks": 15}
    scenario = site(RAMP | BARE | jobs | {"run.duration_s": 100}, LATE_EVENTS[0] | {"at_s": 99})
    answer = powerctl.size_storage(scenario, job="small", workers=1, tolerance=0.05)
    sized = {f"site_storage.{each}": answer[each] for each in ("power_mw", "energy_mwh")}
    longer = powerctl.load(scenario, sized | answer["settings"] | {"run.duration_s": 2000})
    assert answer["power_mw"], answer["binds"]
    assert powerctl.run(longer).summary["holds"]


@pytest.mark.parametrize("cut_s", [1800, 7200])
@pytest.mark.slow
def test_a_store_is_found_for_a_cut_that_is_far_longer_than_the_run(site, cut_s):
    load_mw = powerctl.run(site(BARE)).summary["grid_mean_mw"]
    cut = {"kind": "ceiling", "ceiling_mw": load_mw - 0.5, "at_s": 10, "duration_s": cut_s}
    store = {"margin_share": 0.001, "round_trip_efficiency": 1, "target_soc": 1}
    scenario = site(BARE | {"site_storage": store}, cut | {"grace_s": 5})
    answer = powerctl.size_storage(scenario, workers=1, tolerance=0.03)
    assert ("what binds here" in str(storage_lines(answer))) == (cut_s > 3600)
    assert 1 <= answer["energy_mwh"] / (0.5 * cut_s / 3600) < 1.12


def test_maintenance_that_starts_after_the_run_is_pointed_out(site):
    summary = powerctl.run(site({"maintenance": {"m": {"start_s": 5000}}})).summary
    assert any("maintenance.m starts at 5,000 s" in each for each in summary["warnings"])


@pytest.mark.parametrize(("ramp_s", "grace_s"), [(0, 100), (100, 100), (100, 150), (200, 0)])
def test_the_bound_meets_a_cut_when_the_verdict_does(site, ramp_s, grace_s):
    cut = {"kind": "ceiling", "ceiling_mw": 1.4, "at_s": 10, "duration_s": 300}
    keys = BARE | {"site.ceiling_mw": 2.4, "site_storage": {"round_trip_efficiency": 1}}
    scenario = site(keys | {"run.duration_s": 600}, cut | {"ramp_s": ramp_s, "grace_s": grace_s})
    result = powerctl.run(scenario)
    series = result.timeseries[result.timeseries.time_s >= 10 + grace_s]
    over_mw = (series.grid_mw + series.site_storage_mw - series.ceiling_mw).clip(lower=0)
    assert bound_of(result) == approx((over_mw.max(), over_mw.sum() * 0.5 / 3600), rel=0.05)


ON_STANDBY = {
    "run": {"duration_s": 60, "step_s": 0.1},
    "site": {"ceiling_mw": 30},
    "buildings": {
        "hall": {
            "racks": 4,
            "cooling": "none",
            "ups": {"power_mw": 1, "energy_mwh": 0.1},
            "standby": {"power_mw": 2, "return_s": 10},
        }
    },
    "jobs": {"job": {"swing": 0}},
    "limits": {"swing": {"kind": "range", "window_s": 10, "max_mw": 4}},
    "events": [{"kind": "utility_loss", "at_s": 15, "duration_s": 30}],
}
LATER_RETURN = {"buildings.hall.standby.return_s": (200, 300)}


@pytest.mark.slow
def test_each_sample_is_run_past_its_own_return_from_standby():
    """The return is the worst reading, and a larger recharge makes it worse."""
    vary = LATER_RETURN | {"buildings.hall.ups.charge_share": (0.2, 0.25)}
    sampling = {"confidence": 0.5, "samples": 10, "vary": vary, "workers": 1}
    answers = [
        powerctl.size_key(each, "limits.swing.max_mw", 0.1, 2, **sampling)
        for each in (powerctl.load(ON_STANDBY), powerctl.load(ON_STANDBY, {"run.duration_s": 400}))
    ]
    assert answers[0]["value"] == pytest.approx(answers[1]["value"], rel=0.01)
    assert answers[0]["confidence"]["plain"]["holds_share"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("duration_s", [120, 400])
def test_a_sensitivity_warns_of_runs_that_end_before_the_return(duration_s):
    scenario = powerctl.load(ON_STANDBY, {"run.duration_s": duration_s})
    found = powerctl.sensitivity(scenario, "limits.swing.measured", vary=LATER_RETURN, workers=1)
    told = any("In 2 of the runs with other assumptions" in each for each in found["warnings"])
    assert told == (duration_s < 200)
