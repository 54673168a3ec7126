"""Margins against closed forms, and the linear models against the emulator."""

import json
from pathlib import Path

import control
import numpy as np
import pytest
from pytest import approx
from scipy.interpolate import PchipInterpolator

import powerctl
from powerctl.margins import blocks
from powerctl.margins.caps import settled_plant
from powerctl.margins.dimmer import dimmer_loop, operating_points
from powerctl.margins.loop import Loop, Response
from powerctl.margins.loops import find_loops
from powerctl.margins.own import own_loop
from tests.validation.record import agrees

DIMMED = {"controller.kind": "dimmer", "site.ceiling_mw": 1.75, "run.step_s": 0.1}
DIMMED |= {"buildings.hall.cooling": "none"}  # its power would creep after each cap
COOLED = {"buildings.hall.cooling": "aalc", "site.ceiling_mw": 1.9}
CASES = {
    "default": {},
    "cooled": COOLED,
    "one reading": {"controller.average_s": 3},
    "late": {"sensors.delay_s": 2.5, "gpu.cap_delay_s": 8},
    "slow calls": {"controller.period_s": 6},
    "uneven calls": {"controller.period_s": 2},
    "row": {"site.ceiling_mw": 100, "buildings.hall.row_rating_kw": 780},
    "stores": {"capacitor.enabled": True, "site_storage": {"power_mw": 1}},
    "short compute": {"jobs.pretrain.compute_share": 0.45, "site.ceiling_mw": 1.7},
}
# Neither of these ripples the readings much. Only the first has a true slope far from the nominal.
QUICK_JOB = {"jobs.pretrain.period_s": 0.03}
FLAT_JOB = {"jobs.pretrain.swing": 0}


def loop_of(scenario, name):
    return find_loops(scenario)[0][name]


def margins_of(open_loop):
    return Loop("", open_loop, Response("", open_loop), "", "gain", 1.0).margins()


@pytest.mark.parametrize("late", [0, 1, 5, 150])
def test_an_integrator_behind_a_delay_has_its_closed_form_margins(late):
    gain, period_s = 0.004, 2.0
    found = margins_of(gain * blocks.running_sum(period_s) * blocks.delay((late + 1) * 2, period_s))
    crossover = 2 * np.arcsin(gain / 2)
    phase = np.pi / 2 - (late + 0.5) * crossover
    agrees(
        "Gain margin of an integrator behind a delay",
        found["critical_value"],
        2 * np.sin(np.pi / (4 * late + 2)) / gain,
        rel=1e-3,
    )
    assert found["phase_margin_deg"] == approx(np.degrees(phase), abs=0.01)
    assert found["delay_margin_s"] == approx(phase / crossover * period_s, rel=1e-3)


def test_an_unstable_loop_has_negative_margins_and_a_weak_one_infinite():
    found = margins_of(1.2 * blocks.running_sum(1) * blocks.delay(2, 1))
    assert not found["stable"]
    assert found["critical_value"] == approx(1 / 1.2, rel=1e-3)
    assert max(found["phase_margin_deg"], found["delay_margin_s"]) < 0
    assert margins_of(0.5 * blocks.lag(10, 1))["phase_margin_deg"] is None


def test_the_true_slope_follows_from_the_stretch_of_the_compute_phase(site):
    lossless = {"losses.supply_efficiency": 1, "losses.distribution_share": 0}
    scenario = site(DIMMED | lossless | {"site.ceiling_mw": 1.7})
    plant = settled_plant(scenario)
    cap_w, trough_w = plant.state.racks.cap_w[0], plant.layout.jobs["pretrain"].gpu_trough_w
    shares, speeds = np.transpose(scenario.platform_of("hall").speed_by_cap)
    speed, slower = PchipInterpolator(shares, speeds)([cap_w / 1400, (cap_w - 1) / 1400])
    slope = 1 - 0.3 * (speed + (cap_w - trough_w) * (speed - slower))
    assert operating_points(scenario, plant)[0].slope_ratio == approx(slope / 0.7, rel=0.01)


def test_no_gain_steadies_a_job_whose_load_rises_under_a_cap(site):
    keys = {"jobs.pretrain.compute_share": 0.05, "site.ceiling_mw": 100}
    margins = loop_of(site(DIMMED | keys), "dimmer").margins()
    assert (margins["stable"], margins["critical_value"]) == (False, None)
    assert "raises the load" in margins["note"]


def dimmer_step_miss(site, keys, fall=0.01, seeds=(None,)):
    """The largest gap between the model's and the emulator's answers to a lower target.

    The mean load moves with the cap, which has less of the swing in it.
    """
    keys = DIMMED | {"run.duration_s": 500, "controller.target_share": 0.97} | keys
    at_s = 93 + keys.get("sensors.delay_s", 0.5)  # as the poll that ends at 93 s arrives
    nudge = {"kind": "set", "at_s": at_s, "key": "controller.target_share", "value": 0.97 - fall}
    runs = (site(keys | {"run.seed": seed}, nudge, exact=seed is None) for seed in seeds)
    cap_w = np.mean([powerctl.run(each).timeseries["gpu_cap_mean_w"] for each in runs], axis=0)
    time_s, predicted = loop_of(site(keys), "dimmer").response.step(150)
    polled_w = np.array([cap_w[round(10 * (90 + each)) :][:30].mean() for each in time_s])
    before_w, after_w = cap_w[:900].mean(), cap_w[-1500:].mean()
    return abs((polled_w - before_w) / (after_w - before_w) - predicted).max()


@pytest.mark.parametrize("case", [name for name in CASES if name not in ("uneven calls", "cooled")])
def test_the_dimmers_step_response_agrees(site, case):
    miss = dimmer_step_miss(site, QUICK_JOB | CASES[case] | {"controller.gain": 0.15})
    agrees(
        "Worst miss of the linear model on a small step, as a share of the step", miss, 0, abs=0.03
    )


@pytest.mark.slow
def test_it_agrees_on_average_under_a_real_swing_with_noise(site):
    miss = dimmer_step_miss(site, {}, fall=0.02, seeds=range(12))
    agrees(
        "Worst miss of the Dimmer's linear model, under a real swing with noise", miss, 0, abs=0.1
    )


def caps_near_critical_gain(site, keys, exact=True):
    """The loop's margins, and the last 300 s of the cap at 0.7 and 1.4 times its critical gain."""
    keys = DIMMED | keys | {"run.duration_s": 900}
    margins = loop_of(site(keys, exact=exact), "dimmer").margins()
    nudge = {"kind": "set", "at_s": 10, "key": "sensors.bias_share", "value": 0.001}
    gains = ({"controller.gain": share * margins["critical_value"]} for share in (0.7, 1.4))
    runs = (powerctl.run(site(keys | gain, nudge, exact=exact)) for gain in gains)
    return margins, *(each.timeseries["gpu_cap_mean_w"].to_numpy()[-3000:] for each in runs)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_dimmer_is_steady_under_its_critical_gain_and_oscillates_over_it(site, case):
    _, steady_w, ringing_w = caps_near_critical_gain(site, FLAT_JOB | CASES[case])
    assert np.ptp(steady_w) < 0.1
    assert np.ptp(ringing_w) > 10


def test_aiming_at_the_peak_the_model_errs_on_the_safe_side(site):
    keys = QUICK_JOB | {"controller.aim": "peak", "site.ceiling_mw": 1.85}
    margins, steady_w, _ = caps_near_critical_gain(site, keys)
    assert "peak load" in margins["note"]
    assert np.ptp(steady_w) < 0.1


@pytest.mark.parametrize("ceiling_mw", [1.8, 1.95])
def test_so_it_is_under_a_real_swing_and_at_the_predicted_frequency(site, ceiling_mw):
    # The ripple would run into the default step limits, which then lower the loop's gain.
    free = {"controller.step_up_w": 100, "controller.step_down_w": 100}
    keys = COOLED | free | {"site.ceiling_mw": ceiling_mw}
    margins, *caps_w = caps_near_critical_gain(site, keys, exact=False)
    hertz = np.fft.rfftfreq(3000, 0.1)
    steady_w, ringing_w = (abs(np.fft.rfft(each - each.mean())) / 1500 for each in caps_w)
    assert ringing_w.max() > 5 * steady_w.max()
    assert hertz[ringing_w.argmax()] == approx(margins["oscillation_hz"], rel=0.2)


STORE = {"power_mw": 20, "energy_mwh": 1, "round_trip_efficiency": 1}


@pytest.mark.parametrize(
    "keys",
    [{}, {"delay_s": 1, "restore_s": 1.5}, {"delay_s": 3, "response_s": 1, "restore_s": 9}],
)
def test_site_storages_step_response_agrees(site, keys):
    flat = FLAT_JOB | {"site_storage": STORE | keys, "run.duration_s": 50}
    scenario = site(flat, {"kind": "set", "at_s": 10, "key": "controller.gpu_cap_w", "value": 1300})
    scenario = powerctl.load(scenario, {"controller.kind": "static", "controller.gpu_cap_w": 1400})
    series = powerctl.run(scenario).timeseries
    load_mw = (series["grid_mw"] + series["site_storage_mw"]).to_numpy()
    got = (series["grid_mw"].to_numpy()[1010:] - load_mw[0]) / (load_mw[1010] - load_mw[0])
    time_s, predicted = loop_of(scenario, "site_storage").response.step(39)
    miss = abs(np.interp(time_s, np.arange(len(got)) / 100, got) - predicted).max()
    agrees(
        "Worst miss of the linear model on a small step, as a share of the step", miss, 0, abs=0.03
    )


def test_site_storage_is_steady_under_its_critical_gain_and_oscillates_over_it(site):
    slow = {"delay_s": 3, "response_s": 1, "initial_soc": 0.59999, "round_trip_efficiency": 0.92}
    keys = FLAT_JOB | {"site_storage": STORE | slow, "run.duration_s": 600, "run.step_s": 0.1}
    critical_s = loop_of(site(keys), "site_storage").margins()["critical_value"]
    runs = (site(keys | {"site_storage.restore_s": critical_s / share}) for share in (0.7, 1.4))
    steady_mw, ringing_mw = (powerctl.run(each).timeseries["grid_mw"].tail(1500) for each in runs)
    assert np.ptp(steady_mw) < 1e-4
    assert np.ptp(ringing_mw) > 0.5


@pytest.mark.slow
def test_the_command_gives_margins_and_plots(cli, page):
    done = cli("margins", "--out", "here", "--json")
    found = json.loads(done.stdout)
    assert found == json.loads(Path("here/margins.json").read_text())
    assert all(found[name]["stable"] for name in ("dimmer", "site_storage"))
    assert Path("here/margins.html").read_bytes() == Path("here/report.html").read_bytes()
    page.goto(Path("here/report.html").absolute().as_uri())
    page.locator(".js-plotly-plot").nth(2 * len(found) - 1).wait_for()

    assert "--force" in cli("margins", "--out", "here").stderr
    doubled = ("--out", "here", "--force", "--strict", "--set", "controller.gain=2")
    Path("here/report.html").write_text("a run's report")
    done = cli("margins", *doubled, "--json")
    assert (done.returncode, Path("here/report.html").read_text()) == (1, "a run's report")
    gain_margin_db = json.loads(done.stdout)["dimmer"]["gain_margin_db"]
    assert gain_margin_db == approx(found["dimmer"]["gain_margin_db"] - 20, abs=0.01)


def test_an_islands_frequency_loop_is_named_as_left_out(site):
    keys = {"utility.connected": False, "generators.gas": {"count": 4, "power_mw": 1}}
    assert "droop" in find_loops(site(keys))[1]["frequency"]


def test_in_an_island_the_dimmer_is_on_the_peak_whatever_its_aim(site):
    island = DIMMED | {"site.ceiling_mw": 9, "utility.connected": False}
    island |= {"generators.gas.power_mw": 2.1}
    mean, peak = (loop_of(site(island | {"controller.aim": e}), "dimmer") for e in ("mean", "peak"))
    assert "the peak load" in mean.note and mean.note == peak.note


def test_generators_raise_the_target_of_a_users_controller_as_a_ceiling_would(site):
    law = powerctl.LinearController(control.tf([20], [1, 0]), target_share=1)
    beside = {"site.ceiling_mw": 1.25, "generators.gas": {"power_mw": 2, "dispatch_mw": 0.5}}
    sites = (site(DIMMED | {"controller.kind": "none"} | each) for each in ({}, beside))
    alone, helped = (own_loop(each, settled_plant(each), law).note for each in sites)
    assert helped == alone


SERVING = {"preset": "inference", "utilisation": 0.3, "daily_swing_share": 0, "burst_share": 0}


def test_inference_that_draws_less_than_the_cap_leaves_the_dimmers_loop_as_it_is(site):
    keys = {"buildings.hall": {"racks": 32, "cooling": "none"}, "site.ceiling_mw": 3.7}
    keys |= {
        "controller.kind": "dimmer",
        "jobs.pretrain.racks": 8,
        "jobs.s": SERVING | {"racks": 24},
    }
    equal, spared = (
        loop_of(site(keys | {"jobs.s.priority": priority}), "dimmer").margins()["critical_value"]
        for priority in (1, 2)
    )
    assert equal == pytest.approx(spared, rel=0.01)


@pytest.mark.parametrize("job", [SERVING, {"compute_level": 0.8}])
def test_an_uncapped_job_that_draws_under_its_limit_has_the_loop_that_a_slight_cap_gives(site, job):
    keys = {"controller.kind": "dimmer", "jobs.pretrain": job, "buildings.hall.cooling": "none"}
    load_mw = powerctl.run(site(keys)).summary["grid_mean_mw"]
    uncapped, capped = (
        loop_of(site(keys | {"site.ceiling_mw": mw}), "dimmer").margins()["critical_value"]
        for mw in (1.05 * load_mw, load_mw)
    )
    assert uncapped == pytest.approx(capped, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_of_two_breakers_that_each_cap_a_job_the_weaker_loop_is_given(order):
    halls = {"a": (2.0, 0.9), "b": (1.7, 0.5)}

    def margin_db(names):
        tables = {"site": {"ceiling_mw": 10}, "gpu_floor": {}, "buildings": {}, "jobs": {}}
        for name in names:
            rating_mw, share = halls[name]
            tables["buildings"][name] = {"racks": 16, "cooling": "none", "rating_mw": rating_mw}
            tables["jobs"][name] = {"buildings": [name], "compute_share": share}
        scenario = powerctl.load(tables, {"gpu.spread_share": 0})
        return dimmer_loop(scenario, powerctl.Emulator(scenario).plant).margins()["gain_margin_db"]

    assert margin_db("a") > margin_db("b") + 3
    assert margin_db(order) == approx(margin_db("b"), abs=0.1)
